"""Reading and writing NRRD."""

import bz2
import gzip
import io
import itertools
import math
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from cystviewer.core import Image
from cystviewer.formats import limits
from cystviewer.formats.volumes.files import MILLIMETRES, UNCALIBRATED, UNPLACED, VolumeFile, grid_of, unzipped
from cystviewer.formats.walking import find

_OPENERS: dict[str, Any] = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}
_FIELD = re.compile(r"^([^#:\n]+):[= ]([^\r\n]*)", re.MULTILINE)
_NO_IMAGE = "it is not an image of two or three dimensions"


class NrrdFile:
    """Its header and voxels. pynrrd would unpack any amount, and open any path that a header names."""

    def __init__(self, path: Path) -> None:
        import nrrd

        with path.open("rb") as file:
            lines = list(itertools.takewhile(bytes.strip, iter(lambda: file.readline(2**20), b"")))
            self._start = file.tell()
        self.header: dict[str, Any] = nrrd.read_header(lines)
        self.texts: dict[str, str] = dict(_FIELD.findall(b"".join(lines).decode(errors="replace")))
        """The fields as they are written. pynrrd drops what is not ASCII."""
        self.kind: np.dtype = nrrd.reader._determine_datatype(self.header)
        self.sizes: list[int] = self.header["sizes"].tolist()
        self.data_path = path
        if name := self._field("data file"):
            self.data_path, self._start = _detached(path.absolute().parent, name), 0

    def _field(self, name: str) -> str:
        return (self.texts.get(name) or self.texts.get(name.replace(" ", ""), "")).strip()

    def voxels(self) -> np.ndarray:
        """With the file's fastest axis last."""
        encoding, skip = self.header["encoding"].lower(), int(self._field("byte skip") or 0)
        shape, count = self.sizes[::-1], math.prod(self.sizes)
        limits.check_bytes(self.data_path, skip)
        with self.data_path.open("rb") as file:
            file.seek(self._start)
            for _ in itertools.islice(file, int(self._field("line skip") or 0)):
                pass
            if encoding in ("ascii", "text", "txt"):
                file.seek(skip, os.SEEK_CUR)
                return np.fromstring(file.read(), self.kind.newbyteorder("="), sep=" ").reshape(shape)
            start, plain_gzip = file.tell(), encoding in ("gzip", "gz") and not skip
            if plain_gzip and (found := unzipped(file.read(), shape, self.kind)) is not None:
                return found
            file.seek(start)
            if encoding != "raw" and (encoding not in _OPENERS or skip < 0):
                raise ValueError(f"its encoding, {encoding}, cannot be read")
            stream, values = _OPENERS[encoding](file) if encoding in _OPENERS else file, np.empty(count, self.kind)
            stream.seek(*((-values.nbytes, os.SEEK_END) if skip == -1 else (skip, os.SEEK_CUR)))
            if stream.readinto(values.view(np.uint8).data) < values.nbytes or stream.read(1).strip():
                raise ValueError("its voxels are not as many as its header says")
        return values.reshape(shape)


def _detached(folder: Path, name: str) -> Path:
    if "%" in name or name.startswith("LIST"):
        raise ValueError("its voxels are in several files; save it as one .nrrd file")
    # By the text alone: nothing outside is looked at, and a link inside is the user's own.
    if not Path(os.path.normpath(folder / name.replace("\\", "/"))).is_relative_to(os.path.normpath(folder)):
        raise ValueError(f"its voxels, '{name}', lie outside its folder; save it as one .nrrd file")
    if not (path := find(folder, name)).is_file():
        raise ValueError(f"its voxels, '{name}', are missing")
    return path


def read_nrrd(path: Path) -> VolumeFile:
    file = NrrdFile(path)
    header, sizes, kinds = file.header, file.sizes, file.header.get("kinds", [])
    if len(sizes) > 4:
        raise ValueError(_NO_IMAGE)
    steps = np.array(header.get("space directions", np.diag(np.nan_to_num(header.get("spacings", [1.0] * len(sizes))))))
    spatial = [
        axis
        for axis, step in enumerate(steps)
        if np.nan_to_num(step).any() and kinds[axis : axis + 1] in ([], ["domain"], ["space"], ["???"])
    ][:3]
    others = [axis for axis in range(len(sizes)) if axis not in spatial]
    if len(spatial) < 2 or len(others) > 1:
        raise ValueError(_NO_IMAGE)
    layers = sizes[others[0]] if others else 1
    colour = layers in (3, 4) and kinds[others[0] : others[0] + 1] not in ([], ["list"], ["time"], ["domain"])
    placed = "space directions" in header
    matrix = _matrix(header, steps[spatial] if placed else np.diag(steps[spatial, spatial]))

    def load(part: int) -> np.ndarray:
        values = file.voxels().T.transpose(*spatial[::-1], *others)
        return np.ascontiguousarray(values if not others else values[..., :3] if colour else values[..., part])

    cols, rows, frames = [*(sizes[axis] for axis in spatial), 1][:3]
    shape = (1 if colour else layers, frames, rows, cols, 3 if colour else 1)
    remark = header.get("content", "" if placed or "spacings" in header else UNPLACED + UNCALIBRATED)
    limits.check_read(path, frames * layers, rows, cols, file.kind.itemsize)  # its volumes are read together
    return VolumeFile(path, shape, file.kind.itemsize, matrix, placed, remark, load, file.texts)


def _matrix(header: dict[str, Any], steps: np.ndarray) -> np.ndarray:
    """To LPS mm, from the steps along two or three axes."""
    matrix, width = np.eye(4), min(steps.shape[1], 3)
    matrix[:width, : len(steps)] = steps[:, :width].T
    matrix[:width, 3] = header.get("space origin", np.zeros(3))[:width]
    if len(steps) == 2:
        across = np.cross(matrix[:3, 0], matrix[:3, 1])
        matrix[:3, 2] = across / np.linalg.norm(across)
    space = header.get("space", "").lower()
    initials = "".join(word[0] for word in space.split("-")) if "-" in space else space
    matrix[:3] *= MILLIMETRES.get(header.get("space units", ["mm"])[0].lower(), 1)
    matrix[:2] *= np.array({"ras": [[-1], [-1]], "las": [[1], [-1]]}.get(initials[:3], 1))
    return matrix


def nrrd_bytes(voxels: np.ndarray, like: Image, fields: dict[str, str] | None = None) -> bytes:
    """(frames, rows, cols), with a last axis of layers or without, on the regular grid of an image."""
    import nrrd

    (affine, remark), layered = grid_of(like), voxels.ndim == 4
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
