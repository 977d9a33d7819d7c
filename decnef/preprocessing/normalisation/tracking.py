"""The default normaliser, live: remove the baseline, scale, smooth in the trial, damp the noise."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from decnef.core.trials import EDGE_TOLERANCE_S, Moment, Sample
from decnef.core.volume import Floats
from decnef.preprocessing.extractor import Extractor
from decnef.preprocessing.kernels import kernel
from decnef.preprocessing.normalisation.baseline import BaselineTracker
from decnef.preprocessing.normalisation.response import Response
from decnef.protocol.normalisation import NormalisationConstants
from decnef.protocol.schema import Protocol


@dataclass(frozen=True, eq=False)
class SpatialFilter:
    """Damps a few directions in voxel space, and removes the one that all classes share."""

    modes: Floats  # (modes, voxels), orthonormal
    damping: Floats  # (modes,), from 0 to 1
    shared: Floats  # (voxels,): a unit vector, or zeros
    gain: float

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats]:
        """Reading the modes is most of a large ROI's time, and single precision halves it."""
        modes = np.array(self.modes, np.float32, order="C")
        return modes, np.array(self.damping, np.float32), np.array(self.shared, float)

    def apply(self, scaled: Floats) -> Floats:
        """Filter a (voxels,) vector or each row of a (volumes, voxels) array."""
        filtered = np.array(scaled, float, order="C")
        _filter(filtered.reshape(-1, len(self.shared)), *self._arrays, float(self.gain))
        return filtered


@kernel
def _filter(rows: Floats, modes: Floats, damping: Floats, shared: Floats, gain: float) -> None:
    """In place. Each mode is taken out while it is still in the cache."""
    for row in rows:
        single, taken = row.astype(np.float32), np.zeros(row.size, np.float32)
        for number in range(len(modes)):
            mode, loading = modes[number], np.float32(0)
            for n in range(row.size):
                loading += mode[n] * single[n]
            loading *= damping[number]
            for n in range(row.size):
                taken[n] += loading * mode[n]
        overlap = 0.0
        for n in range(row.size):
            row[n] -= taken[n]
            overlap += row[n] * shared[n]
        for n in range(row.size):
            row[n] = gain * (row[n] - overlap * shared[n])


@dataclass(frozen=True, eq=False)
class TrackingCalibration:
    noise_variance: Floats  # (voxels,), raw units; 0 for a voxel that is ignored
    trend_per_s: float
    lead_s: float
    spatial: SpatialFilter

    def __deepcopy__(self, _: object) -> Self:
        return self

    def raw_weights(self, weights: Floats) -> Floats:
        """What (voxels,) weights on patterns amount to on raw changes from the baseline."""
        spatial = self.spatial
        weights = weights - (weights @ spatial.shared) * spatial.shared
        weights = weights - (spatial.modes @ weights * spatial.damping) @ spatial.modes
        return spatial.gain * weights * inverse_root(self.noise_variance)


def inverse_root(variance: Floats) -> Floats:
    """One over the standard deviation, and 0 for a constant voxel."""
    return np.asarray(1 / np.sqrt(np.where(variance > 0, variance, np.inf)))


class TrialSmoother:
    """A fading sum over the current trial, scaled so that noise keeps its size.

    It starts afresh once the trial before has died away, and leaves rest alone, so no trial leaks
    into another's volumes.
    """

    def __init__(self, time_constant_s: float, response: Response) -> None:
        self._time_constant_s, self._response = time_constant_s, response
        self._last_s = self._clear_from_s = self._rest_from_s = -math.inf
        self._sum: Floats | float = 0.0
        self._weight = self._squared_weight = 0.0

    def push(self, moment: Moment, pattern: Floats) -> Floats:
        step_s, self._last_s = moment.time_s - self._last_s, moment.time_s
        if step_s > moment.since_onset_s + EDGE_TOLERANCE_S:
            self._clear_from_s = self._rest_from_s
            self._sum = self._weight = self._squared_weight = 0.0
        self._rest_from_s = moment.time_s + self._response.until_rest_s(moment)
        if not (self._time_constant_s and self._clear_from_s <= moment.time_s < self._rest_from_s):
            return pattern
        kept = math.exp(-step_s / self._time_constant_s)
        weight = self._response.presence(moment) + 1e-3
        self._sum = kept * self._sum + weight * pattern
        self._weight = kept * self._weight + weight
        self._squared_weight = kept**2 * self._squared_weight + weight**2
        shared = self._response.constants.shared_noise
        variance = shared * self._weight**2 + (1 - shared) * self._squared_weight
        return np.asarray(self._sum / math.sqrt(variance))


class _NoiseScale:
    """The localiser's noise map at this run's overall level, giving way to the run's own map."""

    def __init__(self, localiser_variance: Floats, constants: NormalisationConstants) -> None:
        self._constants = constants
        self._localiser = localiser_variance
        self._last: Floats | None = None
        self._squares, self._steps = np.zeros_like(localiser_variance), 0
        self._inverse = inverse_root(localiser_variance)

    def inverse(self, values: Floats) -> Floats:
        if self._last is not None:
            self._squares += (values - self._last) ** 2
            self._steps += 1
            every = self._constants.rescale_every
            if self._steps < 2 * every or self._steps % every == 0:
                self._rescale()
        self._last = np.array(values, dtype=float)
        return self._inverse

    def _rescale(self) -> None:
        own = self._constants.step_share * self._squares / self._steps
        varying = (self._localiser > 0) & (own > 0)
        if varying.any():
            # The divisor is the median of a mean of that many squared normal values.
            level = _median(own[varying] / self._localiser[varying])
            level /= (1 - 2 / (9 * self._steps)) ** 3
            share = self._steps / (self._steps + self._constants.map_volumes)
            blend = share * own + (1 - share) * level * self._localiser
            self._inverse = inverse_root(blend * (self._localiser > 0))


def _median(values: Floats) -> float:
    """Several times as fast as numpy's, which also looks for NaN."""
    middle = len(values) // 2
    values = np.partition(values, middle)
    return float(values[middle] + values[: (len(values) + 1) // 2].max()) / 2


class TrackingNormaliser(Extractor):
    """Runs are independent: the head and the scanner's level may both change between them."""

    def __init__(self, calibration: TrackingCalibration) -> None:
        self._calibration = calibration
        calibration.spatial.apply(calibration.noise_variance)  # so as not to compile in mid-scan

    def start_run(self, protocol: Protocol) -> None:
        settings, calibration = protocol.normalisation, self._calibration
        variance = calibration.noise_variance
        response = Response(settings.constants, calibration.lead_s)
        # The state filter does the smoothing of continuous feedback, and needs fresh evidence.
        smoothing_s = 0.0 if protocol.feedback.scoring == "continuous" else settings.smoothing_s
        self._baseline = BaselineTracker(len(variance), calibration.trend_per_s, response)
        self._scale = _NoiseScale(variance, settings.constants)
        self._smoother = TrialSmoother(smoothing_s, response)
        self._limit = settings.constants.z_limit

    def push(self, moment: Moment, sample: Sample) -> Floats:
        scaled = self._baseline.residual(moment, sample.values, sample.motion)
        scaled *= self._scale.inverse(sample.values)
        np.maximum(np.minimum(scaled, self._limit, out=scaled), -self._limit, out=scaled)
        smoothed = self._smoother.push(moment, scaled)
        return self._calibration.spatial.apply(smoothed)
