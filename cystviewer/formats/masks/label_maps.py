"""Masks as arrays with a value for each segment: pictures, NIfTI, NRRD and 3D Slicer's .seg.nrrd."""

import io
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL.PngImagePlugin import PngImageFile

from cystviewer.core import FileError, Image, Segment
from cystviewer.core.segment import extent_of
from cystviewer.formats import volumes
from cystviewer.formats.boxes.sets import label_of
from cystviewer.formats.limits import check_count
from cystviewer.formats.masks.files import MAX_SEGMENTS, MaskFile, Note, colour_shares, hex_colour, on_grid
from cystviewer.formats.references import ImageRef, stem

SHADED_FROM, MOST_SHADES = 100, 12
"""A picture whose values reach the first is for the eye, and with more values than the second they are no classes."""


def read_picture(path: Path, label: str) -> MaskFile:
    picture = ImageRef(path).open()

    def place(image: Image, note: Note) -> list[Segment]:
        on_grid(path, [], picture.shape, None, image, note)
        return _named(label, [_by_value(path, _hardened(path, _opaque(path, picture.pixels), note))])

    return MaskFile(path, place, picture.shape[:3])


def read_volume(path: Path, label: str) -> MaskFile:
    file = volumes.read_header(path)
    check_count(path, file.shape[0], MAX_SEGMENTS, "layers of masks")

    def place(image: Image, note: Note) -> list[Segment]:
        layers = [_by_value(path, _hardened(path, file.voxels(part), note)) for part in range(file.shape[0])]
        segments = (
            list(_as_slicer_names(path, file.fields, layers)) if "Segment0_ID" in file.fields else _named(label, layers)
        )
        return on_grid(path, segments, file.shape[1:], file.geometry, image, note)

    return MaskFile(path, place, file.shape[1:4], file.geometry)


def _opaque(path: Path, pixels: np.ndarray) -> np.ndarray:
    """Drawing programs keep a mask in the alpha channel, on any colour."""
    if (
        path.suffix.lower() != ".png"
        or not (picture := PngImageFile(io.BytesIO(path.read_bytes()))).has_transparency_data
    ):
        return pixels
    alpha = np.asarray(picture.convert("RGBA"))[None, ..., 3:]
    if alpha.min() == alpha.max():
        return pixels
    return pixels * (alpha > alpha.max() / 2) if pixels[alpha[..., 0] == alpha.max()].any() else alpha


def _hardened(path: Path, pixels: np.ndarray, note: Note) -> np.ndarray:
    """Probabilities, and the shades that JPEG or resizing leave along an edge, are cut at one half."""
    if pixels.dtype.kind == "f":
        values = np.nan_to_num(pixels)
        if np.array_equal(values, values.round()) or values.min() < 0 or values.max() > 1:
            return values
        top = 1.0
    elif volumes.is_volume(path) or pixels.max() < SHADED_FROM:
        return pixels
    else:
        values, top = pixels.max(axis=3, keepdims=True), float(pixels.max())
        if len(np.unique(values)) <= MOST_SHADES and path.suffix.lower() not in (".jpg", ".jpeg"):
            return pixels
        if np.count_nonzero(np.abs(values - top / 2) < top / 4) > np.count_nonzero(values > top * 0.75):
            raise FileError(path, "has shades all over, so it is a picture and not a mask")
    note(f"{path.name} has shades between inside and outside, and was cut at one half.")
    return (values > top / 2).view(np.uint8)


def _by_value(path: Path, pixels: np.ndarray) -> dict[str, Segment]:
    """One segment for each value or colour but black."""
    if pixels.shape[3] == 3 and pixels.dtype.kind == "u":
        codes = pixels.astype(np.int64) @ [2**32, 2**16, 1]
        spell = lambda code: f"{code >> 32}/{code >> 16 & 0xFFFF}/{code & 0xFFFF}"  # noqa: E731
    else:
        codes, spell = pixels[..., 0], "{:g}".format
    whole = Segment.at("", codes != 0, (0, 0, 0), codes.shape, shared=True)
    if whole.crop.size and (inside := codes[whole.extent][whole.crop]).min() == inside.max():
        return {spell(inside[0].item()): whole}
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
    """A value has one name in every file. 1, and a lone colour or bright value, are the plain label."""
    return [
        replace(one, label=" ".join([label, *[f"layer {number}"] * (len(layers) > 1), *[value] * (not plain)]))
        for number, layer in enumerate(layers, 1)
        for value, one in layer.items()
        for plain in [value == "1" or (len(layer) == 1 and ("/" in value or float(value) >= SHADED_FROM))]
    ]


def _as_slicer_names(path: Path, fields: dict[str, str], layers: list[dict[str, Segment]]) -> Iterator[Segment]:
    """Files from before Slicer 4.11 have a layer for each segment, and name neither layers nor values."""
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
