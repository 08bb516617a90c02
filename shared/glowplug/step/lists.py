"""Says which list an impression belongs to, in the terms of the outcomes."""

from zlib import crc32

from glowplug.contracts.outcomes import Ignored, Retracted, Showing
from glowplug.users.rows import Impression
from glowplug.users.state import UserState


def recommendation_id(user_id: str, served_at: float, first_turn: int) -> str:
    return f"{int(served_at * 1e6) << 32 | crc32(user_id.encode()):x}-{first_turn}"


def showing_of(state: UserState, user_id: str, shown: Impression) -> Showing:
    return Showing(
        state.names[shown.policy],
        shown.assigned,
        shown.model_version,
        shown.position,
        shown.turn,
        recommendation_id(user_id, shown.time, shown.first_turn),
        state.names[shown.placement],
    )


def named_list(state: UserState, user_id: str, name: str | None) -> list[Impression]:
    """The impressions of the list with this id, if it is one that the state holds."""
    first_turn = (name or "").rpartition("-")[2]
    shown = (
        state.list_at(int(first_turn)) if first_turn.isdecimal() and len(first_turn) < 10 else []
    )
    return [one for one in shown if recommendation_id(user_id, one.time, one.first_turn) == name]


def report[Kind: (Ignored, Retracted)](
    kind: type[Kind], state: UserState, user_id: str, shown: list[Impression], now: float
) -> list[Kind]:
    """The outcome about these impressions of one list, unless there are none."""
    if not shown:
        return []
    item_ids, showing = list(state.slots), showing_of(state, user_id, shown[0])
    outcome = kind(
        user_id=user_id,
        time=now,
        source=state.source,
        policy=showing.policy,
        assigned=showing.assigned,
        model_version=showing.model_version,
        first_turn=shown[0].first_turn,
        positions={item_ids[one.slot]: one.position for one in shown},
        recommendation_id=showing.recommendation_id,
        placement=showing.placement,
    )
    return [outcome]
