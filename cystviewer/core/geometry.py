"""Where a stack's voxels lie in the patient, in DICOM's LPS millimetres."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

SAME_MM = 0.01
"""Positions are stored as short decimals, so less than this is no difference."""
WIDEST_SLAB = 3
"""A gap of more than this many usual ones is not tissue that its two slices stand for."""


@dataclass(frozen=True, eq=False)
class Geometry:
    """Parallel frames, each with a position of its own, so tilt and uneven gaps stay true."""

    origins: np.ndarray
    """(frames, 3): the centre of each frame's first voxel."""
    row_step: np.ndarray
    """From one row to the next."""
    col_step: np.ndarray
    lone_step: np.ndarray | None = None
    """For a single frame: across its thickness, where that is known."""
    space: str = ""
    """DICOM's frame of reference. Positions in two different ones cannot be compared."""

    @classmethod
    def from_affine(cls, affine: np.ndarray, frames: int) -> Self:
        """From the matrix that takes (frame, row, col, 1) to LPS."""
        frame_step, row_step, col_step, origin = np.asarray(affine, float)[:3].T
        return cls(origin + np.outer(np.arange(frames), frame_step), row_step, col_step, frame_step)

    @property
    def _across(self) -> np.ndarray:
        """The cross product is written out, which is many times faster than NumPy's on one pair."""
        (a, b, c), (x, y, z) = self.col_step, self.row_step
        across = np.array([b * z - c * y, c * x - a * z, a * y - b * x])
        return across / np.sqrt(across @ across)

    @cached_property
    def _track(self) -> np.ndarray:
        """The origins, and a second one for a single frame."""
        if len(self.origins) > 1:
            return self.origins
        step = self._across if self.lone_step is None else self.lone_step
        return self.origins + np.outer([0, 1], step)

    @cached_property
    def normal(self) -> np.ndarray:
        """Square to the frames, towards the later ones."""
        across = self._across
        return across if (self._track[-1] - self._track[0]) @ across >= 0 else -across

    @cached_property
    def depths(self) -> np.ndarray:
        """Of each frame along the normal, from the first."""
        return (self.origins - self.origins[0]) @ self.normal

    @cached_property
    def usual_gap(self) -> float:
        gaps = np.sort(np.diff(self._track @ self.normal))
        return float(gaps[(len(gaps) - 1) // 2])

    @cached_property
    def even(self) -> bool:
        steps = np.arange(len(self.depths)) * (self.depths[-1] / max(len(self.depths) - 1, 1))
        return bool(np.abs(self.depths - steps).max() <= SAME_MM + 0.01 * self.usual_gap)

    @cached_property
    def shifts(self) -> np.ndarray:
        """(frames, 2): the rows and columns by which a tilt moves each frame against the first."""
        return self.locate(self.origins)[:, 1:]

    @property
    def regular(self) -> bool:
        """An upright grid, which NIfTI and ITK can hold as it is."""
        return self.even and bool(np.abs(self.shifts).max() < 0.05)

    @cached_property
    def slabs(self) -> np.ndarray:
        """(frames, 2): the depths between which each frame stands for the patient."""
        gaps = np.diff(self.depths)
        gaps = np.where(gaps > WIDEST_SLAB * self.usual_gap, self.usual_gap, gaps)
        halves = np.pad(gaps, 1, "edge") / 2 if len(gaps) else np.full(2, self.usual_gap / 2)
        return np.column_stack([self.depths - halves[:-1], self.depths + halves[1:]])

    @property
    def affine(self) -> np.ndarray:
        """The matrix from (frame, row, col, 1) to LPS. It is exact where the gaps are even."""
        step = (self._track[-1] - self._track[0]) / (len(self._track) - 1)
        return np.vstack([np.column_stack([step, self.row_step, self.col_step, self.origins[0]]), [0, 0, 0, 1]])

    def to_patient(self, points: ArrayLike) -> np.ndarray:
        """(n, 3) frame, row, col indices to LPS mm."""
        points = np.asarray(points, float)
        frames = points[..., 0]
        before = np.minimum(np.maximum(frames, 0), len(self._track) - 2).astype(int)
        origins = (start := self._track[before]) + (frames - before)[..., None] * (self._track[before + 1] - start)
        return origins + points[..., 1:2] * self.row_step + points[..., 2:] * self.col_step

    def frames_at(self, depths: ArrayLike) -> np.ndarray:
        """The frame whose slab holds each depth, or -1."""
        frames = np.searchsorted(self.slabs[:-1, 1], depths, "right")
        inside = (depths >= self.slabs[frames, 0] - SAME_MM) & (depths <= self.slabs[frames, 1] + SAME_MM)
        return np.where(inside, frames, -1)

    def locate(self, points: ArrayLike) -> np.ndarray:
        """LPS mm to (depth, row, col), with the row and column as on the first frame. It is linear."""
        return (np.asarray(points, float) - self.origins[0]) @ self._to_steps

    @cached_property
    def _to_steps(self) -> np.ndarray:
        return np.linalg.inv([self.normal, self.row_step, self.col_step])

    def holds(self, points: ArrayLike, shape: Sequence[int]) -> np.ndarray:
        """Whether each LPS point is in a voxel of a stack of that shape."""
        within = self.to_index(points)[:, 1:] + 0.5
        return (self.frames_at(self.locate(points)[:, 0]) >= 0) & ((within >= 0) & (within <= shape[1:3])).all(axis=1)

    def to_index(self, points: ArrayLike) -> np.ndarray:
        """LPS mm to the nearest frame, and the row and column on it. Points may lie outside the stack."""
        located = self.locate(points)
        frames = np.searchsorted((self.depths[1:] + self.depths[:-1]) / 2, located[..., 0])
        return np.concatenate([frames[..., None], located[..., 1:] - self.shifts[frames]], axis=-1)
