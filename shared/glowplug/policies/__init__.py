"""Every policy, by the name that requests and settings use."""

from glowplug.policies.base import Policy
from glowplug.policies.baselines import MostLiked, Popular, Random
from glowplug.policies.default import Default

POLICIES: dict[str, type[Policy]] = {
    "default": Default,
    "random": Random,
    "popular": Popular,
    "most-liked": MostLiked,
}
