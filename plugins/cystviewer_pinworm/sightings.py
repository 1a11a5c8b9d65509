"""What either method sees in one grey picture."""

from typing import NamedTuple

import numpy as np


class Sightings(NamedTuple):
    boxes: np.ndarray
    """(n, 4), in pixels of the picture."""
    scores: np.ndarray
    heat: np.ndarray
    cell: tuple[float, float]
    """The height and width of one value of `heat`, in pixels of the picture."""
    margin: float = 0
    """How far from the picture's corner `heat` starts."""
