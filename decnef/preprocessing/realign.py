"""Rigid realignment: robust inverse-compositional Gauss–Newton on a sample of points."""

from dataclasses import dataclass
from itertools import product
from math import isfinite

import numpy as np
from scipy.linalg.lapack import dgesv

from decnef.core.volume import Floats, Image
from decnef.preprocessing import kernels
from decnef.preprocessing.field import Field, columns
from decnef.preprocessing.geometry import displacement_mm, pose_from_motion, transform
from decnef.preprocessing.head import head_mask

MIN_OVERLAP = 0.25
# A fit that is still moving this much after its last step has failed.
UNSETTLED_MM = 0.3
# A voxel is at a blank's rim when smoothing takes this share of it from zeros.
BLANK_SHARE = 0.005
# Mean gradient over mean intensity: several times this in a brain, less in a plain phantom.
MIN_TEXTURE_PER_MM = 0.004
SEARCH_TURN_RAD = 0.25
SEARCH_SHIFT_MM = 20.0
# A residual this many times the typical one keeps a quarter of its weight.
OUTLIER_SCALE = 3.0


@dataclass(frozen=True)
class Level:
    sigma_mm: float
    points: int
    max_steps: int
    tolerance_mm: float


COARSE = Level(sigma_mm=6.0, points=2000, max_steps=30, tolerance_mm=0.5)
FINE = Level(sigma_mm=3.0, points=10_000, max_steps=25, tolerance_mm=0.03)


@dataclass(frozen=True, eq=False)
class Fit:
    pose: Floats
    misfit: float
    """The typical residual as a share of the intensity."""


class Template:
    """The reference at one level of smoothing, with all that does not depend on the volume."""

    def __init__(self, reference: Image, centre_mm: Floats, level: Level, grid_mm: float) -> None:
        self._level, self._centre_mm, self._grid_mm = level, centre_mm, grid_mm
        smooth = self.smooth(Field.of(reference))
        blank = self.smooth(Field.of(Image(reference.data == 0, reference.affine)))
        points = _informative_points(smooth, _worth(smooth, blank), level.points)
        self._points = columns(points)
        values, _ = smooth.at(np.eye(4), self._points)
        gradient = _gradient(smooth, self._points)
        arm = points - centre_mm
        # Six columns of motion; then a gain and its slopes, since the coil stays as the head moves.
        basis = np.column_stack([gradient, np.cross(arm, gradient), values, values[:, None] * arm])
        self._basis = columns(basis / (np.abs(values).mean() or 1.0))
        self._leverage = (self._basis[:3] ** 2).sum(axis=0)

    def smooth(self, volume: Field) -> Field:
        return volume.blurred(self._level.sigma_mm, self._grid_mm)

    @np.errstate(divide="ignore", invalid="ignore")
    def fit(self, smooth: Field, pose: Floats) -> Fit | None:
        """Refine `pose` on a volume from `smooth`. None if that does not settle."""
        size = len(self._basis)
        hessian, slope, gain = np.empty((size, size)), np.empty(size), np.zeros(size - 6)
        for count in range(self._level.max_steps):
            values, weights = smooth.at(pose, self._points)
            # Outer slices are spoilt by the tissue that moves in and out of the slab.
            if not kernels.fade_at_edges(weights) > MIN_OVERLAP * len(weights):
                return None
            if count == 0:
                gain[0] = (weights @ values) / (weights @ self._basis[6])
            if not gain[0] > 0:
                return None
            residual = np.empty_like(values)
            misfit = kernels.residuals(values, self._basis, gain, self._leverage, weights, residual)
            scale = OUTLIER_SCALE * misfit + 1e-6
            kernels.normal_equations(self._basis, residual, weights, scale, hessian, slope)
            *_, step, is_singular = dgesv(hessian, slope)
            moved_mm = displacement_mm(step[:6])
            if is_singular or not isfinite(moved_mm):
                return None
            gain += gain[0] * step[6:]
            pose = pose @ pose_from_motion(-step[:6], self._centre_mm)
            if count and moved_mm < self._level.tolerance_mm:
                break
        return Fit(pose, misfit) if moved_mm < self._level.tolerance_mm + UNSETTLED_MM else None


class Realigner:
    """Finds the pose that takes a point of the reference to its place in a volume."""

    def __init__(self, reference: Image, grid_mm: float) -> None:
        self.centre_mm = _centre_mm(Field.of(reference))
        self._coarse = Template(reference, self.centre_mm, COARSE, grid_mm)
        self._fine = Template(reference, self.centre_mm, FINE, grid_mm)

    def track(self, volume: Field, pose: Floats) -> Floats | None:
        """From a pose that is within a few millimetres."""
        fit = self._fine.fit(self._fine.smooth(volume), pose)
        return fit.pose if fit else None

    def search(self, volume: Field, *, widely: bool) -> Floats | None:
        """From the headers' geometry; or `widely`, from many poses around the head's centre."""
        starts = [np.zeros(6)]
        if widely:
            centred = np.concatenate([_centre_mm(volume) - self.centre_mm, np.zeros(3)])
            reach = np.diag([SEARCH_SHIFT_MM] * 3 + [SEARCH_TURN_RAD] * 3)
            starts += [centred, *(centred + sign * way for sign, way in product((-1, 1), reach))]
        smooth = self._coarse.smooth(volume)
        fits = (self._coarse.fit(smooth, pose_from_motion(s, self.centre_mm)) for s in starts)
        best = min(filter(None, fits), key=lambda fit: fit.misfit, default=None)
        return self.track(volume, best.pose) if best else None


def _centre_mm(field: Field) -> Floats:
    voxels = np.argwhere(head_mask(field.array))
    centre = voxels.mean(axis=0) if len(voxels) else np.divide(field.array.shape, 2)
    return transform(np.linalg.inv(field.to_voxels), centre[::-1])


def _worth(smooth: Field, blank: Field) -> Floats:
    """How much each voxel [k, j, i] tells of the pose: the root of its gradient's length."""
    slopes = np.gradient(smooth.array, *smooth.voxel_mm[::-1].tolist())
    steepness = np.sqrt(sum(slope**2 for slope in slopes))
    # The rim of a skull-stripped or padded reference is an edge that volumes do not have.
    # It is left out, unless the rest is as plain as a phantom.
    clear = blank.array < BLANK_SHARE
    signal = smooth.array[clear].sum()
    if signal > 0.1 * smooth.array.sum() and steepness[clear].sum() > MIN_TEXTURE_PER_MM * signal:
        steepness *= clear
    worth: Floats = np.sqrt(steepness)
    return worth


def _informative_points(smooth: Field, worth: Floats, count: int) -> Floats:
    """World points (count, 3), drawn in proportion to `worth` from all but the outer voxels.

    They lie off the grid, so that interpolation blurs every pose alike and favours none.
    """
    rim = 1 + smooth.rim
    strength = worth[rim:-rim, rim:-rim, rim:-rim]
    running = np.cumsum(strength, dtype=np.float64)
    chosen = np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])
    voxels = np.column_stack(np.unravel_index(chosen, strength.shape)[::-1]) + rim
    # Roberts' sequence fills the cube evenly, and is the same in every numpy version.
    jitter = np.outer(np.arange(count), 1.2207440846 ** -np.arange(1.0, 4.0)) % 1 - 0.5
    return transform(np.linalg.inv(smooth.to_voxels), voxels + jitter)


def _gradient(field: Field, points: Floats) -> Floats:
    """Per millimetre along the world's axes, (n, 3)."""
    reach_mm = field.voxel_mm.min() / 2
    ahead, behind = (
        np.column_stack([field.at(pose_from_motion(way), points)[0] for way in ways])
        for ways in (reach_mm * np.eye(3, 6), -reach_mm * np.eye(3, 6))
    )
    gradient: Floats = (ahead - behind) / (2 * reach_mm)
    return gradient
