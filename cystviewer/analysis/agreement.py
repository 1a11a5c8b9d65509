"""How well two outlines, two sets of answers or two sets of measurements agree."""

import itertools
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cystviewer.analysis.mask_tools import voxel_size
from cystviewer.core import Image, Segment
from cystviewer.core.segment import around, extent_of, relative, shared_extent, size_of


class Overlap(NamedTuple):
    dice: float
    iou: float
    hd95: float | None
    """In mm, or in pixels where the image is not calibrated. None if either outline is empty."""


def shared_voxels(a: Segment, b: Segment) -> int:
    extent = shared_extent(a.extent, b.extent)
    return int(np.count_nonzero(a.crop[relative(extent, a.origin)] & b.crop[relative(extent, b.origin)]))


def dice(a: Segment, b: Segment) -> float:
    """Two empty outlines agree fully."""
    total = np.count_nonzero(a.crop) + np.count_nonzero(b.crop)
    return 2 * shared_voxels(a, b) / int(total) if total else 1.0


def overlap(a: Segment, b: Segment, image: Image) -> Overlap:
    return Overlap(value := dice(a, b), value / (2 - value), hausdorff95(a, b, image))


def hausdorff95(a: Segment, b: Segment, image: Image) -> float | None:
    """The larger of the two 95th percentiles of the distance from one outline's edge voxels to the other's."""
    from scipy.spatial import KDTree

    if not (a.crop.size and b.crop.size):
        return None
    edges, found = [_edge(one, image) for one in (a, b)], []
    for own, other in (edges, edges[::-1]):
        tree = KDTree(_points(other, image), leafsize=32, compact_nodes=False, balanced_tree=False)
        apart = tree.query(_points(own.without(other), image), workers=-1)[0]
        found.append(np.percentile(np.pad(apart, (0, shared_voxels(own, other))), 95))
    return float(max(found))


def _edge(segment: Segment, image: Image) -> Segment:
    """The voxels with a face on the outside. Where frames are no volume, only faces within a frame count."""
    solid = image.shape[0] > 1 and np.isfinite(voxel_size(image)[0])
    padded, inner = np.pad(segment.crop, 1), segment.crop.copy()
    for axis, step in itertools.product(range(0 if solid else 1, 3), (0, 2)):
        inner &= padded[extent_of([step if one == axis else 1 for one in range(3)], inner.shape)]
    return replace(segment, crop=segment.crop ^ inner)


def _points(segment: Segment, image: Image) -> np.ndarray:
    size = voxel_size(image)
    points = np.column_stack(np.unravel_index(np.flatnonzero(segment.crop), segment.crop.shape)) + segment.origin
    return image.geometry.to_patient(points) if image.geometry else points * np.where(np.isfinite(size), size, 0)


def voted(segments: Sequence[Segment], needed: int) -> Segment:
    """The voxels that at least `needed` of the segments have."""
    extent = around(one.extent for one in segments)
    origin, votes = [side.start for side in extent], np.zeros(size_of(extent), np.uint8)
    for one in (one for one in segments if one.crop.size):
        votes[relative(one.extent, origin)] += one.crop
    return segments[0].with_block(votes >= needed, origin)


def kappa(pairs: Sequence[tuple[Hashable, Hashable]]) -> float | None:
    """Cohen's κ (1960). None where chance alone would give full agreement.

    Agreeing on 35 of 50 answers, when both say yes to half, gives (0.7 - 0.5) / (1 - 0.5) = 0.4.
    """
    first, second = Counter(pair[0] for pair in pairs), Counter(pair[1] for pair in pairs)
    chance, total = sum(first[answer] * second[answer] for answer in first), len(pairs) ** 2
    return (sum(a == b for a, b in pairs) * len(pairs) - chance) / (total - chance) if total > chance else None


def iccs(table: np.ndarray) -> np.ndarray:
    """ICC(2,1) of Shrout and Fleiss (1979), for the absolute agreement of single raters. NaN where nothing varies.

    The axes are cases, raters, and then any others.
    """
    (cases, raters), by_case, by_rater = table.shape[:2], table.mean(axis=1), table.mean(axis=0)
    between_cases, between_raters = raters * by_case.var(axis=0, ddof=1), cases * by_rater.var(axis=0, ddof=1)
    rest = table - by_case[:, None] - by_rater + by_case.mean(axis=0)
    error = (rest**2).sum(axis=(0, 1)) / ((cases - 1) * (raters - 1))
    total = between_cases + (raters - 1) * error + raters * (between_raters - error) / cases
    return (between_cases - error) / np.where(total > 0, total, np.nan)


def icc(table: np.ndarray) -> float | None:
    return None if table.ndim != 2 or min(table.shape) < 2 or np.isnan(found := iccs(table)) else float(found)
