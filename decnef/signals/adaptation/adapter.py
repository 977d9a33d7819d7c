"""The adapted decoder's versions, and the one door through which the engine changes them."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from decnef.core.errors import DecnefError
from decnef.core.volume import Arrays, Floats
from decnef.decoding.classifiers import LINEAR_KINDS
from decnef.decoding.discriminant import Tuned
from decnef.decoding.model import LinearModel, Model, Samples
from decnef.preprocessing.artefacts import SIGNALS
from decnef.protocol.adaptation import Adaptation
from decnef.protocol.classifier import Classifier
from decnef.records import Action
from decnef.signals.adaptation import parts
from decnef.signals.adaptation.checkpoints import Checkpoint, packed, unpacked
from decnef.signals.adaptation.drift import DriftCheck, drift_check
from decnef.signals.adaptation.goal import Goal, ShiftedModel, weights_of
from decnef.signals.adaptation.guarded import GuardedRule
from decnef.signals.adaptation.memory import Collected, Memory, Recent, thinned
from decnef.signals.adaptation.refit import RefitRule
from decnef.signals.adaptation.today import NoiseCorrection
from decnef.signals.adaptation.values import Evidence, Proposal, Version
from decnef.signals.base import Decision


class Adapter:
    """Deterministic. Call one method at a time."""

    def __init__(
        self,
        settings: Adaptation,
        classifier: Classifier,
        samples: Samples,
        frozen: Model,
        target: int,
        direction: Literal["up", "down"],
    ) -> None:
        self._classifier = classifier
        self._samples = samples
        self._frozen = frozen
        self._goal = Goal(len(samples.classes), target, 1 if direction == "up" else -1)
        self._memory = Memory()
        self._why_paused: str | None = None
        self._now_s = self._updated_s = 0.0
        self._settings = self._checked(settings)
        self._checkpoints: dict[int, Checkpoint] = {}
        self._record(Version(0, frozen, self._baseline), 0)
        self._restart_rule()

    def learn(self, evidence: Evidence) -> Decision:
        self._now_s = evidence.time_s
        constants = self._settings.constants
        noise = evidence.rest[:0] if evidence.noise is None else evidence.noise
        noise = thinned(noise, constants.volumes_a_trial).astype(np.float32)
        recent = Recent(*self._annotated(evidence.patterns), *self._annotated(evidence.rest), noise)
        self._memory.note(recent, constants.recent_volumes)
        selected: tuple[int, ...] = ()
        why_paused = self._why_paused or parts.reason_to_stop(self._settings, self._memory.attempts)
        if self._rule is None:
            outcome = Proposal(Action.UNCHANGED, "adaptation is off")
        elif why_paused:
            outcome = Proposal(Action.PAUSED, why_paused)
        else:
            selected = self._collect(evidence)
            outcome = self._update()
        return self.decision(outcome.action, outcome.reason, selected)

    def decision(self, action: Action, reason: str, selected: tuple[int, ...] = ()) -> Decision:
        paused = self._why_paused is not None
        return Decision(action, reason, selected, self.current.drift_f1, paused, *self._inflation())

    def pause(self, paused: bool) -> None:
        """While paused, nothing is collected. Resuming also lifts a pause by the guard."""
        self._why_paused = "paused by the operator" if paused else None
        self._failures = 0

    def roll_back(self, number: int) -> None:
        """Make an earlier version's model current, and forget the trials since."""
        checkpoint = self._checkpoints.get(number)
        if checkpoint is None or (number and checkpoint.rule != self._settings.rule):
            raise DecnefError(
                f"Version {number} was never made, has itself been rolled back, or belongs to "
                "another day or rule. Choose another version; 0 is the frozen decoder."
            )
        self._checkpoints = {n: kept for n, kept in self._checkpoints.items() if n <= number}
        del self._memory.attempts[checkpoint.attempts :]
        self._restart_rule()
        self._adopt(self._model_at(checkpoint), checkpoint.drift_f1)

    def configure(self, settings: Adaptation) -> None:
        """Keep what has been collected. Another rule learns from it afresh."""
        if settings == self._settings:
            return
        previous, self._settings = self._settings, self._checked(settings)
        if settings.rule != previous.rule:
            self._relearn()
        else:
            self._restart_rule(self._used)

    def state(self) -> Arrays:
        own = {
            "rule": np.array(self._settings.rule),
            "counts": np.array([self._used, self._failures]),
            "times_s": np.array([self._now_s, self._updated_s]),
            "why_paused": np.array(self._why_paused or ""),
        }
        return own | self._memory.arrays() | packed(list(self._checkpoints.values()))

    def restore(self, state: Arrays, same_day: bool) -> None:
        """Go on with the same version numbers. A pause and old versions last only for the day."""
        self._memory = Memory.from_arrays(state)
        used, failures = state["counts"].tolist()
        self._now_s, updated_s = state["times_s"].tolist()
        if str(state["rule"]) != self._settings.rule:
            self._relearn()
            return
        self._restart_rule(used)
        self._updated_s = updated_s
        if same_day:
            self._why_paused, self._failures = str(state["why_paused"]) or None, failures
        *earlier, last = unpacked(state)
        self._checkpoints |= {kept.number: kept for kept in (*earlier * same_day, last)}
        self.current = Version(last.number, self._model_at(last), last.drift_f1)

    def model_of(self, weights: Floats) -> Model:
        linear = LinearModel.unstacked(weights.astype(float))
        if isinstance(self._frozen, LinearModel):
            return linear
        return ShiftedModel(self._frozen, linear)

    @cached_property
    def _drift(self) -> DriftCheck:
        return drift_check(self._classifier, self._samples, self._goal.target)

    @cached_property
    def _correction(self) -> NoiseCorrection:
        tuned = Tuned(self._samples, self._classifier.constants)
        return NoiseCorrection(tuned, self._samples, self._frozen, self._goal, self._drift)

    @property
    def _baseline(self) -> float | None:
        return None if self._settings.rule == "off" else self._drift.baseline

    def _checked(self, settings: Adaptation) -> Adaptation:
        blends = settings.rule == "paper" and settings.update == "smoothbatch"
        if blends and self._classifier.kind not in LINEAR_KINDS:
            raise DecnefError(
                f"'adaptation.update' = smoothbatch blends weights, and {self._classifier.kind} "
                "has none. Choose a linear classifier, another update or the guarded rule."
            )
        return settings

    def _restart_rule(self, used: int | None = None) -> None:
        settings, samples = self._settings, self._samples
        self._rule: GuardedRule | RefitRule | None = None
        if settings.rule == "guarded":
            self._rule = GuardedRule(
                settings, samples, self._frozen, self._goal, self._drift, self._correction
            )
        elif settings.rule == "paper":
            self._rule = RefitRule(settings, self._classifier, samples, self._drift)
        self._used = len(self._memory.attempts) if used is None else used
        self._updated_s, self._failures = self._now_s, 0

    def _relearn(self) -> None:
        self._restart_rule()
        outcome = None
        if self._rule and any(len(attempt.selected) for attempt in self._memory.attempts):
            outcome = self._rule.propose(self._memory, self._frozen, 0, 1.0)
        if outcome and outcome.model:
            self._adopt(outcome.model, outcome.drift_f1)
        elif self.current.model is not self._frozen:
            self._adopt(self._frozen, self._baseline)
        else:
            self._record(replace(self.current, drift_f1=self._baseline), 0)

    def _annotated(self, patterns: Floats) -> tuple[Floats, Floats]:
        constants = self._settings.constants
        kept, limit = thinned(patterns, constants.volumes_a_trial), constants.log_odds_limit
        log_odds = self._goal.log_odds(self._frozen, kept).clip(-limit, limit)
        return kept.astype(np.float32), log_odds.astype(np.float32)

    def _collect(self, evidence: Evidence) -> tuple[int, ...]:
        patterns, rows = evidence.patterns, parts.select(self._settings, evidence.scores)
        attempt = Collected(
            mean=patterns.mean(axis=0).astype(np.float32),
            log_odds=self._goal.log_odds(self._frozen, patterns),
            selected=patterns[rows].astype(np.float32),
            labels=self._goal.labels(self._frozen, patterns[rows]),
            outside=np.zeros(SIGNALS) if evidence.outside is None else evidence.outside,
        )
        self._memory.attempts.append(attempt)
        return tuple(rows.tolist())

    def _update(self) -> Proposal:
        assert self._rule
        settings, attempts = self._settings, self._memory.attempts
        elapsed_s = self._now_s - self._updated_s
        if reason := parts.reason_to_wait(settings, attempts, self._used, elapsed_s):
            return Proposal(Action.UNCHANGED, reason)
        share = parts.new_share(settings, elapsed_s)
        outcome = self._rule.propose(self._memory, self.current.model, self._used, share)
        self._used, self._updated_s = len(attempts), self._now_s
        self._failures = self._failures + 1 if outcome.action == Action.REFUSED else 0
        if outcome.model is not None:
            self._adopt(outcome.model, outcome.drift_f1)
        if self._failures < settings.max_failures:
            return outcome
        self._why_paused = f"{self._failures} updates in a row were refused: {outcome.reason}"
        return Proposal(Action.PAUSED, self._why_paused)

    def _adopt(self, model: Model, drift_f1: float | None) -> None:
        self._record(Version(self.current.number + 1, model, drift_f1), len(self._memory.attempts))

    def _record(self, version: Version, attempts: int) -> None:
        number, is_frozen = version.number, version.model is self._frozen
        if (weights := None if is_frozen else weights_of(version.model)) is not None:
            weights = weights.astype(np.float32)  # what scores is then just what is stored
            version = replace(version, model=self.model_of(weights))
        self.current, rule = version, self._settings.rule
        self._checkpoints[number] = Checkpoint(
            number, attempts, rule, version.drift_f1, is_frozen, weights
        )

    def _model_at(self, checkpoint: Checkpoint) -> Model:
        if checkpoint.is_frozen:
            return self._frozen
        if checkpoint.weights is not None:
            return self.model_of(checkpoint.weights)
        assert isinstance(self._rule, RefitRule)
        return self._rule.refit(self._memory.attempts[: checkpoint.attempts], self._frozen)

    def _inflation(self) -> tuple[float | None, float | None, float | None]:
        rest = self._memory.latest_rest(self._settings.constants.inflation_volumes)[0]
        if not len(rest):
            return None, None, None
        adapted = frozen = float(self._goal.scores(self._frozen, rest).mean())
        if self.current.model is not self._frozen:
            adapted = float(self._goal.scores(self.current.model, rest).mean())
        return adapted - frozen, adapted, frozen
