"""The Orientation tag, which TIFF and EXIF share."""

from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from cystviewer.core import Region

T = TypeVar("T")


@dataclass(frozen=True)
class Orientation:
    """How to make stored pixels upright: swap the axes first, then flip."""

    swap: bool = False
    flip_rows: bool = False
    flip_cols: bool = False

    @classmethod
    def from_tag(cls, value: object) -> Self:
        return cls(value in (5, 6, 7, 8), value in (3, 4, 7, 8), value in (2, 3, 6, 7))

    def pair(self, rows: T, cols: T) -> tuple[T, T]:
        """A stored (row, col) pair of sizes as an upright one, or back."""
        return (cols, rows) if self.swap else (rows, cols)

    def upright(self, stored: np.ndarray) -> np.ndarray:
        """Of (frames, rows, cols, channels)."""
        turned = stored.swapaxes(1, 2) if self.swap else stored
        return turned[:, :: -1 if self.flip_rows else 1, :: -1 if self.flip_cols else 1]

    def stored_slices(self, region: Region, rows: int, cols: int) -> tuple[slice, slice]:
        """Where a region of the upright image, which has that size, lies in the stored one."""
        down = slice(rows - region.y1, rows - region.y0) if self.flip_rows else slice(region.y0, region.y1)
        across = slice(cols - region.x1, cols - region.x0) if self.flip_cols else slice(region.x0, region.x1)
        return self.pair(down, across)
