"""What the participant is shown and paid, given the real scores."""

from collections import defaultdict

import numpy as np

from decnef.protocol.schema import Reward
from decnef.records import Assigned


class Payout:
    def __init__(self, assigned: Assigned) -> None:
        self._assigned = assigned
        self._scored_trials = 0
        self._interim: list[float] = []
        self._earned: dict[int, float] = defaultdict(float)

    def interim(self, score: float, step: int) -> float:
        """The continuous feedback to show at a window's `step`th volume."""
        sham = self._sham_scores()
        if sham is None:
            return score
        interim = sham[:-1] or sham
        self._interim.append(interim[min(step, len(interim) - 1)])
        return self._interim[-1]

    def final(self, score: float | None) -> float | None:
        """A trial without a real score shows none in any group, or it would betray the group."""
        if score is None:
            return None
        sham = self._sham_scores()
        interim, self._interim = self._interim, []
        self._scored_trials += 1
        if sham is None:
            return score
        return float(np.mean(interim)) if interim else sham[-1]

    def pay(self, run: int, shown: float | None, reward: Reward) -> float:
        amount = (shown or 0.0) * reward.per_trial
        if reward.max_per_run is not None:
            amount = min(amount, reward.max_per_run - self._earned[run])
        if reward.max_per_day is not None:
            amount = min(amount, reward.max_per_day - sum(self._earned.values()))
        amount = max(amount, 0.0)
        self._earned[run] += amount
        return amount

    def _sham_scores(self) -> tuple[float, ...] | None:
        assigned = self._assigned
        if assigned.group == "yoked":
            return assigned.yoked_scores[self._scored_trials % len(assigned.yoked_scores)]
        if assigned.group == "random":
            # A walk, so that continuous feedback moves as real evidence does.
            steps = np.random.default_rng([assigned.seed, self._scored_trials]).normal(size=256)
            walk = 1 / (1 + np.exp(-np.convolve(steps, np.full(8, 1.5 / np.sqrt(8)), "valid")))
            return (*walk.tolist(), float(walk[0]))
        return None
