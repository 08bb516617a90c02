"""The options that `evaluate` and `replay` share."""

from collections.abc import Mapping
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from glowplug.contracts import limits
from glowplug.contracts.errors import GlowplugError

if TYPE_CHECKING:
    from glowplug.datasets.dataset import Dataset
    from glowplug.evaluation.replay import Plan

NEXT_LENGTH = 10


class Protocol(StrEnum):
    CATALOGUE = "catalogue"
    RATED = "rated"
    NEXT = "next"
    BASKET = "basket"

    @property
    def is_in_time(self) -> bool:
        """It tests on the latest events, not on the newest users."""
        return self in (Protocol.NEXT, Protocol.BASKET)


PolicyOption = Annotated[
    list[str] | None,
    typer.Option(
        "--policy",
        metavar="NAME",
        help="May be repeated, or `all`.",
        show_default="default, and popular or the counting policies",
    ),
]
ProtocolOption = Annotated[
    Protocol | None,
    typer.Option(
        help="Show new users any item, or only those that they rated; foretell each event; "
        "or complete baskets.",
        show_default="next for views, carts and purchases, or else catalogue",
    ),
]
TurnsOption = Annotated[
    int | None,
    typer.Option(
        min=1, max=limits.HISTORY_LENGTH, help="Items shown to each user.", show_default="100"
    ),
]
SlateOption = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=limits.LIST_LENGTH,
        help="Items shown at a time.",
        show_default="1, or 10 for next and basket",
    ),
]
SeedOption = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For all randomness.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def check_policies(names: list[str] | None) -> None:
    from glowplug.policies import POLICIES

    for name in names or []:
        if name != "all" and name not in POLICIES:
            raise GlowplugError(f"--policy takes all, {', '.join(POLICIES)}; not {name!r}")


def policies_named(names: list[str] | None, protocol: Protocol) -> list[str]:
    from glowplug.evaluation.next_results import COUNTING
    from glowplug.policies import POLICIES

    baselines = {Protocol.NEXT: COUNTING, Protocol.BASKET: ("trending",)}.get(
        protocol, ("popular",)
    )
    names = names or [*baselines, "default"]
    return list(POLICIES if "all" in names else dict.fromkeys(names))


def protocol_for(
    dataset: Dataset,
    given: Protocol | None,
    for_users: Mapping[str, object],
    for_next: Mapping[str, object],
) -> Protocol:
    """Where none is given, the options that are set choose one, or else the events do."""
    from glowplug.datasets.types import Meanings

    of_users, of_next = (
        [name for name, value in options.items() if value is not None and value is not False]
        for options in (for_users, for_next)
    )
    visits = dataset.feedback["type"].is_in(
        Meanings(event_types=dataset.event_types).types_with("money")
    )
    is_traffic = 2 * visits.sum() > len(visits) and not dataset.feedback["time"].has_nulls()
    protocol = given or (
        Protocol.NEXT if of_next or (is_traffic and not of_users) else Protocol.CATALOGUE
    )
    if unsuited := of_users if protocol.is_in_time else of_next:
        raise GlowplugError(f"{unsuited[0]} does not go with the `{protocol}` protocol")
    return protocol


def plan_of(protocol: Protocol, turns: int | None, k: int | None) -> Plan:
    from glowplug.evaluation.replay import Plan

    return Plan(turns or 100, k or 1, "rated" if protocol is Protocol.RATED else "catalogue")
