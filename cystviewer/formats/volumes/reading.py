"""Opening a NIfTI or NRRD file as images."""

import threading
from pathlib import Path

import numpy as np

from cystviewer.core import Image, Region
from cystviewer.core.errors import blaming
from cystviewer.formats.limits import COORDINATE, FRAMES, check_count, check_read
from cystviewer.formats.volumes.files import VolumeFile
from cystviewer.formats.volumes.nifti import read_nifti
from cystviewer.formats.volumes.nrrd import NrrdFile, read_nrrd

SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr")


class VolumeSource:
    """A compressed file cannot be read in part, so its voxels are kept from the first read on."""

    def __init__(self, file: VolumeFile, part: int) -> None:
        self._file, self._part, self._lock = file, part, threading.Lock()
        self._voxels: np.ndarray | None = None
        frames, rows, cols, channels = file.shape[1:]
        self.levels = [(frames, rows, cols, channels)]

    def read(self, frames: slice, region: Region, level: int) -> np.ndarray:
        with self._lock:
            if self._voxels is None:
                self._voxels = self._file.voxels(self._part)
        return self._voxels[(frames, *region.slices)]


def is_volume(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def open_volume(path: Path, part: int) -> Image:
    file = read_header(path)
    return Image(VolumeSource(file, part), path.name, path, file.spacing_mm, file.shape[4] == 3, geometry=file.geometry)


def read_header(path: Path) -> VolumeFile:
    is_nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
    with blaming(path, f"is not a valid {'NRRD' if is_nrrd else 'NIfTI'} file"):
        file = read_nrrd(path) if is_nrrd else read_nifti(path)
        if min(file.shape) < 1 or not (np.abs(file.matrix).max() < COORDINATE and _spans_space(file.matrix[:3, :3])):
            raise ValueError("its size, spacing or position is zero or no usable number")
    volumes, frames, rows, cols, channels = file.shape
    check_count(path, max(volumes, frames), FRAMES, "frames")
    check_read(path, frames, rows, cols, channels * file.value_bytes)
    return file


def data_path(path: Path) -> Path:
    """The file that holds an image's pixels. Only a .nhdr file has them in another."""
    if path.suffix.lower() != ".nhdr":
        return path
    with blaming(path, "is not a valid NRRD file"):
        return NrrdFile(path).data_path


def _spans_space(steps: np.ndarray) -> bool:
    sizes = np.linalg.norm(steps, axis=0)
    return bool(sizes.min() > 1 / COORDINATE and abs(np.linalg.det(steps / sizes)) > 1e-3)
