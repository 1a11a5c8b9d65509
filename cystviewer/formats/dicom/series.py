"""A DICOM image: a stack of slices, a clip or a single picture."""

import hashlib
import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from pydicom import uid

from cystviewer.core import FileError, Geometry, Image
from cystviewer.core.errors import blaming
from cystviewer.formats.dicom.headers import Exam, Frame, read_frames
from cystviewer.formats.dicom.parsing import read_tags
from cystviewer.formats.dicom.pixels import DicomSource
from cystviewer.formats.dicom.stacking import common_folder, is_placed, stacks
from cystviewer.formats.dicom.tags import Tags


@dataclass(frozen=True, eq=False)
class Series:
    frames: list[Frame] = field(repr=False)
    detail: str = ""
    """What sets it apart from the other volumes of its series."""

    @property
    def exam(self) -> Exam:
        return self.frames[0].file.exam

    @cached_property
    def path(self) -> Path:
        """Its file, or the folder of its files."""
        first = self.frames[0].file
        return first.path if all(frame.file is first for frame in self.frames) else common_folder(self.frames)

    @property
    def in_one_file(self) -> bool:
        return self.path == self.frames[0].file.path

    @property
    def title(self) -> str:
        exam = self.exam
        words = [exam.modality, "" if exam.series_number is None else str(exam.series_number), exam.series_description]
        return _one_line(" ".join(words) + (f", {self.detail}" if self.detail else ""))

    @property
    def patient(self) -> str:
        name = _one_line(self.exam.patient_name.partition("=")[0].replace("^", " "))
        number = _one_line(self.exam.patient_id)
        return f"{name} ({number})" if name and number and name != number else name or number or "Unnamed patient"

    @property
    def examination(self) -> str:
        day = re.sub(r"^(\d{4})\.?(\d\d)\.?(\d\d)$", r"\1-\2-\3", self.exam.study_date)
        return _one_line(f"{day if day[:4].isdigit() else ''} {self.exam.study_description}") or "Undated study"

    @cached_property
    def references(self) -> list[tuple[str, int]]:
        """Each frame's instance UID and its index there. Files without a UID of their own get one from their order."""
        files = list(dict.fromkeys(frame.file for frame in self.frames))
        distinct = len({file.sop_uid for file in files if file.sop_uid}) == len(files)
        names = {file: valid_uid(file.sop_uid if distinct else f"{self.exam} {at}") for at, file in enumerate(files)}
        return [(names[frame.file], frame.index) for frame in self.frames]

    @cached_property
    def uids(self) -> frozenset[str]:
        """All by which a segmentation can refer to it."""
        return frozenset(
            [valid_uid(self.exam.series_uid or f"series of {self.exam}"), *(name for name, _ in self.references)]
        )

    def state(self) -> tuple[int, int]:
        """Two numbers that stay the same while the fingerprint does, and cost one look at the disk."""
        file = self.frames[len(self.frames) // 2].file
        with blaming(file.path, "cannot be opened"):
            modified = file.path.stat().st_mtime_ns
        return len(self.frames) * file.layout.rows * file.layout.columns, modified ^ zlib.crc32(self._identifiers)

    @cached_property
    def _identifiers(self) -> bytes:
        slices = [(frame.file.sop_uid, frame.index, frame.position) for frame in self.frames]
        return repr([self.exam.series_uid, slices]).encode()

    def fingerprint(self) -> str:
        """Of its UIDs, its positions and its middle frame's values, so a lossless copy has the same."""
        middle = self.open().read(len(self.frames) // 2)
        return hashlib.blake2b(self._identifiers + middle.astype("<f4").tobytes(), digest_size=12).hexdigest()

    @cached_property
    def geometry(self) -> Geometry | None:
        """None without positions, and for one plane over time."""
        first = self.frames[0]
        if not (is_placed(first) and first.spacing):
            return None
        along_row, down = (axis / np.linalg.norm(axis) for axis in np.reshape(np.array(first.orientation), (2, 3)))
        origins, normal = np.array([frame.position for frame in self.frames]), np.cross(along_row, down)
        if len(origins) > 1 and np.diff(origins @ normal).min() <= 0.01:
            return None
        thick = normal * first.thickness if first.thickness else None
        return Geometry(origins, down * first.spacing[0], along_row * first.spacing[1], thick, self.exam.space)

    def open(self) -> Image:
        source, geometry, middle = DicomSource(self.frames), self.geometry, self.frames[len(self.frames) // 2]
        file, count = middle.file, len(self.frames)
        between = float(geometry.depths[-1]) / (count - 1) if geometry and geometry.even and count > 1 else None
        row_mm, col_mm = middle.spacing or (None, None)
        return Image(
            source,
            self.path.name if self.in_one_file and not self.detail else self.title,
            self.path,
            (between, row_mm, col_mm),
            source.rgb,
            file.layout.photometric_interpretation == "MONOCHROME1",
            self.exam.modality,
            geometry,
            file.unit,
            None if source.rgb else middle.window,
            file.frame_seconds if count > 1 else None,
            file.burned_in,
            tuple(filter(None, [file.note, _gap_note(geometry)])),
        )

    def header(self) -> Tags:
        with blaming(path := self.frames[0].file.path, "is a damaged DICOM file"):
            return read_tags(path)


def series_of(image: Image) -> Series | None:
    """The DICOM frames that an image was opened from."""
    source = getattr(image.source, "origin", image.source)
    return Series(source.frames) if isinstance(source, DicomSource) else None


def valid_uid(text: str) -> str:
    """The UID itself or, in place of what an anonymiser spoiled, a valid one that is always the same."""
    return text if len(text) <= 64 and re.fullmatch(uid.RE_VALID_UID, text) else uid.generate_uid(entropy_srcs=[text])


def _one_line(text: str) -> str:
    """Without what would make it a path."""
    return " ".join(re.sub(r"[\x00-\x1f/\\]", " ", text).split())


def _gap_note(geometry: Geometry | None) -> str:
    if not geometry or geometry.even:
        return ""
    gaps = np.diff(geometry.depths)
    at = int(np.abs(gaps - geometry.usual_gap).argmax())
    cause = "Slices may be missing" if gaps[at] > 1.9 * geometry.usual_gap else "The slices are unevenly spaced"
    where = f"{gaps[at]:.4g} mm lie between slices {at + 1} and {at + 2}"
    return f"{cause}: {where}, and mostly {geometry.usual_gap:.4g} mm."


def sort_files(paths: Iterable[Path], tick: Callable[[], object]) -> tuple[list[Series], list[FileError]]:
    """The images in those files, by patient, study and series, and why the other files are none."""
    frames: list[Frame] = []
    others: list[FileError] = []
    for path in paths:
        tick()
        try:
            frames += read_frames(path)
        except FileError as error:
            others.append(error.with_traceback(None))
    found = [Series(*stack) for stack in stacks(frames)]
    return sorted(found, key=_order), others


def _order(series: Series) -> tuple[object, ...]:
    exam = series.exam
    number = series.frames[0].file.number if series.in_one_file else 0
    return series.patient.casefold(), exam.study_date, exam.study_uid, exam.series_number or 0, exam.series_uid, number
