"""Overlap between boxes, held as (n, 4) arrays of x0, y0, x1, y1."""

from collections.abc import Sequence

import numpy as np

from cystviewer.core import Box


def corners(boxes: Sequence[Box]) -> np.ndarray:
    return np.array([box.corners for box in boxes], float).reshape(-1, 4)


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def oval_lengths(boxes: np.ndarray) -> np.ndarray:
    """An ellipse half as wide as long has a box whose diagonal is 1.12 lengths, at any angle."""
    return np.linalg.norm(boxes[:, 2:] - boxes[:, :2], axis=1) / 1.12


def intersections(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The area that each of `a` shares with each of `b`."""
    sides = np.minimum(a[:, None, 2:], b[None, :, 2:]) - np.maximum(a[:, None, :2], b[None, :, :2])
    return sides.clip(0).prod(axis=2)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of each of `a` with each of `b`. Two unit squares half apart give 1/3."""
    shared = intersections(a, b)
    return shared / np.maximum(areas(a)[:, None] + areas(b) - shared, np.finfo(float).tiny)


def box_iou(a: Sequence[Box], b: Sequence[Box]) -> np.ndarray:
    """`iou` of boxes; those on different frames do not overlap."""
    return iou(corners(a), corners(b)) * np.equal.outer([box.frame for box in a], [box.frame for box in b])
