"""Reading DICOM SEG, and finding what a SEG or RTSTRUCT was drawn on."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from pydicom import uid
from pydicom.pixels import iter_pixels

from cystviewer.core import FileError, Geometry, Image, Segment
from cystviewer.core.geometry import SAME_MM
from cystviewer.formats.dicom.parsing import read_dataset, read_tags
from cystviewer.formats.dicom.series import series_of, valid_uid
from cystviewer.formats.dicom.tags import Tags
from cystviewer.formats.limits import check_read
from cystviewer.formats.masks.files import MaskFile, Note, by_position, checked, hex_colour, on_grid
from cystviewer.formats.masks.gathering import gathered
from cystviewer.formats.masks.rtstruct import structures
from cystviewer.formats.texts import label_of

LAB_STEPS, LAB_START = np.array([100, 255, 255]) / 0xFFFF, np.array([0, -128, -128])
"""How DICOM keeps CIELab in 16 bits."""


def read_dicom(path: Path) -> MaskFile:
    tags = read_tags(path)
    if is_seg := "SegmentSequence" in tags:
        series, space = tags.items("ReferencedSeriesSequence"), tags.text("FrameOfReferenceUID")
    elif "StructureSetROISequence" in tags:
        spaces = tags.items("ReferencedFrameOfReferenceSequence")
        studies = [one for space in spaces for one in space.items("RTReferencedStudySequence")]
        series = [one for study in studies for one in study.items("RTReferencedSeriesSequence")]
        space = next((one.text("FrameOfReferenceUID") for one in spaces), "")
    else:
        raise FileError(path, "is DICOM, but no segmentation (SEG) or structure set (RTSTRUCT)")
    instances = [
        one
        for each in series
        for key in ("ReferencedInstanceSequence", "ContourImageSequence")
        for one in each.items(key)
    ]
    named = [one.text("SeriesInstanceUID") for one in series] + [
        one.text("ReferencedSOPInstanceUID") for one in instances
    ]
    uids = frozenset(map(valid_uid, filter(None, named)))

    def place(image: Image, note: Note) -> list[Segment]:
        own = series_of(image)
        refers = bool(own and uids & own.uids)
        if not refers and space and image.geometry and image.geometry.space not in ("", space):
            raise FileError(
                path, f"was drawn on another examination than {image.name}: their frames of reference differ"
            )
        return _seg(path, tags, image, refers, note) if is_seg else structures(path, tags, image, note)

    return MaskFile(path, place, uids=uids, space=space)


def _seg(path: Path, tags: Tags, image: Image, refers: bool, note: Note) -> list[Segment]:
    """Frames may be sparse and in any order, so each is placed by itself."""
    shape, frames = (1, tags.whole("Rows"), tags.whole("Columns")), tags.frames()
    check_read(path, *shape, 1)
    geometries = _frame_geometries(frames, image, refers)
    inside, drawn = defaultdict[int, float](float), Counter[int]()

    def parts() -> Iterator[tuple[int, Segment]]:
        for frame, geometry, values in zip(frames, geometries, _pixels(path, shape, len(frames)), strict=True):
            for number, mask in _frame_masks(tags, frame, values):
                if not (part := Segment.from_mask("", mask)).crop.size:
                    continue
                drawn[number] += (count := int(np.count_nonzero(part.crop)))
                if geometry and image.geometry:
                    part, share = by_position(part, geometry, image)
                    inside[number] += count * share
                    yield number, part
                else:
                    on_grid(path, [], (image.shape[0], *shape[1:]), None, image, note)
                    inside[number] += count
                    origin = (_referenced_frame(path, frame, image), *part.origin[1:])
                    yield number, Segment.at("", part.crop, origin, image.shape)

    found = sorted(gathered(parts(), image.shape).items())
    described = {one.whole("SegmentNumber"): one for one in tags.items("SegmentSequence")}
    placed = [_described(one, described[number], number) for number, one in found]
    return checked(path, placed, [inside[number] / drawn[number] for number, _ in found], image, note)


def _pixels(path: Path, shape: tuple[int, int, int], count: int) -> Iterator[np.ndarray]:
    """One-bit frames follow each other without a break, even in the middle of a byte."""
    dataset, size = read_dataset(path, pixels=True), shape[1] * shape[2]
    if dataset.BitsAllocated != 1 or dataset.file_meta.get("TransferSyntaxUID") not in (
        None,
        *uid.UncompressedTransferSyntaxes,
    ):
        yield from iter_pixels(dataset)
        return
    packed = np.frombuffer(dataset.PixelData, np.uint8)
    for start in range(0, count * size, size):
        bits = np.unpackbits(packed[start // 8 : (start + size + 7) // 8], bitorder="little")
        yield bits[start % 8 :][:size].reshape(shape[1:])


def _frame_masks(tags: Tags, frame: Tags, values: np.ndarray) -> list[tuple[int, np.ndarray]]:
    kind = tags.text("SegmentationType")
    if kind == "LABELMAP":
        background = tags.whole("PixelPaddingValue")
        return [(number, values == number) for number in np.unique(values).tolist() if number != background]
    half = tags.whole("MaximumFractionalValue", 255) // 2 if kind == "FRACTIONAL" else 0
    return [(frame.whole("ReferencedSegmentNumber", 1), values > half)]


def _frame_geometries(frames: list[Tags], image: Image, refers: bool) -> list[Geometry | None]:
    axes, spacing = frames[0].numbers("ImageOrientationPatient"), frames[0].numbers("PixelSpacing")
    positions = [frame.numbers("ImagePositionPatient") for frame in frames]
    if not (image.geometry and len(axes) == 6 and len(spacing) == 2 and all(len(one) == 3 for one in positions)):
        return [None] * len(frames)
    along_row, down = (axis / np.linalg.norm(axis) for axis in np.reshape(axes, (2, 3)))
    normal = np.cross(along_row, down)
    gaps = np.diff(np.sort(np.array(positions) @ normal))
    stated = abs(frames[0].number("SpacingBetweenSlices") or frames[0].number("SliceThickness") or 1)
    # Slices can be thicker than their distance, and a frame must not spill onto its neighbours.
    same_series = np.diff(image.geometry.depths).tolist() if refers else []
    step = normal * min([stated, *gaps[gaps > SAME_MM].tolist(), *same_series])
    at = {one: Geometry(np.array([one]), down * spacing[0], along_row * spacing[1], step) for one in set(positions)}
    return [at[one] for one in positions]


def _referenced_frame(path: Path, frame: Tags, image: Image) -> int:
    """Without positions, as in ultrasound, a frame names the one that it was drawn on."""
    series = series_of(image)
    for source in frame.items("SourceImageSequence") if series else ():
        wanted = valid_uid(source.text("ReferencedSOPInstanceUID")), source.whole("ReferencedFrameNumber", 1) - 1
        if series and wanted in series.references:
            return series.references.index(wanted)
    if image.shape[0] == 1 and not series:
        return 0
    raise FileError(path, f"has no positions, and names no frame of {image.name}")


def _described(segment: Segment, tags: Tags, number: int) -> Segment:
    kinds = tags.items("SegmentedPropertyTypeCodeSequence")
    name = tags.text("SegmentLabel") or next((one.text("CodeMeaning") for one in kinds), "")
    colour = None
    if len(stored := tags.numbers("RecommendedDisplayCIELabValue")) == 3:
        lab = (stored * LAB_STEPS + LAB_START).astype(np.float32)
        colour = hex_colour(cv2.cvtColor(lab[None, None], cv2.COLOR_Lab2RGB)[0, 0])
    helped = tags.text("SegmentAlgorithmType") in ("AUTOMATIC", "SEMIAUTOMATIC")
    helper = label_of(tags.text("SegmentAlgorithmName"), "another program") if helped else None
    return replace(segment, label=label_of(name, f"segment {number}"), colour=colour, suggested_by=helper)
