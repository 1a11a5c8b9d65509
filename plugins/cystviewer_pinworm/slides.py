"""Scanning a whole slide, tile by tile."""

from collections.abc import Callable

import cv2
import numpy as np

from cystviewer.analysis.display import shown_region
from cystviewer.analysis.regions import Tile, resized, tiles, whole
from cystviewer.core import Image
from cystviewer.core.ahead import ahead
from cystviewer.models import Context
from cystviewer_pinworm.dense import merged
from cystviewer_pinworm.sightings import Sightings

TILE, HEAT_SIDE = 1408, 2048
GLANCE_PX, BLANK = 14, 0.012
"""Glass is blank if, with the shortest object at that many pixels, no spot stands out by that share of the light."""


def is_blank(picture: np.ndarray) -> bool:
    values = picture.astype(np.float32)
    around = cv2.blur(values, (2 * GLANCE_PX + 1,) * 2)
    return bool((np.abs(cv2.blur(values, (2, 2)) - around) <= BLANK * around + 1).all())


def scan_slide(
    image: Image,
    frame: int,
    sought: tuple[float, float],
    scale: float,
    colour: bool,
    scan: Callable[[np.ndarray, Context], Sightings],
    context: Context,
) -> Sightings:
    """`scan` gets each tile at that scale. Tiles overlap by the longest object, so one of them sees each one whole."""
    (shortest, longest), side = sought, round(TILE * context.memory_share**0.5 / scale)
    parts, glance = tiles(whole(image), side, round(longest + 16 / scale)), min(scale, GLANCE_PX / shortest)
    cell = max(8 / scale, max(image.shape[1:3]) / HEAT_SIDE)
    heat, found, blank = (
        np.zeros(np.ceil(np.divide(image.shape[1:3], cell)).astype(int), np.float32),
        [np.zeros((0, 6))],
        0,
    )

    def read(tile: Tile) -> np.ndarray | None:
        """None for blank glass, which a pyramid shows without the tile being read."""
        if image.level_for(glance) > image.level_for(scale):
            small = shown_region(image, tile.region, glance, frame, colour)
            return None if is_blank(small) else shown_region(image, tile.region, scale, frame, colour)
        picture = shown_region(image, tile.region, scale, frame, colour)
        size = (max(1, round(one * glance / scale)) for one in picture.shape[1::-1])
        return None if is_blank(resized(picture, *size)) else picture

    pictures = ahead(read, parts)
    for at, ((core, region), picture) in enumerate(zip(parts, pictures, strict=True)):
        (part := context.part(at / len(parts), (at + 1) / len(parts))).progress(0)
        if picture is None:
            blank += 1
            continue
        seen, pixel = scan(picture, part), np.subtract(region[2:], region[:2]) / picture.shape[1::-1]
        boxes = seen.boxes * np.tile(pixel, 2) + region[:2] * 2
        # Two tiles can disagree on which side of the seam a centre lies, so both keep it, and they are merged.
        own = _within((boxes[:, :2] + boxes[:, 2:]) / 2, core, shortest / 4)
        found.append(np.column_stack([boxes, seen.scores, seen.labels])[own])
        rows, cols = np.nonzero(seen.heat > 0.05)
        places = ((np.column_stack([cols, rows]) + 0.5) * seen.cell[::-1] + seen.margin) * pixel + region[:2]
        inside = _within(places, core, 0)
        np.maximum.at(heat, tuple((places[inside, ::-1] // cell).astype(int).T), seen.heat[rows, cols][inside])
    if blank:
        context.note(f"{blank / len(parts):.0%} of the slide is blank glass, and was passed over.")
    table = _once(np.vstack(found), side, shortest / 2)
    return Sightings(table[:, :4], table[:, 4], heat, (cell, cell), 0, table[:, 5].astype(int))


def _within(points: np.ndarray, core: tuple[int, ...], slack: float) -> np.ndarray:
    return np.asarray(((points >= np.subtract(core[:2], slack)) & (points < np.add(core[2:], slack))).all(axis=1))


def _once(table: np.ndarray, side: int, reach: float) -> np.ndarray:
    """Rows of box, score and label, with those along each seam merged."""
    for axis in (0, 1):
        centres = (table[:, axis] + table[:, axis + 2]) / 2
        seams = np.round(centres / side)
        near = np.abs(centres - seams * side) < reach
        kept = [table[~near]]
        for seam, kind in np.unique(np.column_stack([seams, table[:, 5]])[near], axis=0):
            own = table[near & (seams == seam) & (table[:, 5] == kind)]
            boxes, scores = merged(own[:, :4], own[:, 4])
            kept.append(np.column_stack([boxes, scores, np.full(len(scores), kind)]))
        table = np.vstack(kept)
    return table
