"""The guarded rule: the frozen decoder plus a noise term and a personal term, within limits."""

import numpy as np

from decnef.core.volume import Floats
from decnef.decoding.model import Model, Samples
from decnef.protocol.adaptation import Adaptation
from decnef.records import Action
from decnef.signals.adaptation.drift import DriftCheck
from decnef.signals.adaptation.goal import Goal
from decnef.signals.adaptation.limits import Limits, Term
from decnef.signals.adaptation.memory import Collected, Memory
from decnef.signals.adaptation.noise import Noise
from decnef.signals.adaptation.parts import trial_weights
from decnef.signals.adaptation.personal import find_personal
from decnef.signals.adaptation.today import NoiseCorrection
from decnef.signals.adaptation.values import Proposal

_NOISE_TERM = "corrected for today's noise"


class GuardedRule:
    def __init__(
        self,
        settings: Adaptation,
        samples: Samples,
        frozen: Model,
        goal: Goal,
        drift: DriftCheck,
        correction: NoiseCorrection,
    ) -> None:
        self._settings, self._constants = settings, settings.constants
        self._samples = samples
        self._localiser_trials = len(np.unique(samples.trials))
        self._frozen = frozen
        self._goal = goal
        self._drift = drift
        self._correction = correction
        self._noise: Noise | None = None
        self._noise_terms: Floats | None = None
        self._noise_due = self._terms_due = 0  # attempts
        self._filters: dict[Collected, Floats] = {}
        self._term: Term | None = None
        self._has_personal = False

    def propose(self, memory: Memory, current: Model, used: int, share: float) -> Proposal:
        """`current` gives `share` up to the new estimate."""
        baseline = self._drift.baseline
        if baseline is None:
            return Proposal(Action.UNCHANGED, "no part of the localiser can be held out as a check")
        is_renewed, personal = self._renew_noise_terms(memory, current), self._personal(memory)
        had_personal, self._has_personal = self._has_personal, personal is not None
        candidates = self._noise_term(memory) | (personal or {})
        reason = "no pattern varies between trials more than noise does"
        if not candidates and current is not self._frozen:
            self._term = None
            return Proposal(Action.ACCEPTED, f"{reason}: back to frozen", self._frozen, baseline)
        if not (candidates and (is_renewed or personal or had_personal)):
            return Proposal(Action.UNCHANGED, reason)
        term = next(iter(candidates.values()))
        term, steps = term.plus(term, -1.0), {}
        limits = Limits(self._settings, self._drift, self._goal.sign, memory, self._term, share)
        for name, candidate in candidates.items():
            steps[name] = limits.longest_step(
                term, candidate, self._budget(name), name == _NOISE_TERM
            )
            term = steps[name].term
        reason = "; ".join(step.described(name) for name, step in steps.items())
        if not any(step.length for step in steps.values()):
            self._term = None
            # Today's noise is a small matter, and no reason to stop learning.
            only_noise = list(steps) == [_NOISE_TERM]
            return Proposal(Action.UNCHANGED if only_noise else Action.REFUSED, reason)
        self._term = term = term.after(self._term, share)
        model = self._goal.shifted(self._frozen, term.weights, term.offset)
        action = Action.SHRUNK if any(s.objection for s in steps.values()) else Action.ACCEPTED
        return Proposal(action, reason, model, limits.f1(term)[0])

    def _renew_noise_terms(self, memory: Memory, current: Model) -> bool:
        today, trials = [r.noise for r in memory.recent if len(r.noise)], len(memory.attempts)
        if not today or trials < self._terms_due:
            return False
        means = np.array([attempt.mean for attempt in self._remembered(memory)])
        ranked = means[np.argsort(self._goal.log_odds(current, means), kind="stable")]
        self._noise_terms = self._correction.terms(today, ranked, self._constants)
        self._terms_due = trials + min(trials // 2, self._constants.noise_term_trials)
        return True

    def _noise_term(self, memory: Memory) -> dict[str, Term]:
        """At full length, under the words that the operator reads."""
        if self._noise_terms is None:
            return {}
        means = np.array([attempt.mean for attempt in self._remembered(memory)])
        # The response to the average trial stays as it is, as far as that average is not noise.
        usual = means.mean(axis=0)
        size, error = usual @ usual + 1e-12, means.var(axis=0).sum() / max(len(means) - 1, 1)
        kept = max(1 - self._constants.average_margin * error / size, 0.0) / size
        terms = self._noise_terms - kept * np.outer(self._noise_terms @ usual, usual)
        return {_NOISE_TERM: Term(terms[0], self._held_out(terms[1:]), means @ terms[0])}

    def _personal(self, memory: Memory) -> dict[str, Term] | None:
        attempts = self._remembered(memory)
        if len(attempts) < self._constants.least_trials or not any(
            len(a.selected) for a in attempts
        ):
            return None
        noise, weights = self._current_noise(memory), trial_weights(self._settings, len(attempts))
        # A short localiser's weights overlap any pattern by chance, and it cannot check the term.
        trust = min(self._localiser_trials / self._constants.trusted_localiser_trials, 1.0) ** 2
        found = find_personal(attempts, self._filtered(attempts, noise), weights, noise, trust)
        if found is None:
            return None
        name = f"a personal pattern follows the target with probability {found.support:.2f}"
        held_out = self._held_out(noise.shadow_filters(found.pattern))
        return {name: Term(found.weights, held_out, found.outputs)}

    def _remembered(self, memory: Memory) -> list[Collected]:
        return memory.attempts[-self._constants.memory_trials :]

    def _budget(self, name: str) -> float:
        """A short localiser's F1 is too coarse to refuse the noise term by."""
        shortfall = self._constants.full_localiser_trials / self._localiser_trials
        widening = max(shortfall, 1.0) ** 2 if name == _NOISE_TERM else 1.0
        return self._settings.drift_budget * widening

    def _held_out(self, shadows: Floats) -> Floats:
        return np.concatenate(list(map(np.matmul, self._drift.patterns, shadows)))

    def _current_noise(self, memory: Memory) -> Noise:
        trials, constants = len(memory.attempts), self._constants
        if self._noise is None or trials >= self._noise_due:
            self._noise = Noise(self._samples, self._drift.held_out, memory.recent, constants)
            self._noise_due = trials + min(trials, constants.noise_trials)
            self._filters = {}
        return self._noise

    def _filtered(self, attempts: list[Collected], noise: Noise) -> Floats:
        if new := [attempt for attempt in attempts if attempt not in self._filters]:
            filters = noise.filters(np.array([attempt.mean for attempt in new]))
            self._filters.update(zip(new, filters, strict=True))
        return np.array([self._filters[attempt] for attempt in attempts])
