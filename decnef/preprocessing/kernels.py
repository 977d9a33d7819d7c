"""The compiled inner loops. Call them through `Field` and `Template`, which fix the array types.

Images are float32 and indexed [k, j, i]. Points are float32 (3, n), and `to_voxels` is the
float64 4×4 matrix that takes them to (i, j, k).
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

from decnef.core.volume import Floats, Ints
from decnef.preprocessing.vectors import (
    STRETCH,
    TAPS,
    copy_taps,
    heptic_value,
    spline_value,
    weighted_sum,
)

F = TypeVar("F", bound=Callable[..., Any])
_BLOCK = 512  # points whose basis fits the fastest cache


def kernel(function: F) -> F:
    # No "nnan" or "ninf": the bounds checks must hold for any coordinate.
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    }
    try:
        return cast(F, njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return cast(F, njit(**options)(function))


@kernel
def blur(image: Floats, along_i: Floats, along_j: Floats, along_k: Floats, out: Floats) -> None:
    """Convolve along each axis, mirroring the image at its edges.

    Along an axis on which `out` is shorter, it gets every second value.
    """
    (nk, nj, ni), (mk, mj, mi) = image.shape, out.shape
    ri, rj, rk = (along_i.size - 1) // 2, (along_j.size - 1) // 2, (along_k.size - 1) // 2
    source, target = image.ravel(), out.ravel()
    plane, line = np.empty(nj * ni, np.float32), np.empty(ni + 2 * ri, np.float32)
    planes, rows, columns = _mirrored(nk, rk) * ni * nj, _mirrored(nj, rj) * ni, _mirrored(ni, ri)
    steps, start = np.arange(along_i.size), int(np.int64(0))  # a literal would compile anew
    dense = np.empty(ni, np.float32)
    for k in range(mk):
        _add_rows(source, planes, k if mk == nk else 2 * k, along_k, plane, start, nj * ni)
        for j in range(mj):
            _add_rows(plane, rows, j if mj == nj else 2 * j, along_j, line, ri, ni)
            for edge in range(ri):
                line[edge] = line[ri + columns[edge]]
                line[ri + ni + edge] = line[ri + columns[ri + ni + edge]]
            if mi == ni:
                _add_rows(line, steps, start, along_i, target, (k * mj + j) * mi, ni)
                continue
            _add_rows(line, steps, start, along_i, dense, start, 2 * mi - 1)
            for i in range(mi):
                out[k, j, i] = dense[2 * i]


@kernel
def _mirrored(size: int, reach: int) -> Ints:
    places = np.arange(-reach, size + reach) % (2 * size)
    return np.asarray(np.minimum(places, 2 * size - 1 - places))


@kernel
def _add_rows(
    source: Floats, starts: Ints, first: int, weights: Floats, out: Floats, to: int, count: int
) -> None:
    """The weighted sum of `count` values from each of `starts[first:]`, written at `to`."""
    if count >= STRETCH:
        for block in range(0, count, STRETCH):
            at = min(block, count - STRETCH)
            weighted_sum(source, at, starts, first, weights, out, to + at)
        return
    for at in range(count):
        out[to + at] = 0
        for tap in range(weights.size):
            out[to + at] += weights[tap] * source[starts[first + tap] + at]


@kernel
def values_at(
    image: Floats, to_voxels: Floats, points: Floats, rim: int, out: Floats, depth: Floats
) -> None:
    """Trilinear values; or with a `rim` of 1, a cubic B-spline's, for four voxels or more an axis.

    `depth` gets each point's distance in voxels inside the outermost centres that are not rim.
    """
    nk, nj, ni = image.shape
    flat, count = image.reshape(-1), points.shape[1]
    corner, fraction = np.zeros(count, np.uint32), np.empty((3, count), np.float32)
    depth[:] = np.inf
    for axis, voxels, stride in ((0, ni, 1), (1, nj, ni), (2, nk, ni * nj)):
        size = voxels - 2 * rim
        row, top, zero = to_voxels[axis], np.float32(size - 1), np.float32(0)
        mx, my, mz = np.float32(row[0]), np.float32(row[1]), np.float32(row[2])
        offset, last_cell = np.float32(row[3] - rim), np.int32(max(size - 2, 0))
        for n in range(count):
            x = mx * points[0, n] + my * points[1, n] + mz * points[2, n] + offset
            depth[n] = min(depth[n], x, top - x)
            x = min(x, top) if x > zero else zero
            cell = min(np.int32(x), last_cell)
            fraction[axis, n] = x - np.float32(cell)
            corner[n] += np.uint32(cell * stride)
    if rim:
        for n in range(count):
            place = fraction[0, n], fraction[1, n], fraction[2, n]
            out[n] = spline_value(flat, corner[n], ni, ni * nj, place)
        return
    di, dj, dk = np.uint32(ni > 1), np.uint32(ni * (nj > 1)), np.uint32(ni * nj * (nk > 1))
    for n in range(count):
        at, u, v, w = corner[n], fraction[0, n], fraction[1, n], fraction[2, n]
        a = flat[at] + u * (flat[at + di] - flat[at])
        b = flat[at + dj] + u * (flat[at + dj + di] - flat[at + dj])
        c = flat[at + dk] + u * (flat[at + dk + di] - flat[at + dk])
        d = flat[at + dk + dj] + u * (flat[at + dk + dj + di] - flat[at + dk + dj])
        near, far = a + v * (b - a), c + v * (d - c)
        out[n] = near + w * (far - near)


@kernel
def heptic(image: Floats, to_voxels: Floats, points: Floats, out: Floats) -> int:
    """Seventh-order Lagrange values, repeating the edges. Returns how many points lie outside."""
    nk, nj, ni = image.shape
    flat, count = image.reshape(-1), points.shape[1]
    firsts, fractions = np.empty((3, count), np.int32), np.empty((3, count), np.float32)
    inside = np.ones(count, np.bool_)
    for axis, size in ((0, ni), (1, nj), (2, nk)):
        mx, my, mz, offset = to_voxels[axis]
        for n in range(count):
            x = mx * points[0, n] + my * points[1, n] + mz * points[2, n] + offset
            inside[n] &= (x >= -0.5) & (x <= size - 0.5)
            x = min(x, size - 1.0) if x > 0 else 0.0
            firsts[axis, n], fractions[axis, n] = np.int32(x) - (TAPS // 2 - 1), x - np.int32(x)
    cube = np.empty(TAPS**3, np.float32)
    for n in range(count):
        i, j, k = firsts[0, n], firsts[1, n], firsts[2, n]
        at = fractions[0, n], fractions[1, n], fractions[2, n]
        if 0 <= i <= ni - TAPS and 0 <= j <= nj - TAPS and 0 <= k <= nk - TAPS:
            out[n] = heptic_value(flat, (k * nj + j) * ni + i, ni, ni * nj, at)
            continue
        for row in range(TAPS**2):
            start = min(max(k + row // TAPS, 0), nk - 1) * nj + min(max(j + row % TAPS, 0), nj - 1)
            if 0 <= i <= ni - TAPS:
                copy_taps(flat, start * ni + i, cube, row * TAPS)
                continue
            for tap in range(TAPS):
                cube[row * TAPS + tap] = flat[start * ni + min(max(i + tap, 0), ni - 1)]
        out[n] = heptic_value(cube, 0, TAPS, TAPS**2, at)
    return int(count - inside.sum())


@kernel
def fade_at_edges(depth: Floats) -> float:
    """Turn depths into weights, and return their sum."""
    total = np.float32(0)
    for n in range(depth.size):
        depth[n] = min(max(depth[n] - np.float32(0.5), np.float32(0)), np.float32(1))
        total += depth[n]
    return float(total)


@kernel
def residuals(
    values: Floats, basis: Floats, gain: Floats, leverage: Floats, weights: Floats, out: Floats
) -> float:
    """Fill `out` with what the gain's columns of `basis` leave, and return its typical size."""
    a, b, c, d = basis[6], basis[7], basis[8], basis[9]
    scale = np.float32(1 / gain[0])
    x, y, z = [np.float32(gain[axis] / gain[0]) for axis in (1, 2, 3)]
    total = spread = np.float32(0)
    for n in range(out.size):
        out[n] = scale * values[n] - a[n] - x * b[n] - y * c[n] - z * d[n]
        total += weights[n] * leverage[n]
        spread += weights[n] * leverage[n] * abs(out[n])
    return float(spread / total)


@kernel
def normal_equations(
    basis: Floats, residual: Floats, weights: Floats, scale: float, hessian: Floats, slope: Floats
) -> None:
    """Fill `hessian` (p, p) and `slope` (p,) for a weighted fit of `residual` by `basis` (p, n)."""
    one, inverse = np.float32(1), np.float32(1 / scale)
    # Geman–McClure weights: activation and artefacts must not pull the pose.
    for n in range(residual.size):
        damping = one + (residual[n] * inverse) * (residual[n] * inverse)
        weights[n] /= damping * damping
    hessian[:], slope[:], weighted = 0, 0, np.empty(_BLOCK, np.float32)
    for start in range(0, residual.size, _BLOCK):
        own, left = weights[start : start + _BLOCK], residual[start : start + _BLOCK]
        for a in range(basis.shape[0]):
            row, total = basis[a, start : start + _BLOCK], np.float32(0)
            for n in range(own.size):
                weighted[n] = own[n] * row[n]
                total += weighted[n] * left[n]
            slope[a] += total
            for b in range(a + 1):
                row, total = basis[b, start : start + _BLOCK], np.float32(0)
                for n in range(own.size):
                    total += weighted[n] * row[n]
                hessian[a, b] = hessian[b, a] = hessian[a, b] + total
