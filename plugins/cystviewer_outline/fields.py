"""Weighing a method's evidence against the reader's box and clicks.

A field has a value for each pixel, like a logit: positive inside the object, and about ±10 where that is certain.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from cystviewer.analysis.mask_tools import without_holes
from cystviewer.core import Box, Click
from cystviewer_outline.prompts import SIDE

SHAPE_WEIGHT = 5.0
"""Of the expected shape. It decides where the picture shows no edge, and gives way where it does."""
CLICK_REACH = 0.45
"""In half widths of the box."""
CLICK_MARGIN = 1.5
SMOOTHING = 0.04


def _axes(box: Box) -> tuple[np.ndarray, np.ndarray]:
    """Each column's and each row's place, from -1 to 1 across the box."""
    centres, (x, y) = np.arange(SIDE, dtype=np.float32) + 0.5, box.centre
    return ((centres - x) / max(box.width / 2, 1))[None], ((centres - y) / max(box.height / 2, 1))[:, None]


def ellipse(box: Box) -> np.ndarray:
    """1 at the box's centre, and 0 on the ellipse inside it."""
    return 1 - np.hypot(*_axes(box))


def smoothed(field: np.ndarray, box: Box) -> np.ndarray:
    return cv2.GaussianBlur(
        field, (0, 0), max(SMOOTHING * box.width / 2, 0.5), sigmaY=max(SMOOTHING * box.height / 2, 0.5)
    )


def obeying(field: np.ndarray, box: Box, clicks: Sequence[Click]) -> np.ndarray:
    """Bent, as little and as smoothly as will do, until each click is on its side. SAM alone often ignores one."""
    if not clicks:
        return field
    across, down = _axes(box)
    cols, rows = np.array([(int(one.x), int(one.y)) for one in clicks]).T
    signs = np.array([1 if one.inside else -1 for one in clicks])
    bumps = np.array(
        [
            np.exp(-((across - across[0, col]) ** 2) / (2 * CLICK_REACH**2))
            * np.exp(-((down - down[row, 0]) ** 2) / (2 * CLICK_REACH**2))
            for row, col in zip(rows, cols, strict=True)
        ]
    )
    missing = signs * np.maximum(0, CLICK_MARGIN - signs * field[rows, cols])
    weights = np.linalg.solve(bumps[:, rows, cols] + 0.02 * np.eye(len(clicks)), missing)
    return field + np.tensordot(weights.astype(np.float32), bumps, 1)


def one_object(mask: np.ndarray, clicks: Sequence[Click]) -> np.ndarray:
    """The largest part and those that were clicked, with no holes but those that were clicked."""
    count, parts = cv2.connectedComponents(mask.astype(np.uint8))
    if count == 1:
        return mask
    at = {
        inside: tuple(
            np.array([(int(one.y), int(one.x)) for one in clicks if one.inside == inside], int).reshape(-1, 2).T
        )
        for inside in (True, False)
    }
    kept = np.isin(parts, [np.bincount(parts[mask]).argmax(), *parts[at[True]]]) & mask
    holes = cv2.connectedComponents((without_holes(kept) & ~kept).astype(np.uint8), connectivity=4)[1]
    return kept | ~np.isin(holes, [0, *holes[at[False]]])
