"""NIfTI and NRRD: arrays on a regular grid in the patient."""

import gzip
import io
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cystviewer.core import FileError, Geometry, Image, Region
from cystviewer.core.errors import blaming
from cystviewer.formats.limits import COORDINATE, FRAMES, check_count, check_read
from cystviewer.formats.nrrd_files import NrrdFile, unzipped

SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr")
_RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])
_FILE_ORDER = [2, 1, 0, 3]
"""Both formats count columns first, and we frames."""
_MILLIMETRES = {"meter": 1000, "m": 1000, "cm": 10, "micron": 0.001, "um": 0.001, "µm": 0.001, "microns": 0.001}
_MOST_DEFLATED = 1032
"""No gzip stream unpacks to more times its size."""
_UNPLACED = "cystviewer: no patient position"
_UNCALIBRATED = ", sizes in pixels"


@dataclass
class VolumeFile:
    """Its header, with the way to its voxels."""

    path: Path
    shape: tuple[int, ...]
    """(volumes, frames, rows, cols, channels)."""
    affine: np.ndarray
    """From (frame, row, col, 1) to LPS mm."""
    placed: bool
    """Otherwise the matrix gives the spacing alone."""
    calibrated: bool
    load: Callable[[int], np.ndarray]
    fields: dict[str, Any] = field(default_factory=dict)

    def voxels(self, part: int) -> np.ndarray:
        """(frames, rows, cols, channels)."""
        with blaming(self.path, "is damaged or cut short"):
            values = self.load(part).reshape(self.shape[1:])
            return values.astype(values.dtype.newbyteorder("="), copy=False)

    @property
    def geometry(self) -> Geometry | None:
        return Geometry.from_affine(self.affine, self.shape[1]) if self.placed else None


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
    geometry, (_, frames, _, _, channels) = file.geometry, file.shape
    between, row_mm, col_mm = np.linalg.norm(file.affine[:3, :3], axis=0).tolist()
    spacing = (geometry.usual_gap if geometry and frames > 1 else None, row_mm, col_mm)
    if not geometry and frames > 1 and not file.fields.get("clip"):
        spacing = (between, row_mm, col_mm)
    return Image(
        VolumeSource(file, part),
        path.name,
        path,
        spacing if file.calibrated else (None, None, None),
        rgb=channels == 3,
        geometry=geometry,
    )


def read_header(path: Path) -> VolumeFile:
    is_nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
    with blaming(path, f"is not a valid {'NRRD' if is_nrrd else 'NIfTI'} file"):
        file, value_bytes = _nrrd(path) if is_nrrd else _nifti(path)
        if min(file.shape) < 1 or not (np.abs(file.affine).max() < COORDINATE and _spans_space(file.affine[:3, :3])):
            raise ValueError("its size, spacing or position is zero or no usable number")
    volumes, frames, rows, cols, channels = file.shape
    check_count(path, max(volumes, frames), FRAMES, "frames")
    check_read(path, frames * (volumes if is_nrrd else 1), rows, cols, channels * value_bytes)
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


def _nifti(path: Path) -> tuple[VolumeFile, int]:
    import nibabel

    # nibabel.load would respell an ending such as .Nii.gz, and then miss the file.
    with nibabel.openers.ImageOpener(str(path)) as stream:
        second = nibabel.Nifti2Header.may_contain_header(stream.read(nibabel.Nifti2Header.sizeof_hdr))
    version = nibabel.Nifti2Image if second else nibabel.Nifti1Image
    nifti = version.from_file_map({"image": nibabel.FileHolder(str(path))}, mmap=False)
    header, proxy = nifti.header, nifti.dataobj
    cols, rows, frames, *rest = (*nifti.shape, 1, 1)[: max(3, len(nifti.shape))]
    kind, remark = header.get_data_dtype(), header["descrip"].item().decode(errors="replace")
    if kind.kind == "c":
        raise ValueError("its values are complex numbers")
    room = path.stat().st_size * (_MOST_DEFLATED if path.suffix.lower() == ".gz" else 1)
    if proxy.offset + math.prod(rest) * kind.itemsize * cols * rows * frames > room:
        check_read(path, frames, rows, cols, kind.itemsize)
        raise FileError(path, "is damaged or cut short: it ends before its voxels do")

    def load(part: int) -> np.ndarray:
        plain = path.suffix.lower() == ".gz" and math.prod(rest) == 1 and (proxy.slope, proxy.inter) == (1, 0)
        if not plain or (values := unzipped(path.read_bytes(), (frames, rows, cols), kind, proxy.offset)) is None:
            values = proxy[(..., *np.unravel_index(part, rest, order="F"))].T
        if kind.names:
            return np.stack([values[name] for name in kind.names[:3]], axis=-1)
        if values.dtype != np.float64 or kind == np.float64:
            return values
        whole = values.astype(np.int16)  # nibabel makes rescaled values 64-bit
        return whole if np.array_equal(whole, values) else values.astype(np.float32)

    placed = bool(header["sform_code"] or header["qform_code"])
    affine = _RAS_TO_LPS @ nifti.affine if placed else np.diag([*(*header.get_zooms(), 1, 1)[:3], 1.0])
    affine[:3] *= _MILLIMETRES.get(header.get_xyzt_units()[0], 1)
    shape = (math.prod(rest), frames, rows, cols, 3 if kind.names else 1)
    return _file(path, shape, affine, placed, remark, load, {}), kind.itemsize


def _nrrd(path: Path) -> tuple[VolumeFile, int]:
    file = NrrdFile(path)
    header, sizes, kinds = file.header, file.sizes, file.header.get("kinds", [])
    if len(sizes) > 4:
        raise ValueError("it is not an image of two or three dimensions")
    steps = np.array(header.get("space directions", np.diag(np.nan_to_num(header.get("spacings", [1.0] * len(sizes))))))
    spatial = [
        axis
        for axis, step in enumerate(steps)
        if np.nan_to_num(step).any() and kinds[axis : axis + 1] in ([], ["domain"], ["space"], ["???"])
    ][:3]
    others = [axis for axis in range(len(sizes)) if axis not in spatial]
    if len(spatial) < 2 or len(others) > 1:
        raise ValueError("it is not an image of two or three dimensions")
    layers = sizes[others[0]] if others else 1
    colour = layers in (3, 4) and kinds[others[0] : others[0] + 1] not in ([], ["list"], ["time"], ["domain"])
    placed = "space directions" in header
    steps = steps[spatial] if placed else np.diag(steps[spatial, spatial])
    affine, width = np.eye(4), min(steps.shape[1], 3)
    affine[:width, : len(spatial)] = steps[:, :width].T
    affine[:width, 3] = header.get("space origin", np.zeros(3))[:width]
    if len(spatial) == 2:
        across = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = across / np.linalg.norm(across)
    space = header.get("space", "").lower()
    initials = "".join(word[0] for word in space.split("-")) if "-" in space else space
    affine[:3] *= _MILLIMETRES.get(header.get("space units", ["mm"])[0].lower(), 1)
    affine[:2] *= np.array({"ras": [[-1], [-1]], "las": [[1], [-1]]}.get(initials[:3], 1))

    def load(part: int) -> np.ndarray:
        values = file.voxels().T.transpose(*spatial[::-1], *others)
        return np.ascontiguousarray(values if not others else values[..., :3] if colour else values[..., part])

    cols, rows, frames = [*(sizes[axis] for axis in spatial), 1][:3]
    shape = (1 if colour else layers, frames, rows, cols, 3 if colour else 1)
    remark = header.get("content", "" if placed or "spacings" in header else _UNPLACED + _UNCALIBRATED)
    return _file(path, shape, affine, placed, remark, load, file.texts), file.kind.itemsize


def _file(
    path: Path,
    shape: tuple[int, ...],
    affine: np.ndarray,
    placed: bool,
    remark: str,
    load: Callable[[int], np.ndarray],
    fields: dict[str, Any],
) -> VolumeFile:
    ours = remark.startswith(_UNPLACED)
    calibrated = not (ours and remark.endswith(_UNCALIBRATED))
    return VolumeFile(
        path, shape, affine[:, _FILE_ORDER], placed and not ours, calibrated, load, fields | {"clip": ours}
    )


def _grid(image: Image) -> tuple[np.ndarray, str]:
    """The matrix in the files' order. Both formats demand a position, so a remark says where it is made up."""
    if image.geometry:
        return image.geometry.affine[:, _FILE_ORDER], ""
    frame_mm, row_mm, col_mm = image.spacing_mm
    return np.diag([col_mm or 1.0, row_mm or 1, frame_mm or 1, 1]), _UNPLACED + ("" if col_mm else _UNCALIBRATED)


def nifti_bytes(voxels: np.ndarray, like: Image) -> bytes:
    """(frames, rows, cols) on the regular grid of an image, as a .nii.gz file."""
    import nibabel

    affine, remark = _grid(like)
    nifti = nibabel.Nifti1Image(voxels.T, None, dtype=voxels.dtype)
    nifti.set_sform(_RAS_TO_LPS @ affine, "scanner")
    nifti.set_qform(_RAS_TO_LPS @ affine, "scanner")
    nifti.header.set_xyzt_units("mm")
    nifti.header["descrip"] = remark
    with gzip.GzipFile(fileobj=(file := io.BytesIO()), mode="wb", compresslevel=1, mtime=0) as packed:
        nifti.to_stream(packed)
    return file.getvalue()


def nrrd_bytes(voxels: np.ndarray, like: Image, fields: dict[str, str] | None = None) -> bytes:
    """(frames, rows, cols), with a last axis of layers or without, on the regular grid of an image."""
    import nrrd

    (affine, remark), layered = _grid(like), voxels.ndim == 4
    header = {
        "space": "left-posterior-superior",
        "space directions": np.vstack([np.full((int(layered), 3), np.nan), affine[:3, :3].T]),
        "kinds": ["list"] * layered + ["domain"] * 3,
        "space origin": affine[:3, 3],
        "encoding": "gzip",
        **({"content": remark} if remark else {}),
    }
    nrrd.write(file := io.BytesIO(), voxels, header, compression_level=1, index_order="C")
    # pynrrd writes ASCII alone, and 3D Slicer's names are UTF-8.
    head, _, data = file.getvalue().partition(b"\n\n")
    return head + "".join(f"\n{key}:={value}" for key, value in (fields or {}).items()).encode() + b"\n\n" + data
