"""COCO's masks: run lengths down the columns, or polygons."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from cystviewer.analysis.drawing import polygon
from cystviewer.core import Segment
from cystviewer.formats.boxes.sets import FlatMask
from cystviewer.formats.limits import FRAME_PIXELS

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


def decode(segmentation: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A (rows, cols) mask."""
    if shape[0] * shape[1] > FRAME_PIXELS:
        raise ValueError("has a mask that is too large")
    if isinstance(segmentation, list):
        rings = (np.reshape(np.array(ring, float), (-1, 2))[:, ::-1] - 0.5 for ring in segmentation)
        return np.logical_or.reduce([polygon(ring, shape) for ring in rings])
    runs = _runs(counts) if isinstance(counts := segmentation["counts"], str) else list(map(int, counts))
    if tuple(segmentation["size"]) != tuple(shape) or sum(runs) != shape[0] * shape[1] or min(runs) < 0:
        raise ValueError(f"has a mask that is not of its size, {shape[1]} × {shape[0]}")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(shape, order="F")


def area(encoded: dict[str, Any]) -> int:
    return sum(_runs(encoded["counts"])[1::2])


def segments(masks: Iterable[FlatMask], shape: tuple[int, ...]) -> list[Segment]:
    """An image's outlines, on a stack of that shape."""
    parts = defaultdict(list)
    for at, (box, segmentation, number) in enumerate(masks):
        flat = Segment.at("", decode(segmentation, shape[1:3])[None], (box.frame, 0, 0), shape)
        parts[box.label, box.score, -1 - at if number is None else number].append(flat)
    return [Segment.joined(label, some, shape, score=score) for (label, score, _), some in parts.items()]


def _runs(text: str) -> list[int]:
    runs: list[int] = []
    value = shift = 0
    for code in (byte - _ZERO for byte in text.encode()):
        value, shift = value | code % _MORE << shift, shift + _BITS
        if shift > 64:
            raise ValueError("has a mask whose runs are not valid")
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
