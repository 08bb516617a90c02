"""`glowplug demo`: the whole loop on MovieLens, on a stack that is thrown away afterwards."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from glowplug_cli.up import treat_stop_signals_as_ctrl_c, wait_for_ctrl_c

if TYPE_CHECKING:
    from glowplug_cli.client.replaying import LiveVisit

_POLICIES = ("popular", "thompson", "embedding", "default")
_TURNS = 20
_STORY_TURNS = 12


def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Leave the stack up afterwards, to try it in a browser.")
    ] = False,
) -> None:
    """Start Kafka and the services, import MovieLens 100K, and stream new users through them."""
    from glowplug.config.settings import Settings
    from glowplug.datasets.loading import load
    from glowplug.evaluation.replay import Plan
    from glowplug.evaluation.split import split
    from glowplug.evaluation.tables import print_tables, result_tables
    from glowplug_cli.client import importing, replaying
    from glowplug_cli.client.session import connect
    from glowplug_cli.local.stack import Stack
    from glowplug_cli.terminal import progress_bars

    users = split(load("ml-100k"))
    plan = Plan(_TURNS)
    # Built from no variables, so that the demo can never touch a real deployment's Kafka or store.
    settings = Settings.model_construct()
    treat_stop_signals_as_ctrl_c()
    print("Starting Kafka and the four services", flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="glowplug-demo-") as folder,
        Stack(Path(folder), settings) as stack,
    ):
        with connect(stack.settings) as session:
            print(f"Importing {users.training.feedback.height:,} ratings and training", flush=True)
            with progress_bars() as bars:
                importing.import_dataset(session, users.training, bars, policies=_POLICIES)
            print(f"Streaming {len(users.users)} users that no model has seen", flush=True)
            with progress_bars() as bars:
                visits = replaying.replay(session, users, _POLICIES, plan, bars)
        _tell_story([visit for visit in visits if visit.policy == "default"])
        hits, gains, ndcg, *_ = result_tables(replaying.results_of(visits, users, plan))
        print_tables([hits, gains, ndcg])
        if keep:
            print(f"\nBe a new user at {stack.url}")
            print(f"Open the console at {stack.url}/console  (Ctrl-C stops it all)", flush=True)
            wait_for_ctrl_c()
        else:
            print("\nTo open the console at /console, run `make demo ARGS=--keep`.")


def _tell_story(visits: list[LiveVisit]) -> None:
    """Shows the median user, not a flattering one."""
    from glowplug_cli.terminal import print_table

    visits = sorted(visits, key=lambda visit: len(visit.user.hits.intersection(visit.item_ids())))
    visit = visits[len(visits) // 2]
    print(f"\nOne new user's first {_STORY_TURNS} turns under `default`\n")
    rows = []
    for turn, item in enumerate(visit.shown[:_STORY_TURNS], start=1):
        response = visit.user.react(item.item_id)
        reaction = "★" * int(response.value) if response and response.value else "skip"
        reason = f"liked {item.reason.title}" if item.reason.title else item.reason.kind
        rows.append((turn, item.title, reason, reaction))
    print_table(("turn", "shown", "because", "reaction"), rows)
