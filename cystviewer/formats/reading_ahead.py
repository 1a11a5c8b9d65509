"""Decoding the coming images of a scan, before a model asks for them."""

from dataclasses import replace

import numpy as np

from cystviewer.core import Image, Region
from cystviewer.core.image import SLIDE_PIXELS

MOST_PIXELS = 3 * SLIDE_PIXELS


class ReaderAhead:
    """A model chooses its pyramid level, and a JPEG decodes faster at a small one. So this goes by its last choice."""

    def __init__(self) -> None:
        self.level: int | None = None

    def decoded(self, image: Image) -> Image:
        """Stacks and whole slides are left to the model, which reads them in parts."""
        if image.is_slide or image.shape[0] > 1 or np.prod(image.shape[1:3]) > MOST_PIXELS:
            return image
        return replace(image, source=_Decoded(image, self))


class _Decoded:
    def __init__(self, image: Image, reader: ReaderAhead) -> None:
        self.origin, self.levels, self._reader = image.source, image.levels, reader
        level = reader.level
        self._pixels = {level: image.read_level(level)} if level is not None and level < len(self.levels) else {}

    def read(self, frames: slice, region: Region, level: int) -> np.ndarray:
        self._reader.level = level
        if level not in self._pixels:
            return self.origin.read(frames, region, level)
        return self._pixels[level][(frames, *region.slices)]
