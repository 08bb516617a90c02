"""`glowplug replay`: test users as a live stream."""

import json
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
    policy: options.PolicyOption = None,
    protocol: options.ProtocolOption = options.Protocol.CATALOGUE,
    turns: options.TurnsOption = 100,
    slate: options.SlateOption = 1,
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
    """Stream the newest fifth of a data set's users through Kafka, reacting to what they see."""
    from glowplug.config.settings import Settings
    from glowplug.datasets.table import note
    from glowplug.evaluation.replay import Plan
    from glowplug.evaluation.split import split
    from glowplug.evaluation.tables import print_results
    from glowplug_cli.client import importing, replaying
    from glowplug_cli.client.session import connect
    from glowplug_cli.terminal import progress_bars

    policies = options.policies_named(policy or (["default"] if train else None))
    if train and len(policies) > 1:
        raise GlowplugError("--train takes one policy: what a user taught it would help the others")
    settings = Settings()
    deployed = partial(importing.deployed_scale, settings)
    users = split(
        data.load_dataset(ratings, items, scale, like_at, columns, types, context, deployed)
    )
    plan = Plan(turns, slate, protocol.value)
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
