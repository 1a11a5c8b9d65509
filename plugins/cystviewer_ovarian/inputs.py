"""From a frame to what the networks see, with or without the marks that a sonographer left on it."""

import cv2
import numpy as np

from cystviewer.analysis.regions import resized
from cystviewer_ovarian.gtf.cpu import filtered
from cystviewer_ovarian.gtf.weights import Filter

SIDE = 256
DENOISER = Filter(sigma=2.0, step=1, guide_blur=1.0, guide_width=14.0, residual_width=60.0, iterations=2)
"""The weights were trained on its output, so it does not follow the `gtf` model's defaults."""


def channels(picture: np.ndarray) -> np.ndarray:
    """8-bit grey or RGB as (SIDE, SIDE, 2): the grey image and its GTF. It is stretched to a square."""
    grey = resized(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) if picture.ndim == 3 else picture, SIDE, SIDE)
    return np.dstack([grey, filtered(grey, DENOISER).round().astype(np.uint8)])


def marks(picture: np.ndarray) -> np.ndarray:
    """Calipers, dotted lines, pointers and notes: thin things that are coloured, or whiter than tissue around them."""
    colours = np.atleast_3d(picture)
    brightest, scale = colours.max(axis=2), max(picture.shape[:2]) / 448
    chroma = brightest - colours.min(axis=2)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(15 * scale) | 1,) * 2)
    raised, tinted = (cv2.morphologyEx(one, cv2.MORPH_TOPHAT, disc) for one in (brightest, chroma))
    steep = cv2.morphologyEx(brightest, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 130
    found = ((tinted > 16) & (raised > 20)) | ((brightest > 200) & (raised > 70) & steep)
    filled = cv2.morphologyEx(found.astype(np.uint8), cv2.MORPH_CLOSE, disc) & (brightest > 200) | found
    return cv2.dilate(filled, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(7 * scale) | 1,) * 2))


def without_marks(picture: np.ndarray) -> np.ndarray:
    """In grey, with each mark filled from around it."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) if picture.ndim == 3 else picture
    return cv2.inpaint(grey, marks(picture), 3, cv2.INPAINT_TELEA)
