"""Finding the picture on an ultrasound screen, among the text, bars and borders around it."""

import cv2
import numpy as np

from cystviewer.analysis.display import grey
from cystviewer.core import Image

WORKING_SIDE = 240
TEXT_SHARE = 1 / 16
"""Of the screen's shorter side. No line of text is as tall, and every scan is taller."""


def scan_area(image: Image, within: np.ndarray | None = None) -> np.ndarray:
    """A (rows, cols) mask of the fan or fans. It is empty if nothing looks like one.

    Speckle is the only thing on the screen that varies from pixel to pixel over a large area without a break.
    """
    frames = np.unique(np.linspace(0, image.shape[0] - 1, 6).astype(int)).tolist()
    pixels = np.max([grey(image, frame) for frame in frames], axis=0)
    rim = np.percentile(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), (25, 50))
    background = rim[1] if rim[1] - rim[0] <= 2 and rim[1] < 40 else np.percentile(pixels[::3, ::3], 1)
    varies = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    flat = cv2.morphologyEx((~varies).astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 7), np.uint8)) > 0
    textured = (cv2.medianBlur(pixels, 3) > background + 2) & ~flat & (True if within is None else within)
    smaller = min(1, WORKING_SIDE / min(pixels.shape))
    shares = cv2.resize(textured * np.uint8(255), None, fx=smaller, fy=smaller, interpolation=cv2.INTER_AREA)
    side = max(3, round(min(shares.shape) * TEXT_SHARE)) | 1
    dense = cv2.blur(shares, (side // 4 | 1,) * 2, borderType=cv2.BORDER_REPLICATE) > 0.7 * 255
    solid = cv2.morphologyEx(
        dense.view(np.uint8), cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    )
    count, parts, facts, centres = cv2.connectedComponentsWithStats(solid)
    area = np.zeros(pixels.shape, np.uint8)
    is_banner = facts[:, cv2.CC_STAT_WIDTH] > 6 * facts[:, cv2.CC_STAT_HEIGHT]
    if (sizes := facts[:, cv2.CC_STAT_AREA] * (np.arange(count) > 0) * ~is_banner).any():
        # A large cyst cuts off the tissue under the probe, which is small but lies in line with the rest.
        left, _, width, *_ = facts[sizes.argmax()]
        in_line = np.abs(centres[:, 0] - left - width / 2) < width / 5
        kept = sizes >= sizes.max() / np.where(in_line, 50, 8)
        hull = cv2.convexHull(cv2.findNonZero(kept[parts].view(np.uint8)))
        cv2.fillConvexPoly(area, ((hull + 0.5) / smaller).astype(np.int32), 1)
    return (area > 0) & (True if within is None else within)
