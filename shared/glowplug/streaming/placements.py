"""The records of the placements topic."""

import logging
from collections.abc import Iterable

from msgspec.structs import asdict

from glowplug.contracts import wire
from glowplug.contracts.errors import FormatError
from glowplug.contracts.list_rules import PlacementBody, PlacementRecord
from glowplug.step.placements import check_placement
from glowplug.streaming.log_reading import Record

log = logging.getLogger(__name__)

_read = wire.RecordReader[PlacementRecord](PlacementRecord)


def record_of(placement: PlacementBody) -> bytes:
    return wire.encode(PlacementRecord(v=1, **asdict(placement)))


def apply_placements(records: Iterable[Record], placements: dict[str, PlacementBody]) -> None:
    """A record with no value is a deletion."""
    for record in records:
        name = (record.key or b"").decode(errors="replace")
        if record.value is None:
            placements.pop(name, None)
            continue
        try:
            fields = asdict(_read(record.value))
            del fields["v"]
            check_placement(name, placement := PlacementBody(**fields), placements)
            placements[name] = placement
        except (FormatError, ValueError) as error:
            log.error("refused a placement: %s", error, extra={"offset": record.offset})
