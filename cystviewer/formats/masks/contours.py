"""Filling the polygons of a COCO file or an RTSTRUCT."""

from collections.abc import Sequence

import numpy as np

from cystviewer.analysis.drawing import polygon
from cystviewer.core import Segment
from cystviewer.formats import limits


def check_area(rows: int, cols: int) -> None:
    if rows * cols > limits.FRAME_PIXELS:
        raise ValueError(f"it is too large: over the limit of {limits.FRAME_PIXELS // 10**6} megapixels")


def filled(rings: Sequence[np.ndarray], frame: int, shape: Sequence[int]) -> Segment:
    """The pixels whose centres are inside an odd number of the rings, each of (row, col) points."""
    points = np.concatenate(rings)
    if not np.abs(points).max() <= limits.COORDINATE:
        raise ValueError("one of its points is no number, or is beyond any image")
    start = np.floor(points.min(axis=0)).clip(0, shape[1:3]).astype(int)
    rows, cols = (np.ceil(points.max(axis=0) + 1).clip(0, shape[1:3]).astype(int) - start).tolist()
    check_area(rows, cols)
    check_area(np.abs(np.diff(points[:, 0])).clip(max=rows).sum(), 32)  # each row that an edge crosses takes memory
    block = np.zeros((rows, cols), bool)
    for ring in rings:
        block ^= polygon(ring - start, (rows, cols))
    return Segment.at("", block[None], (frame, *start), shape)
