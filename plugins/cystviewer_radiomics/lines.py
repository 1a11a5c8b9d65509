"""Filters along one axis of a block."""

import math
from typing import Annotated

import numpy as np
from numba import types

from cystviewer_radiomics.compiling import Reals, Table, Whole, WholeTable, kernel

_SINGLE, _DOUBLE = types.float32[::1], types.float64[::1]
Either = Annotated[np.ndarray, _SINGLE, _DOUBLE]
Source = Annotated[np.ndarray, _SINGLE, _DOUBLE, _DOUBLE]
Target = Annotated[np.ndarray, _SINGLE, _DOUBLE, _SINGLE]
LANES = 32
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


@kernel
def _recursive(
    source: Source, size: int, inner: int, first: int, last: int, order: Whole, weights: Table, out: Target
) -> None:
    count, kept, lines = len(order), last - first, len(source) // size
    x, causal, anti = np.zeros((count + 8, LANES)), np.zeros((count + 8, LANES)), np.zeros((count + 8, LANES))
    sources, targets = np.empty(LANES, np.uint64), np.empty(LANES, np.uint64)
    d1, d2, d3, d4 = weights[2, 0], weights[2, 1], weights[2, 2], weights[2, 3]
    for start in range(0, lines, LANES):
        lanes = min(LANES, lines - start)
        for lane in range(lanes):
            outer, within = divmod(start + lane, inner)
            sources[lane], targets[lane] = outer * size * inner + within, outer * kept * inner + within
        for at in range(count + 8):
            offset = np.uint64(order[min(max(at - 4, 0), count - 1)] * inner)
            for lane in range(lanes):
                x[at, lane] = source[sources[lane] + offset]
        for way in range(2):
            y, sign, edge = (anti, -1, count + 4) if way else (causal, 1, 3)
            n0, n1, n2, n3 = weights[way, 0], weights[way, 1], weights[way, 2], weights[way, 3]
            gain = (n0 + n1 + n2 + n3) / (1 + d1 + d2 + d3 + d4)
            for back in range(4):
                for lane in range(lanes):
                    y[edge - sign * back, lane] = gain * x[edge, lane]
            for done in range(count - first if way else last):
                at = edge + sign * (done + 1)
                x0, x1, x2, x3 = x[at + way], x[at + way - sign], x[at + way - 2 * sign], x[at + way - 3 * sign]
                y0, y1, y2, y3, y4 = y[at], y[at - sign], y[at - 2 * sign], y[at - 3 * sign], y[at - 4 * sign]
                for lane in range(lanes):
                    y0[lane] = (n0 * x0[lane] + n1 * x1[lane] + n2 * x2[lane] + n3 * x3[lane]) - (
                        d1 * y1[lane] + d2 * y2[lane] + d3 * y3[lane] + d4 * y4[lane]
                    )
        for at in range(kept):
            offset, one, other = np.uint64(at * inner), causal[first + at + 4], anti[first + at + 4]
            for lane in range(lanes):
                out[targets[lane] + offset] = one[lane] + other[lane]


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
                    out[np.uint64(target + one)] += weight * source[np.uint64(start + one)]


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
