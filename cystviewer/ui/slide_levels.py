"""A whole slide as levels that napari reads by the screenful."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from cachetools import LRUCache

from cystviewer.analysis.display import halvings, to_uint8, value_range
from cystviewer.analysis.regions import read_scaled, tiles, whole
from cystviewer.core import FileError, Image, Region

OVERVIEW_SIDE, PIECE, CACHE_BYTES = 3200, 512, 96 * 2**20
Kept = Callable[[Callable[[], np.ndarray]], np.ndarray]


class Level:
    """As an array of (rows, cols), or with a last axis of RGB. It keeps the pieces that it has read."""

    def __init__(self, image: Image, shrink: int, like: np.ndarray, pieces: LRUCache[Any, np.ndarray]) -> None:
        self._image, self._shrink, self._limits, self._pieces = image, shrink, value_range(like), pieces
        self._lock = threading.Lock()
        self.shape = (image.shape[1] // shrink, image.shape[2] // shrink, *[3] * image.rgb)
        self.dtype, self.ndim, self.size = (
            np.dtype(np.uint8) if image.rgb else like.dtype,
            len(self.shape),
            int(np.prod(self.shape)),
        )

    def __getitem__(self, where: Any) -> Any:
        where = (*(where if isinstance(where, tuple) else (where,)), slice(None), slice(None))
        (top, bottom, _), (left, right, _) = (
            one.indices(size) for one, size in zip(where, self.shape[:2], strict=False)
        )
        if (bottom - top, right - left) == self.shape[:2]:
            return self
        found = np.zeros((max(0, bottom - top), max(0, right - left), *self.shape[2:]), self.dtype)
        ends = (min(-(-end // PIECE) * PIECE, size) for end, size in ((right, self.shape[1]), (bottom, self.shape[0])))
        for (x0, y0, x1, y1), _ in tiles(Region(left // PIECE * PIECE, top // PIECE * PIECE, *ends), PIECE):
            piece = self._piece(Region(x0, y0, x1, y1))[max(0, top - y0) : bottom - y0, max(0, left - x0) : right - x0]
            found[max(0, y0 - top) :, max(0, x0 - left) :][: len(piece), : piece.shape[1]] = piece
        return found

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.vstack([self[:1], self[1:]])

    def _piece(self, region: Region) -> np.ndarray:
        """One that is damaged shows black."""
        with self._lock:
            if (key := (self._shrink, region)) not in self._pieces:
                try:
                    values = read_scaled(self._image, Region(*(one * self._shrink for one in region)), 1 / self._shrink)
                except FileError:
                    values = np.zeros((region.y1 - region.y0, region.x1 - region.x0, 3), self.dtype)
                self._pieces[key] = to_uint8(values, limits=self._limits) if self._image.rgb else values[..., 0]
            return self._pieces[key]


def _shrinks(image: Image) -> list[int]:
    """Each halving, down to the overview's."""
    return [2**at for at in range(int(np.ceil(np.log2(max(image.shape[1:3]) / OVERVIEW_SIDE))) + 1)]


def overview(image: Image, kept: Kept, progress: Callable[[float], object]) -> list[np.ndarray]:
    """The small levels, in memory. Without a pyramid that takes a read of it all, so the study keeps them."""

    def read() -> np.ndarray:
        return read_scaled(image, whole(image), 1 / _shrinks(image)[-1], 0, progress)[
            None, ..., : 3 if image.rgb else 1
        ]

    return halvings(kept(read) if image.levels[-1][2] > 2 * OVERVIEW_SIDE else read(), OVERVIEW_SIDE // 8)


def large_levels(image: Image, small: np.ndarray) -> list[Level]:
    pieces: LRUCache[Any, np.ndarray] = LRUCache(CACHE_BYTES, lambda one: one.nbytes)
    return [Level(image, shrink, small, pieces) for shrink in _shrinks(image)[:-1]]
