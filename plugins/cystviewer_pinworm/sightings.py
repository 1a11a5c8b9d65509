"""What a method sees in one picture, and what is truly in a training scene."""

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
    kinds: np.ndarray | None = None

    @property
    def labels(self) -> np.ndarray:
        """Each box's place among the detector's labels."""
        return np.zeros(len(self.scores), int) if self.kinds is None else self.kinds


class Scene(NamedTuple):
    picture: np.ndarray
    eggs: np.ndarray
    """(n, 4) boxes of what is visible of each egg."""
    slivers: np.ndarray
    """Boxes of eggs that are mostly out of view: neither to be found nor to be refused."""
    decoys: np.ndarray
    """Boxes of the other objects."""
    kinds: np.ndarray | None = None
    complete: bool = True
    """Otherwise nothing is known of what lies outside those boxes."""
