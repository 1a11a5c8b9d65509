"""What every mask format is read into."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cystviewer.analysis.resampling import moved, on_same_voxels
from cystviewer.core import FileError, Geometry, Image, Segment

Note = Callable[[str], None]
NOTHING = "nothing found"
"""The empty segment that stands for a negative, since a mask file needs one."""


@dataclass(frozen=True)
class MaskFile:
    """Its header: what it says of its image, and the way to its segments."""

    path: Path
    place: Callable[[Image, Note], list[Segment]]
    """Puts them on an image's grid."""
    shape: tuple[int, ...] = ()
    geometry: Geometry | None = None
    uids: frozenset[str] = frozenset()
    """Of the DICOM series and instances that it refers to."""
    space: str = ""


def on_grid(
    path: Path, segments: list[Segment], shape: tuple[int, ...], geometry: Geometry | None, image: Image, note: Note
) -> list[Segment]:
    """By their place in the patient where both have one, and else voxel for voxel."""
    if geometry and image.geometry and shape[:3] == image.shape[:3] and _same_voxels(geometry, image.geometry, shape):
        return checked(path, segments, [1.0] * len(segments), image, note)
    if geometry and image.geometry and not on_lattice(geometry, shape, image.geometry):
        if np.array_equal(np.abs(geometry.affine[:3]), np.eye(4)[[2, 1, 0]]):  # as a script saves a bare array
            if shape[:3] != image.shape[:3] or image.modality:
                raise FileError(path, f"was saved without its position, so it cannot be placed on {image.name}")
            note(f"{path.name} was saved without its position, and is taken voxel for voxel.")
            return segments
        note(f"{path.name} is on another grid than {image.name}, and was resampled by position.")
    if not (geometry and image.geometry):
        if shape[:3] != image.shape[:3]:
            sizes = ["{2} × {1} × {0}".format(*one) for one in (shape, image.shape)]
            raise FileError(path, f"is {sizes[0]} pixels, but {image.name} is {sizes[1]}")
        return segments
    placed = [by_position(one, geometry, image) for one in segments]
    return checked(path, [one for one, _ in placed], [share for _, share in placed], image, note)


def _same_voxels(one: Geometry, other: Geometry, shape: tuple[int, ...]) -> bool:
    """To a hundredth of a pixel."""
    apart = [
        one.origins - other.origins,
        (one.row_step - other.row_step) * shape[1],
        (one.col_step - other.col_step) * shape[2],
    ]
    return sum(np.abs(part).max() for part in apart) < 0.01 * np.linalg.norm([one.row_step, one.col_step], axis=1).min()


def by_position(segment: Segment, geometry: Geometry, image: Image) -> tuple[Segment, float]:
    """On the image's grid, and the share of it that is inside. Between unlike grids that is of a sample of voxels."""
    assert image.geometry
    if same := on_same_voxels(segment, geometry, image.geometry, image.shape):
        return same, int(np.count_nonzero(same.crop)) / max(int(np.count_nonzero(segment.crop)), 1)
    step = 1 + int((segment.crop.size / 200_000) ** 0.5)
    voxels = np.argwhere(segment.crop[:, ::step, ::step]) * (1, step, step) + segment.origin
    points = geometry.to_patient(voxels if len(voxels) else [segment.origin])
    share = float(image.geometry.holds(points, image.shape).mean())
    return moved(segment, geometry, image.geometry, image.shape), share


def on_lattice(geometry: Geometry, shape: tuple[int, ...], other: Geometry) -> bool:
    """Whether a stack's voxels are voxels of the other, in any order of axes."""
    points = geometry.to_patient(np.minimum([(0, 0, 0), *np.eye(3), shape[:3]], np.subtract(shape[:3], 1)))
    indices = other.to_index(points).round()
    return bool(
        np.abs(other.to_patient(indices) - points).max() < 0.02 and np.abs(indices[1:4] - indices[0]).max() <= 1
    )


def checked(path: Path, placed: list[Segment], shares: list[float], image: Image, note: Note) -> list[Segment]:
    """Those that reach the image. What is cut off is told, and a file that misses the image is refused."""
    if placed and not any(one.crop.size for one in placed):
        raise FileError(path, f"lies outside {image.name}: by their positions in the patient, the two do not meet")
    for one, share in zip(placed, shares, strict=True):
        if not one.crop.size:
            note(f"{path.name}: '{one.label}' covers no voxel of {image.name}, and is left out.")
        elif share < 0.99:
            note(f"{path.name}: {1 - share:.0%} of '{one.label}' lies outside {image.name}, and is cut off.")
    return [one for one in placed if one.crop.size]


def hex_colour(shares: "np.typing.ArrayLike") -> str | None:
    """From red, green and blue between 0 and 1."""
    values = np.clip(np.round(np.multiply(shares, 255)), 0, 255).astype(int).tolist()
    return "#{:02x}{:02x}{:02x}".format(*values) if len(values) == 3 else None


def colour_shares(colour: str | None) -> list[float]:
    return [value / 255 for value in bytes.fromhex((colour or "#ffff00")[1:])]
