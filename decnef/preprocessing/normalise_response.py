"""When a trial shows in the signal."""

import math

import numpy as np

from decnef.trials import EDGE_TOLERANCE_S, Moment, RoiRun
from decnef.volume import Floats

# A response is back near baseline this long after its trial, and its undershoot over much later.
_TAIL_S = 8.0
RESPONSE_OVER_S = 32.0
_PEAK_LAG_S = 6.0
_UNDERSHOOT = 0.2
# A volume is stamped with its start, but its slices are acquired about this much later.
_ACQUISITION_S = 1.0

_TIMES_S = np.arange(0, RESPONSE_OVER_S, 0.1)


def _gamma_cdf(shape: int) -> Floats:
    terms = [_TIMES_S**power / math.factorial(power) for power in range(shape)]
    return np.asarray(1 - np.exp(-_TIMES_S) * np.sum(terms, axis=0))


_RISE = _gamma_cdf(6)
_STEP = ((_RISE - _UNDERSHOOT * _gamma_cdf(16)) / (1 - _UNDERSHOOT)).tolist()


def _look_up(table: list[float] | Floats, since_s: float) -> float:
    position = int((since_s + _ACQUISITION_S + EDGE_TOLERANCE_S) * 10)
    return float(table[min(max(position, 0), len(table) - 1)])


def response(since_onset_s: float, duration_s: float) -> float:
    """The canonical double-gamma response to a trial; a long trial settles at 1."""
    return _look_up(_STEP, since_onset_s) - _look_up(_STEP, since_onset_s - duration_s)


def risen(since_onset_s: float) -> float:
    """How far a response has risen, from 0 to 1."""
    return _look_up(_RISE, since_onset_s)


def active_s(duration_s: float, window_s: tuple[float, float]) -> float:
    """How long a trial lasts. Events often state 0, so the window sets a minimum."""
    return max(duration_s, window_s[1] - _PEAK_LAG_S, 1.0)


def until_rest_s(moment: Moment, window_s: tuple[float, float]) -> float:
    """How long until the latest trial's response and window are both over."""
    over_s = active_s(moment.trial_duration_s, window_s) + _TAIL_S
    return over_s - EDGE_TOLERANCE_S - moment.since_onset_s


def is_rest(moment: Moment, window_s: tuple[float, float]) -> bool:
    """Whether a volume holds no attempt, allowing for the haemodynamic lag."""
    return until_rest_s(moment, window_s) <= 0


def trial_responses(run: RoiRun, window_s: tuple[float, float]) -> list[tuple[slice, Floats]]:
    """For each trial, the rows among the run's usable volumes that it reaches, and its response."""
    times_s = run.indices[run.usable] * run.tr_s
    responses: list[tuple[slice, Floats]] = []
    for trial in run.trials:
        duration_s = active_s(trial.duration_s, window_s)
        span_s = [trial.onset_s, trial.onset_s + duration_s + RESPONSE_OVER_S]
        rows = slice(*np.searchsorted(times_s, span_s))
        shape = [response(time_s - trial.onset_s, duration_s) for time_s in times_s[rows]]
        responses.append((rows, np.array(shape)))
    return responses
