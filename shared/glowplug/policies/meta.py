"""A bandit whose arms are other policies."""

from glowplug.models.model import Model
from glowplug.policies import bandits
from glowplug.policies.base import Policy, Question, Scores
from glowplug.policies.baselines import MostLiked
from glowplug.policies.content import Content
from glowplug.policies.default import Default
from glowplug.policies.wals import Wals

# Facts store an arm by its place here, so add new ones at the end.
ARMS: dict[str, type[Policy]] = {
    "default": Default,
    "wals": Wals,
    "content": Content,
    "most-liked": MostLiked,
}


class Meta(Policy):
    """Thompson sampling, for each user, over the policies in `ARMS`."""

    needs = tuple(fit for arm in ARMS.values() for fit in arm.needs)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._arms = [arm(model) for arm in ARMS.values()]

    @property
    def arm_names(self) -> tuple[str, ...]:
        return tuple(ARMS)

    def score(self, question: Question) -> Scores:
        tally = bandits.tally_of(question.history.arms, question.history.rewards, len(ARMS))
        return bandits.fill_slate(
            question, bandits.thompson, tally, lambda arm: self._arms[arm].score(question).values
        )
