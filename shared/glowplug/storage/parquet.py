"""Parquet files in the store, each marked with its format version."""

import io

import polars as pl

from glowplug.contracts.errors import FormatError, require_version
from glowplug.storage.store import Store

LOG_VERSION = 2
SUFFIX = ".parquet"

_VERSION_KEY = "glowplug.archive.version"


def write(store: Store, name: str, rows: pl.DataFrame) -> None:
    file = io.BytesIO()
    rows.write_parquet(file, metadata={_VERSION_KEY: str(LOG_VERSION)})
    store.write(name, file.getvalue())


def read(
    store: Store, name: str, columns: list[str] | None = None, version: int = LOG_VERSION
) -> pl.DataFrame:
    data = store.read(name)
    try:
        found = pl.read_parquet_metadata(io.BytesIO(data)).get(_VERSION_KEY)
        require_version(name, int(found) if found else None, version)
        return pl.read_parquet(data, columns=columns)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise FormatError(f"{name} is damaged ({error}); restore or delete it") from None


def files_in(store: Store, folder: str) -> list[str]:
    return [name for name in store.names(folder) if name.endswith(SUFFIX)]
