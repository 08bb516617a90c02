"""`glowplug run`: one service in the foreground."""

import importlib
import os
from enum import StrEnum
from typing import Annotated

import typer

from glowplug.ops.threads import blas_environment

_BACKGROUND_NICENESS = 10  # Serving comes first, but a busy machine must still get a model.


class ServiceName(StrEnum):
    """In the order of their ports: 8000 to 8003 by default."""

    REQUEST = "request"
    BANDIT_WORKER = "bandit-worker"
    MODEL_REFRESH = "model-refresh"
    EVALUATOR = "evaluator"


def run(service: Annotated[ServiceName, typer.Argument(help="The service to run.")]) -> None:
    """Run one service, configured by GLOWPLUG_* variables, until it is told to stop."""
    if service in (ServiceName.MODEL_REFRESH, ServiceName.EVALUATOR):
        os.nice(_BACKGROUND_NICENESS)  # Before any thread starts, as each has its own priority.
    if service is not ServiceName.MODEL_REFRESH:
        # Serving multiplies small matrices, where threads cost more than they save.
        os.environ.update(blas_environment(1))

    from glowplug.config.settings import Settings

    settings = Settings()
    importlib.import_module(f"glowplug_{service.name.lower()}.main").run(settings)
