"""What each outcome does to its user's scorecard, and to the totals along with it."""

import math
from zlib import crc32

from glowplug.config.rules import Rules
from glowplug.contracts import wire
from glowplug.contracts.outcomes import Reacted, ReplayStarted, Retracted, Shown
from glowplug_evaluator.opening import LENGTH, Opening, Stretch, ideals
from glowplug_evaluator.scorecard import UNMATCHED, Activity, Scorecard, Trial
from glowplug_evaluator.totals import FOR_GOOD, Totals, Window

LIVE, REPLAY = "live", "replay"

_UNPLAYED = -LENGTH  # Numbers turns so that no reaction can name one.


def experiment_id(rules: Rules) -> str:
    """Changes whenever users are assigned afresh, so that no policy starts with a head start."""
    return f"{crc32(wire.encode([rules.experiment, sorted(rules.policies.items())])):08x}"


class Scoring:
    """Keeps `totals` equal to what counting every scorecard afresh would give."""

    def __init__(self, window: Window, experiment: str) -> None:
        self.totals = Totals()
        self._window = window
        self._experiment = experiment

    def count(self, card: Scorecard, sign: int = 1) -> None:
        card.count(self._experiment, self.totals, sign)

    def new_card(self, outcome: Shown | Reacted | ReplayStarted) -> Scorecard:
        card = Scorecard(LIVE if outcome.source == LIVE else REPLAY)
        if isinstance(outcome, ReplayStarted):
            card.opening = Opening(true_ideals=ideals(outcome.best_rewards))
        self.count(card)
        return card

    def show(self, card: Scorecard, shown: Shown) -> None:
        size, slice_end = len(shown.positions), self._window.slice_of(shown.time)
        opening = card.opening
        card.next_turn = shown.first_turn + size if shown.first_turn == card.next_turn else None
        if card.next_turn and card.impressions == opening.length < LENGTH:
            stretch = Stretch(shown.first_turn, size, shown.policy, slice_end)
            if not size and opening.true_ideals:
                # The items ran out. As offline, the turns that are left count and earn nothing.
                stretch.first_turn, stretch.length = _UNPLAYED, LENGTH - opening.length
            if stretch.length:
                opening.extend(stretch, card.source, self.totals)
        self._note(card, Activity(slice_end, shown.policy, impressions=size))
        if shown.assigned and card.source == LIVE:
            self._change_trial(self._enrolled(card, shown), size, 0.0)

    def react(self, card: Scorecard, reacted: Reacted) -> None:
        showing, slice_end = reacted.showing, self._window.slice_of(reacted.time)
        policy = showing.policy if showing else UNMATCHED
        self._note(card, Activity(slice_end, policy, feedback=1, reward=reacted.gain))
        if showing and reacted.stands:
            card.opening.credit(showing.turn, reacted.reward, card.source, self.totals)
            if showing.assigned and (trial := self._trial(card, policy, showing.turn)):
                self._change_trial(trial, 0, reacted.gain)

    def retract(self, card: Scorecard, retracted: Retracted) -> None:
        self.count(card, -1)
        unseen = len(retracted.positions)
        card.opening.remove({retracted.first_turn + at for at in retracted.positions.values()})
        card.impressions = max(card.impressions - unseen, 0)
        trial = self._trial(card, retracted.policy, retracted.first_turn)
        if trial and retracted.assigned:
            trial.impressions -= unseen
        for activity in reversed(card.recent):  # A retraction comes on the heels of its list.
            if activity.policy == retracted.policy:
                taken = min(unseen, activity.impressions)
                activity.impressions -= taken
                unseen -= taken
        self.count(card)

    def _note(self, card: Scorecard, news: Activity) -> None:
        card.impressions += news.impressions
        card.feedback += news.feedback
        sums = self.totals[FOR_GOOD]
        sums["impressions", card.source] += news.impressions
        sums["feedback", card.source] += news.feedback
        news.count(card.source, self.totals, 1)
        for known in reversed(card.recent):
            if known.slice_end == news.slice_end and known.policy == news.policy:
                known.impressions += news.impressions
                known.feedback += news.feedback
                known.reward += news.reward
                return
        slice_start = news.slice_end - self._window.slice_seconds
        card.recent = [old for old in card.recent if self._window.holds(old.slice_end, slice_start)]
        card.recent.append(news)

    def _trial(self, card: Scorecard, policy: str, turn: float) -> Trial | None:
        for trial in card.trials:
            if trial.policy == policy and trial.experiment == self._experiment:
                return trial if turn >= trial.first_turn else None
        return None

    def _enrolled(self, card: Scorecard, shown: Shown) -> Trial:
        """The list's trial. Starting one lets go of those from earlier experiments."""
        trial = self._trial(card, shown.policy, math.inf)
        if trial is None:
            trial = Trial(self._experiment, shown.policy, shown.first_turn)
            card.trials = [*(t for t in card.trials if t.experiment == self._experiment), trial]
        return trial

    def _change_trial(self, trial: Trial, impressions: int, reward: float) -> None:
        if reward or trial.impressions <= 0:
            trial.count(self.totals, -1)
            trial.impressions += impressions
            trial.reward += reward
            trial.count(self.totals, 1)
        else:
            trial.impressions += impressions
