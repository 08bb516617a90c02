"""Every policy, by the name that requests and settings use.

Each module under this folder is imported, so a new policy needs only its own file.
"""

from importlib import import_module
from pkgutil import walk_packages

from glowplug.policies.base import POLICIES, Policy
from glowplug.policies.trained import TrainedModel

__all__ = ["POLICIES", "is_trained", "policy_type"]

for _module in walk_packages(__path__, f"{__name__}."):
    import_module(_module.name)


def policy_type(name: str) -> type[Policy]:
    if name not in POLICIES:
        raise ValueError(f"`policy` must be one of {', '.join(POLICIES)}, not {name!r}")
    return POLICIES[name]


def is_trained(name: str, model: TrainedModel) -> bool:
    return not policy_type(name).needs or name in model.policies
