"""Loops that numba does not vectorise, spelt out as LLVM's portable vector instructions.

Only `kernels` calls these, and it is what keeps every index within its array.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.polynomial.polynomial import polyfromroots

# numba supplies the first argument, which its types do not say.
_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic
TAPS = 8
STRETCH = 32


def _lagrange(node: int) -> Any:
    """A node's weight as a polynomial in the fraction, which runs between the middle two nodes."""
    nodes = np.arange(TAPS) - (TAPS // 2 - 1.0)
    others = np.delete(nodes, node)
    return polyfromroots(others) / np.prod(nodes[node] - others)


# The taps' weights, a row for each power of the fraction.
_HEPTIC = np.transpose([_lagrange(node) for node in range(TAPS)])
_B_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


class _Code:
    """Writes the instructions of one call. Arrays are named by their place among its arguments."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any, lanes: int):
        self.builder, self.vector = builder, ir.VectorType(ir.FloatType(), lanes)
        self.arrays = {
            place: context.make_array(kind)(context, builder, arguments[place])
            for place, kind in enumerate(signature.args)
            if isinstance(kind, types.Array)
        }

    def item(self, array: int, index: Any) -> Any:
        return self.builder.load(self.builder.gep(self.arrays[array].data, [index]))

    def step(self, start: Any, stride: Any, count: int) -> Any:
        return self.builder.add(start, self.builder.mul(stride, ir.IntType(64)(count)))

    def address(self, array: int, index: Any) -> Any:
        start = self.builder.gep(self.arrays[array].data, [index])
        return self.builder.bitcast(start, self.vector.as_pointer())

    def load(self, array: int, index: Any) -> Any:
        return self.builder.load(self.address(array, index), align=4)

    def spread(self, value: Any) -> Any:
        one = self.builder.insert_element(self.vector(None), value, ir.IntType(32)(0))
        return self.builder.shuffle_vector(
            one, one, ir.VectorType(ir.IntType(32), self.vector.count)(None)
        )

    def lane(self, vector: Any, lane: int) -> Any:
        return self.builder.extract_element(vector, ir.IntType(32)(lane))

    def add_product(self, total: Any, a: Any, b: Any) -> Any:
        product = self.builder.fmul(a, b, flags=["contract"])
        return product if total is None else self.builder.fadd(total, product, flags=["contract"])


def _interpolator(powers: Any) -> Any:
    """Takes `flat, first, row, plane` and three fractions, for the cube of values at
    `flat[first + k × plane + j × row + i]`."""
    taps = len(powers)

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = _Code(context, builder, signature, arguments, taps)

        def weights(value: Any) -> Any:
            fraction, found = code.spread(value), code.vector(powers[-1].tolist())
            for power in powers[-2::-1]:
                found = code.add_product(code.vector(power.tolist()), found, fraction)
            return found

        along_i, along_j, along_k = (
            weights(builder.extract_value(arguments[4], n)) for n in range(3)
        )
        total = None
        for k in range(taps):
            start, plane = code.step(arguments[1], arguments[3], k), None
            for j in range(taps):
                row = code.load(0, code.step(start, arguments[2], j))
                plane = code.add_product(plane, row, code.spread(code.lane(along_j, j)))
            total = code.add_product(total, plane, code.spread(code.lane(along_k, k)))
        total = builder.fmul(total, along_i)
        lanes = [code.lane(total, lane) for lane in range(taps)]
        while len(lanes) > 1:
            lanes = list(map(builder.fadd, lanes[::2], lanes[1::2]))
        return lanes[0]

    def typed(_: Any, flat: Any, first: Any, row: Any, plane: Any, fractions: Any) -> Any:
        return types.float32(flat, *[types.int64] * 3, types.UniTuple(types.float32, 3)), write

    return _intrinsic(typed)


heptic_value, spline_value = _interpolator(_HEPTIC), _interpolator(_B_SPLINE)


@_intrinsic
def copy_taps(_: Any, source: Any, at: Any, out: Any, to: Any) -> Any:
    """`out[to + n] = source[at + n]`, for n below `TAPS`."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = _Code(context, builder, signature, arguments, TAPS)
        builder.store(code.load(0, arguments[1]), code.address(2, arguments[3]), align=4)

    return types.void(source, types.int64, out, types.int64), write


@_intrinsic
def weighted_sum(
    _: Any, source: Any, at: Any, starts: Any, first: Any, weights: Any, out: Any, to: Any
) -> Any:
    """`out[to + n] = Σ weights[t] × source[starts[first + t] + at + n]`, for n below `STRETCH`."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = _Code(context, builder, signature, arguments, STRETCH)
        total = cgutils.alloca_once_value(builder, code.vector(None))
        with cgutils.for_range(builder, code.arrays[4].nitems) as tap:
            start = code.item(2, builder.add(arguments[3], tap.index))
            row, weight = code.load(0, builder.add(start, arguments[1])), code.item(4, tap.index)
            builder.store(code.add_product(builder.load(total), row, code.spread(weight)), total)
        builder.store(builder.load(total), code.address(5, arguments[6]), align=4)

    return types.void(source, types.int64, starts, types.int64, weights, out, types.int64), write
