"""An embedding network that reads a set of reactions and says what else the user will like.

A user is never a parameter. Their items' embeddings are summed by kind of reaction and passed
through one hidden layer, so new feedback is folded in with no retraining.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from glowplug.contracts.arrays import Floats, Ints
from glowplug.policies.interactions import KIND, KINDS
from glowplug.policies.model import Model

INPUTS = "network.inputs"  # (items, WIDTH) how an item is read in a history
OUTPUTS = "network.outputs"  # (items, WIDTH) how it is scored
HIDDEN = "network.hidden"  # (KINDS × WIDTH + 1, units)
READOUT = "network.readout"  # (units + KINDS × WIDTH + 1, WIDTH)

WIDTH = 32

# Kind −1, for a cell that is not known, picks the last row: zeros.
_ONE_HOT = np.eye(KINDS + 1, KINDS, dtype=np.float32)


@dataclass(frozen=True)
class Network:
    inputs: Floats
    outputs: Floats
    hidden: Floats
    readout: Floats

    @classmethod
    def of(cls, model: Model) -> Self:
        pooled = KINDS * WIDTH + 1
        return cls(
            model.table(INPUTS, WIDTH),
            model.table(OUTPUTS, WIDTH),
            model.constants.get(HIDDEN, np.zeros((pooled, 0), np.float32)),
            model.constants.get(READOUT, np.zeros((pooled, WIDTH), np.float32)),
        )

    def fold_in(self, rows: Ints, reactions: Ints) -> Floats:
        """(WIDTH,) one user's embedding. Its product with `outputs` is the log odds of a like."""
        *_, embedded = self.forward(rows[None], KIND.take(reactions)[None])
        return embedded.ravel()

    def forward(
        self, rows: Ints, kinds: Ints, kept: Floats | float = 1.0
    ) -> tuple[Floats, Floats, Floats]:
        """(users, n) twice -> each layer: pooled, last and (users, WIDTH). `kept` is dropout."""
        sums = _ONE_HOT[kinds].mT @ self.inputs[rows] * (rows.shape[1] + 4) ** -0.75
        pooled = np.hstack((sums.reshape(len(rows), -1), np.ones((len(rows), 1), np.float32)))
        last = np.hstack((np.maximum(pooled @ self.hidden, 0) * kept, pooled))
        return pooled, last, last @ self.readout
