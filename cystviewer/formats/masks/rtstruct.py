"""Reading DICOM RTSTRUCT."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cystviewer.core import FileError, Geometry, Image, Segment
from cystviewer.formats.dicom.tags import Tags
from cystviewer.formats.masks.contours import filled
from cystviewer.formats.masks.files import Note, checked, hex_colour
from cystviewer.formats.masks.gathering import gathered
from cystviewer.formats.texts import label_of


def structures(path: Path, tags: Tags, image: Image, note: Note) -> list[Segment]:
    """A voxel is inside if its centre is inside an odd number of its slice's contours."""
    if not (geometry := image.geometry):
        raise FileError(path, f"is placed by patient positions, and {image.name} has none")
    names = {one.whole("ROINumber"): one.text("ROIName") for one in tags.items("StructureSetROISequence")}
    listed, shares = tags.items("ROIContourSequence"), list[float]()

    def parts() -> Iterator[tuple[int, Segment]]:
        for at, structure in enumerate(listed):
            contours = structure.items("ContourSequence")
            if closed := [one for one in contours if one.text("ContourGeometricType").startswith("CLOSED")]:
                by_frame = _by_frame(path, closed, geometry, image.name)
                shares.append(sum(map(len, by_frame.values())) / len(closed))
                yield from ((at, filled(rings, frame, image.shape)) for frame, rings in by_frame.items())
                if not by_frame:
                    yield at, Segment.joined("", (), image.shape)

    placed = []
    for at, one in gathered(parts(), image.shape).items():
        number, colour = listed[at].whole("ReferencedROINumber"), np.divide(listed[at].numbers("ROIDisplayColor"), 255)
        placed.append(replace(one, label=label_of(names.get(number), f"structure {number}"), colour=hex_colour(colour)))
    return checked(path, placed, shares, image, note)


def _by_frame(path: Path, contours: list[Tags], geometry: Geometry, name: str) -> dict[int, list[np.ndarray]]:
    """As (row, col) points. Those on a slice that the image lacks are left out."""
    found = defaultdict(list)
    for contour in contours:
        points = np.reshape(contour.numbers("ContourData"), (-1, 3))
        indices, depths = geometry.to_index(points), geometry.locate(points)[:, 0]
        if np.ptp(depths) > geometry.usual_gap / 2:
            raise FileError(path, f"was drawn on slices that lie at an angle to those of {name}")
        if abs(depths.mean() - geometry.depths[frame := int(indices[0, 0])]) <= min(geometry.usual_gap / 4, 1):
            found[frame].append(indices[:, 1:])
    return found
