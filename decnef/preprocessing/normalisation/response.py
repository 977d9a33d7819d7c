"""When a trial shows in the signal."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy.special import gammainc

from decnef.core.trials import EDGE_TOLERANCE_S, Moment, RoiRun
from decnef.core.volume import Floats
from decnef.protocol.normalisation import NormalisationConstants


@cache
def _tables(over_s: float, undershoot: float) -> tuple[list[float], list[float]]:
    """Ten times a second: the response's rise, and its step response."""
    rise, dip = gammainc([[6], [16]], np.arange(0, over_s, 0.1))
    return rise.tolist(), ((rise - undershoot * dip) / (1 - undershoot)).tolist()


@dataclass(frozen=True)
class Response:
    """The canonical double-gamma response, `lead_s` early."""

    constants: NormalisationConstants
    lead_s: float = 0.0

    def active_s(self, moment: Moment) -> float:
        """How long the latest trial lasts. Events often state 0, so the window sets a minimum."""
        return max(moment.trial_duration_s, moment.window_end_s - self.constants.peak_lag_s, 1.0)

    def until_rest_s(self, moment: Moment) -> float:
        """How long until the latest trial's response and window are both over."""
        over_s = self.active_s(moment) + self.constants.tail_s
        return over_s - EDGE_TOLERANCE_S - moment.since_onset_s

    def is_rest(self, moment: Moment) -> bool:
        """Whether a volume holds no trial, allowing for the haemodynamic lag."""
        return self.until_rest_s(moment) <= 0

    def height(self, since_onset_s: float, active_s: float) -> float:
        """A long trial settles at 1."""
        return self._look_up(1, since_onset_s) - self._look_up(1, since_onset_s - active_s)

    def presence(self, moment: Moment) -> float:
        """From 0 to 1: rises with the response, and falls a little after it."""
        since_end_s = moment.since_onset_s - self.active_s(moment) - self.constants.linger_s
        return self._look_up(0, moment.since_onset_s) - self._look_up(0, since_end_s)

    def by_trial(self, run: RoiRun) -> list[tuple[slice, Floats]]:
        """The rows among the run's usable volumes that each trial reaches, and its heights."""
        times_s = run.indices[run.usable] * run.tr_s
        responses: list[tuple[slice, Floats]] = []
        for trial in run.trials:
            active_s = self.active_s(trial.moment(0, trial.onset_s))
            span_s = [trial.onset_s - self.lead_s, trial.onset_s + active_s + self.constants.over_s]
            rows = slice(*np.searchsorted(times_s, span_s))
            since_s = (times_s[rows] - trial.onset_s).tolist()
            responses.append((rows, np.array([self.height(s, active_s) for s in since_s])))
        return responses

    def common(self, run: RoiRun) -> Floats:
        """The sum over all trials, for each usable volume."""
        total = np.zeros(int(run.usable.sum()))
        for rows, heights in self.by_trial(run):
            total[rows] += heights
        return total

    def __deepcopy__(self, _: object) -> Self:
        return self

    @cached_property
    def _tables(self) -> tuple[list[float], list[float]]:
        return _tables(self.constants.over_s, self.constants.undershoot)

    def _look_up(self, which: int, since_s: float) -> float:
        table, position = self._tables[which], int((since_s + self.lead_s + EDGE_TOLERANCE_S) * 10)
        return table[0 if position < 0 else position if position < len(table) else -1]
