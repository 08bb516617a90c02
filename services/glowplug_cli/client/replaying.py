"""Streams simulated users through Kafka, each reacting to what they are shown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from zlib import crc32

from rich.progress import Progress

from glowplug.config.event_types import event_type
from glowplug.contracts.answers import Recommended
from glowplug.contracts.events import Feedback, Replay, Request
from glowplug.datasets.dataset import Dataset
from glowplug.datasets.table import note
from glowplug.evaluation.replay import Plan
from glowplug.evaluation.results import CHECKPOINTS, Results, score
from glowplug.evaluation.simulated import SimulatedUser
from glowplug.evaluation.split import Split
from glowplug.streaming.control import Retrain, read_registry
from glowplug_cli.client.session import Session

_VISITS_AT_ONCE = 500


@dataclass
class LiveVisit:
    """One test user under one policy, with an id of its own, so that visits share no history."""

    user_id: str
    user: SimulatedUser
    policy: str
    shown: list[Recommended] = field(default_factory=list)

    def item_ids(self) -> list[str]:
        return [item.item_id for item in self.shown]

    def request(self, plan: Plan, seed: int) -> Request:
        request = Request(
            user_id=self.user_id,
            k=min(plan.k, plan.turns - len(self.shown)),
            policy=self.policy,
            seed=crc32(self.user.user_id.encode(), seed),  # As in `evaluate`.
        )
        if plan.protocol == "rated":
            request.candidates = list(self.user.responses.keys() - self.item_ids())
        return request


def replay(
    session: Session,
    split: Split,
    policies: Sequence[str],
    plan: Plan,
    bars: Progress,
    *,
    seed: int = 0,
    train: bool = False,
) -> list[LiveVisit]:
    # The ids repeat from run to run, so each replay replaces the last one's users.
    visits = [
        LiveVisit(f"replay/{policy}/{number}", user, policy)
        for number, user in enumerate(split.users)
        for policy in policies
    ]
    turns = bars.add_task("Replaying", total=len(visits) * plan.turns)
    for start in range(0, len(visits), _VISITS_AT_ONCE):
        active = visits[start : start + _VISITS_AT_ONCE]
        for visit in active:
            best = visit.user.best_rewards[: max(CHECKPOINTS)]
            session.tell(Replay(user_id=visit.user_id, best_rewards=best, train=train))
        while active:
            answers = session.ask([visit.request(plan, seed) for visit in active])
            for visit, answer in zip(active, answers, strict=True):
                visit.shown += answer.items
                _react(session, visit, answer.items, split.training)
            bars.advance(turns, sum(len(answer.items) for answer in answers))
            active = [
                visit
                for visit, answer in zip(active, answers, strict=True)
                if answer.items and len(visit.shown) < plan.turns
            ]
    session.confirm()
    return visits


def train_missing(session: Session, policies: Sequence[str]) -> None:
    """`default` would answer for a policy that is not trained, and its figures would mislead."""
    registry = read_registry(session.settings, session.topics)
    served = registry.info(registry.serving)
    if served and (missing := served.lacks(policies)):
        note(f"training {', '.join(sorted(missing))} first")
        session.change_model(Retrain(policies=tuple(missing)))


def caveat(session: Session, split: Split) -> str | None:
    """Why the served model would make this replay's figures mislead, as far as can be told."""
    registry = read_registry(session.settings, session.topics)
    served = registry.info(registry.serving)
    if served is None:
        return "no model has been trained yet; --import-warm imports the users to learn from"
    if served.users > split.training.feedback["user_id"].n_unique():
        return (
            "the served model may have learnt from these test users, which would flatter it; "
            "for fair figures, replay with --import-warm on an empty deployment"
        )
    return None


def results_of(visits: list[LiveVisit], split: Split, plan: Plan) -> Results:
    shown: dict[str, dict[str, list[str]]] = {}
    for visit in visits:
        shown.setdefault(visit.policy, {})[visit.user.user_id] = visit.item_ids()
    return score(shown, split.users, split.training.items, plan.turns)


def _react(session: Session, visit: LiveVisit, items: list[Recommended], data: Dataset) -> None:
    for item in items:
        if response := visit.user.react(item.item_id):
            kind = event_type(response.type, data.event_types)
            session.tell(
                Feedback(
                    user_id=visit.user_id,
                    item_id=item.item_id,
                    type=response.type,
                    value=response.value,
                    scale=data.scale if kind.value == "rating" else None,
                    acts_like=data.event_types.get(response.type),
                )
            )
