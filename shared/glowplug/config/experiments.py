"""The experiments of a deployment."""

from collections.abc import Iterable

from glowplug.contracts.experiments import Experiment


class Experiments:
    """Never changed once built. Of two that run on one placement, the earlier holds."""

    def __init__(self, experiments: Iterable[Experiment] = ()) -> None:
        oldest_first = sorted(experiments, key=lambda one: (one.started_at, one.name))
        self.by_name = {one.name: one for one in oldest_first}
        self.by_id = {one.id: one for one in oldest_first}
        self.running = {one.placement: one for one in reversed(oldest_first) if not one.stopped_at}

    def replacing(self, name: str, experiment: Experiment | None) -> Experiments:
        changed = self.by_name | {name: experiment}
        return Experiments(filter(None, changed.values()))
