"""Finding the writing on a picture of a scanner's screen, where nothing but the pixels says that it is one."""

import cv2
import numpy as np

from cystviewer.analysis.display import grey
from cystviewer.analysis.scan_area import TEXT_SHARE, scan_area
from cystviewer.core import Image

DARK, DARK_SHARE = 60, 0.12
"""A screen has at least this share of pixels under that value. A bright field has not, and is looked at no further."""
CONTRAST, PLAIN = 50, 7
"""Writing stands out by the first, and the ground beside a line of it varies by less than the second."""
SMALLEST_TEXT, FEWEST_STROKES = 5, 6
SMALLEST_SCAN = 0.1
"""Of the picture. What is smaller may be a clump of debris in a dark field."""


def unwritten_area(image: Image) -> np.ndarray | None:
    """A (rows, cols) mask of what can be passed on, or None for a picture that is no screen with writing.

    That is the scan area less any writing or, where no scan stands on a dark ground, all but the writing.
    """
    if np.mean(grey(image, 0, image.level_for(1 / 8))[::4, ::4] < DARK) < DARK_SHARE:
        return None
    if not (written := text_lines(pixels := grey(image))).any():
        return None
    area = scan_area(image)
    if area.mean() < SMALLEST_SCAN or not (written & ~area).any() or np.median(pixels[~area]) >= DARK:
        return ~written
    return area & ~written


def text_lines(pixels: np.ndarray) -> np.ndarray:
    """A mask of the lines of light or dark writing on a plain ground, with a margin."""
    tallest = max(24, round(min(pixels.shape) * TEXT_SHARE * 1.5))
    stroke, found = np.ones((tallest // 3 | 1,) * 2, np.uint8), np.zeros(pixels.shape, bool)
    for kind in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT):
        ink = (cv2.morphologyEx(pixels, kind, stroke) > CONTRAST).view(np.uint8)
        joined = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((1, tallest // 3 | 1), np.uint8))
        for x, y, width, height, filled in cv2.connectedComponentsWithStats(joined)[2][1:].tolist():
            if not (SMALLEST_TEXT <= height <= tallest and width >= 2 * height and filled > 0.4 * width * height):
                continue
            strokes = np.count_nonzero(np.diff(ink[y : y + height, x : x + width], prepend=0) == 1, axis=1)
            beside = [row for row in (y - 2, y + height + 1) if 0 <= row < len(pixels)]
            plain = min((np.ptp(np.percentile(pixels[row, x : x + width], (25, 75))) for row in beside), default=0)
            if np.median(strokes) >= FEWEST_STROKES and plain < PLAIN:
                found[max(0, y - 3) : y + height + 3, max(0, x - 2 * height) : x + width + 2 * height] = True
    return found
