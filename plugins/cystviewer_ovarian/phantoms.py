"""Drawn ultrasounds, for the demo and for measuring the denoiser."""

from collections.abc import Iterator

import cv2
import numpy as np

from cystviewer.core import Image, Result, Segment
from cystviewer.models import DemoCase

ROWS, COLS, MM = 480, 640, 0.2
_LOG_MEAN, _LOG_SD = 0.5 * (np.log(2) - np.euler_gamma), np.pi / np.sqrt(24)
"""Of the logarithm of a Rayleigh amplitude."""


def speckle(rng: np.random.Generator, shape: tuple[int, ...], blur: tuple[float, float] = (0, 0)) -> np.ndarray:
    """Fisher-Tippett noise of mean 0 and SD 1: the log envelope of scatterers under a (down, across) beam."""
    waves = rng.normal(size=(*shape, 2)).astype(np.float32)
    if any(blur):
        waves = cv2.GaussianBlur(waves, (0, 0), blur[1], sigmaY=blur[0])
    return (np.log(np.linalg.norm(waves, axis=2) / waves.std() + 1e-6) - _LOG_MEAN) / _LOG_SD


def _cloud(rng: np.random.Generator, shape: tuple[int, ...], cells: tuple[int, int]) -> np.ndarray:
    return cv2.resize(rng.normal(size=cells).astype(np.float32), shape[1::-1], interpolation=cv2.INTER_CUBIC)


def tissue(rng: np.random.Generator, shape: tuple[int, ...] = (ROWS, COLS)) -> tuple[np.ndarray, np.ndarray]:
    """Echo strength without noise, and the mask of its cyst, which has a wall and brightens what is behind it."""
    ys, xs = np.indices(shape, np.float32) / np.float32(shape[0])
    y, x, turn = rng.uniform(0.4, 0.52), shape[1] / shape[0] / 2 + rng.uniform(-0.1, 0.1), rng.uniform(-0.5, 0.5)
    along, across = (xs - x) * np.cos(turn) + (ys - y) * np.sin(turn), (ys - y) * np.cos(turn) - (xs - x) * np.sin(turn)
    width = rng.uniform(0.15, 0.27)
    radius = np.hypot(along / width, across / (width * rng.uniform(0.68, 0.9))) + 0.035 * _cloud(rng, shape, (7, 8))
    behind = cv2.GaussianBlur(np.maximum.accumulate(radius < 0.9, axis=0).astype(np.float32), (0, 0), shape[0] / 40)
    echo = (
        105
        + 14 * _cloud(rng, shape, (7, 7))
        + 9 * _cloud(rng, shape, (44, 14))
        + 48 * behind
        - 55 * (ys - 0.35).clip(0)
    )
    echo += 35 * np.exp(-(((radius - 1.05) / 0.07) ** 2))
    inside = rng.choice([22, 30, 52]) + 3 * _cloud(rng, shape, (9, 9))
    return cv2.GaussianBlur(np.where(radius < 1, inside, echo).astype(np.float32), (0, 0), 1), radius < 1


def screen(rng: np.random.Generator, blur: tuple[float, float] = (1.0, 2.6)) -> tuple[np.ndarray, np.ndarray]:
    """A scanner's whole frame, with its fan, text and grey bar, and the cyst's mask."""
    echo, cyst = tissue(rng)
    ys, xs = np.ogrid[:ROWS, :COLS]
    depth, side = np.hypot(ys - 22, xs - COLS / 2), np.abs(np.arctan2(xs - COLS / 2, ys - 22))
    fan = (depth > 48) & (depth < 430) & (side < 1.02) & (np.abs(xs - COLS / 2) < 285)
    pixels = ((echo + speckle(rng, echo.shape, blur) * (5 + echo / 12)).clip(4, 255) * fan).astype(np.uint8)
    pixels[:28], pixels[60:220, 8:20] = 48, np.linspace(255, 0, 160)[:, None]
    for text, place in (("SYNTHETIC  no patient", (10, 20)), ("EV 4-9 MHz", (530, 52)), ("Gain 52", (560, 70))):
        cv2.putText(pixels, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 235, 1, cv2.LINE_AA)
    return pixels, cyst & fan


def demo_cases() -> Iterator[DemoCase]:
    rng = np.random.default_rng(7)
    for number in range(1, 5):
        pixels, cyst = screen(rng)
        image = Image.from_array(pixels, modality="US", spacing_mm=(None, MM, MM))
        yield DemoCase(f"ultrasound/ovary {number}", image, Result(segments=[Segment.from_mask("lesion", cyst)]))
