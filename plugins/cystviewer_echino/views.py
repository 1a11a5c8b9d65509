"""Pictures of a cyst: for the reader, and as the networks see it."""

import cv2
import numpy as np

from cystviewer.analysis.display import fitted, to_uint8
from cystviewer.analysis.planes import planes_of
from cystviewer.analysis.regions import resized
from cystviewer.core import Image, Region, Segment
from cystviewer_echino.surroundings import Surroundings, has_hu, widest_frame

SIDE = 224
CT_WINDOW = (-40.0, 180.0)
MARGIN = 0.2
"""Of a cyst's longer side, at each edge of its close-up."""


def _grey(image: Image, frame: int) -> np.ndarray:
    """It does not follow the file's window or the reader's, so that all images are seen alike."""
    values = image.read(frame)
    if has_hu(image):
        return to_uint8(values[..., 0], limits=CT_WINDOW)
    flat = np.nan_to_num(values.mean(axis=2, dtype=np.float32))
    low, high = (0, 255) if values.dtype == np.uint8 else np.percentile(flat, (0.5, 99.8)).tolist()
    return to_uint8(flat, image.inverted, (low, max(high, low + 1e-9)))


def view(image: Image, frame: int, segment: Segment | None = None, side: int = SIDE) -> tuple[np.ndarray, Region]:
    """A square grey picture and its place: the cyst with a margin, or else the slice without its black border."""
    picture, (_, rows, cols, _) = _grey(image, frame), image.shape
    if segment:
        left, top, width, height = cv2.boundingRect(segment.on_frame(frame).view(np.uint8))
        across, down = (max(4, round(MARGIN * max(width, height))),) * 2
    else:
        lit = cv2.morphologyEx((picture > 20).view(np.uint8), cv2.MORPH_OPEN, np.ones((max(rows, cols) // 50 + 1,) * 2))
        left, top, width, height = cv2.boundingRect(lit) if lit.mean() > 0.05 else (0, 0, cols, rows)
        across = down = 0
    region = Region(
        max(0, left - across), max(0, top - down), min(cols, left + width + across), min(rows, top + height + down)
    )
    cut = np.ascontiguousarray(picture[region.slices])
    larger = max(cut.shape) < side
    return cv2.resize(cut, (side, side), interpolation=cv2.INTER_CUBIC) if larger else resized(cut, side, side), region


def close_up(image: Image, segment: Segment) -> np.ndarray:
    return view(image, widest_frame(segment), segment)[0]


def upright(image: Image, picture: np.ndarray, side: int) -> np.ndarray:
    """A part of a slice, turned as the window shows it."""
    return fitted(np.ascontiguousarray(planes_of(image)[0].turned(picture)), side)


def enhanced(near: Surroundings) -> np.ndarray:
    """The widest slice, with the content's own range of values stretched and its thin lines strengthened.

    A line is where the slice curves much more across than along. Noise curves alike both ways, and so gains little.
    """
    values, core = near.values[near.widest], near.depth[near.widest] > near.depth.max() / 8
    sigma = float(np.clip(0.9 / near.pixel_mm, 1, 12))
    lowest, lower, usual, higher, highest = np.percentile(values[core], (5, 25, 50, 75, 95)).tolist()
    spread = min(highest - lowest, max(4 * (higher - lower), (highest - lowest) / 10)) + 1e-6  # calcium must not set it
    smooth = cv2.GaussianBlur(values.clip(usual - 1.5 * spread, usual + 1.5 * spread), (0, 0), sigma)
    wider = cv2.GaussianBlur(smooth, (0, 0), sigma)
    xx, yy, xy = (cv2.Sobel(wider, cv2.CV_32F, *order, scale=0.25) for order in ((2, 0), (0, 2), (1, 1)))
    lines = -np.sign(xx + yy) * np.minimum(np.hypot(xx - yy, 2 * xy), np.abs(xx + yy))
    sharper = smooth + 2 * sigma**2 * lines
    low, high = np.percentile(sharper[core], (2, 99))
    more = max(0, 7 * near.noise - (high - low)) / 2  # plain fluid stays plain, and its noise is not stretched
    return to_uint8(sharper, limits=(low - more, high + more + 1e-6))


def painted(near: Surroundings, regions: list[Segment], hu: bool) -> np.ndarray:
    """The widest slice, with the regions tinted."""
    values, frame = near.values[near.widest], int(near.frames[near.widest])
    limits = CT_WINDOW if hu else (float(values.min()), float(np.percentile(values, 99.5)) + 1e-6)
    picture = to_uint8(values, limits=limits)[..., None].repeat(3, axis=2)
    for one in regions:
        mask = one.on_frame(frame)[near.corner[0] :, near.corner[1] :][: len(values), : values.shape[1]]
        picture[mask] = 0.55 * picture[mask] + 0.45 * np.array(list(bytes.fromhex(str(one.colour)[1:])))
    return picture
