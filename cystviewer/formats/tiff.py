"""TIFF, with the ImageJ, OME and Aperio dialects."""

import math
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from cystviewer.core import FileError, Image, Region
from cystviewer.core.errors import blaming
from cystviewer.core.image import SLIDE_PIXELS, Shape
from cystviewer.formats.limits import FRAMES, check_count, check_read
from cystviewer.formats.orientation import Orientation
from cystviewer.formats.tiff_guards import check_pages, guard_decoding
from cystviewer.formats.tiff_spacing import spacing_mm

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_NOT_THE_SPECIMEN = ("thumbnail", "label", "macro", "overview", "map")
_COLOUR = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)


class TiffSource:
    """One series of a file. No file handle is kept between reads."""

    def __init__(self, path: Path, file: tifffile.TiffFile, index: int) -> None:
        series = file.series[index]
        page = series.keyframe
        self._path, self._index, self._tiled = path, index, page.is_tiled
        self._photometric, self._bits = page.photometric, page.bitspersample
        self.orientation = Orientation.from_tag(page.tags.valueof("Orientation"))
        # In ImageJ and OME files a colour map is a display tint, and the values are the measurement.
        indexed = page.photometric == PHOTOMETRIC.PALETTE and not (file.is_imagej or file.is_ome)
        self._palette = _palette(page.colormap) if indexed else None
        self.rgb = self._palette is not None or page.photometric in _COLOUR
        if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG:
            raise FileError(path, "holds YCbCr colour without JPEG compression; save it as RGB")
        if page.photometric not in (*_COLOUR, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE):
            raise FileError(path, "holds raw sensor data or an unusual colour space; save it as RGB or grey")
        if page.photometric in _COLOUR and page.samplesperpixel < 3 + (page.photometric == PHOTOMETRIC.SEPARATED):
            raise FileError(path, "is damaged: it says that it is in colour, but has too few channels")
        if series.dtype.kind not in "biuf" or 0 in series.shape:
            raise FileError(path, "holds no real-valued pixels")
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))) > file.filehandle.size:
            raise FileError(path, "is cut short: its pixels run past the end of the file")
        self._channel_axes = "S" if self.rgb else "CS"
        self._alpha = sum(kind in (1, 2) for kind in page.extrasamples)
        self.levels = [self._shape_of(level) for level in series.levels]
        check_count(path, self.levels[0][0], FRAMES, "frames")
        self.is_slide = _is_slide(page)
        if not self._tiled:
            check_read(path, 1, *self.levels[0][1:3], self.levels[0][3] * series.dtype.itemsize)

    def _shape_of(self, level: tifffile.TiffPageSeries) -> Shape:
        sizes = list(zip(level.axes, _whole(level.shape), strict=True))
        frames = math.prod(size for axis, size in sizes if axis not in "YX" + self._channel_axes)
        channels = math.prod(size for axis, size in sizes if axis in self._channel_axes)
        rows, cols = self.orientation.pair(dict(sizes)["Y"], dict(sizes)["X"])
        return frames, rows, cols, 3 if self.rgb else max(1, channels - self._alpha)

    def read(self, frames: slice, region: Region, level: int) -> np.ndarray:
        count, rows, cols, channels = self.levels[level]
        wanted = range(count)[frames]
        down, across = self.orientation.stored_slices(region, rows, cols)
        with blaming(self._path, "is damaged or cut short"), tifffile.TiffFile(self._path) as file:
            series = file.series[self._index].levels[level]
            guard_decoding(self._path, series.keyframe)
            height, width = region.y1 - region.y0, region.x1 - region.x0
            check_read(self._path, len(wanted), height, width, channels * series.dtype.itemsize)
            if len(wanted) == count and (not self._tiled or (height, width) == (rows, cols)):
                stored = self._arranged(series.asarray(), series.axes)[:, down, across]
            else:
                stored = np.concatenate([self._read_part(series, frame, down, across) for frame in wanted])
            return self.orientation.upright(self._values(stored)[..., :channels])

    def _read_part(self, series: tifffile.TiffPageSeries, frame: int, down: slice, across: slice) -> np.ndarray:
        import zarr

        stacked = [at for at, axis in enumerate(series.axes) if axis not in "YX" + self._channel_axes]
        where = [{"Y": down, "X": across}.get(axis, slice(None)) for axis in series.axes]
        for at, index in zip(stacked, np.unravel_index(frame, [series.shape[k] for k in stacked]), strict=True):
            where[at] = slice(int(index), int(index) + 1)
        with series.aszarr(level=0) as store:
            return self._arranged(np.asarray(zarr.open_array(store, mode="r")[tuple(where)]), series.axes)

    def _arranged(self, stored: np.ndarray, axes: str) -> np.ndarray:
        """tifffile's axes as (frames, rows, cols, channels)."""
        rank = {"Y": 1, "X": 2} | dict.fromkeys(self._channel_axes, 3)
        order = sorted(range(len(axes)), key=lambda at: rank.get(axes[at], 0))
        channels = math.prod(stored.shape[at] for at in order if rank.get(axes[at]) == 3)
        rows, cols = (stored.shape[axes.index(axis)] for axis in "YX")
        return stored.transpose(order).reshape(-1, rows, cols, channels)

    def _values(self, stored: np.ndarray) -> np.ndarray:
        if stored.dtype == bool:
            stored = stored.astype(np.uint8)
        if self._palette is not None:
            return self._palette[stored[..., 0]]
        if self._photometric == PHOTOMETRIC.SEPARATED:
            top = 2**self._bits - 1
            return ((top - stored[..., :3]) * (1 - stored[..., 3:4] / np.float32(top))).round().astype(stored.dtype)
        return stored


def _palette(colormap: np.ndarray | None) -> np.ndarray:
    """The standard has 16-bit entries; some writers store 8-bit ones."""
    if colormap is None or colormap.ndim != 2:
        raise ValueError("its palette is missing, or is not of red, green and blue")
    return (colormap.T >> 8 if colormap.max() > 255 else colormap.T).astype(np.uint8)


def _specimen_series(file: tifffile.TiffFile) -> list[int]:
    return [
        index
        for index, series in enumerate(file.series)
        if (series.name or "").lower().removesuffix(" image") not in _NOT_THE_SPECIMEN
        and not (series.keyframe.is_reduced or series.keyframe.is_mask)
    ] or [0]


def _whole(sizes: Sequence[int]) -> Sequence[int]:
    """tifffile hands on whatever a damaged tag holds, and bytes times a number would fill the memory."""
    if not all(isinstance(size, Integral) for size in sizes):
        raise ValueError("its sizes are no whole numbers")
    return sizes


def _is_slide(page: tifffile.TiffPage) -> bool:
    return page.is_tiled and math.prod(_whole((page.imagewidth, page.imagelength))) > SLIDE_PIXELS


def list_images(path: Path) -> list[bool]:
    """For each of its images, whether that is a whole slide."""
    with tifffile.TiffFile(path) as file:
        check_pages(path, file)
        pages = (
            [file.series[at].keyframe for at in _specimen_series(file)]
            if file.pages.is_multipage
            else [file.pages.first]
        )
        return list(map(_is_slide, pages))


def open_tiff(path: Path, part: int) -> Image:
    with tifffile.TiffFile(path) as file:
        check_pages(path, file)
        index = _specimen_series(file)[part]
        source = TiffSource(path, file, index)
        between, *within = spacing_mm(file, index)
        return Image(
            source,
            path.name,
            path,
            (between if source.levels[0][0] > 1 else None, *source.orientation.pair(*within)),
            rgb=source.rgb,
            inverted=file.series[index].keyframe.photometric == PHOTOMETRIC.MINISWHITE,
        )
