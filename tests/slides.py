"""A drawn whole slide, with eggs on the seams and corners of the scan's tiles."""

import itertools
from functools import cache

import cv2
import imagecodecs
import numpy as np
import tifffile

from cystviewer import Box
from cystviewer.analysis.detection import Case, score
from cystviewer_pinworm.dense import KNOWN_LENGTH
from cystviewer_pinworm.slides import TILE
from cystviewer_pinworm.synthesis import drawing
from cystviewer_pinworm.synthesis.demo import lay_egg

EGG, UM, SIDE, PATCH = 110, 0.5, 512, 256
SEAM = round(TILE * EGG / KNOWN_LENGTH)
GLASS = np.array((228, 230, 224), np.float32)


def places(side):
    """On the first seams, on each corner along the diagonal, and at the slide's own corners."""
    corners = [(at, at) for at in range(SEAM, side - 400, SEAM)]
    seams = [(SEAM, 700), (900, SEAM), (SEAM + 30, 1500), (SEAM - 25, 1900), (1024, 1024)]
    return [*corners, *seams, (130, 130), (side - 130, side - 130)]


@cache
def _egg(number):
    """As a share of the light. Eight look-alikes take turns."""
    light = np.zeros((PATCH, PATCH), np.float32)
    box = lay_egg(np.random.default_rng(number + 20), light, np.full(2, PATCH / 2), EGG)
    return np.exp(light), box


@cache
def _tape():
    """Mirrored, so that its copies meet without an edge."""
    quarter = np.exp(0.3 * drawing.tape(np.random.default_rng(3), (SIDE // 2, SIDE // 2)))
    return np.block([[quarter, quarter[:, ::-1]], [quarter[::-1], quarter[::-1, ::-1]]])


def _tiles(side, shrink, eggs, taped):
    @cache
    def ground(is_tape):
        small = cv2.resize(_tape(), (SIDE // shrink,) * 2, interpolation=cv2.INTER_AREA)
        return np.tile(small, (shrink, shrink)) if is_tape else np.ones((SIDE, SIDE), np.float32)

    def packed(light):
        return imagecodecs.jpeg8_encode((light[..., None] * GLASS).clip(0, 255).astype(np.uint8), level=90)

    plain, half = {one: packed(ground(one)) for one in (False, True)}, PATCH // 2
    for top, left in itertools.product(range(0, side // shrink, SIDE), repeat=2):
        is_tape, start = top * shrink < taped * side, np.array((left, top)) * shrink
        near = np.flatnonzero(((eggs > start - half) & (eggs < start + SIDE * shrink + half)).all(axis=1))
        light = ground(is_tape)
        for at in near:
            small = cv2.resize(_egg(at % 8)[0], (PATCH // shrink,) * 2, interpolation=cv2.INTER_AREA)
            shift = np.column_stack([np.eye(2), (eggs[at] - half - start) / shrink])
            light = light * cv2.warpAffine(small, shift, (SIDE, SIDE), borderValue=1)
        yield packed(light) if len(near) else plain[is_tape]


def write_slide(path, side, pyramid=True, taped=0.0, calibrated=True):
    """Its eggs. That share of it, from the top, has tape; the rest is blank glass."""
    eggs, shrinks = (
        np.array(places(side)),
        [one for one in (1, 4, 16, 64) if side // one > 1000 and (pyramid or one == 1)],
    )
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for shrink in shrinks:
            size = {"resolution": (1e4 / UM / shrink,) * 2, "resolutionunit": "CENTIMETER"} if calibrated else {}
            place = {"subifds": len(shrinks) - 1 or None} if shrink == 1 else {"subfiletype": 1}
            layout = {"shape": (side // shrink, side // shrink, 3), "dtype": np.uint8, "tile": (SIDE, SIDE)}
            file.write(_tiles(side, shrink, eggs, taped), compression="jpeg", metadata=None, **layout, **size, **place)
    return [
        Box.around(np.add(_egg(at % 8)[1].corners, np.tile(one - PATCH // 2, 2)), label="pinworm_egg")
        for at, one in enumerate(eggs)
    ]


def tally(truth, boxes):
    counts = score([Case("", truth, boxes)]).counts[0.8]
    return counts.matched, counts.missed, counts.false
