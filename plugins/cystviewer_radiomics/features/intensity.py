"""First-order features, and those of the neighbouring grey tone difference matrix (Amadasun and King, 1989)."""

import math

import numpy as np

from cystviewer_radiomics.compiling import Reals, S, Table, U, Whole, helper, kernel, summing
from cystviewer_radiomics.features.regions import CHUNK, EPS, Regions


@helper
def _percentile(ordered: np.ndarray, share: float) -> float:
    """Rounded as NumPy's is, because it decides which values count as outliers."""
    place = (len(ordered) - 1) * share
    below, above, part = ordered[int(place)], ordered[min(int(place) + 1, len(ordered) - 1)], place - int(place)
    return below + (above - below) * part if part < 0.5 else above - (above - below) * (1 - part)


@summing
def _moments(ordered: np.ndarray) -> tuple[float, float, float, float, float]:
    """The mean, the mean distance from it, and the second to fourth moments about it."""
    total = distance = second = third = fourth = 0.0
    for at in range(len(ordered)):
        total += ordered[at]
    count = len(ordered)
    mean = min(max(total / count, ordered[0]), ordered[-1]) if count else math.nan
    for at in range(count):
        off = ordered[at] - mean
        distance += abs(off)
        second += off * off
        third += off * off * off
        fourth += off * off * off * off
    return mean, distance / count, second / count, third / count, fourth / count


@kernel
def first_order(regions: Regions, ordered: Reals, shift: float, voxel_volume: float, out: Table) -> None:
    """`ordered` has each region's values, rising."""
    for region in range(len(out)):
        own, row = ordered[regions.voxel_starts[region] : regions.voxel_starts[region + 1]], out[region]
        low, high, first, last = _percentile(own, 0.1), _percentile(own, 0.9), 0, len(own)
        while own[first] < low:
            first += 1
        while own[last - 1] > high:
            last -= 1
        mean, distance, variance, third, fourth = _moments(own)
        mean_square = variance + (mean + shift) ** 2
        row[0], row[1], row[2], row[3], row[4] = own[0], low, _percentile(own, 0.5), high, own[-1]
        row[5], row[6] = own[-1] - own[0], _percentile(own, 0.75) - _percentile(own, 0.25)
        row[7], row[8], row[9] = mean, variance, math.sqrt(variance)
        row[10], row[11] = (third / variance**1.5, fourth / variance**2) if variance else (0.0, 0.0)
        row[12], row[13] = distance, _moments(own[first:last])[1]
        row[14], row[15], row[16] = mean_square * len(own), mean_square * len(own) * voxel_volume, mean_square**0.5
        for at in range(regions.level_starts[region], regions.level_starts[region + 1]):
            share = regions.counts[at] / len(own)
            row[17] -= share * math.log2(share + EPS)
            row[18] += share * share


@helper
def _add_differences(regions: Regions, voxels: np.ndarray, steps: np.ndarray, differences: np.ndarray) -> None:
    """For each rank, how far its voxels lie from the mean of their neighbours."""
    greys, ranks, at = regions.greys, regions.ranks, 0
    while at < len(voxels):
        start = S(voxels[at])
        size = min(CHUNK, voxels[-1] + 1 - start)
        sums, counts = np.zeros(size, np.int32), np.zeros(size, np.int16)
        for step in steps:
            ahead, behind = greys[start + step :], greys[start - step :]
            for one in range(size):
                sums[one] += ahead[one] + behind[one]
                counts[one] += (ahead[one] > 0) + (behind[one] > 0)
        while at < len(voxels) and voxels[at] < start + size:
            voxel, one = voxels[at], U(voxels[at] - start)
            if counts[one]:
                differences[ranks[voxel] - 1] += abs(greys[voxel] - sums[one] / counts[one])
            at += 1


@kernel
def tone_differences(regions: Regions, steps: Whole, out: Table) -> None:
    for region in range(len(out)):
        voxels, row = regions.voxels[regions.voxel_starts[region] : regions.voxel_starts[region + 1]], out[region]
        first, last = regions.level_starts[region], regions.level_starts[region + 1]
        levels, counts, size, count = regions.levels[first:last], regions.counts[first:last], len(voxels), last - first
        differences = np.zeros(count)
        _add_differences(regions, voxels, steps, differences)
        total = weighted = contrast = apart = complexity = strength = 0.0
        for a in range(count):
            p = counts[a] / size
            total += differences[a]
            weighted += p * differences[a]
            for b in range(a):
                q, gap = counts[b] / size, levels[a] - levels[b]
                contrast += 2 * p * q * gap * gap
                apart += 2 * abs(levels[a] * counts[a] - levels[b] * counts[b]) / size
                complexity += 2 * gap * (p * differences[a] + q * differences[b]) / (p + q)
                strength += 2 * (p + q) * gap * gap
        row[0] = 1 / weighted if weighted else 1e6
        row[1] = contrast * total / size / (count * (count - 1)) if count > 1 else 0.0
        row[2], row[3], row[4] = (
            weighted / apart if apart else 0.0,
            complexity / size,
            strength / total if total else 0.0,
        )
