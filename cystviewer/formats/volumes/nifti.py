"""Reading and writing NIfTI."""

import gzip
import io
import math
from pathlib import Path

import numpy as np

from cystviewer.core import FileError, Image
from cystviewer.formats.limits import check_read
from cystviewer.formats.volumes.files import MILLIMETRES, VolumeFile, grid_of, unzipped

_RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])
_MOST_DEFLATED = 1032
"""No gzip stream unpacks to more times its size."""


def read_nifti(path: Path) -> VolumeFile:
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
    affine[:3] *= MILLIMETRES.get(header.get_xyzt_units()[0], 1)
    shape = (math.prod(rest), frames, rows, cols, 3 if kind.names else 1)
    return VolumeFile(path, shape, kind.itemsize, affine, placed, remark, load)


def nifti_bytes(voxels: np.ndarray, like: Image) -> bytes:
    """(frames, rows, cols) on the regular grid of an image, as a .nii.gz file."""
    import nibabel

    affine, remark = grid_of(like)
    nifti = nibabel.Nifti1Image(voxels.T, None, dtype=voxels.dtype)
    nifti.set_sform(_RAS_TO_LPS @ affine, "scanner")
    nifti.set_qform(_RAS_TO_LPS @ affine, "scanner")
    nifti.header.set_xyzt_units("mm")
    nifti.header["descrip"] = remark
    with gzip.GzipFile(fileobj=(file := io.BytesIO()), mode="wb", compresslevel=1, mtime=0) as packed:
        nifti.to_stream(packed)
    return file.getvalue()
