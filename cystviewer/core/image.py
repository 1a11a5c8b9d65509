"""An image whose pixels are read when, and where, they are needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from cystviewer.core.errors import CystViewerError
from cystviewer.core.geometry import Geometry

Shape = tuple[int, int, int, int]
Spacing = tuple[float | None, float | None, float | None]
SLIDE_PIXELS = 16_000_000
"""A tiled file with more is a whole slide. A camera's photo can be larger, so an array needs eight times as many."""


class Region(NamedTuple):
    """Whole pixels of one pyramid level; x1 and y1 are excluded."""

    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def of(cls, extent: Sequence[slice]) -> Self:
        """The rows and columns of a segment's extent."""
        return cls(extent[2].start, extent[1].start, extent[2].stop, extent[1].stop)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y0, self.y1), slice(self.x0, self.x1)


class PixelSource(Protocol):
    @property
    def levels(self) -> Sequence[Shape]:
        """The upright shape of each pyramid level, largest first."""

    def read(self, frames: slice, region: Region, level: int) -> np.ndarray:
        """(frames, rows, cols, channels), upright and in real-world values."""


class ArraySource:
    """Pixels that are an array already: NumPy's, or a lazy one such as Dask's or Zarr's."""

    def __init__(self, array: Any, has_channels: bool) -> None:
        self._array, self._has_frames = array, array.ndim - has_channels == 3
        rows, cols = array.shape[self._has_frames :][:2]
        frames = array.shape[0] if self._has_frames else 1
        self.levels = [(frames, rows, cols, array.shape[-1] if has_channels else 1)]
        self.is_slide = rows * cols > 8 * SLIDE_PIXELS

    def read(self, frames: slice, region: Region, level: int) -> np.ndarray:
        part = np.asarray(self._array[(frames, *region.slices) if self._has_frames else region.slices])
        return part.reshape(-1, region.y1 - region.y0, region.x1 - region.x0, self.levels[0][3])


@dataclass(frozen=True, eq=False)
class Image:
    source: PixelSource
    name: str = "image"
    path: Path | None = None
    spacing_mm: Spacing = (None, None, None)
    """(frame, row, col), each None where unknown."""
    rgb: bool = False
    inverted: bool = False
    """Low values show as white. The stored values are kept."""
    modality: str | None = None
    """DICOM's code, such as CT or US. None for a plain picture."""
    geometry: Geometry | None = None
    unit: str = ""
    """Of its values, such as HU."""
    window: tuple[float, float] | None = None
    """The values that are meant to show as black and white."""
    frame_seconds: float | None = None
    """For a clip: how long each frame shows."""
    burned_in: bool = False
    """Text such as the patient's name may be among its pixels."""
    notes: tuple[str, ...] = ()
    """What a reader should know of it, such as a missing slice."""
    scale: tuple[float, float] = (1.0, 1.0)
    """For a result image: the (row, col) size of one of its pixels, in pixels of the image it came from."""
    offset: tuple[float, float] = (0.0, 0.0)
    """For a result image: the (row, col) of its first pixel's outer corner there."""

    def __post_init__(self) -> None:
        if np.array(self.spacing_mm, object).shape != (3,) or not all(
            size is None or size > 0 for size in self.spacing_mm
        ):
            raise CystViewerError(f"spacing_mm is (frame, row, col), each positive or None, not {self.spacing_mm}.")

    @classmethod
    def from_array(cls, array: Any, *, rgb: bool | None = None, **details: Any) -> Self:
        """Wrap (rows, cols), (frames, rows, cols), or either with a last axis of channels.

        Unless `rgb` says otherwise, a last axis of 3 or 4 is RGB or RGBA. Alpha is dropped.
        """
        if rgb is None:
            rgb = array.ndim > 2 and array.shape[-1] in (3, 4)
        has_channels = rgb or array.ndim == 4
        if array.ndim - has_channels not in (2, 3) or 0 in array.shape:
            raise CystViewerError(f"An array of shape {array.shape} is not an image or a stack of images.")
        return cls(ArraySource(array[..., :3] if rgb else array, has_channels), rgb=rgb, **details)

    @property
    def levels(self) -> Sequence[Shape]:
        return self.source.levels

    @property
    def shape(self) -> Shape:
        """(frames, rows, cols, channels)."""
        return self.levels[0]

    @property
    def is_scan(self) -> bool:
        """From a scanner, and not a plain picture."""
        return bool(self.modality or self.geometry)

    @property
    def is_slide(self) -> bool:
        """It is large, and a part of it can be read without the rest. Read it by regions."""
        return getattr(self.source, "is_slide", False)

    @cached_property
    def pixels(self) -> np.ndarray:
        """The whole (frames, rows, cols, channels) array, read on first use and then kept."""
        return np.ascontiguousarray(self.read_level(0))

    def read_level(self, level: int) -> np.ndarray:
        """All frames of one pyramid level."""
        frames, rows, cols, _ = self.levels[level]
        return self.source.read(slice(0, frames), Region(0, 0, cols, rows), level)

    def read(self, frame: int = 0, region: Region | None = None, level: int = 0) -> np.ndarray:
        """(rows, cols, channels) of one frame. The region must lie inside the level."""
        _, rows, cols, _ = self.levels[level]
        region = region or Region(0, 0, cols, rows)
        if level == 0 and "pixels" in self.__dict__:
            return self.pixels[frame][region.slices]
        return self.source.read(slice(frame, frame + 1), region, level)[0]

    def level_for(self, scale: float) -> int:
        """The smallest level that is at least `scale` times the full width."""
        wide_enough = [at for at, shape in enumerate(self.levels) if shape[2] >= scale * self.shape[2]]
        return max(wide_enough, default=0)
