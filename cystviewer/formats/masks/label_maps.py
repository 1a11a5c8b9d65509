"""Masks as arrays with a value for each segment: pictures, NIfTI, NRRD and 3D Slicer's .seg.nrrd."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cystviewer.core import FileError, Image, Segment
from cystviewer.core.segment import extent_of
from cystviewer.formats import volumes
from cystviewer.formats.boxes.sets import label_of
from cystviewer.formats.masks.files import MAX_SEGMENTS, MaskFile, Note, colour_shares, hex_colour, on_grid
from cystviewer.formats.references import ImageRef, stem


def read_picture(path: Path, label: str) -> MaskFile:
    picture = ImageRef(path).open()

    def place(image: Image, note: Note) -> list[Segment]:
        on_grid(path, [], picture.shape, None, image, note)
        return _named(label, [_by_value(path, picture.pixels)])

    return MaskFile(path, place, picture.shape[:3])


def read_volume(path: Path, label: str) -> MaskFile:
    file = volumes.read_header(path)

    def place(image: Image, note: Note) -> list[Segment]:
        layers = [_by_value(path, file.voxels(part)) for part in range(file.shape[0])]
        segments = list(_as_slicer_names(path, layers)) if "Segment0_ID" in file.fields else _named(label, layers)
        return on_grid(path, segments, file.shape[1:], file.geometry, image, note)

    return MaskFile(path, place, file.shape[1:4], file.geometry)


def _by_value(path: Path, pixels: np.ndarray) -> dict[str, Segment]:
    """One segment for each value or colour but black."""
    if pixels.shape[3] == 3 and pixels.dtype.kind == "u":
        codes = pixels.astype(np.int64) @ [2**32, 2**16, 1]
        spell = lambda code: f"{code >> 32}/{code >> 16 & 0xFFFF}/{code & 0xFFFF}"  # noqa: E731
    else:
        codes, spell = np.nan_to_num(pixels[..., 0]) if pixels.dtype.kind == "f" else pixels[..., 0], "{:g}".format
    parts: dict[float, list[Segment]] = {}
    for frame, values in enumerate(codes):
        used = Segment.at("", values[None] != 0, (frame, 0, 0), codes.shape)
        found = np.unique(block := codes[used.extent]).tolist()
        if len(parts.keys() | set(found) - {0}) > MAX_SEGMENTS:
            raise FileError(path, f"has over {MAX_SEGMENTS} different values, so it is a picture and not a mask")
        for value in filter(None, found):
            parts.setdefault(value, []).append(used.with_block(block == value))
    return {spell(value): Segment.joined("", parts[value], codes.shape) for value in sorted(parts)}


def _named(label: str, layers: list[dict[str, Segment]]) -> list[Segment]:
    return [
        replace(one, label=" ".join([label, *[f"layer {number}"] * (len(layers) > 1), *[value] * (len(layer) > 1)]))
        for number, layer in enumerate(layers, 1)
        for value, one in layer.items()
    ]


def _as_slicer_names(path: Path, layers: list[dict[str, Segment]]) -> Iterator[Segment]:
    """Files from before Slicer 4.11 have a layer for each segment, and name neither layers nor values."""
    with path.open("rb") as file:  # pynrrd drops what is not ASCII
        head = b"".join(itertools.takewhile(re.compile(rb"\S").match, file)).decode(errors="replace")
    fields = dict(re.findall(r"^(\w+):=(.*?)\r?$", head, re.MULTILINE))
    for number in itertools.takewhile(lambda at: f"Segment{at}_ID" in fields, itertools.count()):
        name, colour, layer, value = (
            fields.get(f"Segment{number}_{key}") for key in ("Name", "Color", "Layer", "LabelValue")
        )
        found = layers[int(layer or number)]
        if one := found.get(value) if value else next(iter(found.values()), None):
            shares = list(map(float, (colour or "").split()))
            yield replace(one, label=label_of(name, f"{stem(path.name)} {number + 1}"), colour=hex_colour(shares))


def label_map(segments: Sequence[Segment], values: Sequence[int], shape: Sequence[int]) -> np.ndarray:
    """Where segments overlap the smaller one shows, so a follicle stays inside its ovary."""
    voxels = np.zeros(shape[:3], np.min_scalar_type(max(values, default=1)))
    for segment, value in sorted(zip(segments, values, strict=True), key=lambda pair: -np.count_nonzero(pair[0].crop)):
        voxels[segment.extent][segment.crop] = value
    return voxels


def slicer_bytes(segments: Sequence[Segment], image: Image) -> bytes:
    """A .seg.nrrd file on the image's grid. Segments that overlap get layers of their own."""
    layers: list[list[Segment]] = [[]]
    fields = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for number, segment in enumerate(segments):
        free = (
            at
            for at, layer in enumerate(layers)
            if len(layer) < 255 and not any((other.read(segment.extent) & segment.crop).any() for other in layer)
        )
        if (at := next(free, len(layers))) == len(layers):
            layers.append([])
        layers[at].append(segment)
        sides = extent_of(segment.origin, segment.crop.shape)[::-1]
        own = {
            "ID": f"Segment_{number + 1}",
            "Name": label_of(segment.label),
            "NameAutoGenerated": "0",
            "Color": " ".join(f"{share:.6g}" for share in colour_shares(segment.colour)),
            "ColorAutoGenerated": "0",
            "Layer": str(at),
            "LabelValue": str(len(layers[at])),
            "Extent": " ".join(f"{side.start} {side.stop - 1}" for side in sides),
        }
        fields |= {f"Segment{number}_{key}": value for key, value in own.items()}
    maps = [label_map(layer, range(1, len(layer) + 1), image.shape) for layer in layers]
    return volumes.nrrd_bytes(np.stack(maps, axis=-1) if len(maps) > 1 else maps[0], image, fields)
