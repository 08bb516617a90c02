"""Whole commands, from a new process until it exits."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.speed.bench import Bench, Row, seconds


def commands(bench: Bench) -> Iterator[Row]:
    with bench.trained_stack() as stack:
        environment = os.environ | {
            "GLOWPLUG_KAFKA": stack.settings.kafka,
            "GLOWPLUG_TOPIC_PREFIX": stack.settings.topic_prefix,
            "GLOWPLUG_PORT": str(stack.settings.port),
        }

        def timed(*arguments: str) -> str:
            command = [sys.executable, "-m", "glowplug_cli", *arguments]
            run = partial(subprocess.run, command, env=environment, capture_output=True, check=True)
            return f"{seconds(run):.2f}"

        for name in ("--help", "status", "models", "dead-letters", "retrain"):
            yield Row(f"`glowplug {name}`", f"{timed(name)} s")
        for name in ("evaluate", "import --dry-run", "import", "replay"):
            times = (timed(*name.split(), bench.source(data)) for data in ("ml-100k", "ml-1m"))
            yield Row(f"`glowplug {name}`: ML-100K / ML-1M", f"{' / '.join(times)} s")
