"""Masks stored as pictures."""

import os
from pathlib import Path

import numpy as np

from cystviewer.core import FileError, Image, Segment
from cystviewer.formats.images import open_image

MAX_SEGMENTS = 255


def open_segments(path: str | os.PathLike[str], image: Image) -> list[Segment]:
    """One segment for each value or colour but black, from a PNG, BMP or TIFF of the image's size."""
    pixels = open_image(path).pixels
    if pixels.shape[:3] != image.shape[:3]:
        sizes = ["{2} × {1} × {0}".format(*shape) for shape in (pixels.shape, image.shape)]
        raise FileError(path, f"is {sizes[0]} pixels, but {image.name} is {sizes[1]}")
    values = np.unique(pixels[pixels.any(axis=3)], axis=0)
    if len(values) > MAX_SEGMENTS:
        raise FileError(path, f"has over {MAX_SEGMENTS} different values, so it is a picture and not a mask")
    stem = Path(path).stem
    labels = [stem if len(values) == 1 else f"{stem} {'/'.join(map(str, value))}" for value in values]
    return [
        Segment.from_mask(label, (pixels == value).all(axis=3)) for label, value in zip(labels, values, strict=True)
    ]
