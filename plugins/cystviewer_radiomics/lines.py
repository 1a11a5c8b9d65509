"""Filters along one axis of a block."""

import math
from typing import Annotated

import numpy as np
from numba import types

from cystviewer_radiomics.compiling import Reals, Table, U, Whole, WholeTable, kernel, summing

_SINGLE, _DOUBLE = types.float32[::1], types.float64[::1]
Either = Annotated[np.ndarray, _SINGLE, _DOUBLE]
Source = Annotated[np.ndarray, _SINGLE, _DOUBLE, _DOUBLE]
Target = Annotated[np.ndarray, _SINGLE, _DOUBLE, _SINGLE]
LANES = 64
"""Lines that are filtered at once."""


def recursive(
    block: np.ndarray, axis: int, forward: np.ndarray, feedback: np.ndarray, order: np.ndarray, keep: slice, kind: type
) -> np.ndarray:
    """A symmetric filter of four poles, run both ways over the places in `order`, whose ends go on for ever.

    `forward` weighs this value and the three before it, and `feedback` the four results before it.
    """
    out: np.ndarray = np.empty((*block.shape[:axis], keep.stop - keep.start, *block.shape[axis + 1 :]), kind)
    backward = np.append(forward[1:], 0) - feedback * forward[0]
    layout = block.shape[axis], math.prod(block.shape[axis + 1 :]), keep.start, keep.stop
    _recursive(block.ravel(), *layout, order, np.array([forward, backward, feedback]), out.ravel())
    return out


@summing
def _one_way(x: np.ndarray, start: int, sign: int, count: int, n: np.ndarray, d: np.ndarray, y: np.ndarray) -> None:
    """Both have rows of `LANES`. `y` gets four rows of the steady state, and then one for each of `x` from `start`."""
    n0, n1, n2, n3, d1, d2, d3, d4, step = n[0], n[1], n[2], n[3], d[0], d[1], d[2], d[3], sign * LANES
    gain = (n0 + n1 + n2 + n3) / (1 + d1 + d2 + d3 + d4)
    for at in range(4 * LANES):
        y[at] = gain * x[start * LANES + at % LANES]
    for row in range(count):
        for lane in range(LANES):
            a, b = start * LANES + row * step + lane, row * LANES + lane
            given = n0 * x[U(a)] + n1 * x[U(a - step)] + n2 * x[U(a - 2 * step)] + n3 * x[U(a - 3 * step)]
            past = d4 * y[U(b)] + d3 * y[U(b + LANES)] + d2 * y[U(b + 2 * LANES)] + d1 * y[U(b + 3 * LANES)]
            y[U(b + 4 * LANES)] = given - past


@kernel
def _recursive(
    source: Source, size: int, inner: int, first: int, last: int, order: Whole, weights: Table, out: Target
) -> None:
    count, kept, lines = len(order), last - first, len(source) // size
    x, forth, back = np.zeros((count + 8) * LANES), np.empty((count + 4) * LANES), np.empty((count + 4) * LANES)
    # Lines lie side by side in memory, unless they run along the last axis.
    group, apart, kept_apart = (inner, 1, 1) if inner > 1 else (lines, size, kept)
    for outer in range(lines // group):
        for start in range(0, group, LANES):
            lanes = min(LANES, group - start)
            for at in range(count + 8):
                place = (outer * size + order[min(max(at - 4, 0), count - 1)]) * inner + start * apart
                for lane in range(lanes):
                    x[U(at * LANES + lane)] = source[U(place + lane * apart)]
            _one_way(x, 4, 1, last, weights[0], weights[2], forth)
            _one_way(x, count + 4, -1, count - first, weights[1], weights[2], back)
            for at in range(kept):
                place = (outer * kept + at) * inner + start * kept_apart
                one, other = (first + at + 4) * LANES, (count + 3 - first - at) * LANES
                for lane in range(lanes):
                    out[U(place + lane * kept_apart)] = forth[U(one + lane)] + back[U(other + lane)]


def weighted(block: np.ndarray, axis: int, places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each new place along the axis is a sum over a row of `places` and `weights`."""
    out = np.zeros((*block.shape[:axis], len(places), *block.shape[axis + 1 :]))
    _weighted(block.ravel(), block.shape[axis], math.prod(block.shape[axis + 1 :]), places, weights, out.ravel())
    return out


@kernel
def _weighted(source: Reals, size: int, inner: int, places: WholeTable, weights: Table, out: Reals) -> None:
    for outer in range(len(source) // (size * inner)):
        for at in range(len(places)):
            target = (outer * len(places) + at) * inner
            for tap in range(places.shape[1]):
                start, weight = (outer * size + places[at, tap]) * inner, weights[at, tap]
                for one in range(inner):
                    out[U(target + one)] += weight * source[U(start + one)]


@kernel
def convolve(source: Either, stride: int, taps: Either, out: Either) -> None:
    """Of a flat block, along the axis with that stride. A result stands at the first place that it draws on."""
    size = len(source) - (len(taps) - 1) * stride
    for start in range(0, size, 1024):
        target = out[start : min(start + 1024, size)]
        target[:] = 0
        for tap in range(len(taps)):
            part, weight = source[start + (len(taps) - 1 - tap) * stride :], taps[tap]
            for one in range(len(target)):
                target[one] += weight * part[one]
    out[size:] = 0
