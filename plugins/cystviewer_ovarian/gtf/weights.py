"""The filter's definition, which the CPU's kernel and the GPU's both use.

Starting from the input J, each iteration sets Ĵ(y) = Σ h δ φ J(y + t) / Σ h δ φ over the window's offsets t.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

REACH = 2.0
"""The window is a disc of this many σ."""
LARGEST_RESIDUAL = 4.0
"""φ is as good as nothing from here on, and its inner exponential would overflow further out."""


@dataclass(frozen=True)
class Filter:
    """Lengths are in pixels, and widths in the image's own values."""

    sigma: float
    """Of h, the spatial Gaussian."""
    step: int
    """Between the window's offsets. Samples within one speckle would only repeat each other."""
    guide_blur: float
    """The guide is the latest estimate under a Gaussian of this σ."""
    guide_width: float
    residual_width: float
    iterations: int

    @property
    def guide_taps(self) -> int:
        return 2 * math.ceil(3 * self.guide_blur) + 1

    def window(self) -> tuple[np.ndarray, np.ndarray]:
        """(n, 2) offsets, and the logarithm of h for each."""
        reach = math.floor(REACH * self.sigma / self.step)
        offsets = self.step * (np.argwhere(np.ones((2 * reach + 1,) * 2)) - reach)
        distances = np.hypot(*offsets.T) / self.sigma
        return offsets[distances <= REACH], (-0.5 * distances[distances <= REACH] ** 2).astype(np.float32)


def exp(values: Any) -> Any:
    """Of a tensor. The CPU's kernel compiles one of its own in its place."""
    return values.clamp(max=LARGEST_RESIDUAL).exp()


def weight(log_h: Any, guide_difference: Any, residual: Any, half: Any, one: Any) -> Any:
    """h δ φ. δ is a Gaussian, and φ the Fisher-Tippett density of log-compressed speckle, scaled to a peak of 1.

    The difference and the residual J(y + t) - Ĵ(y) come divided by their widths. The constants come in the caller's
    precision, as a Python number would make the compiled loop 64-bit.
    """
    return exp(log_h - half * guide_difference * guide_difference + one + residual - exp(residual))
