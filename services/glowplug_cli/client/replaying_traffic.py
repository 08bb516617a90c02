"""Streams the moments of the `next` protocol through Kafka, as if they were happening now."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched, islice

import msgspec
import polars as pl
from rich.progress import Progress

from glowplug.datasets.dataset import Dataset
from glowplug.evaluation.moments import Moment, TimeSplit, split_by_time
from glowplug.evaluation.next_protocol import Lists, request_before
from glowplug.evaluation.next_results import NextResults, score_lists
from glowplug_cli.client.importing import catalogue, import_dataset, send_items
from glowplug_cli.client.session import Session

_MOMENTS = 2_000
_USUAL_SECONDS = 30
_MOMENTS_AT_ONCE = 100


def replay(
    session: Session,
    dataset: Dataset,
    policies: Sequence[str],
    k: int,
    count: int | None,
    speed: float | None,
    seed: int,
    bars: Progress,
) -> NextResults:
    """Imports the history so that it ends now, and plays the first `count` moments after it."""
    split = split_by_time(dataset)
    moments = list(islice(split.moments(), _MOMENTS if count is None else count or None))
    import_dataset(session, ending_at(split, time.time()), bars, policies=policies)
    speed = speed or max((moments[-1].time - moments[0].time) / _USUAL_SECONDS, 1)
    due = deque(schedule(session, split, moments, time.time() + 1, speed))
    return score_lists(
        bars.track(_play(session, due, policies, k, seed), len(moments), description="Replaying"), k
    )


def ending_at(split: TimeSplit, end: float) -> Dataset:
    """The history, moved so that the first later moment would come at `end`."""
    moved = split.history.feedback.with_columns(pl.col("time") + (end - split.later["time"][0]))
    return replace(split.history, feedback=moved)


def schedule(
    session: Session, split: TimeSplit, moments: list[Moment], start: float, speed: float
) -> list[Moment]:
    """The moments at their new times. It sends the later items, to be published in step."""

    def moved(then: float) -> float:
        return start + (then - moments[0].time) / speed

    known = catalogue(session)
    send_items(
        session,
        [
            msgspec.structs.replace(item, published_at=moved(item.published_at))
            for item in split.later_items
            if item.published_at
            and item.published_at <= moments[-1].time
            and item.item_id not in known
        ],
    )
    for moment in moments:
        for feedback in moment.feedback:
            feedback.timestamp = moved(moment.time)
    return [moment._replace(time=moved(moment.time)) for moment in moments]


def _play(
    session: Session, moments: deque[Moment], policies: Sequence[str], k: int, seed: int
) -> Iterator[tuple[Moment, Lists]]:
    while moments:
        time.sleep(max(moments[0].time - time.time(), 0))
        due: dict[
            str, Moment
        ] = {}  # One user's next moment must wait for the feedback of this one.
        while (
            moments
            and moments[0].time <= time.time()
            and moments[0].user_id not in due
            and len(due) < _MOMENTS_AT_ONCE
        ):
            due[moments[0].user_id] = moments[0]
            moments.popleft()
        asked = [moment for moment in due.values() if moment.targets]
        answers = session.ask(
            [request_before(moment, name, k, seed) for moment in asked for name in policies]
        )
        for moment in due.values():
            for feedback in moment.feedback:
                session.tell(feedback)
        for moment, own in zip(asked, batched(answers, len(policies), strict=True), strict=True):
            yield (
                moment,
                {
                    name: [item.item_id for item in answer.items]
                    for name, answer in zip(policies, own, strict=True)
                },
            )
    session.confirm()
