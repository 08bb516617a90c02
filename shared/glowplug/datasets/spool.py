"""Keeps frames on disk until they are needed."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

import polars as pl


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)

    def append(self, pile: int, frame: pl.DataFrame) -> None:
        packed = frame.write_ipc(None, compression="lz4").getbuffer()
        self._places[pile].append((self._file.seek(0, 2), len(packed)))
        self._file.write(packed)

    def read(self, pile: int) -> pl.DataFrame:
        frames = []
        for start, length in self._places[pile]:
            self._file.seek(start)
            frames.append(pl.read_ipc(self._file.read(length)))
        return pl.concat(frames)

    def piles(self) -> list[int]:
        return sorted(self._places)


@contextmanager
def spooling() -> Iterator[Spool]:
    """The file has no name, so even a process that is killed leaves nothing behind."""
    with TemporaryFile() as file:
        yield Spool(file)
