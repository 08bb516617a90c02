"""Memory, recovery and training at the usual size and at ten times that, and the idle stack."""

import asyncio
import random
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import httpx
import polars as pl
import psutil

from benchmarks.speed.bench import Bench, Row, cpu_seconds, generated, mebibytes, seconds, wait_for
from glowplug import Recommender
from glowplug.config.settings import Settings
from glowplug.contracts.events import Import, ImportRow
from glowplug.contracts.reactions import Scale
from glowplug.datasets.facts import imported_facts
from glowplug.policies import POLICIES
from glowplug.step import step
from glowplug.storage.event_log import EventLog
from glowplug.storage.log_rows import as_log_rows
from glowplug.storage.store import Store
from glowplug.users import stored
from glowplug.users.state import UserState
from glowplug_cli.client.session import connect
from glowplug_cli.local.stack import Stack
from glowplug_cli.terminal import progress_bars
from glowplug_model_refresh import jobs

_IDLE_SECONDS = 30
# Ratings, users and items. Repeated pairs drop out, which leaves about 3 and 30 million.
_TRAINING_SHAPES = ((3_700_000, 20_000, 8_000), (34_500_000, 200_000, 80_000))


def users(bench: Bench) -> Iterator[Row]:
    """Users with 20 timed ratings each. After kill -9, a new worker is started at once."""
    rng = random.Random(0)
    item_ids = [item.item_id for item in bench.ml_100k.training.items]
    with bench.trained_stack() as stack, connect(stack.settings) as session:
        for name in ("model-refresh", "evaluator"):
            stack.remove(stack.services[name])
        worker, count = stack.services["bandit-worker"], 0
        for target in (100_000, 1_000_000):
            for number in range(count, target):
                rows = [
                    ImportRow(item_id, "rating", rng.randint(1, 5), 1.7e9 + rng.randrange(10**7))
                    for item_id in rng.sample(item_ids, 20)
                ]
                session.tell(Import(user_id=f"user-{number}", scale=Scale(1, 5), rows=rows))
            session.confirm()
            session.await_workers(progress_bars())
            count, before = target, mebibytes(worker.pid)
            probes = {session.topics.home(f"user-{n}".encode()): f"user-{n}" for n in range(100)}

            died_at = time.perf_counter()
            worker.kill()
            worker.launch()
            for user_id in probes.values():
                wait_for(partial(_is_personal, stack.url, user_id))
            resumed = time.perf_counter() - died_at
            memory = max(before, mebibytes(worker.pid))
            yield Row(f"the worker's memory with {count:,} users", f"{memory:,.0f} MiB")
            yield Row("from its death until every user is answered in person", f"{resumed:.1f} s")


def heavy_user(bench: Bench) -> Iterator[Row]:
    data = generated(200_000, 2_000, 10_000)
    recommender, state = Recommender.fit(data, policies=["default"]), UserState()
    for start in range(0, 5000, 1000):
        rows = [
            ImportRow(str(n), "rating", 1 + n % 5, 1e9 + n**2) for n in range(start, start + 1000)
        ]
        batch = Import(user_id="heavy", scale=data.scale, rows=rows)
        state, _ = step(state, [batch], recommender.world, time.time())
        recommender.apply(batch)
    decision = min(seconds(lambda: recommender.recommend("heavy")) for _ in range(20))
    figures = f"{decision * 1000:.1f} ms, {len(stored.pack(state)) / 1000:.0f} kB"
    yield Row("a user with 5,000 ratings: one decision, and the write for one click", figures)


def training(bench: Bench) -> Iterator[Row]:
    """model-refresh's whole job: reading the archive, the gate's trial, and every model."""
    for ratings, user_count, items in _TRAINING_SHAPES:
        store, data = str(bench.folder()), generated(ratings, user_count, items)
        rows = (
            imported_facts(data)
            .drop("imported")
            .with_columns(
                seq=1,
                kind=pl.lit("event"),
                type=pl.lit("rating"),
                source=pl.lit("import"),
                logged_at=time.time(),
            )
        )
        EventLog(Store(store)).append_frame(0, as_log_rows(rows.cast({"seq": pl.Int64})))
        job, facts = (
            jobs.Train(store, 1, data.items, list(POLICIES), None, time.time()),
            rows.height,
        )
        del rows, data
        duration, peak = asyncio.run(_watch(job))
        what = f"a retrain on {facts:,} ratings of {items:,} items"
        yield Row(what, f"{duration:.0f} s, {peak / 1024:.1f} GiB")


def idle(bench: Bench) -> Iterator[Row]:
    folder, starts = bench.folder(), []
    for _ in range(2):
        started = time.perf_counter()
        with Stack(folder, Settings()) as stack:
            starts.append(time.perf_counter() - started)
            if len(starts) == 2 and stack.broker:
                pids = [stack.broker.pid, *(service.pid for service in stack.services.values())]
                time.sleep(60)  # Java goes on compiling for a while.
                before = cpu_seconds(pids)
                time.sleep(_IDLE_SECONDS)
                share = (cpu_seconds(pids) - before) / _IDLE_SECONDS
                memory = f"{sum(map(mebibytes, pids)):,.0f} MiB ({mebibytes(pids[0]):.0f} in Kafka)"
    yield Row("`up` until ready: first / later start", f"{starts[0]:.0f} / {starts[1]:.0f} s")
    yield Row("the idle stack", f"{share:.1%} of one core, {memory}")


async def _watch(job: jobs.Train) -> tuple[float, float]:
    """Seconds, and the peak memory in MiB, sampled 20 times a second."""
    others = set(psutil.Process().children())
    started, peak = time.perf_counter(), 0.0
    running = asyncio.create_task(jobs.in_child(job))
    while not running.done():
        for child in set(psutil.Process().children()) - others:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, mebibytes(child.pid))
        await asyncio.sleep(0.05)
    running.result()
    return time.perf_counter() - started, peak


def _is_personal(url: str, user_id: str) -> bool:
    body = {"user_id": user_id, "preview": True}
    return not httpx.post(f"{url}/v1/recommendations", json=body, verify=False).json()["fallback"]
