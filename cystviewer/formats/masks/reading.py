"""Telling which format a mask file is in."""

import os
import warnings
from dataclasses import replace
from pathlib import Path

from cystviewer.core import Image, Segment
from cystviewer.core.errors import blaming
from cystviewer.formats import volumes
from cystviewer.formats.limits import file_size
from cystviewer.formats.masks.files import MaskFile, Note
from cystviewer.formats.masks.label_maps import read_picture, read_volume
from cystviewer.formats.references import is_dicom, stem


def read_masks(path: Path, label: str | None = None) -> MaskFile:
    """`label` is for the formats that name no segments. It is the file's name by default."""
    fault = "is not a valid segmentation"
    with blaming(path, fault):
        if file_size(path) and is_dicom(path):
            from cystviewer.formats.masks.seg_reading import read_dicom

            file = read_dicom(path)
        else:
            file = (read_volume if volumes.is_volume(path) else read_picture)(path, label or stem(path.name))

    def place(image: Image, note: Note) -> list[Segment]:
        with blaming(path, fault):
            return file.place(image, note)

    return replace(file, place=place)


def open_segments(path: str | os.PathLike[str], image: Image) -> list[Segment]:
    """The segments of a SEG, RTSTRUCT, NIfTI, NRRD or picture file, on the image's grid.

    It warns of a segment that is partly outside the image.
    """
    return read_masks(Path(path)).place(image, lambda text: warnings.warn(text, stacklevel=2))
