"""The real scores of one run's volumes and trials, under the signal in use and the frozen one."""

import math
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean
from typing import Any, TypeVar

import numpy as np

from decnef.core.trials import Sample, Trial
from decnef.engine.continuous import Smoother
from decnef.engine.features import Features
from decnef.engine.timeline import Timeline
from decnef.records import Assigned, TrialScored, VolumeDecoded
from decnef.signals.base import Extracted, Extractor, Reading, ScoredTrial, Signal

T = TypeVar("T")


class RunScorer:
    def __init__(
        self, frozen: Signal, assigned: Assigned, extractor: Extractor, timeline: Timeline
    ) -> None:
        self.forgives = False  # if so, an error in the signal costs only the score that was due
        self.failure: str | None = None  # the latest such error
        self.features = Features(extractor, timeline)
        self._frozen, self._assigned, self._timeline = frozen, assigned, timeline
        self._smoother, self._frozen_smoother = Smoother(timeline), Smoother(timeline)
        self._targets = {name.casefold(): name for name in frozen.targets(frozen.decoder)}
        self._settings = timeline.protocol.feedback
        # With nothing else to train, the opposite group trains the same thing the other way.
        reverses = assigned.group == "opposite" and len(self._targets) == 1
        self._is_down = (self._settings.direction == "down") != reverses

    def extract(self, sample: Sample, number: int) -> Extracted | None:
        timeline = self._timeline
        keep_from = timeline.window(number).start if number <= len(timeline.trials) else math.inf
        return self.tried(self.features.push, sample, keep_from) if sample.usable else None

    def volume(
        self, sample: Sample, number: int, signal: Signal
    ) -> tuple[VolumeDecoded, float | None]:
        """For the target of trial `number`, which is the next to score. Also returns the score."""
        timeline, target = self._timeline, self._target(number)
        volume = self.extract(sample, number)
        reading = self._of_volume(signal, volume, target)
        if volume is None or reading is None:
            return VolumeDecoded(**timeline.started.where, index=sample.index), None
        plain = reading if signal is self._frozen else self._of_volume(self._frozen, volume, target)
        score, band = self._turned(reading), None
        if self._settings.scoring == "continuous":
            estimate = self._smoother.push(volume.moment, score)
            self._frozen_smoother.push(volume.moment, self._turned(plain or reading))
            score, band = estimate.value, (estimate.value, estimate.low, estimate.high)
        decoded = VolumeDecoded(
            **timeline.started.where,
            index=sample.index,
            probability=reading.score,
            probability_frozen=plain and plain.score,
            version=signal.version,
            filtered=band,
            raw=reading.raw,
            classes=reading.classes,
        )
        return decoded, score

    def trial(
        self, number: int, signal: Signal, time_s: float
    ) -> tuple[TrialScored, ScoredTrial | None]:
        timeline, target = self._timeline, self._target(number)
        indices, trial = timeline.window(number), timeline.trials[number - 1]
        window = self.features.within(indices) if timeline.counts(number) else []
        reading = self._read(signal, window, target, self._smoother)
        plain = reading
        if signal is not self._frozen or self._frozen_smoother.values:
            plain = self._read(self._frozen, window, target, self._frozen_smoother)
        window = window if reading else []
        readings = [self._of_volume(signal, volume, target) for volume in window]
        scored = TrialScored(
            **timeline.started.where,
            trial=number,
            feedback=reading and reading.score,
            feedback_frozen=plain and plain.score,
            version=signal.version,
            volumes=tuple(volume.moment.index for volume in window),
            volume_scores=tuple(self._turned(found) for found in readings if found),
            raw=reading and reading.raw,
            target=target,
            down=self._is_down,
        )
        if not window:
            return scored, None
        before = self.features.within(range(indices.start))
        self.features.forget(indices.start)
        named = replace(trial, target=target)
        return scored, ScoredTrial(
            named, _is_labelled(trial), window, scored.volume_scores, before, time_s
        )

    def tried(self, call: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return call(*arguments)
        except Exception as error:
            if not self.forgives:
                raise
            self.failure = f"{type(error).__name__}: {error}"[:200]
            return None

    def _of_volume(
        self, signal: Signal, volume: Extracted | None, target: str | None
    ) -> Reading | None:
        if not (volume and target):
            return None
        return _sound(self.tried(signal.score_volume, volume.features, target))

    def _target(self, number: int) -> str | None:
        """None for a name that the signal does not know: such a trial has no score."""
        trials = self._timeline.trials
        trial = trials[min(number, len(trials)) - 1] if trials else None
        if trial is None or trial.target is None:
            return self._assigned.target
        named = self._targets.get(trial.target.casefold())
        if named and self._assigned.group == "opposite" and not _is_labelled(trial):
            return next((other for other in self._targets.values() if other != named), named)
        return named

    def _read(
        self, signal: Signal, window: list[Extracted], target: str | None, smoother: Smoother
    ) -> Reading | None:
        if not (window and target):
            return None
        features = np.array([volume.features for volume in window])
        if self._settings.scoring == "mean_pattern":
            features = features.mean(axis=0, keepdims=True)
        if (reading := _sound(self.tried(signal.score_trial, features, target))) is None:
            return None
        indices = (volume.moment.index for volume in window)
        smoothed = [smoother.values[index] for index in indices if index in smoother.values]
        return replace(reading, score=fmean(smoothed or [self._turned(reading)]))

    def _turned(self, reading: Reading) -> float:
        return 1 - reading.score if self._is_down else reading.score


def _is_labelled(trial: Trial) -> bool:
    return trial.target is not None and trial.feedback == "none"


def _sound(reading: Reading | None) -> Reading | None:
    """A score that is no number from 0 to 1 is none."""
    return reading if reading and 0 <= reading.score <= 1 else None
