"""What patterns look like when they hold no difference between attempts.

The noise samples are the localiser's residuals, today's resting volumes, and differences between
volumes of one window. Their covariance is shrunk towards a sphere and inverted. What a filter would
have been without some of the samples follows at little cost: the honest way to ask how noisy it is.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from decnef.core.volume import Bools, Floats, Ints
from decnef.decoding.model import Samples
from decnef.protocol.adaptation import GuardConstants
from decnef.signals.adaptation.memory import Recent


def local_contrasts(count: int, block: int) -> Floats:
    """Orthonormal rows, each one item against the mean of those before it in its block."""
    blocks = -(-count // block)
    return _contrasts(blocks * block, block)[: count - blocks, :count]


@lru_cache(maxsize=4)
def _contrasts(count: int, block: int) -> Floats:
    item, other = np.ogrid[:count, :count]
    place = item % block
    earlier = (other < item) & (other >= item - place)
    rows = (place * (other == item) - earlier) / np.sqrt(np.maximum(place * (place + 1), 1))
    contrasts: Floats = rows[place[:, 0] > 0].astype(np.float32)
    return contrasts


def residuals(samples: Samples) -> Floats:
    """Each sample less its class's mean."""
    return np.asarray(samples.patterns - samples.means()[samples.labels])


class Noise:
    def __init__(
        self,
        samples: Samples,
        held_out: Sequence[Bools],
        recent: Sequence[Recent],
        constants: GuardConstants,
    ) -> None:
        self.constants = constants
        step = -(-len(samples.labels) // constants.localiser_rows)
        localiser = residuals(samples)[::step]
        today, self._log_odds, self._is_rest, trial_of = _todays_rows(recent)
        self._rows = np.concatenate([localiser, today], dtype=np.float32)
        self._today = slice(len(localiser), None)
        self.slowness = _slowness(recent, today[~self._is_rest], constants.least_noise_rows)
        # Equal parts of the sample covariance and a sphere of the same total variance.
        self._ridge = np.vdot(self._rows, self._rows) / self._rows.shape[1] + 1e-9
        self._loaders = _solved(self._rows, self._ridge)
        runs = [np.flatnonzero(held[::step]) for held in held_out]
        self._runs = [(rows, self._leaving_out(rows)) for rows in runs]
        self._without_trial = np.zeros((len(today), len(today)), np.float32)
        for rows in (np.flatnonzero(trial_of == trial) for trial in range(len(recent))):
            self._without_trial[rows[:, None], rows] = self._leaving_out(rows + len(localiser))

    def _leaving_out(self, rows: Ints) -> Floats:
        """Turns these rows' loadings into what a filter made without them would give for them."""
        kept = np.eye(len(rows), dtype=np.float32) - self._loaders[rows] @ self._rows[rows].T
        return np.asarray(self._ridge * np.linalg.inv(kept))

    def filters(self, patterns: Floats) -> Floats:
        """For each pattern, the weights that detect it best in this noise."""
        return patterns - patterns @ self._loaders.T @ self._rows

    def shadow_filters(self, pattern: Floats) -> Floats:
        """(held-out runs, voxels): the pattern's filter had that run never been recorded."""
        loadings = self._loaders @ pattern.astype(np.float32)
        undone = [block @ loadings[rows] @ self._loaders[rows] for rows, block in self._runs]
        return np.asarray(pattern - loadings @ self._rows + undone)

    def null(self, patterns: Floats) -> tuple[Floats, Floats] | None:
        """For each pattern's filter on today's noise, one trial left out at a time: the variance
        of a window's mean, and the slope on the frozen log odds. None without enough noise."""
        outputs = self._without_trial @ (self._loaders[self._today] @ patterns.T)
        kinds = [(~self._is_rest, self.slowness), (self._is_rest, min(self.slowness, 1.0))]
        variances = [
            share * np.square(outputs[rows]).mean(axis=0)
            for rows, share in kinds
            if rows.sum() >= self.constants.least_noise_rows
        ]
        if not variances:
            return None
        slopes = self._log_odds @ outputs / (self._log_odds @ self._log_odds + 1e-9)
        return np.max(variances, axis=0), slopes


def _solved(rows: Floats, ridge: float) -> Floats:
    """(R Rᵀ + ridge)⁻¹ R, by the shorter side of R, so that a large ROI is never squared."""
    if len(rows) > rows.shape[1]:
        return np.ascontiguousarray(_solved(rows.T, ridge).T)
    gram = rows @ rows.T
    gram.flat[:: len(gram) + 1] += ridge
    inverse = cho_solve(cho_factor(gram), np.eye(len(gram), dtype=np.float32))
    return np.asarray(inverse @ rows)


def _todays_rows(recent: Sequence[Recent]) -> tuple[Floats, Floats, Bools, Ints]:
    """Noise rows with their log odds, whether each is a resting volume, and its trial."""
    contrasts = _within_windows([r.window for r in recent])
    within = [contrasts[len(r.window)] @ r.window for r in recent]
    changes = [contrasts[len(r.window)] @ r.window_log_odds for r in recent]
    log_odds = np.concatenate(changes + [r.rest_log_odds for r in recent])
    rests = [r.rest for r in recent]
    counts = [len(part) for part in within + rests]
    rows = np.concatenate(within + rests)
    is_rest = np.arange(len(rows)) >= sum(counts[: len(recent)])
    if is_rest.any():
        rows[is_rest] -= rows[is_rest].mean(axis=0)
        log_odds[is_rest] -= log_odds[is_rest].mean()
    return rows, log_odds, is_rest, np.repeat(np.tile(np.arange(len(recent)), 2), counts)


def _within_windows(windows: list[Floats]) -> dict[int, Floats]:
    """For each length of window: differences between its volumes, less the usual rise."""
    contrasts = {}
    for count in {len(window) for window in windows}:
        usual = np.mean([window for window in windows if len(window) == count], axis=0)
        level, plain = usual.mean(axis=0), local_contrasts(count, count)
        rise = plain @ usual @ level / (level @ level + 1e-9)
        contrasts[count] = plain - rise[:, None] / count
    return contrasts


def _slowness(recent: Sequence[Recent], within: Floats, least_rows: int) -> float:
    """Variance of window means over variance within windows, along typical noise directions.

    It is 1/volumes for noise that is white in time, and more the slower the noise is.
    """
    if len(within) < least_rows or len(recent) < 2:
        return 1.0
    changes = np.diff([r.window.mean(axis=0) for r in recent], axis=0)
    between = np.median(np.square(changes @ within.T)) / 2
    return float(between / (np.median(np.square(within @ within.T)) + 1e-12))
