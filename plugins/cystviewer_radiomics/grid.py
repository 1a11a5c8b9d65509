"""An image as one grey value for each voxel, read a block at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cystviewer.core import Image, Region, WrongImageError
from cystviewer.core.segment import Extent, extent_of, near, size_of
from cystviewer.models import Context

MOST_VOXELS = 100_000_000
"""In any one block around a lesion."""
BAND = 2**18


@dataclass(frozen=True)
class Grid:
    read: Callable[[Extent], np.ndarray]
    shape: tuple[int, ...]
    spacing: np.ndarray
    """(frame, row, col). Across a flat image it is 1."""
    axes: tuple[int, ...]
    """A flat image lacks the first."""

    def near(self, extent: Extent, margin: np.ndarray | int) -> Extent:
        return near(extent, np.broadcast_to(margin, 3).tolist(), self.shape)

    def holding(self, block: np.ndarray) -> Self:
        return replace(self, read=block.__getitem__, shape=block.shape)

    def bands(self, context: Context) -> Iterator[np.ndarray]:
        """All of it, in pieces that fit a processor's cache."""
        frames, rows, cols = self.shape
        height = max(1, BAND // cols)
        depth = max(1, height // rows)
        for frame in range(0, frames, depth):
            for row in range(0, rows, height):
                context.progress(0, "Reading the whole image")
                size = min(depth, frames - frame), min(height, rows - row), cols
                yield self.read(extent_of((frame, row, 0), size))

    def peak(self, context: Context) -> float:
        """The largest value, whatever its sign."""
        return float(np.max([(float(one.max()), -float(one.min())) for one in self.bands(context)]))

    def mean_and_deviation(self, context: Context) -> tuple[float, float]:
        parts = (one.ravel().astype(float) for one in self.bands(context))
        sums = [(np.einsum("i->", one), np.einsum("i,i", one, one)) for one in parts]
        (total, squares), count = map(math.fsum, zip(*sums, strict=True)), math.prod(self.shape)
        return total / count, math.sqrt(max((squares - total * total / count) / (count - 1), 0))


def is_clip(image: Image) -> bool:
    """Its frames are no slices at a known distance. A stack without any calibration counts as cubes."""
    unplaced = image.shape[0] > 1 and not image.geometry and not image.spacing_mm[0]
    return unplaced and bool(image.frame_seconds or image.spacing_mm[2])


def need_calibration(image: Image, what: str) -> None:
    if not image.spacing_mm[2]:
        raise WrongImageError(f"{what} is in mm, but the image is not calibrated; calibrate it, or do without")


def check_size(shape: tuple[int, ...], advice: str) -> None:
    if (size := math.prod(shape)) > MOST_VOXELS:
        limit = f"over the limit of {MOST_VOXELS // 10**6}"
        raise WrongImageError(f"the block around it has {size / 10**6:,.0f} million voxels, {limit}; {advice}")


def grey_block(image: Image, extent: Extent) -> np.ndarray:
    """A colour is the mean of its channels, in their own type, so grey that is stored as RGB stays as it was."""
    check_size(size_of(extent), "outline less, or set preCrop")
    frames, region = extent[0], Region.of(extent)
    pixels = np.stack([image.read(frame, region) for frame in range(frames.start, frames.stop)])
    if pixels.shape[3] == 1:
        return pixels[..., 0].view(np.uint8) if pixels.dtype == bool else pixels[..., 0]
    mean = (pixels[..., 0].astype(float) + pixels[..., 1] + pixels[..., 2]) / 3
    return (mean if pixels.dtype.kind == "f" else mean.round()).astype(pixels.dtype)
