"""Pixels as a person sees them, whatever their stored depth and polarity."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from cystviewer.analysis.planes import planes_of
from cystviewer.analysis.regions import read_scaled, resized, whole, widened
from cystviewer.core import Box, Image, Region
from cystviewer.core.image import SLIDE_PIXELS, ArraySource

PRESETS = {"liver": (60, 160), "soft tissue": (40, 400), "lung": (-600, 1500), "bone": (400, 1800), "brain": (40, 80)}
"""CT windows, as level and width in HU."""
CLOSE_UP = 1.3
"""The side of a close-up, in longer sides of its box."""


def value_range(pixels: np.ndarray) -> tuple[float, float]:
    """The values that show as black and white.

    Cameras put 10, 12 or 14 bits into 16-bit files without saying so, hence the smallest depth that fits.
    """
    if pixels.dtype == np.uint8:
        return 0, (255 if pixels[::16, ::16].max() > 1 or pixels.max() > 1 else 1)
    finite = pixels[np.isfinite(pixels)] if pixels.dtype.kind == "f" else pixels
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    if low >= 0 and high < 2**16:
        return 0, next(top for bits in (1, 8, 10, 12, 14, 16) if high <= (top := 2**bits - 1))
    return low, max(high, low + 1)


def display_range(image: Image, pixels: np.ndarray) -> tuple[float, float]:
    """The image's own window, or else one that suits these pixels of it."""
    if image.window:
        return image.window
    if image.rgb or pixels.dtype == np.uint8 or not (image.geometry or image.modality in ("CT", "MR", "PT")):
        return value_range(pixels)
    low, high = np.nan_to_num(np.percentile(np.nan_to_num(pixels), (0.5, 99.5))).tolist()
    if looks_like_ct(image, pixels):
        return preset_range("soft tissue")
    return (low, high) if high > low else value_range(pixels)


def looks_like_ct(image: Image, pixels: np.ndarray) -> bool:
    """NIfTI does not say that it is CT, but its air does."""
    return image.unit == "HU" or (not image.modality and -3100 < np.percentile(np.nan_to_num(pixels), 0.5) < -800)


def preset_range(name: str) -> tuple[float, float]:
    level, width = PRESETS[name]
    return level - width / 2, level + width / 2


def to_uint8(pixels: np.ndarray, inverted: bool = False, limits: tuple[float, float] | None = None) -> np.ndarray:
    low, high = limits or value_range(pixels)
    if pixels.dtype != np.uint8 or (low, high) != (0, 255):
        scaled = (pixels.astype(np.float32) - low) * (255 / (high - low))
        pixels = np.nan_to_num(scaled, copy=False).clip(0, 255).round().astype(np.uint8)
    return 255 - pixels if inverted else pixels


def shown(image: Image, frame: int = 0, level: int = 0) -> np.ndarray:
    """One frame in 8 bits: (rows, cols, 3) for RGB, else (rows, cols) with the channels averaged."""
    values = image.read(frame, level=level)
    pixels = to_uint8(values, image.inverted, display_range(image, values))
    if image.rgb:
        return np.ascontiguousarray(pixels)
    return np.ascontiguousarray(pixels[..., 0]) if pixels.shape[2] == 1 else pixels.mean(2).astype(np.uint8)


def grey(image: Image, frame: int = 0, level: int = 0) -> np.ndarray:
    """One frame as 8-bit (rows, cols)."""
    pixels = shown(image, frame, level)
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def shown_region(image: Image, region: Region, scale: float, frame: int = 0, colour: bool = True) -> np.ndarray:
    """As `shown` or `grey` gives it, of a part of the image at that scale."""
    part = replace(image, source=ArraySource(read_scaled(image, region, scale, frame), has_channels=True))
    return shown(part) if colour else grey(part)


def halvings(pixels: np.ndarray, side: int) -> list[np.ndarray]:
    """One 8-bit or 16-bit frame of (1, rows, cols, channels), and its halvings that are at least `side` long."""
    levels = [pixels]
    if len(pixels) == 1 and pixels.shape[3] in (1, 3) and pixels.dtype in (np.uint8, np.uint16):
        while max(size := np.floor_divide(levels[-1].shape[1:3], 2)) >= side and min(size):
            levels.append(resized(levels[-1][0], size[1], size[0]).reshape(1, *size, -1))
    return levels


def fitted(pixels: np.ndarray, side: int) -> np.ndarray:
    """Resized so that the longer side is `side`."""
    scale = side / max(pixels.shape[:2])
    return resized(pixels, max(1, round(pixels.shape[1] * scale)), max(1, round(pixels.shape[0] * scale)))


def close_up(pixels: np.ndarray, box: Box, side: int) -> np.ndarray:
    """A picture of the box and a little of its surroundings, from a frame as `shown` gives it."""
    (x, y), reach = box.centre, max(box.width, box.height, 8) * CLOSE_UP / 2
    rows, cols = pixels.shape[:2]
    x0, y0 = int(np.clip(x - reach, 0, cols - 1)), int(np.clip(y - reach, 0, rows - 1))
    return fitted(pixels[y0 : max(y0 + 1, round(y + reach)), x0 : max(x0 + 1, round(x + reach))], side)


def close_ups(image: Image, boxes: Sequence[Box], side: int) -> list[np.ndarray]:
    """`close_up` of each box, from one read of each frame at the smallest level that is sharp enough."""
    if image.is_slide:
        reaches = [round(max(box.width, box.height, 8) * CLOSE_UP / 2) for box in boxes]
        centres = [np.clip(box.centre, 0, np.subtract(image.shape[2:0:-1], 1)).astype(int).tolist() for box in boxes]
        return [
            shown_region(
                image, widened(Region(x, y, x + 1, y + 1), reach, whole(image)), side / (2 * reach + 1), box.frame
            )
            for box, reach, (x, y) in zip(boxes, reaches, centres, strict=True)
        ]
    level = image.level_for(min(1, side / CLOSE_UP / min(max(box.width, box.height, 1) for box in boxes)))
    scale = image.levels[level][2] / image.shape[2]
    frames = {frame: shown(image, frame, level) for frame in {box.frame for box in boxes}}
    return [close_up(frames[box.frame], Box.around(np.multiply(box.corners, scale)), side) for box in boxes]


def thumbnail(image: Image, side: int) -> np.ndarray:
    """Of a whole slide without a pyramid it shows the middle."""
    middle, (_, rows, cols, _) = image.shape[0] // 2, image.levels[-1]
    if image.is_slide and rows * cols > SLIDE_PIXELS:
        x, y = image.shape[2] // 2, image.shape[1] // 2
        return shown_region(image, widened(Region(x, y, x, y), 1000, whole(image)), side / 2000, middle)
    pixels = shown(image, middle, image.level_for(side / max(image.shape[1:3])))
    return fitted(np.ascontiguousarray(planes_of(image)[0].cut(lambda _: pixels[None], middle)), side)
