"""A mask, held as the part of it that is not empty."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from cystviewer.core.annotations import Box, Finding

Extent = tuple[slice, ...]
"""Frames, rows and columns, each with its start and stop given."""


@dataclass(frozen=True, eq=False)
class Segment:
    label: str
    crop: np.ndarray
    """Bool (frames, rows, cols)."""
    origin: tuple[int, int, int]
    """Where the crop starts in the image."""
    shape: tuple[int, int, int]
    """The image's (frames, rows, cols)."""
    score: float | None = None
    colour: str | None = None
    """As #rrggbb."""
    suggested_by: str | None = None
    """The model that helped a reader to draw it."""
    findings: Mapping[str, Finding] = field(default_factory=dict)

    @classmethod
    def from_mask(cls, label: str, mask: np.ndarray, score: float | None = None) -> Self:
        """From a whole (rows, cols) or (frames, rows, cols) mask."""
        mask = np.asarray(mask, bool).reshape(-1, *mask.shape[-2:])
        return cls.at(label, mask, (0, 0, 0), mask.shape, score=score)

    @classmethod
    def at(
        cls,
        label: str,
        block: np.ndarray,
        origin: Sequence[int],
        shape: Sequence[int],
        shared: bool = False,
        **others: Any,
    ) -> Self:
        """From a block that starts at `origin`. Its empty margins, and what is outside the image, are cut off.

        A `shared` block is never changed again, so it is copied only where that frees much of it.
        """
        inside = shared_extent(extent_of(origin, block.shape), extent_of((0, 0, 0), shape[:3]))
        block = block[relative(inside, origin)]
        flat: Any = block.any(axis=0)
        used = [np.flatnonzero(one) for one in (block.any(axis=(1, 2)), flat.any(axis=1), flat.any(axis=0))]
        tight = tuple(slice(int(at[0]), int(at[-1]) + 1) if len(at) else slice(0, 0) for at in used)
        f, r, c = (int(outer.start + at[0]) if len(at) else 0 for outer, at in zip(inside, used, strict=True))
        crop = block[tight].astype(bool, copy=not shared or 2 * block[tight].size < block.size)
        return cls(label, crop, (f, r, c), (int(shape[0]), int(shape[1]), int(shape[2])), **others)

    @classmethod
    def joined(cls, label: str, parts: Iterable["Segment"], shape: Sequence[int], **others: Any) -> Self:
        """All that is in any of the parts."""
        parts = [part for part in parts if part.crop.size]
        extent = around(part.extent for part in parts)
        origin, block = [side.start for side in extent], np.zeros(size_of(extent), bool)
        for part in parts:
            block[relative(part.extent, origin)] |= part.crop
        return cls.at(label, block, origin, shape, shared=True, **others)

    @property
    def extent(self) -> Extent:
        return extent_of(self.origin, self.crop.shape)

    @property
    def mask(self) -> np.ndarray:
        """The whole bool (frames, rows, cols) array, built anew on each use."""
        return self.read(extent_of((0, 0, 0), self.shape))

    def read(self, extent: Extent) -> np.ndarray:
        """Any part of the mask, as a new array. It may reach outside the image."""
        block, shared = np.zeros(size_of(extent), bool), shared_extent(extent, self.extent)
        block[relative(shared, [side.start for side in extent])] = self.crop[relative(shared, self.origin)]
        return block

    def on_frame(self, frame: int) -> np.ndarray:
        """The whole (rows, cols) mask there."""
        return self.read(extent_of((frame, 0, 0), (1, *self.shape[1:])))[0]

    def with_block(self, block: np.ndarray, origin: Sequence[int] | None = None) -> Self:
        """This segment with other voxels."""
        tight = self.at(self.label, block, self.origin if origin is None else origin, self.shape, shared=True)
        return replace(self, crop=tight.crop, origin=tight.origin)

    def without(self, other: "Segment") -> Self:
        return self.with_block(self.crop & ~other.read(self.extent))

    def frames(self) -> Iterator[Self]:
        """Its part on each frame where it has one."""
        for at in np.flatnonzero(self.crop.any(axis=(1, 2))).tolist():
            yield self.with_block(self.crop[at : at + 1], (self.origin[0] + at, *self.origin[1:]))

    @property
    def box(self) -> Box:
        """Around all of it, on its first frame."""
        frames, rows, cols = self.extent
        return Box(cols.start, rows.start, cols.stop, rows.stop, frames.start, self.label, self.score)


def extent_of(origin: Sequence[int], size: Sequence[int]) -> Extent:
    return tuple(slice(int(at), int(at + length)) for at, length in zip(origin, size, strict=True))


def size_of(extent: Extent) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in extent)


def shared_extent(a: Extent, b: Extent) -> Extent:
    starts = [max(one.start, other.start) for one, other in zip(a, b, strict=True)]
    return tuple(slice(at, max(at, min(one.stop, other.stop))) for at, one, other in zip(starts, a, b, strict=True))


def around(extents: Iterable[Extent], margin: Sequence[int] = (0, 0, 0)) -> Extent:
    """The smallest extent that holds all that are not empty, and a margin."""
    sides = list(zip(*(extent for extent in extents if all(size_of(extent))), strict=True)) or [(slice(0, 0),)] * 3
    return tuple(
        slice(min(one.start for one in side) - more, max(one.stop for one in side) + more)
        for side, more in zip(sides, margin, strict=True)
    )


def near(extent: Extent, margin: Sequence[int], shape: Sequence[int]) -> Extent:
    """With as much of the margin as an image of that shape has."""
    return shared_extent(around([extent], margin), extent_of((0, 0, 0), shape[:3]))


def relative(extent: Extent, origin: Sequence[int]) -> Extent:
    """As an index into a block that starts at `origin`."""
    return tuple(slice(side.start - at, side.stop - at) for side, at in zip(extent, origin, strict=True))
