"""What the ranker's training leaves, and how a model's `constants` hold it."""

from typing import Any, NamedTuple, Self

import numpy as np

from glowplug.policies.model import Model
from glowplug.policies.trained import TrainedModel
from glowplug.ranking.ranker.network import BLEND, Ranker
from glowplug.signals.embedding import Embedding, no_embedding
from glowplug.signals.query import ALL_SOURCES, TASTE

TASTE_ALONE = 1 << TASTE

_PREFIX = "ranker."


class TrainedRanker(NamedTuple):
    embedding: Embedding
    network: Ranker
    sources: int  # Those that add something.
    in_feeds: bool = True  # Whether it ranks endless feeds too, or leaves them to taste.

    @classmethod
    def of(cls, model: Model | TrainedModel) -> Self:
        """A model that has seen nothing yet ranks by the blend, and one of ratings by taste."""
        named = model.constants.items()
        own: dict[str, Any] = {
            name.removeprefix(_PREFIX): array for name, array in named if name.startswith(_PREFIX)
        }
        if not own:
            return cls(no_embedding(), BLEND, TASTE_ALONE if model.has_facts else ALL_SOURCES)
        embedding = Embedding(*(own[name] for name in Embedding._fields))
        return cls(embedding, Ranker.from_arrays(own), int(own["sources"]), bool(own["in_feeds"]))

    def constants(self) -> dict[str, Any]:
        own = (
            self.embedding._asdict()
            | self.network.to_arrays()
            | {"sources": np.array(self.sources), "in_feeds": np.array(self.in_feeds)}
        )
        return {_PREFIX + name: array for name, array in own.items()}
