"""The peer worker: Faust as it comes. It counts by key, or with BENCH_RATINGS asks MABWiser."""

import os
from typing import Any

import faust

prefix, ratings = os.environ["BENCH_PREFIX"], os.environ.get("BENCH_RATINGS")
app = faust.App(
    os.environ["BENCH_GROUP"],
    broker=f"kafka://{os.environ['BENCH_KAFKA']}",
    topic_partitions=6,
    web_enabled=False,
    producer_linger=0.005,  # Its best setting for throughput.
)
events = app.topic(f"{prefix}.events")
answers = app.topic(os.environ["BENCH_OUTPUT"])
table = app.Table("users", default=dict if ratings else int)

if ratings:
    from benchmarks.peers import LIKED, SKIPPED, MabWiser
    from glowplug.datasets.loading import load
    from glowplug.evaluation.split import split

    peer = MabWiser(split(load(ratings)).training)


def consult_mabwiser(event: dict[str, Any]) -> list[str]:
    visit = peer.visit()
    visit.history = {int(column): seen for column, seen in table[event["user_id"]].items()}
    items = []
    if event["kind"] == "request":
        items = visit.recommend(event["k"])
    else:
        visit.history[peer.column_of[event["item_id"]]] = (
            LIKED if event["type"] == "like" else SKIPPED
        )
    table[event["user_id"]] = {str(column): seen for column, seen in visit.history.items()}
    return items


@app.agent(events)
async def handle(stream: Any) -> None:
    async for event in stream:
        if event["kind"] not in ("request", "feedback"):
            continue
        if ratings:
            await answers.send(key=event["user_id"], value=consult_mabwiser(event))
        else:
            table[event["user_id"]] += 1
            await answers.send(key=event["user_id"], value=table[event["user_id"]])


if __name__ == "__main__":
    app.main()
