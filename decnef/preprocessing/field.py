"""An image as a function of world position."""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from typing import ClassVar

import numpy as np

from decnef.core.volume import Floats, Image
from decnef.preprocessing import kernels
from decnef.preprocessing.geometry import voxel_size_mm


def columns(points: Floats) -> Floats:
    """Points (n, 3) in the layout that `Field` reads: float32 (3, n)."""
    return np.array(points.T, dtype=np.float32, order="C")


# Binomial filters that go before halving an even and an odd number of voxels. Either leaves the
# new grid centred on the old one, so that a file's voxel order cannot matter.
_HALVING = np.array([1, 3, 3, 1], np.float32) / 8, np.array([1, 4, 6, 4, 1], np.float32) / 16
_MIN_HALVED, _MIN_SPLINE = 32, 8  # voxels along an axis


@lru_cache(maxsize=16)
def _taps(*variances: float) -> tuple[Floats, Floats, Floats]:
    """For each axis, as many three-point filters in one as the largest variance needs."""
    variance = np.array(variances)
    # The cap keeps a header that claims microscopic voxels from stalling the run.
    passes = min(ceil(1.95 * variance.max()), 200)
    sides = np.minimum(variance / (2 * passes), 0.25)
    i = j = k = np.ones(1)
    for _ in range(passes):
        i, j, k = (np.convolve(t, [s, 1 - 2 * s, s]) for t, s in zip((i, j, k), sides, strict=True))
    return i.astype(np.float32), j.astype(np.float32), k.astype(np.float32)


@lru_cache(maxsize=4)
def _grid(*affine: float) -> tuple[Floats, Floats]:
    matrix = np.array(affine, float).reshape(4, 4)
    return np.linalg.inv(matrix), voxel_size_mm(matrix)


@dataclass(frozen=True, eq=False)
class Field:
    """Every image takes this one form, so each kernel is compiled exactly once."""

    array: Floats
    """float32, C order, indexed [k, j, i]."""
    to_voxels: Floats
    voxel_mm: Floats
    rim: ClassVar[int] = 0
    """How many of the outer voxels `at` cannot reach."""

    @classmethod
    def of(cls, image: Image) -> "Field":
        array = np.array(image.data.T, dtype=np.float32, order="C")
        return cls(array, *_grid(*image.affine.ravel().tolist()))

    def blurred(self, sigma_mm: float, widest_mm: float = 0.0) -> "Field":
        """Near-Gaussian smoothing. Voxels are merged in pairs as long as they fit `widest_mm`."""
        if min(self.array.shape[1:]) < 2:
            return self
        field, left_mm2 = self, [sigma_mm**2] * 3
        while min(field.array.shape) >= _MIN_SPLINE:
            sizes, counts = field.voxel_mm.tolist(), field.array.shape[::-1]
            axes = [a for a in range(3) if 2 * sizes[a] < widest_mm and counts[a] >= _MIN_HALVED]
            if not axes:
                break
            for axis in axes:
                left_mm2[axis] -= (3 + counts[axis] % 2) / 4 * sizes[axis] ** 2
            field = field._halved(axes)
        array = np.empty_like(field.array)
        own = field.rim / 3  # the variance by which a spline smooths
        pairs = zip(left_mm2, field.voxel_mm.tolist(), strict=True)
        variances = [max(left / size**2 - own, 1e-6) for left, size in pairs]
        kernels.blur(field.array, *_taps(*variances), array)
        return type(field)(array, field.to_voxels, field.voxel_mm)

    def _halved(self, axes: list[int]) -> "Field":
        counts = list(self.array.shape[::-1])
        taps: list[Floats] = [np.ones(1, np.float32)] * 3
        to_voxels, voxel_mm = self.to_voxels.copy(), self.voxel_mm.copy()
        for axis in axes:
            is_odd = counts[axis] % 2
            counts[axis], taps[axis] = counts[axis] // 2 + is_odd, _HALVING[is_odd]
            to_voxels[axis, 3] -= 0.0 if is_odd else 0.5
            to_voxels[axis] /= 2
            voxel_mm[axis] *= 2
        array = np.empty(counts[::-1], np.float32)
        kernels.blur(self.array, taps[0], taps[1], taps[2], array)
        return _Merged(array, to_voxels, voxel_mm)

    def at(self, pose: Floats, points: Floats) -> tuple[Floats, Floats]:
        """Values at `pose` applied to `points` (3, n), and their depth in the grid in voxels."""
        values, depth = np.empty((2, points.shape[1]), np.float32)
        kernels.values_at(self.array, self.to_voxels @ pose, points, self.rim, values, depth)
        return values, depth

    def heptic(self, pose: Floats, points: Floats) -> tuple[Floats, int]:
        """High-order values at `pose` applied to `points` (3, n), and how many lie outside."""
        values = np.empty(points.shape[1])
        return values, kernels.heptic(self.array, self.to_voxels @ pose, points, values)


class _Merged(Field):
    """Read by a B-spline, which blurs alike everywhere. On so coarse a grid, the uneven blur of
    linear interpolation would pull a pose four times as far off."""

    rim = 1
