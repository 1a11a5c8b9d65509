"""Parts of an image that is too large to read whole."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from cystviewer.core import Image, Region

BLOCK = 3072
"""The longest side that is read at once."""


class Tile(NamedTuple):
    core: Region
    """The cores cover the image once."""
    region: Region
    """With its margin."""


def whole(image: Image) -> Region:
    return Region(0, 0, image.shape[2], image.shape[1])


def widened(region: Region, margin: int, within: Region) -> Region:
    return Region(*np.clip(np.add(region, [-margin] * 2 + [margin] * 2), within[:2] * 2, within[2:] * 2).tolist())


def tiles(area: Region, side: int, margin: int = 0) -> list[Tile]:
    starts = itertools.product(range(area.y0, area.y1, side), range(area.x0, area.x1, side))
    cores = (Region(x, y, min(x + side, area.x1), min(y + side, area.y1)) for y, x in starts)
    return [Tile(core, widened(core, margin, area)) for core in cores]


def resized(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing. Halving first is several times faster than OpenCV's general area filter."""
    while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2))
    return cv2.resize(pixels, (width, height))


def read_scaled(
    image: Image, region: Region, scale: float, frame: int = 0, progress: Callable[[float], object] = lambda _: None
) -> np.ndarray:
    """A region of the full image at that scale, from the smallest level that is sharp enough, a block at a time."""
    _, rows, cols, channels = image.levels[level := image.level_for(scale * 0.98)]
    start, end = np.reshape(region, (2, 2))
    size, shrink = np.round((end - start) * scale).clip(1).astype(int), np.divide((cols, rows), image.shape[2:0:-1])
    step, found = (end - start) * shrink / size, None
    blocks = tiles(
        Region(0, 0, *size.tolist()), max(1, math.floor(BLOCK / step.max())) if image.is_slide else size.max()
    )
    for at, (block, _) in enumerate(blocks):
        progress(at / len(blocks))
        first, last = np.round(start * shrink + np.reshape(block, (2, 2)) * step).astype(int)
        first = np.minimum(first, (cols - 1, rows - 1))
        values = image.read(frame, Region(*first.tolist(), *np.clip(last, first + 1, (cols, rows)).tolist()), level)
        values = values if values.dtype in (np.uint8, np.uint16, np.int16) else values.astype(np.float32)
        found = np.empty((*size[::-1], channels), values.dtype) if found is None else found
        height, width, _ = (target := found[block.slices]).shape
        target[:] = resized(np.ascontiguousarray(values), width, height).reshape(target.shape)
    assert found is not None
    return found
