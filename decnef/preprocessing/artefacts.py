"""Keeping breathing and movement out of the ROI's values, by what they do outside it.

Each trial gives one row of a regression: how far the ROI's values rose, on how far the whole
brain's mean and the six motion parameters did. What all trials share is the intercept, so a
response of the whole brain to the task is never taken for an artefact.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from decnef.core.trials import EDGE_TOLERANCE_S, Moment, RoiRun, Sample
from decnef.core.volume import Arrays, Floats
from decnef.preprocessing.extractor import Extractor
from decnef.preprocessing.normalisation.baseline import MOTION_TO_MM
from decnef.preprocessing.normalisation.response import Response
from decnef.protocol.preprocessing import ArtefactConstants
from decnef.protocol.schema import Protocol

SIGNALS = 7
_STATE = "artefact_sums"


def outside_signals(brain_percent: Sequence[float] | Floats, motion: Floats) -> Floats:
    """The whole brain's mean in percent (0 if there is none), then the motion in mm."""
    return np.concatenate([brain_percent[:1] if len(brain_percent) else [0], motion * MOTION_TO_MM])


class TrialRise:
    """How far a vector rose from its level before each trial: in the window, and lastingly."""

    def __init__(self, response: Response, baseline_s: float) -> None:
        self._response, self._baseline_s = response, baseline_s
        self._onset_s = self._last_s = -math.inf
        self._level: Floats | float = 0.0
        self._sum: Floats | float = 0.0
        self._level_weight = self._weight = 0.0
        self.before: Floats | None = None  # the level at the latest onset

    def push(self, moment: Moment, values: Floats) -> tuple[Floats, Floats] | None:
        """Returns both at the next onset, or once the level after it has settled."""
        onset_s = moment.time_s - moment.since_onset_s
        begins = onset_s > self._onset_s + EDGE_TOLERANCE_S
        past_window_s = moment.since_onset_s - moment.window_end_s
        rise = self._finish() if begins or past_window_s > 2 * self._baseline_s else None
        if begins:
            self._onset_s = onset_s
            self.before = np.array(self._level) if self._level_weight else None
        presence = self._response.presence(moment) if math.isfinite(onset_s) else 0.0
        if past_window_s <= EDGE_TOLERANCE_S:
            self._sum = self._sum + presence * values
            self._weight += presence
        # Where trials leave no rest, their own volumes must do for a level.
        weight = 1.05 - presence
        kept = math.exp((self._last_s - moment.time_s) / self._baseline_s)
        self._last_s, self._level_weight = moment.time_s, kept * self._level_weight + weight
        self._level = self._level + weight / self._level_weight * (values - self._level)
        return rise

    def _finish(self) -> tuple[Floats, Floats] | None:
        total, weight, self._sum, self._weight = self._sum, self._weight, 0.0, 0.0
        # Without the response's peak there is little but noise.
        if weight <= 0.5 or self.before is None:
            return None
        return total / weight - self.before, self._level - self.before


@dataclass(frozen=True, eq=False)
class _Artefacts:
    """The mixes of the signals that vary between trials, and what comes with each."""

    mixes: Floats  # (signals, artefacts), scaled to a spread of 1 between trials
    maps: Floats  # (artefacts, signals + voxels)

    def of(self, change: Floats, limit: float) -> Floats:
        """Far beyond the changes that were seen, a map's error would swamp the brain's signal."""
        return np.asarray((change @ self.mixes).clip(-limit, limit) @ self.maps)


def _fit(sums: Floats, least: Floats, constants: ArtefactConstants) -> _Artefacts | None:
    """`sums` are of the products over trials of (1, signals) with (1, signals, voxels)."""
    trials = sums[0, 0]
    scatter = (sums[1:, 1:] - np.outer(sums[1:, 0], sums[0, 1:]) / trials) / least[:, None]
    powers, mixes = np.linalg.eigh(scatter[:, :SIGNALS] / least)
    kept = powers > trials + constants.margin_trials
    if not kept.any():
        return None
    # Jitter in the motion, of which the other mixes show the size, would flatten the slopes.
    jitter = np.minimum(np.median(powers), constants.most_jitter * powers[kept])
    spreads, mixes = np.sqrt(powers[kept] / trials), mixes[:, kept]
    jitter *= np.square(mixes[1:]).sum(axis=0)
    maps = (mixes * spreads / (powers[kept] - jitter)).T @ scatter[:, SIGNALS:]
    own = (mixes * spreads).T * least
    return _Artefacts(mixes / spreads / least[:, None], np.hstack([own, maps]))


class WithoutArtefacts(Extractor):
    """Any extractor, fed with values from which breathing and movement have been taken out.

    It learns from the session's own trials. `localiser` shows which whole-brain changes are true
    responses.
    """

    def __init__(self, inner: Extractor, localiser: Sequence[RoiRun], protocol: Protocol) -> None:
        self._inner, self.remembers_runs = inner, inner.remembers_runs
        self._constants = constants = protocol.preprocessing.constants
        self._response = Response(protocol.normalisation.constants)
        runs = [run.windowed(protocol.training.window_s) for run in localiser]
        true_percent = constants.true_share * _strongest_percent(runs, self._response)
        brain_percent = max(constants.brain_percent, true_percent)
        self._least = np.r_[brain_percent, np.full(6, constants.motion_mm)]
        self._sums: Floats | None = None

    def start_run(self, protocol: Protocol) -> None:
        self._inner.start_run(protocol)
        self._is_on = removes_artefacts(protocol)
        self._rise = TrialRise(self._response, self._constants.baseline_s)
        self._artefacts: _Artefacts | None = None
        self._origin: Floats | None = None
        self._since_onset_s = math.inf

    def push(self, moment: Moment, sample: Sample) -> Floats | None:
        return self._inner.push(moment, self._cleaned(moment, sample) if self._is_on else sample)

    def state(self) -> Arrays:
        return self._inner.state() | ({} if self._sums is None else {_STATE: self._sums})

    def restore(self, state: Arrays) -> None:
        self._inner.restore(state)
        self._sums = state.get(_STATE)

    def _cleaned(self, moment: Moment, sample: Sample) -> Sample:
        signals = outside_signals(sample.head, sample.motion)
        rise = self._rise.push(moment, np.concatenate([signals, sample.values]))
        if rise is not None and np.isfinite(rise).all():
            self._learn(*rise)
        if moment.since_onset_s < self._since_onset_s and self._rise.before is not None:
            self._begin_trial(self._rise.before[:SIGNALS].copy())
        self._since_onset_s = moment.since_onset_s
        if self._artefacts is None or self._origin is None:
            return sample
        # Only the change since the onset: slow movement is the normaliser's to follow.
        found = self._artefacts.of(signals - self._origin, self._constants.reach)
        # A nod that is out of the values must not be fitted again by the normaliser.
        motion = sample.motion - found[1:SIGNALS] / MOTION_TO_MM
        return replace(sample, values=sample.values - found[SIGNALS:], motion=motion)

    def _begin_trial(self, level: Floats) -> None:
        if self._origin is not None:
            earlier = self._origin[0]
            level[0] = earlier + (level[0] - earlier) / self._constants.brain_level_trials
        self._origin = level
        if self._sums is not None:
            self._artefacts = _fit(self._sums, self._least, self._constants)

    def _learn(self, in_window: Floats, lasting: Floats) -> None:
        row = np.concatenate([[1.0], in_window - lasting / 2])  # drift cancels
        # A large movement is not linear, and one that lasts is no gesture of this trial.
        large = np.linalg.norm(in_window[1:SIGNALS]) / self._constants.large_motion_mm
        shifted = np.linalg.norm(lasting[1:SIGNALS]) / self._constants.lasting_motion_mm
        weight = 1 / (1 + large**2 + shifted**4)
        products = np.outer(weight * row[: 1 + SIGNALS], row)
        self._sums = products if self._sums is None else self._sums + products


def _strongest_percent(runs: Sequence[RoiRun], response: Response) -> float:
    """The largest rise of the whole brain's mean that any of the localiser's conditions brings."""
    heights: dict[str, list[float]] = {}
    for run in runs:
        if run.head is not None and run.head.size and run.usable.any():
            names = sorted({trial.trial_type for trial in run.trials})
            design = np.zeros((int(run.usable.sum()), len(names) + 2))
            design[:, -2], design[:, -1] = 1.0, run.indices[run.usable]
            for trial, (rows, shape) in zip(run.trials, response.by_trial(run), strict=True):
                design[rows, names.index(trial.trial_type)] += shape
            fitted = np.linalg.lstsq(design, run.head[run.usable, 0])[0]
            for name, height in zip(names, fitted, strict=False):
                heights.setdefault(name, []).append(height)
    return max((abs(float(np.median(found))) for found in heights.values()), default=0.0)


def removes_artefacts(protocol: Protocol) -> bool:
    """The published rule is replicated as it was."""
    return protocol.preprocessing.remove_artefacts and protocol.adaptation.rule != "paper"


def what_stays_in(localiser: Sequence[RoiRun], protocol: Protocol) -> str | None:
    """For the operator: which artefacts can reach this decoder's scores, and why. None if none."""
    both = "breathing and movement stay in the scores"
    if protocol.adaptation.rule == "paper":
        return f"{both}, as the published rule has no removal"
    is_old = bool(localiser) and all(run.head is None for run in localiser)
    if not protocol.preprocessing.remove_artefacts:
        if is_old:
            return f"{both}, as this decoder is from decnef 0.1. Train it again to remove them"
        return f"{both}, as the protocol turns their removal off"
    causes = []
    if any(run.head is not None and not run.head.size for run in localiser):
        causes.append("breathing stays in the scores, as the images show no brain outside the ROI")
    if localiser and not any(run.motion.any() for run in localiser):
        causes.append("movement stays in the scores, as the images are not realigned")
    return "; ".join(causes) or None
