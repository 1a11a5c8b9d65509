"""Axial, coronal and sagittal views of a stack, as radiologists expect them.

A view runs along the stack's own axes, so each of its pixels is one voxel, and what is drawn on it lands on those
voxels. Tilt moves each frame's line of pixels to its true place, and uneven gaps stretch or blank it.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cystviewer.core import Image, Region, Segment
from cystviewer.core.segment import Extent

NAMES = ("axial", "coronal", "sagittal")
_DIRECTIONS = {"axial": ((0, 1, 0), (1, 0, 0)), "coronal": ((0, 0, -1), (1, 0, 0)), "sagittal": ((0, 0, -1), (0, 1, 0))}
"""Down and across the screen, in LPS."""
_NORMALS = {"axial": 2, "coronal": 1, "sagittal": 0}
MOST_LINES = 4096


def planes_of(image: Image) -> list["Plane"]:
    """The acquired plane first. A single slice, a clip or a stack without positions has no other."""
    if not (geometry := image.geometry):
        return [Plane(image, 0, "")]
    axes = np.abs([step / np.linalg.norm(step) for step in (geometry.normal, geometry.row_step, geometry.col_step)])
    names = max(
        itertools.permutations(NAMES),
        key=lambda names: sum((1 + (axis == 0)) * axes[axis, _NORMALS[name]] for axis, name in enumerate(names)),
    )
    return [Plane(image, axis, name) for axis, name in enumerate(names) if axis == 0 or image.shape[0] > 1]


class Plane:
    """The slices across one axis of a stack. A view's points are (y, x), with pixel centres at whole numbers."""

    def __init__(self, image: Image, axis: int, name: str) -> None:
        self.axis, self.name, self._geometry = axis, name, image.geometry
        self._size = frames, rows, cols = image.shape[:3]
        _, row_mm, col_mm = image.spacing_mm
        self._shifts, self._margin = np.zeros((frames, 2), int), np.zeros(2)
        self._lines = np.arange(frames)
        """The frame on each line of a view across the frames, or -1."""
        self._depths = (0.0, 1.0)
        """Of the first line, and from one to the next."""
        if axis and (geometry := image.geometry):
            shifts = np.round(geometry.shifts).astype(int)
            self._shifts, self._margin = shifts - shifts.min(axis=0), shifts.min(axis=0)
            span = geometry.slabs[-1, 1] - geometry.slabs[0, 0]
            step = span / frames if geometry.even else max(np.diff(geometry.depths).min() / 2, span / MOST_LINES)
            self._depths = (geometry.slabs[0, 0] + step / 2, step)
            self._lines = geometry.frames_at(self._depths[0] + step * np.arange(round(span / step)))
        self._upright = (len(self._lines), *(np.add((rows, cols), self._shifts.max(axis=0)).tolist()))
        self.count: int = self._upright[axis]
        self._axes = [other for other in range(3) if other != axis]
        self._signs = [1, 1]
        if self._geometry:
            wanted = np.array(_DIRECTIONS[name])
            units = [step / np.linalg.norm(step) for step in self._steps[self._axes]]
            agreement = np.array(units) @ wanted.T
            if np.abs(np.fliplr(agreement)).trace() > np.abs(agreement).trace():
                self._axes, agreement = self._axes[::-1], agreement[::-1]
            self._signs = [-1 if value < 0 else 1 for value in agreement.diagonal()]
        self.shape: tuple[int, int] = (self._upright[self._axes[0]], self._upright[self._axes[1]])
        sizes = (self._depths[1], row_mm or 1.0, col_mm or 1.0)
        self.spacing: tuple[float, float] = (float(sizes[self._axes[0]]), float(sizes[self._axes[1]]))
        """In mm, or 1 where the image is not calibrated."""

    @cached_property
    def _steps(self) -> np.ndarray:
        assert self._geometry
        return np.array([self._geometry.normal * self._depths[1], self._geometry.row_step, self._geometry.col_step])

    @property
    def letters(self) -> tuple[str, ...]:
        """Of the patient's sides at the top, bottom, left and right. An oblique direction has two."""
        if not self._geometry:
            return ("",) * 4
        down, across = (self._steps[axis] * sign for axis, sign in zip(self._axes, self._signs, strict=True))
        return tuple(_letters(direction) for direction in (-down, down, -across, across))

    def turned(self, stored: np.ndarray) -> np.ndarray:
        swapped = stored.swapaxes(0, 1) if self._axes[0] > self._axes[1] else stored
        return swapped[:: self._signs[0], :: self._signs[1]]

    def _unturned(self, view: np.ndarray) -> np.ndarray:
        flipped = view[:: self._signs[0], :: self._signs[1]]
        return flipped.swapaxes(0, 1) if self._axes[0] > self._axes[1] else flipped

    def _runs(self, index: int) -> Iterator[tuple[Extent, tuple[slice, slice]]]:
        """For each run of frames that lie square on each other: its voxels in this slice, and their place in it."""
        starts = [0, *(np.flatnonzero(np.diff(self._shifts, axis=0).any(axis=1)) + 1).tolist(), self._size[0]]
        for start, stop in itertools.pairwise(starts):
            shift, along = self._shifts[start].tolist(), 3 - self.axis
            if 0 <= (at := index - shift[self.axis - 1]) < self._size[self.axis]:
                extent = [slice(start, stop), slice(0, self._size[1]), slice(0, self._size[2])]
                extent[self.axis] = slice(at, at + 1)
                yield tuple(extent), (extent[0], slice(shift[along - 1], shift[along - 1] + self._size[along]))

    def cut(self, read: Callable[[Extent], np.ndarray], index: int, blank: float = 0) -> np.ndarray:
        """One slice of whatever `read` gives parts of: an image or a mask."""
        if self.axis == 0:
            return self.turned(read((slice(index, index + 1), slice(0, self._size[1]), slice(0, self._size[2])))[0])
        runs = [(read(extent).squeeze(self.axis), place) for extent, place in self._runs(index)]
        like = runs[0][0] if runs else read((slice(0, 1),) * 3)[0]
        lines = np.full((self._size[0] + 1, self._upright[3 - self.axis], *like.shape[2:]), blank, like.dtype)
        for values, place in runs:
            lines[place] = values
        return self.turned(lines[self._lines])

    def segment(self, drawn: np.ndarray, index: int, label: str = "") -> Segment:
        """The voxels under a mask on one slice."""
        stored = self._unturned(drawn)
        if self.axis == 0:
            return Segment.at(label, stored[None], (index, 0, 0), self._size)
        lines = stored[np.round(self._line_of(np.arange(self._size[0]))).astype(int).clip(0, len(stored) - 1)]
        parts = (
            Segment.at(label, np.expand_dims(lines[place], self.axis), [side.start for side in extent], self._size)
            for extent, place in self._runs(index)
        )
        return Segment.joined(label, parts, self._size)

    def _frame_lines(self) -> tuple[np.ndarray, np.ndarray]:
        """Frames, from one before the first to one after the last, and the lines that they lie on."""
        assert self._geometry
        depths, gap = self._geometry.depths, self._geometry.usual_gap
        lines = (np.concatenate([depths[:1] - gap, depths, depths[-1:] + gap]) - self._depths[0]) / self._depths[1]
        return np.arange(-1, len(depths) + 1), lines

    def _line_of(self, frames: ArrayLike) -> np.ndarray:
        return np.interp(frames, *self._frame_lines())  # type: ignore[arg-type]

    def _shift_at(self, frames: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(frames, np.arange(self._size[0]), shifts) for shifts in self._shifts.T], axis=-1)

    def to_view(self, voxels: ArrayLike) -> np.ndarray:
        """(frame, row, col) to (slice, y, x)."""
        upright = np.array(voxels, float)
        if self.axis:
            upright[..., 1:] += self._shift_at(upright[..., 0])
            upright[..., 0] = self._line_of(upright[..., 0])
        view = upright[..., [self.axis, *self._axes]]
        view[..., 1:] = self._flipped(view[..., 1:])
        return view

    def to_voxel(self, index: int, points: ArrayLike) -> np.ndarray:
        """(y, x) on a slice to (frame, row, col), which need not be whole or inside the image."""
        voxels = self._to_upright(index, points)
        if self.axis:
            voxels[..., 0] = np.interp(voxels[..., 0], *self._frame_lines()[::-1])
            voxels[..., 1:] -= self._shift_at(voxels[..., 0])
        return voxels

    def to_patient(self, index: int, points: ArrayLike) -> np.ndarray:
        """(y, x) on a slice to LPS mm. It is linear in y and x."""
        assert self._geometry
        upright = self._to_upright(index, points)
        if self.axis == 0:
            return self._geometry.to_patient(upright)
        corner = self._geometry.origins[0] + self._depths[0] * self._geometry.normal
        return corner + (upright + np.array([0, *self._margin])) @ self._steps

    def _flipped(self, points: np.ndarray) -> np.ndarray:
        return np.where(np.array(self._signs) < 0, np.subtract(self.shape, 1) - points, points)

    def _to_upright(self, index: int, points: ArrayLike) -> np.ndarray:
        flipped = self._flipped(np.asarray(points, float))
        upright = np.full((*flipped.shape[:-1], 3), float(index))
        upright[..., self._axes] = flipped
        return upright


def _letters(direction: np.ndarray) -> str:
    shares = direction / np.linalg.norm(direction)
    strongest = [axis for axis in np.argsort(-np.abs(shares))[:2] if abs(shares[axis]) > 0.35]
    return "".join(("RAI", "LPS")[int(shares[axis] > 0)][axis] for axis in strongest)


def reader_of(image: Image) -> Callable[[Extent], np.ndarray]:
    """For `Plane.cut`."""
    return lambda part: image.source.read(part[0], Region.of(part), 0)


class _Slices:
    def __init__(self, image: Image, plane: Plane) -> None:
        self._read, self._plane, self.levels = reader_of(image), plane, [(plane.count, *plane.shape, image.shape[3])]

    def read(self, frames: slice, region: Region, level: int) -> np.ndarray:
        return np.stack([self._plane.cut(self._read, at)[region.slices] for at in range(self._plane.count)[frames]])


def as_viewed(image: Image, plane: Plane) -> Image:
    """The image with a plane's slices as its frames, for a model to see what the reader sees."""
    return replace(image, source=_Slices(image, plane), geometry=None, spacing_mm=(None, None, None))
