"""An image that is found, and not yet opened."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cystviewer.core import FileError, Image
from cystviewer.core.errors import blaming
from cystviewer.formats import pictures, tiff, volumes

if TYPE_CHECKING:
    from cystviewer.formats.dicom.series import Series

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".svs")
PICTURE_SUFFIXES = (*TIFF_SUFFIXES, ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp")
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
SLICER_SUFFIXES = (".seg.nrrd", ".seg.nhdr")
SUFFIXES = (*PICTURE_SUFFIXES, *DICOM_SUFFIXES, *volumes.SUFFIXES)
KINDS = "DICOM, NIfTI, NRRD, TIFF, JPEG, PNG or BMP image"


def is_dicom(path: Path) -> bool:
    """By its signature, or as one of the old files that begin with their first tag."""
    with blaming(path, "cannot be opened"), path.open("rb", buffering=0) as file:
        head = file.read(132)
    bare = head[:2] in (b"\x08\x00", b"\x02\x00", b"\x00\x08") and head[2:4].strip(b"\0") <= b"\x20"
    return head[128:] == b"DICM" or (bare and len(head) == 132 and (b"1.2." in head or b"ISO" in head or b"\\" in head))


class ImageRef(NamedTuple):
    """A file or a folder can hold several images, and `part` says which."""

    path: Path
    part: int = 0
    series: "Series | None" = None
    is_slide: bool = False

    @property
    def tag(self) -> str:
        """What follows the path in the image's name."""
        return f"#{self.part + 1}" if self.part else ""

    @property
    def address(self) -> str:
        return f"{self.path}{self.tag}"

    @property
    def place(self) -> Path:
        """Its file. A series of many files stands in their folder, under its title."""
        return self.path / self.series.title if self.series and not self.series.in_one_file else self.path

    @property
    def is_scan(self) -> bool:
        return bool(self.series) or volumes.is_volume(self.path) or self.path.suffix.lower() in DICOM_SUFFIXES

    def open(self) -> Image:
        """Reads the header alone. The content decides the format, whatever the file is called."""
        if self.series:
            return self.series.open()
        if is_dicom(self.path):
            from cystviewer.formats.dicom.series import sort_files

            found, errors = sort_files([self.path], lambda: None)
            if errors:
                raise errors[0]
            return found[0].open()
        with blaming(self.path, "cannot be opened"), self.path.open("rb") as file:
            head = file.read(4)
        with blaming(self.path, "is damaged or cut short"):
            if head in tiff.SIGNATURES:
                return replace(tiff.open_tiff(self.path, self.part), name=self.path.name + self.tag)
            for signature, decoder in pictures.DECODERS.items():
                if head.startswith(signature):
                    return pictures.open_picture(self.path, decoder)
        if head and volumes.is_volume(self.path):
            return replace(volumes.open_volume(self.path, self.part), name=self.path.name + self.tag)
        raise FileError(self.path, f"is not a {KINDS}" if head else "is empty")

    def state(self) -> tuple[int, int]:
        """Its size and time. While they stay the same, the fingerprint is not taken again."""
        if self.series:
            return self.series.state()
        with blaming(self.path, "cannot be opened"):
            stat = volumes.data_path(self.path).stat()
        return stat.st_size, stat.st_mtime_ns

    def fingerprint(self) -> str:
        """Of a file's size and five samples of its bytes."""
        if self.series:
            return self.series.fingerprint()
        with blaming(self.path, "cannot be opened"), volumes.data_path(self.path).open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            digest = hashlib.blake2b(f"{size}{self.tag}".encode(), digest_size=12)
            for quarter in range(5):
                file.seek(max(0, size - 8192) * quarter // 4)
                digest.update(file.read(8192))
        return digest.hexdigest()


def stem(name: str) -> str:
    """Without its image suffix. Any other dot is part of the name."""
    suffix = next((one for one in (*SLICER_SUFFIXES, *SUFFIXES) if name.lower().endswith(one)), "")
    return name[: len(name) - len(suffix)]
