"""Updates a user's statistics for each outcome, and the totals along with them."""

import math
from collections import defaultdict

from glowplug.contracts import limits
from glowplug.contracts.experiments import GoalSums
from glowplug.contracts.outcomes import (
    Outcome,
    Reacted,
    ReplayStarted,
    Retracted,
    Scored,
    Shown,
    Undone,
)
from glowplug_evaluator.first_turns import LENGTH, FirstTurns, TurnRange, ideals
from glowplug_evaluator.totals import ALL_TIME, Totals, Window
from glowplug_evaluator.user_stats import UNMATCHED, Activity, Enrolment, UserStats

LIVE, REPLAY = "live", "replay"

_UNPLAYED = -LENGTH  # Numbers turns so that no reaction can name one.


class Accounting:
    """Keeps `totals` equal to what counting every user's statistics afresh would give."""

    def __init__(self, window: Window, experiment: str) -> None:
        self.totals = Totals()
        self._window = window
        self._experiment = experiment

    def count(self, stats: UserStats, sign: int = 1) -> None:
        stats.count(self._experiment, self.totals, sign)

    def new_stats(self, outcome: Outcome) -> UserStats:
        stats = UserStats(LIVE if outcome.source == LIVE else REPLAY)
        if isinstance(outcome, ReplayStarted):
            stats.first_turns = FirstTurns(true_ideals=ideals(outcome.best_rewards))
        self.count(stats)
        return stats

    def show(self, stats: UserStats, shown: Shown) -> None:
        size, slice_end = len(shown.positions), self._window.slice_of(shown.time)
        first_turns = stats.first_turns
        stats.next_turn = shown.first_turn + size if shown.first_turn == stats.next_turn else None
        if stats.next_turn and stats.impressions == first_turns.length < LENGTH:
            turn_range = TurnRange(shown.first_turn, size, shown.policy, slice_end)
            if not size and first_turns.true_ideals:
                # The items ran out. As offline, the turns that are left count and earn nothing.
                turn_range.first_turn, turn_range.length = _UNPLAYED, LENGTH - first_turns.length
            if turn_range.length:
                first_turns.extend(turn_range, stats.source, self.totals)
        self._note(stats, Activity(slice_end, shown.policy, impressions=size))
        if shown.assigned and stats.source == LIVE:
            self._change_enrolment(self._enrolled(stats, shown), size, 0.0)

    def credit(self, stats: UserStats, event: Reacted | Undone) -> None:
        showing, slice_end = event.showing, self._window.slice_of(event.time)
        policy = showing.policy if showing else UNMATCHED
        feedback = int(isinstance(event, Reacted))
        self._note(stats, Activity(slice_end, policy, feedback=feedback, reward=event.gain))
        if showing and event.gain:
            stats.first_turns.credit(showing.turn, event.gain, stats.source, self.totals)
            if showing.assigned and (enrolment := self._enrolment(stats, policy, showing.turn)):
                self._change_enrolment(enrolment, 0, event.gain)

    def retract(self, stats: UserStats, retracted: Retracted) -> None:
        self.count(stats, -1)
        unseen = len(retracted.positions)
        stats.first_turns.remove({retracted.first_turn + at for at in retracted.positions.values()})
        stats.impressions = max(stats.impressions - unseen, 0)
        enrolment = self._enrolment(stats, retracted.policy, retracted.first_turn)
        if enrolment and retracted.assigned:
            enrolment.impressions -= unseen
        for activity in reversed(stats.recent):  # A retraction comes on the heels of its list.
            if activity.policy == retracted.policy:
                taken = min(unseen, activity.impressions)
                activity.impressions -= taken
                unseen -= taken
        self.count(stats)

    def score(self, stats: UserStats, scored: Scored) -> None:
        for earlier in [one for one in stats.enrolments if one.experiment == scored.experiment_id]:
            earlier.count(self.totals, -1)
            stats.enrolments.remove(earlier)
        if scored.goal is not None:
            stats.enrolments.append(Enrolment(scored.experiment_id, scored.arm, 0, 1, scored.goal))
            stats.enrolments[-1].count(self.totals, 1)
        if len(stats.enrolments) > 2 * limits.EXPERIMENTS:
            oldest = next(one for one in stats.enrolments if not one.is_of_the_settings)
            oldest.count(self.totals, -1)
            stats.enrolments.remove(oldest)

    def goal_sums(self) -> dict[str, dict[str, GoalSums]]:
        """By experiment and arm."""
        sums, found = self.totals[ALL_TIME], defaultdict[str, dict[str, GoalSums]](dict)
        for _, *labels in [series for series in sums if series[0] == "arm_users"]:
            figures = (sums[f"arm_{name}", *labels] for name in ("users", "goal", "goal_squared"))
            found[str(labels[0])][str(labels[1])] = GoalSums(*figures)
        return found

    def _note(self, stats: UserStats, news: Activity) -> None:
        stats.impressions += news.impressions
        stats.feedback += news.feedback
        sums = self.totals[ALL_TIME]
        sums["impressions", stats.source] += news.impressions
        sums["feedback", stats.source] += news.feedback
        news.count(stats.source, self.totals, 1)
        for known in reversed(stats.recent):
            if known.slice_end == news.slice_end and known.policy == news.policy:
                known.impressions += news.impressions
                known.feedback += news.feedback
                known.reward += news.reward
                return
        slice_start = news.slice_end - self._window.slice_seconds
        stats.recent = [
            old for old in stats.recent if self._window.holds(old.slice_end, slice_start)
        ]
        stats.recent.append(news)

    def _enrolment(self, stats: UserStats, policy: str, turn: float) -> Enrolment | None:
        for enrolment in stats.enrolments:
            if enrolment.arm == policy and enrolment.experiment == self._experiment:
                return enrolment if turn >= enrolment.first_turn else None
        return None

    def _enrolled(self, stats: UserStats, shown: Shown) -> Enrolment:
        """The list's enrolment. Starting one lets go of those from earlier experiments."""
        enrolment = self._enrolment(stats, shown.policy, math.inf)
        if enrolment is None:
            enrolment = Enrolment(self._experiment, shown.policy, shown.first_turn)
            stats.enrolments = [
                *(
                    t
                    for t in stats.enrolments
                    if t.experiment == self._experiment or not t.is_of_the_settings
                ),
                enrolment,
            ]
        return enrolment

    def _change_enrolment(self, enrolment: Enrolment, impressions: int, reward: float) -> None:
        if reward or enrolment.impressions <= 0:
            enrolment.count(self.totals, -1)
            enrolment.impressions += impressions
            enrolment.goal += reward
            enrolment.count(self.totals, 1)
        else:
            enrolment.impressions += impressions
