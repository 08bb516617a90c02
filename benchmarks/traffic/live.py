"""Replays Globo's next minutes at their real pace, over HTTP, on real Kafka with two workers.

python -m benchmarks.traffic.live DATA [--minutes N]
"""

import argparse
import asyncio
import tempfile
import time
from collections import defaultdict
from itertools import takewhile
from pathlib import Path

import httpx
from rich.progress import Progress

from benchmarks.traffic.data import GLOBO
from glowplug.config.settings import Settings
from glowplug.evaluation.moments import Moment
from glowplug.evaluation.next_protocol import Player
from glowplug.evaluation.next_results import score_lists
from glowplug.evaluation.tables import print_tables
from glowplug.training.offline import train_on, world_of
from glowplug_cli.client.importing import import_dataset
from glowplug_cli.client.replaying_traffic import ending_at, schedule
from glowplug_cli.client.session import connect
from glowplug_cli.local.stack import Stack

SERVICES = ["request", "bandit-worker", "bandit-worker", "model-refresh", "evaluator"]


async def over_http(url: str, moments: list[Moment]) -> list[dict[str, object]]:
    turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def play(moment: Moment) -> dict[str, object]:
        await asyncio.sleep(moment.time - time.time())
        async with turns[moment.user_id]:
            body = {"user_id": moment.user_id, "k": GLOBO.k, "placement": "home"}
            answer = await http.post("/v1/recommendations", json=body)
            views = [
                {"user_id": f.user_id, "item_id": f.item_id, "type": f.type}
                for f in moment.feedback
            ]
            (await http.post("/v1/feedback", json=views)).raise_for_status()
        return answer.raise_for_status().json()

    async with httpx.AsyncClient(base_url=url, timeout=30, trust_env=False) as http:
        return await asyncio.gather(*map(play, moments))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--lead", type=float, default=420, help="seconds left for the import")
    arguments = parser.parse_args()
    split = GLOBO.split(arguments.data)
    end = split.later["time"][0] + 60 * arguments.minutes
    moments = list(takewhile(lambda moment: moment.time < end, split.moments()))
    world = world_of(train_on(split.history, ["default"], 0), split.history, None)
    offline = [
        lists for _, lists in Player(world, split).play(moments, ["trending", "default"], GLOBO.k)
    ]
    del world

    with (
        tempfile.TemporaryDirectory() as folder,
        Stack(Path(folder), Settings.model_construct(), services=SERVICES) as stack,
    ):
        start = time.time() + arguments.lead
        with connect(stack.settings) as session:
            print(
                import_dataset(session, ending_at(split, start), Progress(disable=True)), flush=True
            )
            if (spare := start - time.time()) < 0:
                raise SystemExit(f"the import ended {-spare:.0f} s late; raise --lead")
            due = schedule(session, split, moments, start, 1)
        answers = asyncio.run(over_http(stack.url, due))

    played = [
        (
            moment,
            {
                "offline": lists["default"],
                "live": [item["item_id"] for item in answer["items"]],
                "trending, offline": lists["trending"],
            },
        )
        for moment, lists, answer in zip(moments, offline, answers, strict=True)
    ]
    print_tables(score_lists(played, GLOBO.k).tables()[:2])
    versions = sorted({answer["model_version"] for answer in answers})
    print(f"{sum(answer['fallback'] for answer in answers)} fallbacks; models {versions}")


if __name__ == "__main__":
    main()
