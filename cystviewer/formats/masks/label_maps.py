"""Reading masks that are arrays with a value for each segment: pictures, NIfTI, NRRD and 3D Slicer's .seg.nrrd."""

import io
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL.PngImagePlugin import PngImageFile

from cystviewer.core import FileError, Image, Segment
from cystviewer.formats import volumes
from cystviewer.formats.limits import MASK_VALUES, check_count
from cystviewer.formats.masks.files import MaskFile, Note, hex_colour, on_grid
from cystviewer.formats.masks.gathering import gathered
from cystviewer.formats.references import ImageRef, stem
from cystviewer.formats.texts import label_of

SHADED_FROM, MOST_SHADES = 100, 12
"""A picture whose values reach the first is for the eye, and with more values than the second they are no classes."""


def read_picture(path: Path, label: str) -> MaskFile:
    picture = ImageRef(path).open()

    def place(image: Image, note: Note) -> list[Segment]:
        on_grid(path, [], picture.shape, None, image, note)
        pixels = _opaque(path, picture.pixels)
        if len(np.unique(pixels[:, ::4, ::4])) > MOST_SHADES and _look_alike(pixels, image.pixels):
            raise FileError(path, "is a copy of the image itself, and not a mask")
        return _named(label, _by_value(path, [pixels], picture.shape, note))

    return MaskFile(path, place, picture.shape[:3])


def _look_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """They differ by no more than saving a picture again as JPEG would make them."""
    apart = first[0].mean(axis=2, dtype=np.float32) - second[0].mean(axis=2, dtype=np.float32)
    return bool(np.abs(cv2.blur(apart, (8, 8))).max() < 16)


def read_volume(path: Path, label: str) -> MaskFile:
    file = volumes.read_header(path)
    check_count(path, file.shape[0], MASK_VALUES, "layers of masks")

    def place(image: Image, note: Note) -> list[Segment]:
        layers = _by_value(path, map(file.voxels, range(file.shape[0])), file.shape[1:], note)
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
        dark, bright = np.count_nonzero(values < top / 4), np.count_nonzero(values > top * 0.75)
        if values.size - dark - bright > min(dark, bright) or (not dark and values.min() < top):
            raise FileError(path, "has shades all over, so it is a picture and not a mask")
    note(f"{path.name} has shades between inside and outside, and was cut at one half.")
    return (values > top / 2).view(np.uint8)


def _by_value(path: Path, layers: Iterable[np.ndarray], shape: Sequence[int], note: Note) -> list[dict[str, Segment]]:
    """For each layer, one segment for each value or colour but black."""
    found: list[dict[str, Segment]] = []

    def parts() -> Iterator[tuple[tuple[int, tuple[float, ...]], Segment]]:
        for at, pixels in enumerate(layers):
            found.append({})
            yield from (((at, value), part) for value, part in _parts(path, _hardened(path, pixels, note)))

    for (at, value), one in sorted(gathered(parts(), shape).items()):
        found[at]["/".join(f"{part:g}" if part % 1 else f"{part:.0f}" for part in value)] = one
    return found


def _parts(path: Path, pixels: np.ndarray) -> Iterator[tuple[tuple[float, ...], Segment]]:
    """Each value or colour on each frame."""
    colour = pixels.shape[3] == 3 and pixels.dtype.kind == "u"
    codes = pixels.astype(np.int64) @ [2**32, 2**16, 1] if colour else pixels[..., 0]

    def value(code: Any) -> tuple[float, ...]:
        return (code >> 32, code >> 16 & 0xFFFF, code & 0xFFFF) if colour else (code,)

    whole = Segment.at("", codes != 0, (0, 0, 0), codes.shape, shared=True)
    if whole.crop.size and (inside := codes[whole.extent][whole.crop]).min() == inside.max():
        yield value(inside[0].item()), whole
        return
    seen = set[float]()
    for frame, values in enumerate(codes):
        used = Segment.at("", values[None] != 0, (frame, 0, 0), codes.shape)
        own = set(np.unique(block := codes[used.extent]).tolist()) - {0}
        if len(seen := seen | own) > MASK_VALUES:
            raise FileError(path, f"has over {MASK_VALUES} different values, so it is a picture and not a mask")
        yield from ((value(code), used.with_block(block == code)) for code in own)


def _named(label: str, layers: list[dict[str, Segment]]) -> list[Segment]:
    """A value has one name in every file. 1, and a lone colour or bright value, are the plain label."""
    return [
        replace(one, label=" ".join([label, *[f"layer {number}"] * (len(layers) > 1), *[value] * (not plain)]))
        for number, layer in enumerate(layers, 1)
        for value, one in layer.items()
        for plain in [value == "1" or (len(layer) == 1 and ("/" in value or float(value) >= SHADED_FROM))]
    ]


def _as_slicer_names(path: Path, fields: Mapping[str, str], layers: list[dict[str, Segment]]) -> Iterator[Segment]:
    """Files from before Slicer 4.11 have a layer for each segment, and name neither layers nor values."""
    for number in itertools.takewhile(lambda at: f"Segment{at}_ID" in fields, itertools.count()):
        name, colour, layer, value = (
            fields.get(f"Segment{number}_{key}") for key in ("Name", "Color", "Layer", "LabelValue")
        )
        found = layers[int(layer or number)]
        if one := found.get(value) if value else next(iter(found.values()), None):
            shares = list(map(float, (colour or "").split()))
            yield replace(one, label=label_of(name, f"{stem(path.name)} {number + 1}"), colour=hex_colour(shares))
