"""Raw ROI values to patterns."""

from dataclasses import dataclass

import numpy as np

from decnef.protocol.schema import Protocol
from decnef.trials import Moment, RoiRun
from decnef.volume import Floats

RESPONSE_TAIL_S = 8.0


def is_rest(moment: Moment, window_s: tuple[float, float]) -> bool:
    """Whether a volume holds no attempt: the last trial's response and window are both over."""
    since_s = moment.since_onset_s
    return since_s >= moment.trial_duration_s + RESPONSE_TAIL_S and since_s > window_s[1] + 1e-3


def normalise_whole_run(run: RoiRun) -> Floats:
    design = np.column_stack([np.ones(len(run.indices)), run.indices - run.indices.mean()])
    residuals = run.values - design @ np.linalg.pinv(design[run.usable]) @ run.values[run.usable]
    return residuals / np.maximum(residuals[run.usable].std(axis=0), 1e-6)


@dataclass(frozen=True, eq=False)
class Calibration:
    scale: Floats


class Normaliser:
    def __init__(self, calibration: Calibration) -> None:
        self._scale = calibration.scale
        self.start_run()

    def start_run(self) -> None:
        self._count, self._sum = 0, np.zeros_like(self._scale)

    def push(self, moment: Moment, values: Floats, motion: Floats) -> Floats | None:
        self._count += 1
        self._sum += values
        return (values - self._sum / self._count) / self._scale


def live_normaliser(calibration: Calibration, protocol: Protocol, tr_s: float) -> Normaliser:
    return Normaliser(calibration)
