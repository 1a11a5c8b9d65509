"""A fitted classifier as plain numbers, which are stored as JSON. The study validates the very rule that is stored."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit


@dataclass(frozen=True)
class Rule:
    kind: Literal["linear", "kernel", "neighbours", "gaussians"]
    numbers: dict[str, np.ndarray]
    slope: float = 1
    shift: float = 0

    def scores(self, scaled: np.ndarray) -> np.ndarray:
        """Higher for the positive class."""
        own = self.numbers
        if self.kind == "linear":
            return scaled @ own["weights"] + own["bias"]
        if self.kind == "gaussians":
            each = -((scaled[:, None] - own["means"]) ** 2 / own["variances"] + np.log(own["variances"])).sum(axis=2)
            return np.arcsinh((each[:, 1] - each[:, 0]) / 2)  # its extremes would decide the calibration alone
        squares = cdist(scaled, own["cases"], "sqeuclidean")
        if self.kind == "kernel":
            return np.exp(-own["gamma"] * squares) @ own["weights"] + own["bias"]
        return own["signs"][np.argsort(squares, axis=1, kind="stable")[:, : int(own["count"])]].mean(axis=1)

    def probabilities(self, scaled: np.ndarray) -> np.ndarray:
        return expit(self.slope * self.scores(scaled) + self.shift)
