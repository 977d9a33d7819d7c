"""How much of a term the guarded rule may add.

A term may move reward between trials but not add any: an offset keeps the mean score at the frozen
decoder's. And it is shrunk until the held-out localiser runs stay within the drift budget and
resting volumes score no higher than before.
"""

from dataclasses import dataclass, replace

import numpy as np

from decnef.core.volume import Floats
from decnef.protocol.adaptation import Adaptation
from decnef.signals.adaptation.drift import DriftCheck
from decnef.signals.adaptation.goal import sigmoid
from decnef.signals.adaptation.memory import Memory, joined_log_odds
from decnef.signals.adaptation.parts import trial_weights

_NEWTON_STEPS = 50
_SCORE_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Term:
    """Something to add to the frozen log odds."""

    weights: Floats  # (voxels,)
    held_out: Floats  # each shadow's own term, on the samples that it never saw
    outputs: Floats  # (trials,): on each remembered trial's mean
    offset: float = 0.0

    def plus(self, other: "Term", step: float) -> "Term":
        return Term(
            self.weights + step * other.weights,
            self.held_out + step * other.held_out,
            self.outputs + step * other.outputs,
        )

    def after(self, old: "Term | None", share: float) -> "Term":
        """`old` gives only `share` up to this one."""
        if old is None or share == 1:
            return self
        return Term(
            old.weights + share * (self.weights - old.weights),
            old.held_out + share * (self.held_out - old.held_out),
            self.outputs,
            old.offset + share * (self.offset - old.offset),
        )


@dataclass(frozen=True, eq=False)
class Step:
    """The longest step that passed, or 0, and what stopped a longer one."""

    length: float
    term: Term
    objection: str | None

    def described(self, name: str) -> str:
        return f"{name}, cut to {self.length:.0%} as {self.objection}" if self.objection else name


class Limits:
    """For one update. Of `old`, the term in use, only `share` is given up."""

    def __init__(
        self,
        settings: Adaptation,
        drift: DriftCheck,
        sign: int,
        memory: Memory,
        old: Term | None,
        share: float,
    ) -> None:
        self._constants = constants = settings.constants
        self._drift, self._sign, self._old, self._share = drift, sign, old, share
        self._log_odds, self._counts = joined_log_odds(memory.attempts[-constants.memory_trials :])
        weights = trial_weights(settings, len(self._counts))
        self._shares = np.repeat(weights / self._counts / weights.sum(), self._counts)
        self._rest, self._rest_log_odds = memory.latest_rest(constants.inflation_volumes)

    def longest_step(self, start: Term, added: Term, budget: float, yields: bool) -> Step:
        """A term that `yields` lowers its offset for the sake of rest, and keeps its length."""
        lengths = self._constants.step_factor ** np.arange(self._constants.steps - 1, -1, -1.0)
        outputs = start.outputs + np.outer(lengths, added.outputs)
        offsets = _offsets(self._log_odds, self._shares, outputs.repeat(self._counts, axis=1), 0.0)
        if yields and len(self._rest):
            at_rest = self._rest @ start.weights + np.outer(lengths, self._rest @ added.weights)
            shares = np.full(len(self._rest), 1 / len(self._rest))
            allowed = 0.99 * self._constants.max_inflation
            highest = _offsets(self._rest_log_odds, shares, at_rest, allowed)
            offsets = np.minimum(offsets, highest)
        passed, objection = Step(0.0, start, None), None
        low, high = 0, len(lengths)  # the longest is tried first, then the range is halved
        while low < high:
            tried = (low + high) // 2 if objection else high - 1
            term = replace(start.plus(added, lengths[tried]), offset=offsets[tried])
            if found := self._objection(term.after(self._old, self._share), budget):
                high, objection = tried, found
            else:
                low, passed = tried + 1, Step(lengths[tried], term, None)
        return replace(passed, objection=objection)

    def f1(self, term: Term) -> tuple[float, float]:
        """On the held-out localiser runs, and as expected on new ones."""
        return self._drift.of_shifts(self._sign * (term.held_out + term.offset))

    def _objection(self, term: Term, budget: float) -> str | None:
        drift, (f1, expected_f1) = self._drift, self.f1(term)
        assert drift.baseline is not None
        if drift.baseline - f1 > budget:
            return f"held-out F1 would fall from {drift.baseline:.3f} to {f1:.3f}"
        if (fall := drift.expected - expected_f1) > self._constants.expected_share * budget:
            return f"F1 on new runs could be expected to fall by {fall:.3f}"
        if len(self._rest):
            shifted = self._rest_log_odds + self._rest @ term.weights + term.offset
            inflation = np.mean(sigmoid(shifted) - sigmoid(self._rest_log_odds))
            if inflation > self._constants.max_inflation:
                return f"resting volumes would score {inflation:.3f} higher"
        return None


def _offsets(frozen: Floats, shares: Floats, terms: Floats, rise: float) -> Floats:
    """For each row of (steps, volumes), the offset at which the mean score rises by `rise`."""
    wanted, shifted = sigmoid(frozen) @ shares + rise, (frozen + terms).astype(np.float32)
    offsets = -terms @ shares
    for _ in range(_NEWTON_STEPS):
        scores = sigmoid(shifted + offsets[:, None].astype(np.float32))
        excess = scores @ shares - wanted
        if np.abs(excess).max() < _SCORE_TOLERANCE:
            break
        # Where scores are saturated the slope is near zero, and a full step would overshoot.
        offsets -= (excess / ((scores - scores**2) @ shares + 1e-9)).clip(-1.0, 1.0)
    return offsets
