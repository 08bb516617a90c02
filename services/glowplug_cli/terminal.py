"""How commands write to the terminal."""

from collections.abc import Callable, Iterable, Sequence

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table

# Titles and ids are users' text: never markup, and never control codes.
console = Console(markup=False, highlight=False, emoji=False)


def progress_bars() -> Progress:
    stderr = Console(stderr=True)
    return Progress(console=stderr, transient=True, disable=not stderr.is_terminal)


def tracker(bars: Progress) -> Callable[[str, int, int | None], None]:
    """One bar that follows whatever is being done with the rows."""
    task = bars.add_task("Reading", total=None)
    return lambda activity, rows, total: bars.update(
        task, description=f"{activity} row {rows:,}", completed=rows, total=total
    )


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    columns = (Column(header, overflow="fold") for header in headers)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    console.print(table)
