"""Features of the grey level co-occurrence matrix (Haralick, 1973), averaged over directions."""

import math

import numpy as np

from cystviewer_radiomics.compiling import Reals, Table, U, Whole, helper, kernel, summing
from cystviewer_radiomics.features.regions import EPS, Regions

TOGETHER = 4
"""Directions that are counted in one pass."""


@summing
def _tridiagonalise(matrix: np.ndarray, size: int) -> None:
    """Householder's reflections, in place, of a symmetric matrix. Its eigenvalues stay the same."""
    image = np.zeros(size)
    for last in range(size - 1, 1, -1):
        mirror, squares, along = matrix[last], 0.0, 0.0
        for a in range(last):
            squares += mirror[a] * mirror[a]
        if squares < 1e-60:
            continue
        length = -math.copysign(math.sqrt(squares), mirror[last - 1])
        scale = 1 / (squares - mirror[last - 1] * length)
        mirror[last - 1] -= length
        for a in range(last):
            total = 0.0
            for b in range(last):
                total += matrix[a, b] * mirror[b]
            image[a] = total * scale
            along += image[a] * mirror[a]
        for a in range(last):
            image[a] -= along * scale / 2 * mirror[a]
        for a in range(last):
            one, other = mirror[a], image[a]
            for b in range(last):
                matrix[a, b] -= one * image[b] + other * mirror[b]
        mirror[last - 1] = length


@helper
def _maximal_correlation(shares: np.ndarray, margins: np.ndarray) -> float:
    """The second largest eigenvalue, by size, of the matrix over the roots of its margins."""
    size = len(margins)
    matrix = np.zeros((size, size))
    for a in range(size):
        for b in range(a + 1):
            if shares[a, b]:
                matrix[a, b] = matrix[b, a] = shares[a, b] / math.sqrt(margins[a] * margins[b] + EPS)
    _tridiagonalise(matrix, size)
    low, high = 0.0, 1.0
    for _ in range(42):  # The signs of the pivots count the eigenvalues beyond ±middle (Sturm).
        middle, over, under, beyond = (low + high) / 2, 1.0, 1.0, 0
        for a in range(size):
            link = matrix[a, a - 1] ** 2 + 1e-100 if a else 0.0
            over, under = middle - matrix[a, a] - link / over, middle + matrix[a, a] - link / under
            beyond += (over < 0) + (under < 0)
        low, high = (middle, high) if beyond > 1 else (low, middle)
    return low


@helper
def _add_features(shares: np.ndarray, levels: np.ndarray, top: int, with_mcc: bool, row: np.ndarray) -> None:
    """`shares` is the lower half of a symmetric matrix that sums to 1."""
    span = levels[-1] - levels[0] + 1
    margins, sums, gaps = np.zeros(len(levels)), np.zeros(2 * span), np.zeros(span)
    energy = entropy = largest = 0.0
    for a in range(len(levels)):
        for b in range(a + 1):
            share = shares[a, b]
            if share:
                both = share if a == b else 2 * share
                margins[a] += both / 2
                margins[b] += both / 2
                sums[levels[a] + levels[b] - 2 * levels[0]] += both
                gaps[levels[a] - levels[b]] += both
                energy += both * share
                entropy -= both * math.log2(share + EPS)
                largest = max(largest, share)
    mean = variance = own_entropy = 0.0
    for a in range(len(levels)):
        mean += margins[a] * levels[a]
    for a in range(len(levels)):
        variance += margins[a] * (levels[a] - mean) ** 2
        own_entropy -= margins[a] * math.log2(margins[a] + EPS)
    for at in range(len(sums)):
        share = sums[at]
        if share:
            off = at + 2 * (levels[0] - mean)
            row[5] += share * off**2
            row[6] += share * off**3
            row[7] += share * off**4
            row[8] -= share * math.log2(share + EPS)
    contrast = mean_gap = 0.0
    for gap in range(span):
        share = gaps[gap]
        if share:
            contrast += share * gap * gap
            mean_gap += share * gap
            row[12] -= share * math.log2(share + EPS)
            row[13] += share / (1 + gap)
            row[14] += share / (1 + gap * gap)
            row[15] += share / (1 + gap / top)
            row[16] += share / (1 + (gap / top) ** 2)
            row[17] += share / (gap * gap) if gap else 0.0
    shared = 2 * own_entropy - entropy
    shared = shared if shared > 1e-14 else 0.0
    row[0] += mean
    row[1] += 2 * mean
    row[2] += variance
    row[3] += variance - contrast / 2 + mean * mean
    row[4] += 1 - contrast / 2 / variance if variance else 1.0
    row[9] += contrast
    row[10] += mean_gap
    row[11] += contrast - mean_gap * mean_gap
    row[18] += energy
    row[19] += entropy
    row[20] += largest
    row[21] -= shared / own_entropy if shared else 0.0
    row[22] += math.sqrt(1 - math.exp(-2 * shared))
    row[23] += _maximal_correlation(shares, margins) if with_mcc else 0.0


@helper
def _count_pairs(ranks: np.ndarray, voxels: np.ndarray, steps: np.ndarray, tables: np.ndarray) -> None:
    """Neighbouring voxels often add to one cell, and each must wait for the last. Several tables fill that wait."""
    flat, columns, area = tables.reshape(-1), U(tables.shape[2]), U(tables[0].size)
    if len(steps) < TOGETHER:
        for at in range(len(steps)):
            for voxel in voxels:
                flat[U(at) * area + U(ranks[voxel]) * columns + U(ranks[voxel + U(steps[at])])] += 1
        return
    ways = U(steps[0]), U(steps[1]), U(steps[2]), U(steps[3])
    for voxel in voxels:
        row = U(ranks[voxel]) * columns
        for at in range(TOGETHER):
            flat[U(at) * area + row + U(ranks[voxel + ways[at]])] += 1


@kernel
def co_occurrences(regions: Regions, steps: Whole, weights: Reals, top: int, with_mcc: bool, out: Table) -> None:
    """With `weights`, the directions make one matrix. `top` is the whole lesion's highest grey level."""
    ranks = regions.ranks
    for region in range(len(out)):
        voxels = regions.voxels[regions.voxel_starts[region] : regions.voxel_starts[region + 1]]
        levels = regions.levels[regions.level_starts[region] : regions.level_starts[region + 1]]
        size, used, total = len(levels), 0, 0.0
        tables, shares = np.zeros((TOGETHER, size + 1, size + 1), np.int32), np.zeros((size, size))
        for at in range(len(steps)):
            if at % TOGETHER == 0:
                _count_pairs(ranks, voxels, steps[at : at + TOGETHER], tables)
            counts, weight = tables[at % TOGETHER], weights[at] if len(weights) else 1.0
            for a in range(size):
                for b in range(a + 1):
                    pairs = weight * (counts[a + 1, b + 1] + counts[b + 1, a + 1])
                    shares[a, b] += pairs
                    total += pairs if a == b else 2 * pairs
            counts[:] = 0
            if total and (not len(weights) or at == len(steps) - 1):
                for a in range(size):
                    for b in range(a + 1):
                        shares[a, b] /= total
                _add_features(shares, levels, top, with_mcc, out[region])
                shares[:], total, used = 0, 0.0, used + 1
        for column in range(out.shape[1]):
            out[region, column] /= used
