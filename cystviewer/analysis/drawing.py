"""From what a hand draws on a slice to pixels. Points are (y, x), with pixel centres at whole numbers."""

import numpy as np
from numpy.typing import ArrayLike


def polygon(corners: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centres are inside, by the even-odd rule. `cv2.fillPoly` would add half a pixel all round."""
    start = np.reshape(np.asarray(corners, float), (-1, 2))
    end = np.roll(start, -1, axis=0)
    first, last = (
        np.ceil(pick(start[:, 0], end[:, 0])).clip(0, shape[0]).astype(int) for pick in (np.minimum, np.maximum)
    )
    edges = np.repeat(np.arange(len(start)), last - first)
    rows = first[edges] + np.arange(len(edges)) - np.repeat(np.cumsum(last - first) - (last - first), last - first)
    (y0, x0), (y1, x1) = start[edges].T, end[edges].T
    cols = np.ceil(x0 + (rows - y0) / (y1 - y0) * (x1 - x0)).clip(0, shape[1]).astype(int)
    inside = np.zeros(shape, bool)
    if len(rows):
        top, left = rows.min(), cols.min()
        crossings = np.zeros((rows.max() - top + 1, cols.max() - left + 1), bool)
        np.logical_xor.at(crossings, (rows - top, cols - left), True)
        inside[top : rows.max() + 1, left : cols.max()] = np.logical_xor.accumulate(crossings, axis=1)[:, :-1]
    return inside


def add_stroke(drawn: np.ndarray, start: ArrayLike, end: ArrayLike, radius: float, spacing: ArrayLike) -> None:
    """Paint all within `radius` of a line. The radius is in the units of `spacing`, and always covers a pixel."""
    ends, spacing = np.array([start, end], float), np.asarray(spacing, float)
    reach = np.maximum(radius / spacing, 0.71)
    top, left = np.floor(ends.min(axis=0) - reach).clip(0, drawn.shape).astype(int)
    bottom, right = np.ceil(ends.max(axis=0) + reach + 1).clip(0, drawn.shape).astype(int)
    ys, xs = np.ogrid[top:bottom, left:right]
    ys, xs, (dy, dx) = (ys - ends[0, 0]) / reach[0], (xs - ends[0, 1]) / reach[1], (ends[1] - ends[0]) / reach
    along = ((ys * dy + xs * dx) / max(dy * dy + dx * dx, 1e-9)).clip(0, 1)
    drawn[top:bottom, left:right] |= (ys - along * dy) ** 2 + (xs - along * dx) ** 2 <= 1
