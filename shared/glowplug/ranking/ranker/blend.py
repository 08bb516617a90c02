"""The fixed blend: it ranks before the first training, and the ranker learns its residual."""

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Floats, Records


@compiled
def blend(features: Records) -> Floats:
    """Returns the log of a mixture of the sources' estimates of P(next item).

    The user's own items count by how often users repeat on this site. That alone tells a shop from
    a news site. What goes with the last items counts mostly while the session lasts.
    """
    scores = np.empty(len(features), np.float32)
    for at, f in enumerate(features):
        related = f["together_all"] + f["two_hops"] + 0.5 * f["fast_last"] + 0.15 * f["next_last"]
        # Text stands in for the pairs that a new item, or a new seed, does not have yet.
        text = f["text_recent"] ** 3
        related += text * (0.1 / (1 + f["popularity"]) ** 2 + 1 / (1 + f["usual_popularity"]) ** 2)
        if not f["session_events"]:
            related *= 0.05
        chance = f["trend"] + related + 0.1 * f["recent_all"]
        if f["own_count"]:
            repeats = min(f["site_repeat_rate"], 0.9)
            chance = 8 * repeats * (chance + 2 * repeats * f["own_share"])
        if f["lift_10m"]:
            # The lifts are far from independent, so their product would overstate them.
            chance *= (f["lift_10m"] * f["lift_6h"] * f["lift_14d"]) ** 0.25
        scores[at] = np.log(chance + 0.01 * f["taste"] + 1e-6)
    return scores
