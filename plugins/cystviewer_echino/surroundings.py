"""An outlined cyst with the pixels around it, and how deep inside each one lies."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from cystviewer.analysis.display import looks_like_ct
from cystviewer.analysis.mask_tools import signed_distance, voxel_size
from cystviewer.core import Image, Region, Segment
from cystviewer.core.segment import around, extent_of, shared_extent

WALL_MM, AROUND_MM = 3, 10
USUAL_RADIUS_MM = 25
"""On an image that is not calibrated, margins are set as if the cyst were this large. No size is taken from it."""
LARGEST_SIDE = 4096


def modality_of(image: Image) -> str | None:
    """NIfTI and NRRD do not name theirs, but a CT's values give it away."""
    if image.modality or not image.geometry:
        return image.modality
    return "CT" if looks_like_ct(image, image.read(image.shape[0] // 2)) else None


def has_hu(image: Image) -> bool:
    return image.unit == "HU" or (not image.modality and modality_of(image) == "CT")


def widest_frame(segment: Segment) -> int:
    return segment.origin[0] + _widest(segment.crop)


def _widest(masks: np.ndarray) -> int:
    """Of equals, the middle one."""
    areas = masks.sum(axis=(1, 2))
    return int((equal := np.flatnonzero(areas == areas.max()))[len(equal) // 2])


@dataclass(frozen=True)
class Surroundings:
    """The arrays are (frames, rows, cols), of the frames that are outlined."""

    values: np.ndarray
    depth: np.ndarray
    """In mm from the outline on its own slice, positive inside."""
    frames: np.ndarray
    corner: tuple[int, int]
    pixel_mm: float
    gap_mm: float
    shape: tuple[int, int, int]

    @classmethod
    def of(cls, image: Image, segment: Segment) -> Self:
        areas, (gap, *sizes) = segment.crop.sum(axis=(1, 2)), voxel_size(image)
        pixel = float(np.mean(sizes) if image.spacing_mm[2] else USUAL_RADIUS_MM / np.sqrt(areas.max() / np.pi))
        margin = min(int(np.ceil(AROUND_MM / pixel)), LARGEST_SIDE // 8)
        extent = shared_extent(around([segment.extent], (0, margin, margin)), extent_of((0, 0, 0), segment.shape))
        region, drawn = Region(extent[2].start, extent[1].start, extent[2].stop, extent[1].stop), np.flatnonzero(areas)
        frames = drawn + segment.origin[0]
        values = np.array([image.read(frame, region).mean(axis=2, dtype=np.float32) for frame in frames.tolist()])
        values = np.nan_to_num(values.max() - values if image.inverted and not has_hu(image) else values)
        depth = np.array([signed_distance(one) * pixel for one in segment.read(extent)[drawn]], np.float32)
        gap *= np.median(np.diff(drawn)) if len(drawn) > 1 else np.inf
        return cls(values, depth, frames, (region.y0, region.x0), pixel, float(gap), segment.shape)

    @cached_property
    def widest(self) -> int:
        return _widest(self.depth > 0)

    def beside(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """The depths that many slices before and after. Past the cyst's ends, all is outside."""
        ends = [np.repeat(one - 2 * one.max(), step, axis=0) for one in (self.depth[:1], self.depth[-1:])]
        padded = np.concatenate([ends[0], self.depth, ends[1]])
        return padded[: -2 * step], padded[2 * step :]

    @property
    def is_volume(self) -> bool:
        return bool(np.isfinite(self.gap_mm) and len(self.depth) > 2)

    @cached_property
    def core(self) -> np.ndarray:
        """What is clear of the wall, and of what a thick slice mixes in from beyond it."""
        clear = self.depth > min(WALL_MM, self.depth.max() / 2)
        if not self.is_volume:
            return clear
        inner = clear & (self.depth + np.minimum(*self.beside(max(1, round(2 * WALL_MM / self.gap_mm)))) > 0)
        return inner if inner.any() else clear

    @cached_property
    def noise(self) -> float:
        """The SD of the content's values, from pixels three apart. Edges are too few to move the median."""
        steps = (self.values[..., 3:] - self.values[..., :-3])[self.core[..., 3:] & self.core[..., :-3]]
        return float(np.median(np.abs(steps)) * 1.048) if steps.size else 0.0

    @cached_property
    def outside(self) -> float | None:
        """The usual value just around it."""
        ring = self.values[(self.depth < -WALL_MM) & (self.depth > -AROUND_MM)]
        return float(np.median(ring)) if ring.size else None

    def segment(self, label: str, mask: np.ndarray, colour: str) -> Segment:
        block = np.zeros((np.ptp(self.frames) + 1, *mask.shape[1:]), bool)
        block[self.frames - self.frames[0]] = mask
        return Segment.at(label, block, (self.frames[0], *self.corner), self.shape, colour=colour)
