"""A reader's segments on one image, as the files of each mask format."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cystviewer.analysis.resampling import moved, upright
from cystviewer.core import Box, FileError, Image, Segment
from cystviewer.core.words import numbered
from cystviewer.formats.boxes.names import frame_stem
from cystviewer.formats.copies import encoded, without_names
from cystviewer.formats.masks.files import NOTHING
from cystviewer.formats.masks.label_map_writing import slicer_bytes
from cystviewer.formats.volumes import nifti_bytes, nrrd_bytes
from cystviewer.study.entry import Entry
from cystviewer.workflows.tally import Tally

RESAMPLED = "resampled image"
Files = Iterator[tuple[str, bytes]]


class Case(NamedTuple):
    """A reviewed image with the reader's work."""

    entry: Entry
    stem: str
    """Its name in the export."""
    image: Image
    boxes: list[Box]
    segments: list[Segment]


def file_names(labels: Iterable[str]) -> list[str]:
    """Legal on every system, never a path, and distinct in any letter case."""
    names, used = [], {RESAMPLED}
    for label in labels:
        name = re.sub(r'[\x00-\x1f<>:"/\\|?*@]|^[. ]|[. ]$|^$', "_", label.encode()[:120].decode(errors="ignore"))
        name = re.sub(r"(?i)^(con|prn|aux|nul|(com|lpt)\d)(?= *\.|$)", r"\1_", name)
        names.append(next(one for one in numbered(name) if one.casefold() not in used))
        used.add(names[-1].casefold())
    return names


def _named(case: Case) -> Iterator[tuple[str, Segment]]:
    """Each segment with its file's name, or an empty one."""
    segments = case.segments or [Segment(NOTHING, np.zeros((0, 0, 0), bool), (0, 0, 0), case.image.shape[:3])]
    return zip(file_names(one.label for one in segments), segments, strict=True)


def on_regular_grid(case: Case, tally: Tally) -> Case:
    """NIfTI and NRRD cannot hold uneven gaps, and ITK refuses a tilt."""
    if (image := upright(case.image)) is case.image:
        return case
    assert case.image.geometry and image.geometry
    tally.note(
        f"{case.stem} is tilted or unevenly spaced, so its image and masks were resampled together onto a regular grid."
    )
    segments = [moved(one, case.image.geometry, image.geometry, image.shape) for one in case.segments]
    return case._replace(image=image, segments=segments)


def _resampled_voxels(image: Image) -> np.ndarray:
    pixels = without_names(image).read_level(0)
    return pixels[..., 0] if pixels.shape[3] == 1 else pixels.mean(axis=3, dtype=np.float32)


def picture_files(case: Case, tally: Tally, reader: str) -> Files:
    """A picture for each segment and each frame that it is on, so that overlaps survive."""
    frames = case.image.shape[0]
    for name, segment in _named(case):
        for frame in [part.origin[0] for part in segment.frames()] or [0]:
            mask = segment.on_frame(frame)
            yield (
                f"{case.stem}/{frame_stem(name, frame) if frames > 1 else name}.png",
                encoded(mask * np.uint8(255), ".png"),
            )


def nifti_files(case: Case, tally: Tally, reader: str) -> Files:
    regular = on_regular_grid(case, tally)
    if regular is not case:
        yield f"{case.stem}/{RESAMPLED}.nii.gz", nifti_bytes(_resampled_voxels(regular.image), regular.image)
    for name, segment in _named(regular):
        yield f"{case.stem}/{name}.nii.gz", nifti_bytes(segment.mask.view(np.uint8), regular.image)


def nrrd_files(case: Case, tally: Tally, reader: str) -> Files:
    regular = on_regular_grid(case, tally)
    if regular is not case:
        yield f"{case.stem}/{RESAMPLED}.nrrd", nrrd_bytes(_resampled_voxels(regular.image), regular.image)
    yield f"{case.stem}.seg.nrrd", slicer_bytes(regular.segments, regular.image)


def seg_files(case: Case, tally: Tally, reader: str) -> Files:
    from cystviewer.formats.masks.seg_writing import seg_bytes

    if not (series := case.entry.ref.series):
        raise FileError(case.entry.path, "is not DICOM, so no SEG can refer to it; export it as nifti or nrrd")
    tally.note("A SEG keeps the name and the identifiers of its patient, so that a PACS can file it.")
    yield f"{case.stem}.dcm", seg_bytes(case.segments, series, reader)


WRITERS = {"masks": picture_files, "nifti": nifti_files, "nrrd": nrrd_files, "seg": seg_files}
