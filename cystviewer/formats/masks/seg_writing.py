"""Writing DICOM SEG: one bit a voxel, each frame at its source's own position, and empty frames left out."""

import itertools
from collections.abc import Sequence
from datetime import datetime
from importlib.metadata import version
from typing import Any

import cv2
import numpy as np
from pydicom import Dataset, config, uid
from pydicom.datadict import dictionary_VR
from pydicom.valuerep import format_number_as_ds, validate_value

from cystviewer.core import Segment
from cystviewer.formats.dicom.series import Series, valid_uid
from cystviewer.formats.dicom.tags import Tags, tag
from cystviewer.formats.dicom.writing import file_bytes, item
from cystviewer.formats.masks.files import NOTHING, colour_shares
from cystviewer.formats.masks.seg_reading import LAB_START, LAB_STEPS

_COPIED = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
    "StudyDescription",
)


def _code(value: str, scheme: str, meaning: str) -> list[Dataset]:
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def _decimals(values: Sequence[float]) -> list[str]:
    return [format_number_as_ds(float(value)) for value in values]


def _line(text: str) -> str:
    """As DICOM's LO allows it."""
    return " ".join(text.replace("\\", "/").split()).encode()[:64].decode(errors="ignore")


def _valid(tags: Tags, keyword: str) -> str:
    """What an anonymiser left invalid, such as a date of `***`, becomes empty."""
    try:
        validate_value(dictionary_VR(keyword), text := tags.text(keyword), config.RAISE)
    except ValueError:
        return ""
    return "" if "\\" in text or (keyword == "PatientSex" and text not in ("M", "F", "O")) else text


def seg_bytes(segments: Sequence[Segment], series: Series, reader: str) -> bytes:
    """It keeps its source's patient and study, as a PACS needs them to file it."""
    source, exam, layout, now = series.header(), series.exam, series.frames[0].file.layout, datetime.now()
    shape = (len(series.frames), layout.rows, layout.columns)
    segments = [one for one in segments if one.crop.size] or [
        Segment(NOTHING, np.zeros((1, 1, 1), bool), (0, 0, 0), shape)
    ]
    frames = [
        (number, frame)
        for number, one in enumerate(segments, 1)
        for frame in (np.flatnonzero(one.crop.any(axis=(1, 2))) + one.origin[0]).tolist() or [0]
    ]
    instances = {name: frame.file.sop_class for (name, _), frame in zip(series.references, series.frames, strict=True)}
    dataset = item(
        SpecificCharacterSet="ISO_IR 192",
        **{keyword: _valid(source, keyword) for keyword in _COPIED},
        SOPClassUID=uid.SegmentationStorage,
        SOPInstanceUID=uid.generate_uid(None),
        StudyInstanceUID=valid_uid(exam.study_uid or f"study of {exam}"),
        SeriesInstanceUID=uid.generate_uid(None),
        Modality="SEG",
        SeriesNumber=1000 + abs(exam.series_number or 0) % 10**6,
        InstanceNumber=1,
        SeriesDescription=_line(f"Segmentation of {series.title}"),
        Manufacturer="CystViewer",
        ManufacturerModelName="CystViewer",
        DeviceSerialNumber="none",
        SoftwareVersions=version("cystviewer"),
        ContentDate=f"{now:%Y%m%d}",
        ContentTime=f"{now:%H%M%S}",
        ContentLabel="SEGMENTATION",
        ContentDescription="For research use, not a medical device",
        ContentCreatorName=_line(reader).replace("=", "-"),
        ImageType=["DERIVED", "PRIMARY"],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        Rows=layout.rows,
        Columns=layout.columns,
        BitsAllocated=1,
        BitsStored=1,
        HighBit=0,
        PixelRepresentation=0,
        LossyImageCompression="01" if source.text("LossyImageCompression") == "01" else "00",
        SegmentationType="BINARY",
        SegmentsOverlap="UNDEFINED" if len(segments) > 1 else "NO",
        SegmentSequence=[_description(number, one) for number, one in enumerate(segments, 1)],
        ReferencedSeriesSequence=[
            item(
                SeriesInstanceUID=valid_uid(exam.series_uid or f"series of {exam}"),
                ReferencedInstanceSequence=[_reference(kind, name) for name, kind in instances.items()],
            )
        ],
        NumberOfFrames=len(frames),
        PerFrameFunctionalGroupsSequence=[_frame_groups(series, number, frame) for number, frame in frames],
        **_placement(series),
    )
    dataset.add_new("PixelData", "OB", _packed(segments, frames))
    return file_bytes(dataset)


def _packed(segments: Sequence[Segment], frames: list[tuple[int, int]]) -> bytes:
    """Eight frames at a time, which always end on a whole byte."""
    planes = (segments[number - 1].on_frame(at) for number, at in frames)
    groups = iter(lambda: list(itertools.islice(planes, 8)), [])
    data = b"".join(np.packbits(np.concatenate(group), bitorder="little").tobytes() for group in groups)
    return data + b"\0" * (len(data) % 2)


def _description(number: int, segment: Segment) -> Dataset:
    lab = cv2.cvtColor(np.array([[colour_shares(segment.colour)]], np.float32), cv2.COLOR_RGB2Lab)[0, 0]
    tissue = ("85756007", "SCT", "Tissue")  # a label is free text, so no narrower code is claimed
    return item(
        SegmentNumber=number,
        SegmentLabel=_line(segment.label),
        SegmentAlgorithmType="SEMIAUTOMATIC" if segment.suggested_by else "MANUAL",
        **({"SegmentAlgorithmName": _line(segment.suggested_by)} if segment.suggested_by else {}),
        SegmentedPropertyCategoryCodeSequence=_code(*tissue),
        SegmentedPropertyTypeCodeSequence=_code(*tissue),
        RecommendedDisplayCIELabValue=((lab - LAB_START) / LAB_STEPS).round().clip(0, 0xFFFF).astype(int).tolist(),
    )


def _reference(sop_class: str, name: str, **others: Any) -> Dataset:
    kind = sop_class if uid.UID(sop_class, config.IGNORE).is_valid else uid.SecondaryCaptureImageStorage
    return item(ReferencedSOPClassUID=kind, ReferencedSOPInstanceUID=name, **others)


def _frame_groups(series: Series, number: int, at: int) -> Dataset:
    frame = series.frames[at]
    source = _reference(
        frame.file.sop_class,
        series.references[at][0],
        **({"ReferencedFrameNumber": frame.index + 1} if frame.file.layout.number_of_frames > 1 else {}),
        SpatialLocationsPreserved="YES",
        PurposeOfReferenceCodeSequence=_code("121322", "DCM", "Source image for image processing operation"),
    )
    content = item(DimensionIndexValues=[number, at + 1])
    groups = item(
        DerivationImageSequence=[
            item(SourceImageSequence=[source], DerivationCodeSequence=_code("113076", "DCM", "Segmentation"))
        ],
        FrameContentSequence=[content],
        SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
    )
    if series.geometry and frame.position:
        groups.PlanePositionSequence = [item(ImagePositionPatient=_decimals(frame.position))]
    else:
        content.FrameLabel = f"Frame {at + 1}"
    return groups


def _placement(series: Series) -> dict[str, Any]:
    """An ultrasound has no frame of reference, and its frames are known by number alone."""
    geometry, first, organisation = series.geometry, series.frames[0], uid.generate_uid(None)
    second = ("ImagePositionPatient", "PlanePositionSequence") if geometry else ("FrameLabel", "FrameContentSequence")
    shared, measures = Dataset(), Dataset()
    found: dict[str, Any] = {
        "SharedFunctionalGroupsSequence": [shared],
        "DimensionOrganizationSequence": [item(DimensionOrganizationUID=organisation)],
        "DimensionIndexSequence": [
            item(
                DimensionOrganizationUID=organisation, DimensionIndexPointer=tag(key), FunctionalGroupPointer=tag(group)
            )
            for key, group in (("ReferencedSegmentNumber", "SegmentIdentificationSequence"), second)
        ],
    }
    if not (geometry and first.orientation and first.spacing):
        return found | {"PatientOrientation": ""}
    measures.PixelSpacing, shared.PixelMeasuresSequence = _decimals(first.spacing), [measures]
    gap = geometry.depths[-1] / (len(geometry.depths) - 1) if len(geometry.depths) > 1 else geometry.usual_gap
    measures.SliceThickness = format_number_as_ds(round(float(gap if geometry.even else geometry.usual_gap), 6))
    if geometry.even:
        measures.SpacingBetweenSlices = measures.SliceThickness
    shared.PlaneOrientationSequence = [item(ImageOrientationPatient=_decimals(first.orientation))]
    return found | {
        "FrameOfReferenceUID": valid_uid(geometry.space or f"space of {series.exam}"),
        "PositionReferenceIndicator": "",
    }
