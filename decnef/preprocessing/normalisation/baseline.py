"""Each voxel's resting baseline, tracked by a Kalman filter.

A voxel is its baseline (a wandering level, a trend and a share of each motion parameter), plus a
response common to all trials, plus each trial's own response, plus slow and white noise. Because
the responses are in the model, they are not mistaken for baseline, even if all trials are alike.
All voxels share the model, so one small covariance serves them all and no gain depends on the data.
"""

import math

import numpy as np

from decnef.core.trials import EDGE_TOLERANCE_S, Moment
from decnef.core.volume import Floats
from decnef.preprocessing.kernels import kernel
from decnef.preprocessing.normalisation.response import Response

MOTION_TO_MM = np.array([1.0, 1.0, 1.0, 50.0, 50.0, 50.0])
_UNKNOWN_VARIANCE = 1e4

# The state's rows. Those before `_SLOW` are the baseline. The last two are the latest two trials'
# own responses, used in turn.
_LEVEL, _TREND, _MOTION, _SLOW, _COMMON, _TRIALS = 0, 1, slice(2, 8), 8, 9, 10
_ROWS = 12
_BLOCK = 256  # voxels whose state fits the fastest cache


class BaselineTracker:
    """One run's filter. `trend_per_s` is the prior spread of the trend, in noise units."""

    def __init__(self, voxels: int, trend_per_s: float, response: Response) -> None:
        self._response = response
        constants = response.constants
        self._state = np.zeros((_ROWS, voxels))
        variances = np.zeros(_ROWS)
        variances[[_LEVEL, _TREND]] = _UNKNOWN_VARIANCE, trend_per_s**2
        variances[_MOTION] = constants.motion_variance_per_mm2
        variances[[_SLOW, _COMMON]] = constants.slow_variance, constants.common_variance
        self._covariance = np.diag(variances)
        self._responding: list[tuple[float, float]] = []  # onsets and durations
        self._latest_onset_s = -math.inf
        self._trials_begun = 0
        self._first: tuple[float, Floats, Floats] | None = None
        self._last_s = 0.0
        self._last_position = [0.0] * 6
        # Now, so that nothing is compiled or loaded in mid-scan.
        _update(np.zeros((_ROWS, 0)), np.eye(_ROWS), np.ones((3, _ROWS)), 1.0, np.zeros(0))

    def residual(self, moment: Moment, values: Floats, motion: Floats) -> Floats:
        """Learn from a volume, and return what it holds above the baseline, in raw units."""
        if self._first is None:
            self._first = moment.time_s, np.array(values, dtype=float), np.array(motion)
        first_s, first_values, first_motion = self._first
        elapsed_s = moment.time_s - first_s
        position = ((motion - first_motion) * MOTION_TO_MM).tolist()
        kept, added = self._transition(moment, elapsed_s, position)
        resting, constants = self._response.is_rest(moment), self._response.constants
        noise = constants.white_variance + (0.0 if resting else constants.misfit_variance)
        model = np.array([kept, added, self._design(moment.time_s, elapsed_s, position)])
        change: Floats = values - first_values
        _update(self._state, self._covariance, model, noise, change)
        return change

    def _transition(
        self, moment: Moment, elapsed_s: float, position: list[float]
    ) -> tuple[list[float], list[float]]:
        """Since the last volume: the share of each row that is kept, and the variance added."""
        step_s, moved_mm = elapsed_s - self._last_s, math.dist(position, self._last_position)
        self._last_s, self._last_position = elapsed_s, position
        constants, kept, added = self._response.constants, [1.0] * _ROWS, [0.0] * _ROWS
        added[_LEVEL] = constants.wander_per_s * step_s + constants.jump_per_mm2 * moved_mm**2
        kept[_SLOW] = math.exp(-step_s / constants.slow_time_s)
        added[_SLOW] = constants.slow_variance * (1 - kept[_SLOW] ** 2)
        onset_s = moment.time_s - moment.since_onset_s
        if onset_s > self._latest_onset_s + EDGE_TOLERANCE_S:
            self._begin_trial(onset_s, self._response.active_s(moment))
            row = _TRIALS + self._trials_begun % 2
            kept[row], added[row] = 0.0, constants.trial_variance
        return kept, added

    def _begin_trial(self, onset_s: float, active_s: float) -> None:
        since_s = onset_s - self._response.constants.over_s
        self._responding = [trial for trial in self._responding if sum(trial) > since_s]
        self._responding.append((onset_s, active_s))
        self._latest_onset_s = onset_s
        self._trials_begun += 1

    def _design(self, time_s: float, elapsed_s: float, position: list[float]) -> list[float]:
        responses = [
            self._response.height(time_s - onset_s, duration_s)
            for onset_s, duration_s in self._responding
        ]
        design = [1.0, elapsed_s, *position, 1.0, sum(responses), 0.0, 0.0]
        for age, own in enumerate(responses[:-3:-1]):
            design[_TRIALS + (self._trials_begun - age) % 2] = own
        return design


@kernel
def _update(state: Floats, covariance: Floats, model: Floats, noise: float, values: Floats) -> None:
    """One step of the filter, in place. `values` is left with what lies above the baseline."""
    kept, added, design = model[0], model[1], model[2]
    link, variance = np.zeros(_ROWS), noise
    for a in range(_ROWS):
        for b in range(_ROWS):
            covariance[a, b] = kept[a] * kept[b] * covariance[a, b] + (a == b) * added[a]
            link[a] += covariance[a, b] * design[b]
        variance += design[a] * link[a]
    for a in range(_ROWS):
        for b in range(_ROWS):
            covariance[a, b] -= link[a] * link[b] / variance
    for start in range(0, values.size, _BLOCK):
        own = values[start : start + _BLOCK]
        surprise = own.copy()
        for a in range(_ROWS):
            row, weight = state[a, start : start + _BLOCK], design[a] * kept[a]
            for n in range(own.size):
                surprise[n] -= weight * row[n]
        for a in range(_ROWS):
            row, share, gain = state[a, start : start + _BLOCK], kept[a], link[a] / variance
            weight = design[a] if a < _SLOW else 0.0
            for n in range(own.size):
                row[n] = share * row[n] + gain * surprise[n]
                own[n] -= weight * row[n]
