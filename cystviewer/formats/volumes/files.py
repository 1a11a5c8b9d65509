"""What NIfTI and NRRD files have in common."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cystviewer.core import Geometry, Image
from cystviewer.core.errors import blaming
from cystviewer.core.image import Spacing

MILLIMETRES = {"meter": 1000, "m": 1000, "cm": 10, "micron": 0.001, "um": 0.001, "µm": 0.001, "microns": 0.001}
UNPLACED, UNCALIBRATED = "cystviewer: no patient position", ", sizes in pixels"
"""Both formats demand a position, so a remark says where it is made up."""
_FILE_ORDER = [2, 1, 0, 3]
"""Both formats count columns first, and we frames."""


@dataclass
class VolumeFile:
    """Its header, with the way to its voxels."""

    path: Path
    shape: tuple[int, ...]
    """(volumes, frames, rows, cols, channels)."""
    value_bytes: int
    matrix: np.ndarray
    """From (col, row, frame, 1) to LPS mm."""
    placed: bool
    """Otherwise the matrix gives the spacing alone."""
    remark: str
    load: Callable[[int], np.ndarray]
    fields: Mapping[str, str] = field(default_factory=dict)

    def voxels(self, part: int) -> np.ndarray:
        """(frames, rows, cols, channels)."""
        with blaming(self.path, "is damaged or cut short"):
            values = self.load(part).reshape(self.shape[1:])
            return values.astype(values.dtype.newbyteorder("="), copy=False)

    @property
    def geometry(self) -> Geometry | None:
        placed = self.placed and not self.remark.startswith(UNPLACED)
        return Geometry.from_affine(self.matrix[:, _FILE_ORDER], self.shape[1]) if placed else None

    @property
    def spacing_mm(self) -> Spacing:
        if self.remark == UNPLACED + UNCALIBRATED:
            return None, None, None
        col_mm, row_mm, between = np.linalg.norm(self.matrix[:3, :3], axis=0).tolist()
        if self.shape[1] == 1 or self.remark.startswith(UNPLACED):
            return None, row_mm, col_mm
        return geometry.usual_gap if (geometry := self.geometry) else between, row_mm, col_mm


def grid_of(image: Image) -> tuple[np.ndarray, str]:
    """The matrix and the remark for its file."""
    if image.geometry:
        return image.geometry.affine[:, _FILE_ORDER], ""
    frame_mm, row_mm, col_mm = image.spacing_mm
    return np.diag([col_mm or 1.0, row_mm or 1, frame_mm or 1, 1]), UNPLACED + ("" if col_mm else UNCALIBRATED)


def unzipped(packed: bytes, shape: Sequence[int], kind: np.dtype, offset: int = 0) -> np.ndarray | None:
    """Several times quicker than zlib, for one gzip stream of just that size. Otherwise None."""
    from imagecodecs import DeflateError, gzip_decode

    out = np.empty(offset + math.prod(shape) * kind.itemsize, np.uint8)
    with suppress(DeflateError):
        if len(gzip_decode(packed, out=out)) == len(out):
            return out[offset:].view(kind).reshape(shape)
    return None
