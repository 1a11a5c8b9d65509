"""JPEG, PNG and BMP."""

import io
from pathlib import Path

import numpy as np
from PIL import ExifTags
from PIL import Image as Pillow
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from cystviewer.core import Image, Region
from cystviewer.core.errors import blaming
from cystviewer.formats.limits import FRAME_PIXELS, check_read
from cystviewer.formats.orientation import Orientation

DECODERS: dict[bytes, type[ImageFile]] = {b"\xff\xd8\xff": JpegImageFile, b"\x89PNG": PngImageFile, b"BM": BmpImageFile}
"""By signature."""
_GREY_MODES = ("1", "L", "LA", "I", "I;16")
_PNG_DEPTH, _PNG_COLOUR_TYPE = 24, 25

# Pillow's own limit is below a phone's 200 megapixels, and can only be set for the whole process.
Pillow.MAX_IMAGE_PIXELS = Pillow.MAX_IMAGE_PIXELS and max(Pillow.MAX_IMAGE_PIXELS, FRAME_PIXELS)


class PictureSource:
    """A JPEG also has levels of 1/2, 1/4 and 1/8, since it decodes faster at those sizes."""

    def __init__(self, path: Path, decoder: type[ImageFile]) -> None:
        self._path, self._decoder = path, decoder
        with path.open("rb") as file:
            head = file.read(32)
            file.seek(0)
            picture = decoder(file)
            check_read(path, 1, picture.height, picture.width, 3)
            # Pillow decodes a whole PNG to look for EXIF behind its pixels, where the standard has none.
            has_exif = decoder is JpegImageFile or "exif" in picture.info
            self.orientation = Orientation.from_tag(has_exif and picture.getexif().get(ExifTags.Base.Orientation))
        self._deep = decoder is PngImageFile and head[_PNG_DEPTH] == 16
        self.rgb = bool(head[_PNG_COLOUR_TYPE] & 2) if self._deep else picture.mode not in _GREY_MODES
        self.is_plain_jpeg = decoder is JpegImageFile and picture.mode in ("L", "RGB")
        rows, cols = self.orientation.pair(picture.height, picture.width)
        steps = [k for k in ((1, 2, 4, 8) if self.is_plain_jpeg else (1,)) if rows % k == cols % k == 0]
        self.levels = [(1, rows // k, cols // k, 3 if self.rgb else 1) for k in steps]

    def read(self, frames: slice, region: Region, level: int) -> np.ndarray:
        _, rows, cols, channels = self.levels[level]
        rows, cols = self.orientation.pair(rows, cols)
        with blaming(self._path, "is damaged or cut short"):
            stored = self._decode(self._path.read_bytes(), rows, cols).reshape(1, rows, cols, -1)
        return self.orientation.upright(stored[..., :channels])[(frames, *region.slices)]

    def _decode(self, data: bytes, rows: int, cols: int) -> np.ndarray:
        if self._deep:  # Pillow cuts 16-bit colour to 8 bits
            import imagecodecs

            return imagecodecs.png_decode(data)
        picture = self._decoder(io.BytesIO(data))
        picture.draft(None, (cols, rows))
        if picture.mode == "1":
            return np.asarray(picture).astype(np.uint8)
        return np.asarray(picture if picture.mode in (*_GREY_MODES, "RGB", "RGBA") else picture.convert("RGB"))


def open_picture(path: Path, decoder: type[ImageFile]) -> Image:
    source = PictureSource(path, decoder)
    return Image(source, path.name, path, rgb=source.rgb)
