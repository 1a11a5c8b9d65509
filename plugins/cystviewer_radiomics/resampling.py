"""A lesion and its surroundings on the grid that PyRadiomics would make: corner to corner with the image's own."""

import math
from typing import NamedTuple

import numpy as np

from cystviewer.core import Segment
from cystviewer.core.segment import extent_of
from cystviewer_radiomics import lines
from cystviewer_radiomics.grid import Grid, check_size
from cystviewer_radiomics.parameters import Setting

POLE = math.sqrt(3) - 2
SPLINE_REACH = 24
"""A voxel this far away changes a cubic spline by under 1e-13 of its value."""


class Placement(NamedTuple):
    """Where an axis starts in the patient, and which way it runs."""

    origin: float
    sign: float


def new_places(
    grid: Grid, segment: Segment, spacing: np.ndarray, pad: int, placements: list[Placement] | None
) -> list[np.ndarray]:
    """For each axis, where the new voxels' centres lie in the old grid's indices."""
    ratio, start = grid.spacing / spacing, np.array(segment.origin)
    first = np.floor((start - 0.5) * ratio - pad).clip(0)
    last = np.minimum(np.ceil((start + segment.crop.shape - 0.5) * ratio + pad), np.ceil(grid.shape * ratio) - 1)
    counts = [int(one) for one in last - first + 1]
    check_size(tuple(counts), "set a coarser resampledPixelSpacing")
    starts, found = 0.5 * (spacing - grid.spacing) / grid.spacing + first / ratio, []
    for axis, count in enumerate(counts):
        if placements is None:  # a centre on the border of two voxels goes to the later one
            found.append(starts[axis] + np.arange(count) / ratio[axis] + 1e-11)
            continue
        # There, rounding decides. So this goes through the patient's coordinates in the very steps that ITK takes.
        origin, sign = placements[axis]
        old, new = sign * grid.spacing[axis], sign * spacing[axis]
        places = ((origin + old * starts[axis]) + new * np.arange(count + 1) - origin) * (1 / old)
        found.append(places[:-1] if axis < 2 else places[0] + np.arange(count) / count * (places[-1] - places[0]))
    return found


def nearest(places: np.ndarray) -> np.ndarray:
    return np.floor(places + 0.5).astype(int)


def resampled_mask(segment: Segment, places: list[np.ndarray]) -> Segment:
    block, origin = segment.crop, [0, 0, 0]
    for axis in (2, 1, 0):
        indices = nearest(places[axis]) - segment.origin[axis]
        origin[axis], stop = np.searchsorted(indices, [0, block.shape[axis]]).tolist()
        block = block.take(indices[origin[axis] : stop], axis)
    return Segment.at(segment.label, block, origin, [len(one) for one in places], shared=True)


def resampled_values(grid: Grid, places: list[np.ndarray], setting: Setting) -> np.ndarray:
    """In the image's own type, so whole numbers are cut towards zero. Beyond the image they are 0."""
    spline = setting.interpolator == "sitkBSpline"
    starts, stops = (np.floor([one[end] for one in places]).astype(int) for end in (0, -1))
    extent = grid.near(extent_of(starts.tolist(), stops - starts + 1), SPLINE_REACH + 2 if spline else 1)
    source = grid.read(extent)
    block = source.astype(float, copy=False)
    for axis in sorted(grid.axes, key=lambda axis: len(places[axis]) / source.shape[axis]):
        size, own = source.shape[axis], places[axis] - extent[axis].start
        indices, weights = _taps(own, setting)
        if spline:
            first, count = indices.min(), np.ptp(indices) + 1
            order = _mirrored(np.arange(first - SPLINE_REACH, first + count + SPLINE_REACH), size)
            forward, feedback = np.array([math.sqrt(3), 0, 0, 0]), np.array([-POLE, 0, 0, 0])
            keep = slice(SPLINE_REACH, SPLINE_REACH + count)
            block, indices = lines.recursive(block, axis, forward, feedback, order, keep, float), indices - first
        weights[places[axis] >= grid.shape[axis] - 0.5] = 0
        block = lines.weighted(block, axis, indices.clip(0, block.shape[axis] - 1), weights)
    if source.dtype.kind != "f":  # 99.999999999 is 100 but for rounding
        block = np.clip(block + np.copysign(1e-8, block), np.iinfo(source.dtype).min, np.iinfo(source.dtype).max)
    return block.astype(source.dtype, copy=False)


def _taps(places: np.ndarray, setting: Setting) -> tuple[np.ndarray, np.ndarray]:
    if setting.interpolator == "sitkNearestNeighbor":
        return nearest(places)[:, None], np.ones((len(places), 1))
    below = np.floor(places).astype(int)[:, None]
    indices = below + (np.arange(2) if setting.interpolator == "sitkLinear" else np.arange(-1, 3))
    distances = np.abs(indices - places[:, None])
    if setting.interpolator == "sitkLinear":
        return indices, 1 - distances
    return indices, ((2 - distances) ** 3 - 4 * (1 - distances).clip(0) ** 3) / 6


def _mirrored(indices: np.ndarray, size: int) -> np.ndarray:
    return size - 1 - np.abs(indices % max(2 * size - 2, 1) - (size - 1))
