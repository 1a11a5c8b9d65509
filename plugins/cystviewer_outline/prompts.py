"""What a reader has pointed at on one slice, and the part of the slice that is looked at for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from cystviewer.analysis.regions import resized
from cystviewer.core import Box, Click, Region

SIDE = 512
"""SAM 2 was trained at 1024. At half that it is five times faster, and outlined ovarian lesions no worse."""
SMALLEST_SHARE = 1 / 8
"""A box under this share of the slice is looked at from closer by."""


@dataclass(frozen=True)
class View:
    """A part of a slice, as `SIDE` × `SIDE` RGB pixels. Prompts and fields are in those pixels."""

    region: Region
    pixels: np.ndarray

    @classmethod
    def of(cls, picture: np.ndarray, box: Box | None = None) -> Self:
        """Closer views come in a few fixed sizes and places, so that a further click finds its own already encoded."""
        rows, cols = picture.shape[:2]
        region, side = Region(0, 0, cols, rows), max(rows, cols)
        while box and max(box.width, box.height) < side * SMALLEST_SHARE and side > 96:
            side //= 2
            x, y = (round(at / (side / 4)) * side // 4 - side // 2 for at in box.centre)
            x, y = max(0, min(x, cols - side)), max(0, min(y, rows - side))
            region = Region(x, y, min(x + side, cols), min(y + side, rows))
        pixels = resized(picture[region.slices], SIDE, SIDE)
        return cls(region, pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB))

    def _inward(self, x: float, y: float) -> tuple[float, float]:
        x0, y0, x1, y1 = self.region
        return (x - x0) * SIDE / (x1 - x0), (y - y0) * SIDE / (y1 - y0)

    def box(self, box: Box) -> Box:
        return Box(*self._inward(box.x0, box.y0), *self._inward(box.x1, box.y1))

    def clicks(self, clicks: Sequence[Click]) -> list[Click]:
        moved = (replace(one, x=x, y=y) for one in clicks for x, y in [self._inward(one.x, one.y)])
        return [one for one in moved if 0 <= one.x < SIDE and 0 <= one.y < SIDE]

    def inward(self, mask: np.ndarray) -> np.ndarray:
        return cv2.resize(mask[self.region.slices].astype(np.float32), (SIDE, SIDE)) > 0.5

    def outward(self, field: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Where the field is positive, on the whole slice."""
        mask = np.zeros(shape[:2], bool)
        mask[self.region.slices] = cv2.resize(field, mask[self.region.slices].shape[::-1]) > 0
        return mask


def box_of(mask: np.ndarray) -> Box:
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return Box(x, y, x + width, y + height)
