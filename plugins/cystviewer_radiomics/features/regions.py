"""Grey levels, laid out flat with a blank margin, so that a neighbour is always a fixed step away."""

import itertools
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cystviewer.core import WrongImageError
from cystviewer.core.segment import extent_of
from cystviewer_radiomics.compiling import Places, Reals, Shorts, Whole, kernel
from cystviewer_radiomics.parameters import MOST_LEVELS, Options

EPS = 2.0**-52
"""PyRadiomics adds it under logarithms and to divisors."""
CHUNK = 2048
"""Places of a block that a kernel takes at a time."""
WIDEST_RANGE = 30_000
"""In bins, used or not."""


class Regions(NamedTuple):
    """Blocks of one shape, one after the other."""

    greys: Shorts
    """Each voxel's grey level from 1 up, and 0 outside its region."""
    ranks: Shorts
    """Likewise, but counting only the levels that its region has."""
    voxels: Places
    voxel_starts: Whole
    """Where each region starts in `voxels`, and where the last ends."""
    levels: Whole
    """Each region's grey levels, rising."""
    counts: Whole
    """The voxels at each of those."""
    level_starts: Whole
    shape: Whole


@lru_cache
def directions(distances: tuple[int, ...], axes: tuple[int, ...]) -> np.ndarray:
    """(n, 3): one of each opposite pair of steps along those axes, at those chessboard distances."""
    reach = range(-max(distances), max(distances) + 1)
    steps = itertools.product(*(reach if axis in axes else [0] for axis in range(3)))
    return np.array([one for one in steps if one > (0, 0, 0) and max(map(abs, one)) in distances], int).reshape(-1, 3)


def flat_steps(steps: np.ndarray, shape: np.ndarray) -> np.ndarray:
    return steps @ np.array([shape[1] * shape[2], shape[2], 1])


def padded(mask: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """Over its last three axes. It takes a tenth of `np.pad`'s time on a small lesion."""
    sizes = mask.shape[-3:]
    block = np.zeros((*mask.shape[:-3], *(sizes + 2 * margin)), mask.dtype)
    frames, rows, cols = extent_of(margin.tolist(), sizes)
    block[..., frames, rows, cols] = mask
    return block


def places(mask: np.ndarray) -> np.ndarray:
    return np.flatnonzero(mask).astype(np.uint32)


def bin_edges(lowest: np.floating, highest: np.floating, options: Options) -> np.ndarray:
    """In the values' own precision, as PyRadiomics has them, so that a value on an edge falls on the same side."""
    if not np.isfinite(lowest + highest):
        raise WrongImageError("some of the values are not numbers, in the region or within a filter's reach of it")
    if options.binCount:
        half = 0.5 * float(lowest == highest)
        edges = np.linspace(lowest - half, highest + half, options.binCount + 1).astype(float)
        edges[-1] = np.inf
        return edges
    if (spanned := (float(highest) - float(lowest)) / options.binWidth) > WIDEST_RANGE:
        raise too_many_levels(spanned, WIDEST_RANGE)
    edges = np.arange(lowest - lowest % options.binWidth, highest + 2 * options.binWidth, options.binWidth)
    return np.append(edges if len(edges) else lowest, np.inf)


def too_many_levels(count: float, limit: int) -> WrongImageError:
    return WrongImageError(
        f"its values make {count:,.0f} grey levels, over the limit of {limit:,}; set a wider binWidth or a binCount"
    )


def ranked(greys: np.ndarray, voxels: np.ndarray, starts: np.ndarray, shape: np.ndarray, top: int) -> Regions:
    """No grey level is above `top`."""
    most = min(len(voxels), top * len(starts))
    levels, counts, level_starts = np.empty(most, int), np.empty(most, int), np.zeros(len(starts), int)
    regions = Regions(greys, np.zeros(len(greys), np.int16), voxels, starts, levels, counts, level_starts, shape)
    _rank(regions, np.zeros(top + 1, int))
    if level_starts[1] > MOST_LEVELS:
        raise too_many_levels(level_starts[1], MOST_LEVELS)
    return regions


@kernel
def discretise(values: Reals, edges: Reals, voxels: Places, greys: Shorts) -> None:
    """A bin holds its lower edge. The last edge is infinite."""
    last = len(edges) - 2
    per_bin = last / (edges[last] - edges[0]) if edges[last] > edges[0] else 0.0
    for at in range(len(values)):
        value = values[at]
        found = max(0, min(int((value - edges[0]) * per_bin), last))
        while value >= edges[found + 1]:
            found += 1
        while found and value < edges[found]:
            found -= 1
        greys[voxels[at]] = found + 1


@kernel
def _rank(regions: Regions, tally: Whole) -> None:
    greys, ranks, levels, filled = regions.greys, regions.ranks, regions.levels, 0
    for region in range(len(regions.voxel_starts) - 1):
        voxels, first = regions.voxels[regions.voxel_starts[region] : regions.voxel_starts[region + 1]], filled
        for voxel in voxels:
            tally[np.uint16(greys[voxel])] += 1
        for level in range(len(tally)):
            if tally[level]:
                levels[filled], regions.counts[filled] = level, tally[level]
                filled += 1
                tally[level] = filled - first
        for voxel in voxels:
            ranks[voxel] = tally[np.uint16(greys[voxel])]
        for at in range(first, filled):
            tally[levels[at]] = 0
        regions.level_starts[region + 1] = filled
