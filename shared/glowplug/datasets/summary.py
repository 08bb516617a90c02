"""Says how an input was understood."""

from collections.abc import Iterator
from datetime import UTC, datetime

from glowplug.datasets.reading import Reading


def headline(reading: Reading) -> str:
    on_scale = {"rating": f" on the scale {reading.dataset.scale}"}
    counts = ", ".join(
        f"{count:,} {kind}s{on_scale.get(kind, '')}" for kind, count in reading.types.most_common()
    )
    history = f"{counts} by {reading.users:,} users, and " if counts else ""
    return f"Read {history}{len(reading.dataset.items):,} items."


def details(reading: Reading) -> Iterator[str]:
    for layout, rejects in zip(reading.layouts, reading.rejects, strict=True):
        yield layout.name
        roles: dict[str, list[str]] = {}
        for name in layout.positions:
            roles.setdefault(layout.header(name), []).append(name)
        yield "  columns: " + ", ".join(
            f"{' or '.join(names)} = {header}" for header, names in roles.items()
        )
        if "user" in layout:
            yield from _of_events(reading, [*layout.unused()])
        elif reading.attribute_kinds:
            yield "  attributes: " + ", ".join(
                f"{name} ({kind})" for name, kind in reading.attribute_kinds.items()
            )
        yield f"  bad rows: {rejects.count:,}"
        yield from (f"    {kind}" for kind in rejects.kinds())


def _of_events(reading: Reading, others: list[str]) -> Iterator[str]:
    if others:
        yield f"  other columns: {', '.join(others)[:1000]}"
    yield "  event types, bad rows included:"
    for (theirs, ours), count in reading.type_names.most_common():
        yield f"    {count:,} {theirs or 'rows'} as {ours or 'left out'}"
    times = [f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC" for time in reading.times]
    yield f"  times: {' to '.join(times) or 'none'}"
    yield f"  scale: {reading.dataset.scale if reading.has_ratings else 'none'}"
