"""Whole commands, from a new process until it exits."""

from collections.abc import Iterator

from benchmarks.speed.bench import Bench, Row, seconds
from tests.support.deployment import Deployment


def commands(bench: Bench) -> Iterator[Row]:
    with bench.trained_stack() as stack:
        deployment = Deployment(stack, http=None)
        deployment.environment["GLOWPLUG_PORT"] = str(stack.settings.port)

        def timed(*arguments: str) -> str:
            return f"{seconds(lambda: deployment.run(*arguments)):.2f}"

        for name in ("--help", "status", "models", "dead-letters", "retrain"):
            yield Row(f"`glowplug {name}`", f"{timed(name)} s")
        for name in ("evaluate", "import --dry-run", "import", "replay"):
            times = (timed(*name.split(), bench.source(data)) for data in ("ml-100k", "ml-1m"))
            yield Row(f"`glowplug {name}`: ML-100K / ML-1M", f"{' / '.join(times)} s")
