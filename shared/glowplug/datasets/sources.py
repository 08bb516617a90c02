"""Finds the files behind a name: one file, a folder or zip of them, or a MovieLens release."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, cast
from urllib.parse import unquote

import polars as pl

from glowplug.contracts.errors import GlowplugError
from glowplug.datasets import download, movielens
from glowplug.datasets.columns import Columns
from glowplug.datasets.files import check_archive, read_tables
from glowplug.datasets.table import Table
from glowplug.datasets.text import File, format_suffix

_NOT_DATA = re.compile(r"[._]|readme|licen[cs]e", re.IGNORECASE)
# The events among other files, as in our own exports, Retailrocket and RecBole.
_EVENTS = re.compile(r"(events|interactions)\..+|.+\.inter")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class Source(NamedTuple):
    name: str
    files: list[File]

    def tables(self, columns: Columns, encoding: str | None) -> Iterator[Table]:
        """Folders such as `event=view` give their parts a column, as in Spark."""
        for file in self.files:
            folders = (
                str(file).rpartition(self.name)[2].split("/")[:-1] if file.name != self.name else []
            )
            keys = dict(unquote(folder).split("=", 1) for folder in folders if "=" in folder)
            given = columns.apart_from(keys)
            for table in read_tables(file, given, encoding):
                for header in (header for header in keys if header not in table.headers):
                    value = pl.lit(None if keys[header] == _NO_VALUE else keys[header], pl.String)
                    table.cells = table.cells.with_columns(value.alias(str(len(table.headers))))
                    table.headers, table.positions = [*table.headers, header], {}
                yield table


@contextmanager
def opened(source: str | Path, is_events: bool = True) -> Iterator[Source]:
    path = Path(source).expanduser()
    if is_events and not path.exists():
        if str(source) not in download.RELEASES:
            raise GlowplugError(
                f"{source} is neither a file nor a MovieLens name ({', '.join(download.RELEASES)})"
            )
        path = download.fetch(str(source))
    if path.is_dir():
        yield _among(path.resolve().name, list(_files_in(path.resolve())), is_events)
    elif path.suffix.lower() in (".zip", ".whl"):
        with zipfile.ZipFile(path) as archive:
            check_archive(path.name, archive)
            yield _among(path.name, list(_files_in(zipfile.Path(archive))), is_events)
    else:
        yield Source(path.name, [path])


def items_beside(events: Source, layout: Table) -> Source | None:
    """The items file of one of our own exports, or of a RecBole data set."""
    file = events.files[0]
    if layout.is_export:
        name = file.name.replace("events.", "items.", 1)
    else:
        name = re.sub(r"\.inter$", ".item", file.name)
    items = cast(File, file.parent) / name
    return Source(name, [items]) if name != file.name and items.is_file() else None


def _files_in(folder: File) -> Iterator[File]:
    entries: list[File] = [*folder.iterdir()]
    for entry in sorted(entries, key=lambda entry: entry.name):
        if not _NOT_DATA.match(entry.name):
            yield from _files_in(entry) if entry.is_dir() else [entry]


def _among(container: str, files: list[File], is_events: bool) -> Source:
    for is_wanted in (movielens.is_ratings_file, _EVENTS.fullmatch) if is_events else ():
        if len(found := [file for file in files if is_wanted(file.name)]) == 1:
            return Source(found[0].name, found)
    # The parts of one export differ only in their numbers and ids.
    kinds = {
        (re.sub(r"[-_ .]*[0-9].*|^[-0-9a-f]{8,}.*", "", file.name), format_suffix(file.name))
        for file in files
    }
    if len(kinds) != 1:
        names = ", ".join(file.name for file in files[:5]) or "nothing"
        raise GlowplugError(
            f"{container} should hold one ratings file, or the parts of one export, "
            f"but has {names}{' and more' * (len(files) > 5)}; name the file itself"
        )
    return Source(container, files)
