"""Masks as they are kept: in immutable pieces of a few frames, at one bit a voxel.

An edit makes new pieces for the frames that it touches, so its cost does not grow with the stack.
"""

import hashlib
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from cystviewer.core import Segment
from cystviewer.core.segment import Extent, around, extent_of, relative, shared_extent, size_of

SLAB = 16
"""Frames in a piece. It is part of the storage format."""


@dataclass(frozen=True, eq=False)
class Packed:
    extent: Extent
    bits: np.ndarray

    @classmethod
    def of(cls, segment: Segment) -> Self:
        return cls(segment.extent, np.packbits(segment.crop, axis=2))

    @cached_property
    def name(self) -> str:
        """From its content."""
        return hashlib.blake2b(repr(self.extent).encode() + self.bits.tobytes(), digest_size=10).hexdigest()

    def add_to(self, block: np.ndarray, extent: Extent) -> None:
        """Only the bytes inside `extent`, which the block covers, are unpacked."""
        if all(size_of(shared := shared_extent(extent, self.extent))):
            frames, rows, cols = relative(shared, [side.start for side in self.extent])
            bits = np.unpackbits(self.bits[frames, rows, cols.start // 8 : (cols.stop + 7) // 8], axis=2)
            wanted = bits[..., cols.start % 8 :][..., : cols.stop - cols.start]
            block[relative(shared, [side.start for side in extent])] |= wanted.view(bool)

    def to_bytes(self) -> bytes:
        origin = [side.start for side in self.extent]
        np.savez_compressed(file := io.BytesIO(), origin=origin, size=size_of(self.extent), bits=self.bits)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content)) as arrays:
            return cls(extent_of(arrays["origin"], arrays["size"]), arrays["bits"])


@dataclass(frozen=True)
class Mask:
    shape: tuple[int, int, int]
    pieces: Mapping[int, Sequence[Packed]]
    """By slab. One that two windows edited at once has both versions, and shows all of either."""

    @classmethod
    def of(cls, segment: Segment) -> Self:
        return cls(segment.shape, {slab: [Packed.of(part)] for slab, part in slabs_of(segment)})

    @property
    def names(self) -> frozenset[str]:
        return frozenset(piece.name for pieces in self.pieces.values() for piece in pieces)

    @property
    def extent(self) -> Extent:
        return around(piece.extent for pieces in self.pieces.values() for piece in pieces)

    def read(self, extent: Extent) -> np.ndarray:
        block = np.zeros(size_of(extent), bool)
        for slab in range(extent[0].start // SLAB, (extent[0].stop - 1) // SLAB + 1):
            for piece in self.pieces.get(slab, ()):
                piece.add_to(block, extent)
        return block

    def slab(self, slab: int) -> "Mask":
        return Mask(self.shape, {slab: self.pieces.get(slab, ())})

    def segment(self, label: str = "") -> Segment:
        frames, rows, cols = extent = self.extent
        return Segment(label, self.read(extent), (frames.start, rows.start, cols.start), self.shape)


def slabs_of(segment: Segment) -> Iterator[tuple[int, Segment]]:
    """Its part in each slab where it has one."""
    first, count = segment.origin[0], len(segment.crop)
    for slab in range(first // SLAB, (first + count - 1) // SLAB + 1) if count else ():
        start = max(slab * SLAB, first)
        part = segment.with_block(segment.crop[start - first : (slab + 1) * SLAB - first], (start, *segment.origin[1:]))
        if part.crop.size:
            yield slab, part
