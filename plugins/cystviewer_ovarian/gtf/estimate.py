"""Fitting the filter to an image's noise."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from cystviewer_ovarian.gtf.weights import Filter

LAGS = (1, 2, 3, 4, 6, 8, 12)
SAMPLES = 20_000
SIGMA, GUIDE_BLUR, GUIDE_WIDTH, RESIDUAL_WIDTH = 4.2, 0.9, 0.8, 5.4
"""For independent noise: two lengths in pixels, and two widths in standard deviations of the noise."""
SIGMA_POWER, BLUR_POWER, WIDTH_POWER = 0.75, 0.5, 0.15
"""How they grow with the speckle's size."""
STEPS_IN_SIGMA = 3.1
"""At most. It bounds the window to about 120 samples."""


class Noise(NamedTuple):
    level: float
    """Its standard deviation."""
    grain: float
    """The size of a speckle in pixels, and 1 for independent noise."""


def noise_of(frame: np.ndarray) -> Noise:
    """From how the differences between pixels grow with their distance: they level off beyond one speckle.

    Medians leave out the edges, and flat ground such as the black around a fan is not counted.
    """
    values = frame.astype(np.float32)
    varies = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    rows, cols = np.nonzero(cv2.erode(varies.astype(np.uint8), np.ones((5, 5), np.uint8))[: -LAGS[-1], : -LAGS[-1]])
    if len(rows) < 50:
        return Noise(0, 1)
    rows, cols = (at[:: 1 + len(at) // SAMPLES] for at in (rows, cols))
    differences = np.abs(
        np.array([(values[rows + lag, cols], values[rows, cols + lag]) for lag in LAGS]) - values[rows, cols]
    )
    middle = np.sort(differences.reshape(len(LAGS), -1))[:, round(0.6 * len(rows)) : round(1.4 * len(rows))].mean(
        axis=1
    )
    levels = np.maximum.accumulate(middle) / (0.6745 * np.sqrt(2))
    flat = next((at for at in range(len(LAGS) - 1) if levels[at + 1] < 1.12 * levels[at]), len(LAGS) - 1)
    level = float(levels[min(flat + 1, len(LAGS) - 1)])
    return Noise(level, max(1.0, float(np.interp(0.85 * level, levels, LAGS))))


def suited(noise: Noise, iterations: int, sigma: float | None = None) -> Filter:
    """The window's samples lie about a speckle apart."""
    step = round(noise.grain + 0.25)
    sigma = sigma or min(SIGMA * noise.grain**SIGMA_POWER, STEPS_IN_SIGMA * step)
    return Filter(
        sigma,
        max(min(step, round(sigma / 2)), math.ceil(sigma / STEPS_IN_SIGMA - 0.01)),
        GUIDE_BLUR * noise.grain**BLUR_POWER,
        GUIDE_WIDTH * noise.grain**WIDTH_POWER * noise.level,
        RESIDUAL_WIDTH * noise.level,
        iterations,
    )
