"""The record of the models topic: which models exist, and which one is served."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from glowplug.contracts.reactions import Scale

REGISTRY_KEY = b"registry"
MODELS_FOLDER = "models"
SIGNALS_FOLDER = "signals"


class ModelInfo(msgspec.Struct, frozen=True, kw_only=True):
    version: int
    file: str
    sha256: str
    trial_file: str | None  # The same training without the held-out users, to judge successors by.
    trained_at: float
    facts: int
    users: int
    items: int
    policies: tuple[str, ...] | None = None  # Those that it was trained for; None means all.
    gate: str | None = None  # What the gate saw, if it compared this model with another.

    def lacks(self, policies: Iterable[str]) -> set[str]:
        return set() if self.policies is None else set(policies).difference(self.policies)


class SignalsInfo(msgspec.Struct, frozen=True, kw_only=True):
    """A snapshot of the signals. What workers published after `taken_at` goes on top of it."""

    file: str
    sha256: str
    taken_at: float


class Setback(msgspec.Struct, frozen=True):
    """Why the last training gave no model."""

    time: float
    message: str


class Registry(msgspec.Struct, frozen=True, kw_only=True):
    """Version 0 is the empty model, which serves until the first is trained."""

    v: Literal[1] = 1
    serving: int = 0
    pinned: bool = False  # A rollback holds until it is lifted.
    models: tuple[ModelInfo, ...] = ()  # Oldest first.
    scale: Scale | None = None  # Of the last import; live ratings are on it unless one is set.
    signals: SignalsInfo | None = None  # From the last training, even if its model is not served.
    setback: Setback | None = None

    def info(self, version: int) -> ModelInfo | None:
        return next((info for info in self.models if info.version == version), None)

    def usable(self) -> list[ModelInfo]:
        """The model to serve, then the older ones to try if its file is broken."""
        return [info for info in reversed(self.models) if info.version <= self.serving]
