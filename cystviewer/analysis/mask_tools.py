"""Tools that change a whole segment. They work a slice at a time in OpenCV, which leaves the window running."""

import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from cystviewer.core import CystViewerError, Image, Region, Segment
from cystviewer.core.segment import around, extent_of, near

Progress = Callable[[float], object]
SMOOTHING_PIXELS = 1.5


def voxel_size(image: Image) -> np.ndarray:
    """In mm, or in pixels where the image is not calibrated. Frames at an unknown distance are infinitely far apart."""
    frame_mm, row_mm, col_mm = image.spacing_mm
    between = image.geometry.usual_gap if image.geometry else frame_mm if row_mm else None
    return np.array([between or np.inf, row_mm or 1, col_mm or 1])


def signed_distance(mask: np.ndarray) -> np.ndarray:
    """In pixels from the edge of a flat mask, positive inside."""
    inside, outside = (cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, 0) for side in (mask, ~mask))
    limit = float(sum(mask.shape))
    return np.where(mask, inside - 0.5, 0.5 - outside).clip(-limit, limit)


def without_holes(mask: np.ndarray) -> np.ndarray:
    """Of a flat mask."""
    flooded = cv2.copyMakeBorder(mask.astype(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    cv2.floodFill(flooded, None, (0, 0), 2)
    return flooded[1:-1, 1:-1] != 2


def fill_holes(segment: Segment, axis: int = 0) -> Segment:
    """Those that are closed on a slice across `axis`."""
    filled = segment.crop.copy()
    for one in np.moveaxis(filled, axis, 0):
        one[:] = without_holes(one)
    return replace(segment, crop=filled)


def keep_largest(segment: Segment) -> Segment:
    """Voxels are connected by their faces."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    sizes, links, starts, before = [], [np.zeros((2, 0), int)], [0], None
    for one in segment.crop:
        count, parts = _parts(one)
        sizes.append(np.bincount(parts[one], minlength=count))
        if before is not None:
            both = one & (before > 0)
            both[:, 1:] &= ~both[:, :-1]  # a run joins the same two parts all along
            pairs = np.divmod(np.unique(before[both].astype(np.int64) * count + parts[both]), count)
            links.append(np.array(pairs) + np.array(starts[-2:])[:, None])
        starts.append(starts[-1] + count)
        before = parts
    first, second = np.hstack(links)
    wholes = connected_components(coo_array((np.ones(len(first)), (first, second)), (starts[-1],) * 2))[1]
    kept = wholes == np.bincount(wholes, np.concatenate(sizes)).argmax()
    block = np.empty_like(segment.crop)
    for at, one in enumerate(segment.crop):
        own = kept[starts[at] : starts[at + 1]]
        block[at] = one if own[1:].all() else own[_parts(one)[1]]
    return segment.with_block(block)


def _parts(mask: np.ndarray) -> tuple[int, np.ndarray]:
    return cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)


def smooth(segment: Segment, image: Image) -> Segment:
    """A Gaussian vote that is equally wide in mm on each axis. Slices that are empty stay so, and have no vote."""
    size = voxel_size(image)
    sigmas = SMOOTHING_PIXELS * size[1:].min() / size
    extent = near(segment.extent, (0, 6, 6), segment.shape)
    block = segment.read(extent)
    drawn = np.flatnonzero(block.any(axis=(1, 2))).tolist()
    reach = int(2.5 * sigmas[0])

    @lru_cache(2 * reach + 1)
    def votes(at: int) -> np.ndarray:
        before = segment.read(
            extent_of((segment.origin[0] + at, extent[1].start, extent[2].start), (1, *block.shape[1:]))
        )
        return cv2.GaussianBlur(before[0] * np.uint8(255), (0, 0), sigmas[2], sigmaY=sigmas[1])

    for at in drawn:
        voters = drawn[bisect_left(drawn, at - reach) : bisect_right(drawn, at + reach)]
        weights = np.exp(-0.5 * ((np.array(voters) - at) / max(sigmas[0], 1e-3)) ** 2, dtype=np.float32)
        block[at] = (
            sum(weight * votes(other) for weight, other in zip(weights, voters, strict=True)) > 127.5 * weights.sum()
        )
    return segment.with_block(block, [side.start for side in extent])


def likely_range(image: Image, seed: Sequence[int]) -> tuple[float, float]:
    """The values that belong with a voxel: its neighbours' median, give or take three times the noise.

    The noise is read from the nearest third of the values around, so another tissue beside it does not widen them.
    """
    frame, row, col = seed
    values = image.read(frame, Region.of(near(extent_of(seed, (1, 1, 1)), (0, 3, 3), image.shape))).mean(2)
    y, x = min(row, 3), min(col, 3)
    middle = float(np.median(values[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]))
    spread = 3 * float(np.quantile(np.abs(values - middle), 1 / 3)) / 0.43  # that quantile of a normal's, in SDs
    return middle - spread, middle + spread


def grow(
    image: Image, seed: Sequence[int], limits: tuple[float, float], reach: float, progress: Progress = lambda _: None
) -> Segment:
    """All that is connected to the seed within `reach`, where a 3 × 3 median lies within the limits."""
    size = voxel_size(image)
    margin = np.floor(reach / size).astype(int).tolist()
    extent = near(extent_of(seed, (1, 1, 1)), margin, image.shape)
    span, down, across = extent
    ys, xs = np.ogrid[down, across]
    distances = ((ys - seed[1]) * size[1]) ** 2 + ((xs - seed[2]) * size[2]) ** 2
    region = Region.of(extent)

    def parts(frame: int) -> tuple[int, np.ndarray]:
        values = cv2.medianBlur(image.read(frame, region).mean(axis=2, dtype=np.float32), 3)
        depth = (frame - seed[0]) * size[0] if frame != seed[0] else 0
        return _parts((values >= limits[0]) & (values <= limits[1]) & (distances <= reach**2 - depth**2))

    block = np.zeros((span.stop - span.start, *distances.shape), bool)
    start = np.zeros(distances.shape, bool)
    start[seed[1] - down.start, seed[2] - across.start] = True
    waiting = {seed[0]: start}
    while waiting:
        frame, touched = waiting.popitem()
        if not (touched := touched & ~block[frame - span.start]).any():
            continue
        progress(float(block[:, ::8, ::8].any(axis=(1, 2)).mean()))
        count, numbered = parts(frame)
        reached = np.bincount(numbered[touched], minlength=count) > 0
        reached[0] = False
        block[frame - span.start] |= (new := reached[numbered])
        for other in (frame - 1, frame + 1) if reached.any() else ():
            if span.start <= other < span.stop:
                waiting[other] = waiting.get(other, False) | new
    if not block.any():
        raise CystViewerError(f"The value there is not between {limits[0]:.4g} and {limits[1]:.4g}, so nothing grew.")
    return Segment.at("", block, [side.start for side in extent], image.shape)


def interpolate(segment: Segment, image: Image, axis: int = 0, progress: Progress = lambda _: None) -> Segment:
    """Fill the empty slices between drawn ones, which stay as they are.

    Each outline becomes a map of distances (Raya and Udupa, 1990). A Catmull-Rom curve through four such maps lets a
    round lesion bulge between its slices. The maps move along the path of their centres, so a slanting one stays whole.
    """
    margin = [0 if one == axis else 4 + size // 6 for one, size in enumerate(segment.crop.shape)]
    extent = around([segment.extent], margin)
    block = segment.read(extent)
    slices = np.moveaxis(block, axis, 0)
    drawn = np.flatnonzero(slices.any(axis=(1, 2))).tolist()
    if len(drawn) == len(slices):
        raise CystViewerError("Draw on two slices with empty ones between them, and then interpolate.")
    depths = image.geometry.depths[extent[0]] if image.geometry and axis == 0 else np.arange(len(slices), dtype=float)
    for number, (before, after) in enumerate(itertools.pairwise(drawn)):
        progress(number / len(drawn))
        if after - before > 1:
            keys = [drawn[max(number - 1, 0)], before, after, drawn[min(number + 2, len(drawn) - 1)]]
            _fill_gap(slices, keys, depths)
    return segment.with_block(block, [side.start for side in extent])


def _fill_gap(slices: np.ndarray, keys: list[int], depths: np.ndarray) -> None:
    maps = [signed_distance(slices[key]) for key in keys]
    centres = np.array([np.argwhere(slices[key]).mean(axis=0) for key in keys])
    z0, z1, z2, z3 = depths[keys]
    # The slope at each end of the gap, as weights of the four outlines.
    slopes = np.array([[-1, 0, 1, 0], [0, -1, 0, 1]]) * (z2 - z1) / np.array([[z2 - z0], [z3 - z1]])
    for at in range(keys[1] + 1, keys[2]):
        t = (depths[at] - z1) / (z2 - z1)
        rise = t * t * (3 - 2 * t)
        weights = np.array([0, 1 - rise, rise, 0]) + t * (1 - t) * ((1 - t) * slopes[0] - t * slopes[1])
        moves = (weights @ centres - centres)[:, ::-1]
        blend = sum(
            weight
            * cv2.warpAffine(one, np.column_stack([np.eye(2), move]), one.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
            for weight, one, move in zip(weights.tolist(), maps, moves, strict=True)
        )
        slices[at] = blend > 0
