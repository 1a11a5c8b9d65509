"""Sizes and values of segments, and lengths."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from cystviewer.analysis.mask_tools import voxel_size
from cystviewer.core import Image, Region, Segment

BLUR, MARGIN, FARTHEST_MOVE = 1.5, 8, 0.4
"""In pixels."""


class SliceMeasures(NamedTuple):
    frame: int
    voxels: int
    total: float
    squares: float
    """Of the values' distances from their own mean."""
    span: float
    """The longest distance between pixels' centres in one connected part."""
    contour: np.ndarray
    """Of that part."""


@dataclass(frozen=True)
class Measures:
    """Lengths are in `unit`, mm or px, and the area in its square."""

    unit: str
    voxels: int
    longest: float
    """On an acquired slice and within one part, as RECIST asks."""
    perpendicular: float
    """The width across the longest diameter, on its slice."""
    area: float
    """Of the largest slice."""
    volume_ml: float | None
    mean: float
    sd: float
    frame: int
    """Where the diameters are."""
    ends: np.ndarray
    """(2, 2, 2): both diameters, as two (row, col) points each."""
    empty_slices: int
    """Between its first and its last. The volume leaves them out."""


def measure(segment: Segment, image: Image) -> Measures | None:
    """None for an empty segment."""
    return combined(slice_measures(segment, image), image)


def slice_measures(segment: Segment, image: Image) -> list[SliceMeasures]:
    found, (frames, rows, cols), spacing = [], segment.extent, voxel_size(image)[:0:-1]
    for frame, mask in enumerate(np.ascontiguousarray(segment.crop).view(np.uint8), frames.start):
        if voxels := cv2.countNonZero(mask):
            pixels = image.read(frame, Region.of(segment.extent))
            values = pixels[..., 0].astype(float) if pixels.shape[2] == 1 else pixels.mean(axis=2)
            mean, sd = (float(one[0, 0]) for one in cv2.meanStdDev(values, mask=mask))
            contours, _ = cv2.findContours(
                mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(cols.start, rows.start)
            )
            found.append(SliceMeasures(frame, voxels, mean * voxels, sd * sd * voxels, *_widest(contours, spacing)))
    return found


def _widest(contours: Sequence[np.ndarray], spacing: np.ndarray) -> tuple[float, np.ndarray]:
    sides = (np.array([cv2.boundingRect(one)[2:] for one in contours]) - 1) * spacing
    spans = {}
    for at in np.flatnonzero(np.hypot(*sides.T) >= sides.max()).tolist():
        hull = (cv2.convexHull(contours[at]).reshape(-1, 2) * spacing) @ [1, 1j]
        spans[at] = float(np.abs(hull[:, None] - hull).max())
    return spans[best := max(spans, key=spans.__getitem__)], contours[best]


def combined(slices: Iterable[SliceMeasures], image: Image) -> Measures | None:
    if not (slices := list(slices)):
        return None
    frames, counts, totals, squares = np.array([one[:4] for one in slices]).T
    widest, pixel_area = max(slices, key=lambda one: (one.span, one.voxels)), float(voxel_size(image)[1:].prod())
    mean, thickness = totals.sum() / counts.sum(), _thicknesses(image)
    left, top, width, height = cv2.boundingRect(widest.contour)
    mask = cv2.drawContours(np.zeros((height, width), np.uint8), [widest.contour], -1, 1, -1, offset=(-left, -top))
    longest, perpendicular, ends = _diameters(mask, voxel_size(image)[1:])
    return Measures(
        "mm" if image.spacing_mm[2] else "px",
        int(counts.sum()),
        longest,
        perpendicular,
        float(counts.max()) * pixel_area,
        None if thickness is None else float(counts @ thickness[frames.astype(int)]) * pixel_area / 1000,
        float(mean),
        math.sqrt((squares.sum() + counts @ (totals / counts - mean) ** 2) / counts.sum()),
        widest.frame,
        ends + np.array([top, left]),
        int(np.ptp(frames)) + 1 - len(slices),
    )


def _thicknesses(image: Image) -> np.ndarray | None:
    """Of each frame, in mm. A single picture and a clip have no volume."""
    if image.shape[0] == 1 or not np.isfinite(between := voxel_size(image)[0]):
        return None
    return np.diff(image.geometry.slabs)[:, 0] if image.geometry else np.full(image.shape[0], between)


def _diameters(mask: np.ndarray, spacing: np.ndarray) -> tuple[float, float, np.ndarray]:
    points = _outline_points(mask, spacing)
    scaled = points * spacing
    spans = np.hypot(*(side[:, None] - side for side in scaled.T))
    first, second = np.unravel_index(spans.argmax(), spans.shape)
    along = (scaled[second] - scaled[first]) / spans.max()
    across = np.array([-along[1], along[0]])
    offsets = (scaled - scaled[first]) @ across
    # The second line is drawn where the outline is farthest from the first.
    foot = scaled[first] + along * ((scaled[[offsets.argmin(), offsets.argmax()]].mean(axis=0) - scaled[first]) @ along)
    crossing = (foot + np.outer([offsets.min(), offsets.max()], across)) / spacing
    return float(spans.max()), float(np.ptp(offsets)), np.array([points[[first, second]], crossing])


def _outline_points(mask: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The convex hull of the outline, between pixels.

    The corners of pixels overstate a round shape's diameter by about a pixel, and their centres understate it. So the
    edge is where the slightly blurred mask crosses one half, and never inside a pixel's centre.
    """
    down, across = np.minimum(BLUR * spacing.max() / spacing, 4).tolist()
    padded = np.pad(mask, MARGIN).astype(np.float32)
    soft = cv2.GaussianBlur(padded, (0, 0), across, sigmaY=down) - 0.5
    crossings = []
    for turned, order in ((soft, [0, 1]), (soft.T, [1, 0])):
        rows, cols = np.nonzero((turned[:, 1:] > 0) != (turned[:, :-1] > 0))
        here, beside = turned[rows, cols], turned[rows, cols + 1]
        crossings.append(np.column_stack([rows, cols + here / (here - beside)])[:, order])
    found = [_stretched(np.vstack(crossings), padded, soft) - MARGIN] if (thick := soft.max() > 0.1) else []
    centres = cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))).reshape(-1, 2)[:, ::-1]
    # A line or a dot is too thin for the blur, and is as long and wide as its pixels.
    reach = 0.5 if min(mask.shape) < 3 or not thick else 0.01
    found += [centres + step for step in reach * np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])]
    return cv2.convexHull(np.vstack(found).astype(np.float32)).reshape(-1, 2).astype(float)


def _stretched(edge: np.ndarray, mask: np.ndarray, soft: np.ndarray) -> np.ndarray:
    """A blur shrinks what is small or pointed. This gives its edge the mask's moments again, which restores an oval."""

    def moments(shares: np.ndarray, widening: float) -> tuple[np.ndarray, np.ndarray]:
        found = cv2.moments(shares)
        centre = np.array([found["m01"], found["m10"]]) / found["m00"]
        spread = np.array([[found["mu02"], found["mu11"]], [found["mu11"], found["mu20"]]]) / found["m00"]
        return centre, np.linalg.cholesky(spread + widening * np.eye(2))

    # Specks that the blur wipes out do not count. A share of each pixel has the spread of a pixel in it already.
    centre, wanted = moments(mask * (soft > -0.3), 1 / 12)
    start, shrunk = moments((0.5 + soft / (np.hypot(*np.gradient(soft)) + 1e-9)).clip(0, 1), 1e-6)
    moves = centre + (edge - start) @ (wanted @ np.linalg.inv(shrunk)).T - edge
    return edge + moves / (np.linalg.norm(moves, axis=1, keepdims=True) / FARTHEST_MOVE).clip(1)


def length(start: Sequence[float], end: Sequence[float], image: Image) -> float:
    """Between two (frame, row, col) points, in mm or else in pixels."""
    if image.geometry:
        return math.dist(*image.geometry.to_patient([start, end]))
    return math.hypot(*(np.subtract(end, start)[1:] * voxel_size(image)[1:]))
