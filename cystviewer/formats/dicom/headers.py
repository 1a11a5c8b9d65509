"""What one file's header says of its frames. No pixel is read."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import uid

from cystviewer.core import FileError
from cystviewer.core.errors import blaming
from cystviewer.formats.dicom.parsing import read_header
from cystviewer.formats.dicom.tags import Tags, tag
from cystviewer.formats.limits import COORDINATE, FRAMES, check_count, check_read

PIXEL_TAGS = {tag(keyword): keyword for keyword in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")}
PHASES = {
    "echo": ("EchoNumbers", "EffectiveEchoTime", "EchoTime"),
    "type": ("FrameType", "ImageType"),
    "b": ("DiffusionBValue",),
    "phase": ("TemporalPositionIndex", "TemporalPositionIdentifier"),
    "acquisition": ("AcquisitionNumber",),
    "trigger": ("NominalCardiacTriggerDelayTime", "TriggerTime"),
}
"""What can tell apart the volumes of one series, with the tags that say it."""
_CENTIMETRES, _TWO_D = 3, 1


class NotAnImage(FileError):
    def __init__(self, path: Path, kind: str, holds_outlines: bool) -> None:
        advice = "; open its images, and then import it" if holds_outlines else ""
        super().__init__(path, f"is a DICOM {kind}, not an image{advice}")
        self.holds_outlines = holds_outlines


class Exam(NamedTuple):
    """What a series' files share."""

    patient_id: str
    patient_name: str
    study_uid: str
    study_date: str
    study_description: str
    series_uid: str
    series_number: int | None
    series_description: str
    modality: str
    space: str


class Layout(NamedTuple):
    """The names are pydicom's options for decoding."""

    transfer_syntax_uid: str
    rows: int
    columns: int
    samples_per_pixel: int
    photometric_interpretation: str
    planar_configuration: int
    bits_allocated: int
    bits_stored: int
    pixel_representation: int
    number_of_frames: int
    pixel_keyword: str
    pixel_vr: str | None


@dataclass(frozen=True, slots=True, eq=False)
class File:
    path: Path
    exam: Exam
    layout: Layout
    offset: int
    """Where the pixel data's value begins."""
    sop_class: str
    sop_uid: str
    number: int
    has_lut: bool
    unit: str
    frame_seconds: float | None
    burned_in: bool
    """Text such as the patient's name may be among its pixels."""
    note: str


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    file: File
    index: int
    position: tuple[float, ...] | None
    orientation: tuple[float, ...] | None
    spacing: tuple[float, ...] | None
    """Between rows, and between columns."""
    thickness: float | None
    rescale: tuple[float, float]
    window: tuple[float, float] | None
    phases: tuple[object, ...]


def read_frames(path: Path) -> list[Frame]:
    """Raises `NotAnImage` for a report, a segmentation and the like."""
    found: list[tuple[str, str | None]] = []

    def at_pixels(key: int, kind: str | None, _: int) -> bool:
        if (keyword := PIXEL_TAGS.get(int(key))) is not None:
            found.append((keyword, kind))
        return keyword is not None

    with blaming(path, "is a damaged DICOM file"), path.open("rb") as stream:
        meta, tags, syntax = read_header(path, stream, at_pixels)
        sop_class = tags.text("SOPClassUID") or meta.text("MediaStorageSOPClassUID")
        _refuse_other_objects(path, sop_class, tags, bool(found))
        layout = _layout(path, tags, syntax, *found[-1])
        return _frames(path, tags, layout, stream.tell() + (12 if layout.pixel_vr else 8), sop_class)


def _refuse_other_objects(path: Path, sop_class: str, tags: Tags, has_pixels: bool) -> None:
    outlines = tags.text("Modality") in ("SEG", "RTSTRUCT") and not (has_pixels and "SegmentSequence" not in tags)
    if outlines or not has_pixels:
        name = uid.UID_dictionary.get(sop_class, ("",))[0]
        if not outlines and (not sop_class or "Image Storage" in name):
            raise FileError(path, "is a DICOM file that is cut short or damaged: it has no pixels")
        kind = re.sub(r"\bSR\b", "structured report", name.replace(" Storage", "")) or "object of a private kind"
        raise NotAnImage(path, kind, outlines)


def _layout(path: Path, tags: Tags, syntax: str, keyword: str, kind: str | None) -> Layout:
    bits, samples = tags.whole("BitsAllocated"), tags.whole("SamplesPerPixel", 1)
    layout = Layout(
        syntax,
        tags.whole("Rows"),
        tags.whole("Columns"),
        samples,
        tags.text("PhotometricInterpretation").upper() or ("RGB" if samples == 3 else "MONOCHROME2"),
        tags.whole("PlanarConfiguration"),
        bits,
        min(tags.whole("BitsStored") or bits, bits),
        tags.whole("PixelRepresentation"),
        max(tags.whole("NumberOfFrames"), 1),
        keyword,
        kind,
    )
    if min(layout.rows, layout.columns, bits) < 1 or samples not in (1, 3):
        raise ValueError("its rows, columns, samples or bits are not stated rightly")
    check_count(path, layout.number_of_frames, FRAMES, "frames")
    check_read(path, 1, layout.rows, layout.columns, 1)
    return layout


def _frames(path: Path, tags: Tags, layout: Layout, offset: int, sop_class: str) -> list[Frame]:
    each = tags.frames()
    modality = tags.text("Modality").upper() or "OT"
    spacing, note = _calibration(tags, each[0], layout)
    series_number = tags.number("SeriesNumber")
    exam = Exam(
        tags.text("PatientID"),
        tags.text("PatientName"),
        tags.text("StudyInstanceUID"),
        tags.text("StudyDate"),
        tags.text("StudyDescription"),
        tags.text("SeriesInstanceUID"),
        None if series_number is None else int(series_number),
        tags.text("SeriesDescription"),
        modality,
        tags.text("FrameOfReferenceUID"),
    )
    in_hu = modality == "CT" and "RescaleIntercept" in each[0] and each[0].text("RescaleType") in ("", "HU")
    times, rate = tags.numbers("FrameTime") or tags.numbers("FrameTimeVector")[1:], tags.number("CineRate")
    seconds = sum(times) / len(times) / 1000 if times else rate and 1 / rate
    burned = tags.text("BurnedInAnnotation").upper()
    file = File(
        path,
        exam,
        layout,
        offset,
        sop_class,
        tags.text("SOPInstanceUID"),
        tags.whole("InstanceNumber"),
        "ModalityLUTSequence" in tags or layout.photometric_interpretation == "PALETTE COLOR",
        "HU" if in_hu and layout.samples_per_pixel == 1 else "",
        seconds if seconds and seconds > 0 else None,
        modality == "US" or burned == "YES",
        note,
    )
    count = layout.number_of_frames
    if len(each) == count:
        return [_frame(file, at, own, spacing, own.numbers("ImagePositionPatient")) for at, own in enumerate(each)]
    if places := _dose_positions(tags, count):
        return [_frame(file, at, each[0], spacing, place) for at, place in enumerate(places)]
    first = _frame(file, 0, each[0], spacing, ())
    return [replace(first, index=at) for at in range(count)]


def _dose_positions(tags: Tags, count: int) -> list[tuple[float, ...]]:
    """Without functional groups, only a dose grid says where each of its frames lies."""
    first, axes, offsets = map(
        tags.numbers, ("ImagePositionPatient", "ImageOrientationPatient", "GridFrameOffsetVector")
    )
    if (len(first), len(axes), len(offsets)) != (3, 6, count):
        return []
    return list(map(tuple, first + np.outer(np.subtract(offsets, offsets[0]), np.cross(axes[:3], axes[3:]))))


def _frame(file: File, index: int, tags: Tags, spacing: tuple[float, ...] | None, position: tuple[float, ...]) -> Frame:
    axes = tags.numbers("ImageOrientationPatient")
    placed = len(position) == 3 and is_orientation(axes) and "MOSAIC" not in tags.text("ImageType")
    centre, width = tags.number("WindowCenter"), tags.number("WindowWidth")
    thickness = abs(tags.number("SliceThickness") or 0)
    return Frame(
        file,
        index,
        position if placed else None,
        axes if placed else None,
        spacing,
        thickness if thickness > 1 / COORDINATE else None,
        (tags.number("RescaleSlope") or tags.number("DoseGridScaling") or 1, tags.number("RescaleIntercept") or 0),
        (centre - width / 2, centre + width / 2) if centre is not None and width and width > 0 else None,
        tuple(
            next((tags.text(key) if name == "type" else tags.number(key) for key in keys if key in tags), None)
            for name, keys in PHASES.items()
        ),
    )


def is_orientation(axes: tuple[float, ...]) -> bool:
    """Two directions of about unit length, at about a right angle."""
    if len(axes) != 6:
        return False
    a, b, c, d, e, f = axes
    return max(abs(a * a + b * b + c * c - 1), abs(d * d + e * e + f * f - 1), abs(a * d + b * e + c * f)) < 0.1


def tissue_regions(tags: Tags) -> list[Tags]:
    """The calibrated pictures on an ultrasound screen, without its traces."""
    return [
        one
        for one in tags.items("SequenceOfUltrasoundRegions")
        if one.whole("RegionSpatialFormat") == _TWO_D
        and one.whole("PhysicalUnitsXDirection") == one.whole("PhysicalUnitsYDirection") == _CENTIMETRES
    ]


def _calibration(tags: Tags, frame: Tags, layout: Layout) -> tuple[tuple[float, ...] | None, str]:
    """The mm between rows and between columns, and what a reader should know of them."""
    regions = tissue_regions(tags)
    scales = [
        scale
        for one in regions
        if min(scale := tuple(10 * abs(one.number(f"PhysicalDelta{axis}") or 0) for axis in "YX")) > 1 / COORDINATE
    ]
    if scales:
        reach = max(
            max(one.whole("RegionLocationMaxX1") / layout.columns, one.whole("RegionLocationMaxY1") / layout.rows)
            for one in regions
        )
        if reach > 1.1:
            return None, "The picture was resized after it was calibrated, so sizes are in pixels."
        if not np.allclose(scales, scales[0], rtol=0.002):
            return None, "Parts of the picture have different scales, so sizes are in pixels."
        return scales[0], ""
    at_detector = "Sizes are those at the detector, which are larger than in the patient."
    for keyword, note in (("PixelSpacing", ""), ("ImagerPixelSpacing", at_detector)):
        if len(spacing := frame.numbers(keyword)) == 2 and min(spacing) > 1 / COORDINATE:
            return spacing, note
    return None, ""
