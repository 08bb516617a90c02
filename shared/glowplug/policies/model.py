"""Everything that is learnt about the items, as arrays. It holds nothing about any one user."""

import io
import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from glowplug.catalogue.features import Features, unit
from glowplug.contracts.arrays import Floats, Ints
from glowplug.contracts.errors import FormatError, require_version
from glowplug.contracts.items import Item

FORMAT_VERSION = 1
DIMENSIONS = 32
# A catalogue up to this size is scanned whole, and needs no neighbours.
HEAD = 4096
# The entry of `cold` that gives a new item its direction.
AUDIENCES = "audiences"

_COUNTS = ("likes", "shown", "popularity")
_GROUPS = ("tables", "cold", "constants")
_CONTENT_SHARE = 0.35


@dataclass(frozen=True, eq=False)
class Model:
    """One row per item, most popular first. Each kind of model keeps its arrays here by name."""

    item_ids: list[str]
    features: Features
    likes: Floats  # (items,) positive reactions
    shown: Floats  # (items,) all facts, skips included
    popularity: Floats  # (items,) reactions other than skips
    directions: Floats  # (items, DIMENSIONS) unit vectors
    neighbours: Ints  # (items, n) the nearest rows; n is 0 in a small catalogue
    tables: dict[str, Floats] = field(default_factory=dict)  # each (items, d)
    # For each table, (categories + 1, d): the row of an item that nobody has reacted to.
    cold: dict[str, Floats] = field(default_factory=dict)
    constants: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def empty(cls) -> Self:
        none = np.zeros(0, np.float32)
        directions = np.zeros((0, DIMENSIONS), np.float32)
        return cls([], Features.of([]), none, none, none, directions, np.zeros((0, 0), np.int32))

    @cached_property
    def row_of(self) -> dict[str, int]:
        return dict(zip(self.item_ids, range(len(self.item_ids)), strict=True))

    def table(self, name: str, width: int = 1) -> Floats:
        """The named table, or zeros of this width if it was never trained."""
        found = self.tables.get(name)
        return np.zeros((len(self.item_ids), width), np.float32) if found is None else found

    def with_items(self, items: Sequence[Item]) -> Model:
        """A model that also has rows for these items, guessed from their categories."""
        new = {item.item_id: item for item in items if item.item_id not in self.row_of}
        if not new:
            return self
        features = Features.of(list(new.values()), known=list(self.features.column_of))
        audiences = features.guess(self.cold.get(AUDIENCES, np.zeros((1, DIMENSIONS), np.float32)))
        rows = np.arange(len(self.item_ids), len(self.item_ids) + len(new), dtype=np.int32)
        only_itself = np.repeat(rows[:, None], self.neighbours.shape[1], axis=1)
        model = Model(
            item_ids=[*self.item_ids, *new],
            features=self.features.followed_by(features),
            **{name: np.pad(getattr(self, name), (0, len(new))) for name in _COUNTS},
            directions=np.vstack((self.directions, directions_of(audiences, features))),
            neighbours=np.vstack((self.neighbours, only_itself)),
            tables={
                name: np.vstack((table, features.guess(self.cold[name])))
                for name, table in self.tables.items()
            },
            cold=self.cold,
            constants=self.constants,
        )
        vars(model)["row_of"] = self.row_of | dict(zip(new, rows.tolist(), strict=True))
        return model

    def to_bytes(self) -> bytes:
        header = {
            "v": FORMAT_VERSION,
            "item_ids": self.item_ids,
            "categories": list(self.features.column_of),
        }
        shares = self.features.shares
        arrays: dict[str, Any] = {
            "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
            "shares": shares.data,
            "share_columns": shares.indices,
            "share_starts": shares.indptr,
            "years": self.features.years,
            **{name: getattr(self, name) for name in (*_COUNTS, "directions", "neighbours")},
        }
        for group in _GROUPS:
            arrays |= {f"{group}/{name}": array for name, array in getattr(self, group).items()}
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(data)) as archive:
                model = cls._from_arrays(dict(archive))
            model._check_shapes()
        except _DAMAGE as error:
            raise FormatError(f"the model file is damaged: {error}") from error
        return model

    @classmethod
    def _from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> Self:
        header = json.loads(bytes(arrays.pop("header")))
        require_version("the model", header["v"], FORMAT_VERSION)
        for name, array in arrays.items():
            if not np.isfinite(array).all():
                raise ValueError(f"{name} is not finite")
        item_ids, categories = header["item_ids"], header["categories"]
        shares = sparse.csr_array(
            (arrays.pop("shares"), arrays.pop("share_columns"), arrays.pop("share_starts")),
            shape=(len(item_ids), len(categories)),
        )
        column_of = {name: column for column, name in enumerate(categories)}
        fields: dict[str, Any] = {group: {} for group in _GROUPS}
        fields["features"] = Features(column_of, shares, arrays.pop("years"))
        for path, array in arrays.items():
            group, _, name = path.rpartition("/")
            (fields[group] if group else fields)[name] = array
        return cls(item_ids, **fields)

    def _check_shapes(self) -> None:
        self.features.shares.check_format()
        per_item = [getattr(self, name) for name in (*_COUNTS, "directions", "neighbours")]
        size = len(self.item_ids)
        if any(len(array) != size for array in (*per_item, *self.tables.values())):
            raise ValueError("its arrays differ in length")
        if ((self.neighbours < 0) | (self.neighbours >= size)).any():
            raise ValueError("a neighbour is not an item")


# What zipfile, numpy and json raise between them for a cut or altered file.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def directions_of(audiences: Floats, features: Features) -> Floats:
    """Mostly who likes an item, and partly what it is, which is all there is for a new one."""
    return unit(unit(audiences) + _CONTENT_SHARE * features.sketch(DIMENSIONS))
