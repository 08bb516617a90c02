"""Does at the start what a first request would otherwise wait for."""

import time
from collections.abc import Iterable
from itertools import islice

from glowplug.config.rules import Rules
from glowplug.contracts.events import Feedback, Request
from glowplug.contracts.items import Item
from glowplug.policies.model import Model
from glowplug.policies.trained import TrainedModel
from glowplug.step import World, step
from glowplug.step.counting import increments_of
from glowplug.users.state import UserState

_CONTEXT: dict[str, str | int | float | bool] = {"page": "first"}


def compile_loops(*, for_signals: bool) -> None:
    """The real catalogue may be empty, or have no traffic yet, so this uses a stand-in."""
    model = Model(TrainedModel.empty(), [Item(item_id=name, title=name) for name in ("one", "two")])
    warm_up(model, ["default" if for_signals else "popular"])
    if for_signals:
        view = Feedback(user_id="", item_id="one", type="view", context=_CONTEXT)
        _, outputs = step(UserState(), [view], World(model, Rules()), time.time())
        added = increments_of(UserState(), outputs, model.catalogue)
        assert added is not None
        model.signals.add(added)
        warm_up(model, ["default", "followers"])


def warm_up(model: Model, policies: Iterable[str], fields: Iterable[str] = ()) -> None:
    """Builds these policies' tables, these fields' columns, and the items' text vectors."""
    some_items = islice((item for item in model.catalogue.items.values() if not item.deleted), 1)
    likes = [Feedback(user_id="", item_id=item.item_id, type="like") for item in some_items]
    requests = [
        Request(user_id="", policy=name, preview=True, context=_CONTEXT) for name in policies
    ]
    step(UserState(), [*likes, *requests], World(model, Rules()), time.time())
    model.text  # noqa: B018
    for field in fields:
        model.catalogue.column(field)
