"""Taking images and masks from one grid in the patient to another."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from cystviewer.core import Geometry, Image, Region, Segment
from cystviewer.core.segment import Extent, size_of

NUDGE = 1e-4
"""Where two grids meet half way, rounding must go the same way everywhere."""


def sample(
    read: Callable[[int], np.ndarray | None],
    source: Geometry,
    corners: np.ndarray,
    shape: tuple[int, ...],
    blank: np.ndarray,
    smooth: bool = False,
) -> np.ndarray:
    """A flat picture of a stack, from the nearest of its frames, which `read` gives or leaves blank with None.

    `corners` are the LPS positions of the picture's pixels (0, 0), (1, 0) and (0, 1). `blank` is one pixel.
    """
    origin, below, beside = source.locate(corners)
    down, across = below - origin, beside - origin
    picture = np.full((*shape, *blank.shape), blank)
    ys, xs = np.ogrid[: shape[0], : shape[1]]
    parallel = abs(down[0]) * shape[0] + abs(across[0]) * shape[1] < 0.01 * source.usual_gap
    frames = source.frames_at(NUDGE + origin[0] + (np.zeros((1, 1)) if parallel else ys * down[0] + xs * across[0]))
    for frame in np.flatnonzero(np.bincount(frames.ravel() + 1)[1:]).tolist():
        if (values := read(frame)) is None:
            continue
        row, col = origin[1:] - source.shifts[frame] + NUDGE
        if parallel and smooth:
            matrix = np.array([[across[2], down[2], col], [across[1], down[1], row]])
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            warped = cv2.warpAffine(
                values.astype(np.float32), matrix, shape[::-1], flags=flags, borderValue=[float(blank.flat[0])] * 4
            )
            return (warped.round() if blank.dtype.kind in "iu" else warped).astype(blank.dtype).reshape(picture.shape)
        if parallel and max(abs(down[2]), abs(across[1])) * max(shape) < NUDGE:  # rows onto rows: much quicker
            rows, cols = np.floor(row + 0.5 + ys[:, 0] * down[1]), np.floor(col + 0.5 + xs[0] * across[2])
            y, x = (
                np.flatnonzero((at >= 0) & (at < size)) for at, size in zip((rows, cols), values.shape, strict=False)
            )
            if len(y) and len(x):
                picture[y[0] : y[-1] + 1, x[0] : x[-1] + 1] = values[rows[y].astype(int)][:, cols[x].astype(int)]
            continue
        y, x = (ys, xs) if parallel else np.nonzero(frames == frame)
        rows = np.floor(row + 0.5 + y * down[1] + x * across[1]).astype(np.intp)
        cols = np.floor(col + 0.5 + y * down[2] + x * across[2]).astype(np.intp)
        inside = (rows >= 0) & (rows < values.shape[0]) & (cols >= 0) & (cols < values.shape[1])
        picture[inside if parallel else (y[inside], x[inside])] = values[rows[inside], cols[inside]]
    return picture


def frame_corners(geometry: Geometry, frame: int, row: int = 0, col: int = 0) -> np.ndarray:
    return geometry.to_patient(np.add([frame, row, col], [(0, 0, 0), (0, 1, 0), (0, 0, 1)]))


def moved(segment: Segment, source: Geometry, target: Geometry, shape: tuple[int, ...]) -> Segment:
    """The segment on another grid: the voxels whose centres lie in it."""
    if shifted := on_same_voxels(segment, source, target, shape):
        return shifted
    first, top, left = segment.origin
    cropped = replace(source, origins=source.origins + top * source.row_step + left * source.col_step)

    def read(frame: int) -> np.ndarray | None:
        return segment.crop[frame - first] if 0 <= frame - first < len(segment.crop) else None

    def parts() -> Iterator[Segment]:
        frames, rows, cols = _reach(segment.extent, source, target, shape)
        for frame in range(frames.start, frames.stop):
            corners = frame_corners(target, frame, rows.start, cols.start)
            picture = sample(read, cropped, corners, size_of((rows, cols)), np.array(False))
            yield Segment.at(segment.label, picture[None], (frame, rows.start, cols.start), shape)

    found = parts() if segment.crop.size else ()
    whole = Segment.joined(segment.label, found, shape)
    return replace(segment, crop=whole.crop, origin=whole.origin, shape=whole.shape)


def on_same_voxels(segment: Segment, source: Geometry, target: Geometry, shape: tuple[int, ...]) -> Segment | None:
    """As `moved`, where the two grids differ around the segment by whole voxels alone."""
    origin = target.to_index(source.to_patient(segment.origin)).round().astype(int)
    corners = _corners(segment.extent)
    apart = source.to_patient(corners) - target.to_patient(corners + origin - segment.origin)
    if np.abs(apart).max() > 0.01 * min(target.usual_gap, *np.linalg.norm([target.row_step, target.col_step], axis=1)):
        return None
    found = Segment.at(segment.label, segment.crop, origin.tolist(), shape, shared=True)
    return replace(segment, crop=found.crop, origin=found.origin, shape=found.shape)


def _corners(extent: Extent) -> np.ndarray:
    """On each frame, of an extent with a margin of one voxel."""
    frames, rows, cols = extent
    steps = range(frames.start - 1, frames.stop + 1)
    return np.array(list(itertools.product(steps, (rows.start - 1, rows.stop), (cols.start - 1, cols.stop))))


def _reach(extent: Extent, source: Geometry, target: Geometry, shape: tuple[int, ...]) -> Extent:
    """The part of the target that an extent of the source can touch."""
    indices = target.to_index(source.to_patient(_corners(extent)))
    starts = np.clip(np.floor(indices.min(axis=0)), 0, shape[:3]).astype(int)
    stops = np.clip(np.ceil(indices.max(axis=0)) + 1, 0, shape[:3]).astype(int)
    return tuple(slice(*side) for side in zip(starts.tolist(), stops.tolist(), strict=True))


class _Upright:
    def __init__(self, image: Image, target: Geometry, shape: tuple[int, int, int]) -> None:
        self._image, self._target, self.levels = image, target, [(*shape, image.shape[3])]

    def read(self, frames: slice, region: Region, level: int) -> np.ndarray:
        image, (x0, y0, x1, y1) = self._image, region
        assert image.geometry
        blank = image.read(image.shape[0] // 2).min(axis=(0, 1))
        corners = (frame_corners(self._target, at, y0, x0) for at in range(self.levels[0][0])[frames])
        return np.stack([sample(image.read, image.geometry, one, (y1 - y0, x1 - x0), blank) for one in corners])


def upright(image: Image) -> Image:
    """A tilted or unevenly spaced image on a regular grid that holds it. Any other stays as it is.

    Each voxel takes its nearest one's value, as a mask's does in `moved`, so the two still match voxel for voxel.
    """
    if not (geometry := image.geometry) or geometry.regular:
        return image
    span, frames = float(geometry.depths[-1]), image.shape[0]
    if not geometry.even:
        frames = round(span / max(np.diff(geometry.depths).min(), geometry.usual_gap / 4, span / (20 * frames))) + 1
    # Moved a little, so that no voxel of a tilted frame lies just half way between two of the grid's.
    off_centre = np.where(np.abs(geometry.shifts).max(axis=0) > 0.05, 0.0137, 0)
    shifts = np.round(geometry.shifts - off_centre).astype(int)
    rows, cols = (np.add(image.shape[1:3], np.ptp(shifts, axis=0))).tolist()
    corner = geometry.origins[0] + (shifts.min(axis=0) + off_centre) @ np.array([geometry.row_step, geometry.col_step])
    target = replace(geometry, origins=corner + np.outer(np.linspace(0, span, frames), geometry.normal))
    source = _Upright(image, target, (frames, rows, cols))
    return replace(image, source=source, geometry=target, spacing_mm=(span / (frames - 1), *image.spacing_mm[1:]))
