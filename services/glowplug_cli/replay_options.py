"""The options that `evaluate` and `replay` share."""

from enum import StrEnum
from typing import Annotated

import typer

from glowplug.contracts import limits
from glowplug.contracts.errors import GlowplugError


class Protocol(StrEnum):
    CATALOGUE = "catalogue"
    RATED = "rated"


PolicyOption = Annotated[
    list[str] | None,
    typer.Option(
        "--policy",
        metavar="NAME",
        help="May be repeated, or `all`.",
        show_default="popular and default",
    ),
]
ProtocolOption = Annotated[
    Protocol, typer.Option(help="Show any item, or only those that the user rated.")
]
TurnsOption = Annotated[
    int, typer.Option(min=1, max=limits.HISTORY_LENGTH, help="Items shown to each user.")
]
SlateOption = Annotated[
    int, typer.Option(min=1, max=limits.LIST_LENGTH, help="Items shown at a time.")
]
SeedOption = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For all randomness.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def policies_named(names: list[str] | None) -> list[str]:
    from glowplug.policies import POLICIES

    names = names or ["popular", "default"]
    for name in names:
        if name != "all" and name not in POLICIES:
            raise GlowplugError(f"--policy takes all, {', '.join(POLICIES)}; not {name!r}")
    return list(POLICIES if "all" in names else dict.fromkeys(names))
