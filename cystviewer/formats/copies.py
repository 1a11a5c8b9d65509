"""Copies of images for passing on: upright, and without the camera's or the patient's metadata."""

import cv2
import numpy as np

from cystviewer.analysis.display import shown
from cystviewer.core import Image
from cystviewer.core.errors import blaming
from cystviewer.formats.orientation import Orientation
from cystviewer.formats.pictures import PictureSource

_START_OF_SCAN, _COMMENT, _ADOBE_COLOUR = 0xDA, 0xFE, 0xEE


def clean_copy(image: Image, frame: int) -> tuple[bytes, str]:
    """A file's content and suffix. An upright JPEG keeps its data; the rest become PNG, as they are shown."""
    source = image.source
    pixels = shown(image, frame)
    if (
        image.path
        and isinstance(source, PictureSource)
        and source.is_plain_jpeg
        and source.orientation == Orientation()
    ):
        with blaming(image.path, "is damaged or cut short"):
            return _without_metadata(image.path.read_bytes()), ".jpg"
    return encoded(pixels, ".png"), ".png"


def encoded(pixels: np.ndarray, suffix: str) -> bytes:
    """8-bit grey or RGB as a PNG or JPEG file."""
    return cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels)[1].tobytes()


def _without_metadata(jpeg: bytes) -> bytes:
    """Drops comments, EXIF, XMP and the like, and whatever follows the picture's end."""
    kept, at = [jpeg[:2]], 2
    while (marker := jpeg[at + 1]) != _START_OF_SCAN:
        if jpeg[at] != 0xFF or marker == 0xFF:  # padding
            at += 1
            continue
        end = at + 2 + int.from_bytes(jpeg[at + 2 : at + 4])
        if marker == _ADOBE_COLOUR or not (0xE1 <= marker <= 0xEF or marker == _COMMENT):
            kept.append(jpeg[at:end])
        at = end
    return b"".join(kept) + jpeg[at:].partition(b"\xff\xd9")[0] + b"\xff\xd9"
