"""Copies of images for passing on: upright, and without the camera's or the patient's metadata."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from cystviewer.analysis.display import shown
from cystviewer.analysis.screen_text import Screen, found_screen, ultrasound_screen
from cystviewer.core import FileError, Image, Region, Segment
from cystviewer.core.errors import blaming
from cystviewer.formats.orientation import Orientation
from cystviewer.formats.pictures import PictureSource

_START_OF_SCAN, _COMMENT, _ADOBE_COLOUR = 0xDA, 0xFE, 0xEE


class _Blanked:
    def __init__(self, image: Image, area: np.ndarray) -> None:
        self._source, self._area, self.levels = image.source, area, image.levels[:1]
        first = image.read()
        self._blank = first.max() if image.inverted else first.min()

    def read(self, frames: slice, region: Region, level: int) -> np.ndarray:
        return np.where(self._area[region.slices][..., None], self._source.read(frames, region, 0), self._blank)


def without_names(image: Image, outlined: Iterable[Segment] = ()) -> Image:
    """An ultrasound, or a picture of a screen, that is blank outside its scan area."""
    if (area := nameless_area(image, outlined)) is None:
        return image
    return replace(image, source=_Blanked(image, area), burned_in=True)


def nameless_area(image: Image, outlined: Iterable[Segment] = ()) -> np.ndarray | None:
    """The rows and columns that may be passed on, or None for all.

    A black cyst at the edge of a scan can look like the ground, so what is `outlined` counts as scan.
    """
    if not (screen := _screen(image)):
        return None
    for segment in outlined:
        screen.scan[segment.extent[1:]] |= segment.crop.any(axis=0)
    return screen.scan & ~screen.writing


def _screen(image: Image) -> Screen | None:
    """An image that is no ultrasound and says that it has names in it is refused."""
    if not image.burned_in:
        may_be_one = image.modality in (None, "OT", "SC", "US") and not (image.geometry or image.is_slide)
        return found_screen(image) if may_be_one else None
    from cystviewer.formats.dicom.headers import tissue_regions
    from cystviewer.formats.dicom.series import series_of

    if not (series := series_of(image)):
        return None
    if image.modality != "US":
        raise FileError(series.path, "says that it has text such as a name in its pixels, so it is not passed on")
    within = np.zeros(image.shape[1:3], bool)
    for region in tissue_regions(series.header()) if image.spacing_mm[2] else ():
        x0, y0, x1, y1 = (region.whole(f"RegionLocation{side}") for side in ("MinX0", "MinY0", "MaxX1", "MaxY1"))
        within[y0 : y1 + 1, x0 : x1 + 1] = True
    if not (screen := ultrasound_screen(image, within if within.any() else None)).scan.any():
        raise FileError(series.path, "has no scan area that could be told from its text, so it is not passed on")
    return screen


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
