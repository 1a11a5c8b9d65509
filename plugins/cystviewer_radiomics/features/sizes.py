"""Runs (Galloway, 1975), zones (Thibault, 2009) and dependences (Sun and Wee, 1983), by grey level and size."""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from cystviewer_radiomics.compiling import Reals, S, Table, U, Whole, WholeTable, helper, kernel
from cystviewer_radiomics.features.regions import CHUNK, EPS, Regions


@helper
def _add_features(regions: Regions, region: int, counts: np.ndarray, sizes: np.ndarray, row: np.ndarray) -> None:
    """`counts` has a row for each of the `sizes`, and a column for each rank."""
    levels = regions.levels[regions.level_starts[region] : regions.level_starts[region + 1]]
    by_level, by_size = np.zeros(len(levels)), np.zeros(len(sizes))
    total = mean_level = mean_size = 0.0
    for at in range(len(sizes)):
        for rank in range(len(levels)):
            by_size[at] += counts[at, rank + 1]
        total += by_size[at]
    for at in range(len(sizes)):
        large = float(sizes[at]) ** 2
        for rank in range(len(levels) if by_size[at] else 0):
            share = counts[at, rank + 1] / total
            if share:
                high = float(levels[rank]) ** 2
                by_level[rank] += share
                mean_level += share * levels[rank]
                mean_size += share * sizes[at]
                row[4] += share / (large * high)
                row[5] += share * high / large
                row[6] += share * large / high
                row[7] += share * large * high
                row[13] -= share * math.log2(share + EPS)
    for at in range(len(sizes)):
        share, size = by_size[at] / total, float(sizes[at])
        row[0] += share / size**2
        row[1] += share * size**2
        row[9] += share * share * total
        row[10] += share * share
        row[12] += share * (size - mean_size) ** 2
    for rank in range(len(levels)):
        share, level = by_level[rank], float(levels[rank])
        row[2] += share / level**2
        row[3] += share * level**2
        row[8] += share * share * total
        row[11] += share * (level - mean_level) ** 2
        row[14] += share * share
    row[15] += 1 / mean_size


@helper
def _parts(regions: Regions, region: int) -> tuple[np.ndarray, int]:
    """Its voxels, and the columns that a table by rank needs."""
    voxels = regions.voxels[regions.voxel_starts[region] : regions.voxel_starts[region + 1]]
    return voxels, regions.level_starts[region + 1] - regions.level_starts[region] + 1


@helper
def _two_in_line(regions: Regions, voxels: np.ndarray, direction: np.ndarray, step: int) -> bool:
    """PyRadiomics leaves out a direction in which no line meets the region twice."""
    frames, rows, cols = regions.shape[0], regions.shape[1], regions.shape[2]
    for voxel in voxels:
        at = S(voxel)
        z, y, x = at // (rows * cols) % frames, at // cols % rows, at % cols
        while True:
            z, y, x, at = z + direction[0], y + direction[1], x + direction[2], at + step
            if not (z < frames and 0 <= y < rows and 0 <= x < cols):
                break
            if regions.ranks[at]:
                return True
    return False


@helper
def _count_runs(ranks: np.ndarray, voxels: np.ndarray, step: int, rests: np.ndarray, at_least: np.ndarray) -> int:
    """Each voxel counts the rest of its run, which gives the runs of at least each length. Returns the longest rest."""
    first, last, rest = S(voxels[0]), S(voxels[-1]), 0
    if step == 1:
        for at in range(last, first - 1, -1):
            same = (S(ranks[U(at)] ^ ranks[U(at + 1)]) - 1) >> 63  # all bits or none, without a branch
            rests[U(at)] = rest = (rest + 1) & same
    else:  # Places less than a step apart do not depend on each other, so they go several to a register.
        for stop in range(last + 1, first, -step):
            for at in range(max(stop - step, first), stop):
                rests[U(at)] = np.uint32(rests[U(at + step)] + 1) * (ranks[U(at)] == ranks[U(at + step)])
    longest = np.uint32(0)
    for voxel in voxels:
        at_least[rests[voxel], np.uint16(ranks[voxel])] += 1
        longest = max(longest, rests[voxel])
    return S(longest)


@kernel
def runs(regions: Regions, directions: WholeTable, steps: Whole, weights: Reals, sizes: Whole, out: Table) -> None:
    """With `weights`, the directions make one matrix. `sizes` counts from 1 to the longest possible run."""
    ranks, rests = regions.ranks, np.empty(len(regions.ranks), np.uint32)
    for region in range(len(out)):
        voxels, columns = _parts(regions, region)
        at_least, counts = np.zeros((len(sizes) + 1, columns), np.int32), np.zeros((len(sizes), columns))
        used = longest = 0
        for at in range(len(steps)):
            if _two_in_line(regions, voxels, directions[at], steps[at]):
                reach = _count_runs(ranks, voxels, steps[at], rests, at_least)
                weight, longest = weights[at] if len(weights) else 1.0, max(longest, reach + 1)
                for more in range(reach + 1):
                    for rank in range(columns):
                        counts[more, rank] += weight * (at_least[more, rank] - at_least[more + 1, rank])
                        at_least[more, rank] = 0
            if longest and (not len(weights) or at == len(steps) - 1):
                _add_features(regions, region, counts, sizes[:longest], out[region])
                counts[:longest], longest, used = 0, 0, used + 1
        for column in range(out.shape[1]):
            out[region, column] /= used


@kernel
def dependences(regions: Regions, steps: Whole, tolerance: int, sizes: Whole, out: Table) -> None:
    """`sizes` counts from 1 to a voxel with all its neighbours."""
    greys, ranks, near = regions.greys, regions.ranks, np.int16(tolerance)
    alike = np.zeros(CHUNK, np.int16)
    for region in range(len(out)):
        voxels, columns = _parts(regions, region)
        counts, at = np.zeros((len(sizes), columns)), 0
        while at < len(voxels):
            start = S(voxels[at])
            size, own = min(CHUNK, voxels[-1] + 1 - start), greys[start:]
            alike[:size] = 0
            for step in steps:
                ahead, behind = greys[start + step :], greys[start - step :]
                for one in range(size):
                    low, high = max(np.int16(own[one] - near), np.int16(1)), np.int16(own[one] + near)
                    a, b = ahead[one], behind[one]
                    alike[one] += ((a >= low) & (a <= high)) + ((b >= low) & (b <= high))
            while at < len(voxels) and voxels[at] < start + size:
                counts[np.uint16(alike[U(voxels[at] - start)]), np.uint16(ranks[voxels[at]])] += 1
                at += 1
        _add_features(regions, region, counts, sizes, out[region])


@helper
def _join(ranks: np.ndarray, voxels: np.ndarray, steps: np.ndarray, touching: np.ndarray, links: np.ndarray) -> None:
    """Union-find. A voxel's link leads towards its zone's root, and a root's is minus the zone's size."""
    at = 0
    while at < len(voxels):
        start = S(voxels[at])
        size, own = min(CHUNK, voxels[-1] + 1 - start), ranks[start:]
        alike = np.zeros(size, np.int16)
        for bit in range(len(steps)):
            behind, flag = ranks[start - steps[bit] :], np.int16(1 << bit)
            for one in range(size):
                alike[one] |= flag * (own[one] == behind[one])
        while at < len(voxels) and voxels[at] < start + size:
            voxel, root, at = S(voxels[at]), -1, at + 1
            bits = S(alike[U(voxel - start)])
            while bits:
                bit = trailing_zeros(bits)
                bits &= ~touching[bit]
                first = other = voxel - steps[bit]
                while links[U(other)] >= 0:
                    other = links[U(other)]
                if first != other:
                    links[U(first)] = other
                if root < 0:
                    root = other
                elif root != other:
                    root, other = (root, other) if links[root] < links[other] else (other, root)
                    links[root] += links[other]
                    links[other] = root
            links[U(voxel)] = root
            if root >= 0:
                links[U(root)] -= 1


@kernel
def zones(regions: Regions, steps: Whole, touching: Whole, out: Table) -> None:
    """`touching` has, for each step, a bit for the steps that end beside it: like voxels there are joined already."""
    ranks, links = regions.ranks, np.empty(len(regions.ranks), np.int32)
    for region in range(len(out)):
        voxels, columns = _parts(regions, region)
        _join(ranks, voxels, steps, touching, links)
        roots, found = np.empty(len(voxels), np.int32), 0
        for voxel in voxels:
            roots[found] = voxel
            found += S(links[voxel] < 0)
        most = int(math.sqrt(2 * len(voxels))) + 1  # different sizes, which sum to the voxels at most
        rows, sizes, used = np.zeros(len(voxels) + 1, np.int16), np.empty(most, np.int64), 0
        counts = np.zeros((most, columns))
        for root in roots[:found]:
            size = -links[root]
            if not rows[size]:
                sizes[used], used = size, used + 1
                rows[size] = used
            counts[rows[size] - 1, ranks[root]] += 1
        _add_features(regions, region, counts, sizes[:used], out[region])
