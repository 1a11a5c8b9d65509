"""An NRRD file's header and voxels. pynrrd would unpack any amount, and open any path that a header names."""

import bz2
import gzip
import itertools
import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from cystviewer.formats import limits
from cystviewer.formats.walking import find

_OPENERS: dict[str, Any] = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}
_FIELD = re.compile(r"^([^#:\n]+):[= ]([^\r\n]*)", re.MULTILINE)


class NrrdFile:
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
            self.data_path, self._start = find(path.parent, name), 0
            if "%" in name or name.startswith("LIST"):
                raise ValueError("its voxels are in several files; save it as one .nrrd file")
            if not Path(os.path.abspath(self.data_path)).is_relative_to(os.path.abspath(path.parent)):  # noqa: PTH100 - links are the user's own
                raise ValueError(f"its voxels, '{name}', lie outside its folder; save it as one .nrrd file")
            if not self.data_path.is_file():
                raise ValueError(f"its voxels, '{name}', are missing")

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
            start = file.tell()
            if (
                encoding in ("gzip", "gz")
                and not skip
                and (found := unzipped(file.read(), shape, self.kind)) is not None
            ):
                return found
            file.seek(start)
            if encoding != "raw" and (encoding not in _OPENERS or skip < 0):
                raise ValueError(f"its encoding, {encoding}, cannot be read")
            stream, values = _OPENERS[encoding](file) if encoding in _OPENERS else file, np.empty(count, self.kind)
            stream.seek(*((-values.nbytes, os.SEEK_END) if skip == -1 else (skip, os.SEEK_CUR)))
            if stream.readinto(values.view(np.uint8)) < values.nbytes or stream.read(1).strip():
                raise ValueError("its voxels are not as many as its header says")
        return values.reshape(shape)


def unzipped(packed: bytes, shape: Sequence[int], kind: np.dtype, offset: int = 0) -> np.ndarray | None:
    """Several times quicker than zlib, for one gzip stream of just that size. Otherwise None."""
    from imagecodecs import DeflateError, gzip_decode

    out = np.empty(offset + math.prod(shape) * kind.itemsize, np.uint8)
    with suppress(DeflateError):
        if len(gzip_decode(packed, out=out)) == len(out):
            return out[offset:].view(kind).reshape(shape)
    return None
