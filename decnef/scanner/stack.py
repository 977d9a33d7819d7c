"""Slices, in order across the stack, as one volume."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decnef.core.acquisition import Acquisition
from decnef.core.volume import Floats
from decnef.scanner.geometry import stack_affine
from decnef.scanner.parts import Plane, Slice, Unreadable, check_size, plausible_slice_times

_SPACING_TOLERANCE = 0.1


def depth_mm(part: Slice) -> float:
    (x, y, z), (a, b, c) = part.position, part.plane.normal
    return x * a + y * b + z * c


class Depths:
    """The positions across a stack, in steps of 0.05 mm. Neighbouring steps count as one."""

    def __init__(self) -> None:
        self.seen: set[int] = set()

    def of(self, part: Slice) -> int:
        depth = round(20 * depth_mm(part))
        for near in (depth, depth - 1, depth + 1):
            if near in self.seen:
                return near
        self.seen.add(depth)
        return depth

    def are_even(self) -> bool:
        return len(self.seen) > 1 and _is_even(np.array(sorted(self.seen)))


def _is_even(depths: NDArray[Any]) -> bool:
    steps = np.diff(depths)
    return bool(np.abs(steps - steps.mean()).max() < _SPACING_TOLERANCE * steps.mean())


def stack_geometry(slices: Sequence[Slice]) -> Floats:
    return _affine(tuple([(part.plane, part.position) for part in slices]))


@lru_cache(8)
def _affine(slices: tuple[tuple[Plane, tuple[float, ...]], ...]) -> Floats:
    plane, corner = slices[0]
    check_size((plane.columns, plane.rows, len(slices)))
    step_mm = plane.slice_step_mm or 1.0
    if len(slices) > 1:
        depths = np.array([position for _, position in slices]) @ plane.normal
        normals = np.array([other.normal for other, _ in slices])
        if np.abs(normals - plane.normal).max() > 0.01 or not _is_even(depths):
            raise Unreadable("its slices are not parallel and evenly spaced")
        step_mm = (depths[-1] - depths[0]) / (len(slices) - 1)
    return stack_affine(plane, plane.rows, np.array(corner), np.multiply(plane.normal, step_mm))


def stack_voxels(slices: Sequence[Slice]) -> NDArray[Any]:
    """(x, y, z) in Fortran order, with y up the columns."""
    storage = slices[0].storage
    if any(part.storage != storage for part in slices):
        return np.array(np.concatenate([part.load() for part in slices])[:, ::-1], order="C").T
    # Each goes straight to its place, as touching fresh memory costs more than reading.
    stored = np.empty((len(slices), storage.rows, storage.columns), storage.dtype)
    for place, part in zip(stored[:, :: 1 if storage.is_mirrored else -1], slices, strict=True):
        place[:] = np.ndarray(place.shape, storage.dtype, part.read())
    return storage._replace(is_mirrored=False).images(stored.data).T


def stack_acquisition(slices: Sequence[Slice]) -> Acquisition:
    """A series' slice times follow the slices' numbers. Failing those, each may have its own."""
    series = slices[0].series
    stated = series.acquisition.slice_times_s
    if stated and len(stated) == len(slices):
        is_descending = slices[0].ordinal > slices[-1].ordinal
        return replace(series.acquisition, slice_times_s=stated[:: -1 if is_descending else 1])
    clocks_s = [part.clock_s for part in slices if part.clock_s is not None]
    are_exact = len(clocks_s) == len(slices) and any(clock_s % 1 for clock_s in clocks_s)
    is_timed = are_exact and series.times_each_slice
    own = plausible_slice_times(clocks_s, series.tr_s) if is_timed else None
    return replace(series.acquisition, slice_times_s=own)
