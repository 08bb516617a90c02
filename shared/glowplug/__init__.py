"""A recommender for users it has never seen."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from glowplug.contracts.items import Item
    from glowplug.contracts.reactions import Scale
    from glowplug.datasets.loading import load
    from glowplug.recommender import Recommender
    from glowplug.storage.store import Store

__all__ = ["Item", "Recommender", "Scale", "Store", "load"]

_HOMES = {
    "Item": "contracts.items",
    "Recommender": "recommender",
    "Scale": "contracts.reactions",
    "Store": "storage.store",
    "load": "datasets.loading",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that a service does not pay for the training libraries."""
    if name not in _HOMES:
        raise AttributeError(f"module 'glowplug' has no attribute {name!r}")
    return getattr(import_module(f"glowplug.{_HOMES[name]}"), name)
