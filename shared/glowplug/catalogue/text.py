"""Places items by their words: TF-IDF over character n-grams, hashed into a short vector.

Hashing needs no vocabulary, so an item that was put a moment ago is placed like any other.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Floats, Ints
from glowplug.contracts.items import ItemDetails

DIMENSIONS = 128

_BUCKETS = 2**16  # Of n-grams, for their rarity.
_DESCRIPTION_LENGTH = 1_000  # The rest adds more cost than meaning.
_WEIGHTS = (1.0, 0.7, 0.7)
_TEXTS_AT_ONCE = 5_000
_NOT_WORDS = re.compile(r"[\x00-/:-@\[-`{-\x7f\s]+")
_SPACE, _END = ord(" "), 0


class Text(NamedTuple):
    title: str = ""
    description: str = ""
    labels: str = ""  # Categories, and attributes other than numbers, which change too often.

    @classmethod
    def of(cls, item: ItemDetails) -> Self:
        labels = list(item.categories)
        for name, value in item.attributes.items():
            if isinstance(value, str | list):
                labels += [value] if isinstance(value, str) else value
            elif value is True:
                labels.append(name)
        return cls(item.title, item.description[:_DESCRIPTION_LENGTH], " ".join(labels))


NO_TEXT = Text()


def rarities(texts: Sequence[Text]) -> Floats:
    """(buckets,) each n-gram's inverse frequency among these texts."""
    counts = np.zeros(_BUCKETS)
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        _, hashes = _ngrams([" ".join(text) for text in texts[start : start + _TEXTS_AT_ONCE]])
        counts += np.bincount(hashes % _BUCKETS, minlength=_BUCKETS)
    return np.log1p(len(texts) / (1 + counts)).astype(np.float32)


def text_vectors(texts: Sequence[Text], rarity: Floats | None) -> Floats:
    """(texts, DIMENSIONS) unit vectors, or zeros where there are no words."""
    vectors = np.zeros((len(texts), DIMENSIONS), np.float32)
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        chunk = vectors[start : start + _TEXTS_AT_ONCE]
        parts = zip(*texts[start : start + _TEXTS_AT_ONCE], strict=True)
        for weight, part in zip(_WEIGHTS, parts, strict=True):
            if any(part):
                chunk += weight * unit(_hashed(part, rarity))
        chunk[:] = unit(chunk)
    return vectors


def unit(vectors: Floats) -> Floats:
    """Each row at length 1. A zero row stays zero."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    scaled: Floats = vectors / np.maximum(lengths, 1e-12)
    return scaled.astype(np.float32, copy=False)


def _hashed(strings: Sequence[str], rarity: Floats | None) -> Floats:
    """Each n-gram adds its rarity to one axis, with a sign, so that collisions cancel out."""
    owners, hashes = _ngrams(strings)
    weights = (hashes >> 30 & 1) * 2.0 - 1
    if rarity is not None:
        weights *= rarity[hashes % _BUCKETS]
    cells = owners * DIMENSIONS + hashes // _BUCKETS % DIMENSIONS
    return np.bincount(cells, weights, len(strings) * DIMENSIONS).reshape(-1, DIMENSIONS)


def _ngrams(strings: Sequence[str]) -> tuple[Ints, Ints]:
    """Which string each n-gram is from, and its hash."""
    padded = [f" {_NOT_WORDS.sub(' ', string).casefold()} " for string in strings]
    letters = np.frombuffer(chr(_END).join(padded).encode("utf-32-le"), np.int32)
    return _hash_ngrams(letters)


@compiled
def _hash_ngrams(letters: Ints) -> tuple[Ints, Ints]:
    """Runs of 3 to 5 letters within a word, counting the space at either end of it."""
    owners, hashes = np.empty(3 * len(letters), np.int64), np.empty(3 * len(letters), np.int64)
    owner = found = 0
    for start in range(len(letters)):
        owner += letters[start] == _END
        mixed = 0
        for at in range(start, min(start + 5, len(letters))):
            if letters[at] == _END or (at > start + 1 and letters[at - 1] == _SPACE):
                break
            mixed = (mixed ^ mixed >> 15 ^ letters[at]) * 1_540_483_477 & 0x7FFFFFFF
            if at >= start + 2:
                owners[found], hashes[found] = owner, mixed ^ mixed >> 16
                found += 1
    return owners[:found], hashes[:found]
