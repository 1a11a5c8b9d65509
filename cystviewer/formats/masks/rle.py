"""COCO's masks: run lengths down the columns, or polygons."""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from cystviewer.core import Segment
from cystviewer.formats.boxes.sets import FlatMask
from cystviewer.formats.masks.contours import check_area, filled
from cystviewer.formats.masks.gathering import gathered

_ZERO, _MORE, _SIGN, _BITS = ord("0"), 0x20, 0x10, 5


def encode(mask: np.ndarray) -> dict[str, Any]:
    """As compressed runs, since polygons cannot hold a hole. Later runs are differences from two before."""
    flat = mask.ravel(order="F")
    runs = np.diff(np.flatnonzero(np.diff(flat, prepend=False)), prepend=0, append=flat.size)
    text = bytearray()
    for value in np.concatenate([runs[:3], runs[3:] - runs[1:-2]]).tolist():
        while not -_SIGN <= value < _SIGN:
            text.append(_ZERO + _MORE + value % _MORE)
            value >>= _BITS
        text.append(_ZERO + value % _MORE)
    return {"size": list(mask.shape), "counts": text.decode()}


def decode(segmentation: Any, shape: tuple[int, ...], frame: int = 0) -> Segment:
    """On that frame of a stack. The work is that of the mask's own part of the image, which may be a whole slide."""
    if not 0 <= frame < shape[0]:
        raise ValueError(f"it is on frame {frame}, which the image lacks")
    if isinstance(segmentation, list):
        rings = [np.reshape(np.array(ring, float), (-1, 2))[:, ::-1] - 0.5 for ring in segmentation if ring]
        whole = gathered(((0, filled([ring], frame, shape)) for ring in rings), shape)
        return whole[0] if whole else Segment.joined("", (), shape)
    rows, cols = shape[1:3]
    runs = _runs(counts) if isinstance(counts := segmentation["counts"], str) else list(map(int, counts))
    if tuple(map(int, segmentation["size"])) != (rows, cols) or sum(runs) != rows * cols or min(runs) < 0:
        raise ValueError(f"it is not of the image's size, {cols} × {rows}")
    before, after = runs[0] // rows, runs[-1] // rows if len(runs) % 2 and runs[1:] else 0
    runs[0] -= before * rows
    runs[-1] -= after * rows
    check_area(rows, cols - before - after)
    block = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape((rows, cols - before - after), order="F")
    return Segment.at("", block[None], (frame, 0, before), shape)


def area(encoded: dict[str, Any]) -> int:
    return sum(_runs(encoded["counts"])[1::2])


def segments(masks: Iterable[FlatMask], shape: tuple[int, ...]) -> list[Segment]:
    """An image's outlines, on a stack of that shape."""
    parts = (
        ((box.label, box.score, -1 - at if number is None else number), decode(segmentation, shape, box.frame))
        for at, (box, segmentation, number, _) in enumerate(masks)
    )
    return [replace(one, label=label, score=score) for (label, score, _), one in gathered(parts, shape).items()]


def _runs(text: str) -> list[int]:
    runs: list[int] = []
    value = shift = 0
    for code in (byte - _ZERO for byte in text.encode()):
        value, shift = value | code % _MORE << shift, shift + _BITS
        if shift > 64:
            raise ValueError("its runs are not valid")
        if not code & _MORE:
            runs.append(value - (bool(code & _SIGN) << shift) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def is_outline(segmentation: Any) -> bool:
    """Box tools give a box's own four corners as its polygon, which is no outline."""
    if not isinstance(segmentation, list):
        return bool(segmentation)
    corners = [set(zip(ring[::2], ring[1::2], strict=False)) for ring in segmentation if isinstance(ring, list)]
    return len(corners) > 1 or any(
        len(one) > 2 and one != set(itertools.product(*map(set, zip(*one, strict=True)))) for one in corners
    )
