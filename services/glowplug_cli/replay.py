"""`glowplug replay`: test users as a live stream."""

import json
from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from glowplug.contracts.errors import GlowplugError
from glowplug_cli import data_options as data
from glowplug_cli import replay_options as options


def replay(
    ratings: data.Ratings,
    items: data.ItemsOption = None,
    scale: data.ScaleOption = None,
    like_at: data.LikeAtOption = None,
    columns: data.ColumnsOption = None,
    types: data.TypesOption = None,
    context: data.ContextOption = "",
    encoding: data.EncodingOption = None,
    skip_bad_rows: data.SkipOption = False,
    policy: options.PolicyOption = None,
    protocol: options.ProtocolOption = None,
    turns: options.TurnsOption = None,
    slate: options.SlateOption = None,
    moments: Annotated[
        int | None,
        typer.Option(
            min=0, help="For next: play this many moments, or with 0 all.", show_default="2,000"
        ),
    ] = None,
    speed: Annotated[
        float | None,
        typer.Option(
            min=0.001,
            help="For next: how many times the real pace.",
            show_default="whatever takes half a minute",
        ),
    ] = None,
    seed: options.SeedOption = 0,
    as_json: options.JsonOption = False,
    warm: Annotated[
        bool,
        typer.Option(
            "--import-warm",
            help="First import the other users, as an empty deployment does unasked.",
        ),
    ] = False,
    train: Annotated[
        bool, typer.Option("--train", help="Let later models learn from the replayed users.")
    ] = False,
) -> None:
    """Stream a data set's last fifth through Kafka: its latest events, or its newest users."""
    from glowplug.config.settings import Settings
    from glowplug.datasets.loading import load_with
    from glowplug.datasets.table import note
    from glowplug.evaluation.split import split
    from glowplug.evaluation.tables import print_results, print_tables
    from glowplug_cli.client import importing, replaying, replaying_traffic
    from glowplug_cli.client.session import connect
    from glowplug_cli.terminal import progress_bars

    options.check_policies(policy)
    if protocol is options.Protocol.BASKET:
        raise GlowplugError("the `basket` protocol is for `glowplug evaluate` alone")
    settings = Settings()
    deployed = partial(importing.deployed_scale, settings)
    how = data.reading_options(scale, like_at, columns, types, context, encoding, skip_bad_rows)
    dataset = load_with(ratings, items, replace(how, deployed_scale=deployed))
    protocol = options.protocol_for(
        dataset,
        protocol,
        {"--turns": turns, "--import-warm": warm},
        {"--moments": moments, "--speed": speed},
    )
    if protocol is options.Protocol.NEXT:
        policies, k = options.policies_named(policy, protocol), slate or options.NEXT_LENGTH
        with connect(settings) as session, progress_bars() as bars:
            if not train and importing.catalogue(session):
                raise GlowplugError(
                    "this replay's users are taken for real ones, and teach the deployment; "
                    "use an empty one, or pass --train"
                )
            found = replaying_traffic.replay(
                session, dataset, policies, k, moments, speed, seed, bars
            )
        if as_json:
            print(json.dumps(found.to_json()))
        else:
            print_tables(found.tables())
        return

    policies = options.policies_named(policy or (["default"] if train else None), protocol)
    if train and len(policies) > 1:
        raise GlowplugError("--train takes one policy: what a user taught it would help the others")
    users, plan = split(dataset), options.plan_of(protocol, turns, slate)
    with connect(settings) as session, progress_bars() as bars:
        if warm or not importing.catalogue(session):
            note("importing the users to learn from")
            importing.import_dataset(session, users.training, bars, policies=policies)
        else:
            replaying.train_missing(session, policies)
            if caveat := replaying.caveat(session, users):
                note(caveat)
        visits = replaying.replay(session, users, policies, plan, bars, seed=seed, train=train)
    results = replaying.results_of(visits, users, plan)
    if as_json:
        print(json.dumps(results.to_json()))
    else:
        print_results(results)
