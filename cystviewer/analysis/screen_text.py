"""Telling the scan on a picture of a scanner's screen from the writing around it."""

from typing import NamedTuple

import cv2
import numpy as np

from cystviewer.analysis.display import grey
from cystviewer.analysis.scan_area import TEXT_SHARE, scan_area
from cystviewer.core import Image, Region

DARK, DARK_SHARE, LIGHT = 60, 0.06, 140
"""At least that share of a screen's rim is dark, and most of it is not light. A bright field is passed over."""
CONTRAST, PLAIN = 50, 7
"""Writing stands out by the first, and the ground beside it varies by less than the second."""
SMALLEST_TEXT = 5
LINE_STROKES, WORD_STROKES = 6, 3
"""That a row of pixels crosses. Specks in a row can pass for a short word, so one counts only beside a scan."""
SMALLEST_SCAN = 0.1
"""Of the picture. What is smaller may be a clump of debris in a dark field."""


class Screen(NamedTuple):
    """Both are (rows, cols) masks."""

    scan: np.ndarray
    writing: np.ndarray


def ultrasound_screen(image: Image, within: np.ndarray | None = None) -> Screen:
    """Of an image that is known to be one. Its scan is empty if nothing looks like one."""
    banners, lines, _ = _marks(grey(image))
    return Screen(scan_area(image, ~banners if within is None else within & ~banners), lines)


def found_screen(image: Image) -> Screen | None:
    """Of a plain picture, if it shows a screen with writing. With no scan beside the writing, all counts as scan."""
    sample = grey(image, 0, image.level_for(1 / 8))[::4, ::4]
    rim = np.ones(sample.shape, bool)
    rim[tuple(slice(side // 12 + 1, -(side // 12) - 1) for side in sample.shape)] = False
    if np.mean(sample[rim] < DARK) < DARK_SHARE or np.median(sample) > LIGHT:
        return None
    banners, lines, words = _marks(grey(image))
    if not (written := lines | words).any():
        return None
    if (scan := scan_area(image, ~banners)).mean() >= SMALLEST_SCAN and (written & ~scan).any():
        return Screen(scan, lines)
    return Screen(np.ones_like(lines), lines) if lines.any() else None


def _marks(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Masks of the banners, of the lines of writing, and of what may be short words."""
    rows, (banners, lines, words) = _banners(pixels), np.zeros((3, *pixels.shape), bool)
    banners[rows] = True
    words[rows] = np.abs(pixels[rows] - np.median(pixels[rows], axis=1, keepdims=True)) > CONTRAST
    for place, strokes in _writing(pixels, rows):
        (lines if strokes >= LINE_STROKES else words)[place.slices] = True
    return banners, lines, words


def _banners(pixels: np.ndarray) -> np.ndarray:
    """For each row, whether it is of a light bar from side to side, whose writing would pass for speckle."""
    ground = np.median(pixels, axis=1)
    alike, end = np.abs(pixels - ground[:, None]) <= 3, max(1, pixels.shape[1] // 25)
    bars = (ground >= DARK / 2) & (alike.mean(axis=1) > 0.5) & alike[:, :end].any(axis=1) & alike[:, -end:].any(axis=1)
    return bars & (bars.mean() < 1 / 3)  # more are the ground of the whole picture


def _writing(pixels: np.ndarray, banners: np.ndarray) -> list[tuple[Region, float]]:
    """Each place, with a margin, and its number of strokes.

    Its ground is plain, and dark or a banner, which that of debris on a slide is not.
    """
    tallest = max(24, round(min(pixels.shape) * TEXT_SHARE * 1.5))
    stroke, found = np.ones((tallest // 3 | 1,) * 2, np.uint8), []
    for kind in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT):
        ink = (cv2.morphologyEx(pixels, kind, stroke) > CONTRAST).view(np.uint8)
        joined = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, stroke[:1])
        for x, y, width, height, filled in cv2.connectedComponentsWithStats(joined)[2][1:].tolist():
            if not (SMALLEST_TEXT <= height <= tallest and width >= 1.3 * height and filled > 0.4 * width * height):
                continue
            strokes = np.median(np.count_nonzero(np.diff(ink[y : y + height, x : x + width], prepend=0) == 1, axis=1))
            beside = [row for row in (y - 2, y + height + 1) if 0 <= row < len(pixels)]
            if strokes >= WORD_STROKES and any(_is_ground(pixels[row, x : x + width], banners[row]) for row in beside):
                place = Region(max(0, x - 2 * height), max(0, y - 3), x + width + 2 * height, y + height + 3)
                found.append((place, float(strokes)))
    return found


def _is_ground(values: np.ndarray, in_a_banner: bool) -> bool:
    low, high = np.percentile(values, (25, 75))
    return bool(high - low < PLAIN and (high < DARK or in_a_banner))
