"""A bandit whose arms are other policies."""

from glowplug.policies.als.wals import Wals
from glowplug.policies.bandits import arms as bandits
from glowplug.policies.base import Policy, Question, Scores
from glowplug.policies.baselines.content import Content
from glowplug.policies.baselines.simple import MostLiked
from glowplug.policies.model import Model
from glowplug.policies.taste.policy import Default

# Facts store an arm by its place here, so add new ones at the end.
ARMS: dict[str, type[Policy]] = {
    "default": Default,
    "wals": Wals,
    "content": Content,
    "most-liked": MostLiked,
}


class Meta(Policy, name="meta"):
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
        return bandits.fill_list(
            question, bandits.thompson, tally, lambda arm: self._arms[arm].score(question).values
        )
