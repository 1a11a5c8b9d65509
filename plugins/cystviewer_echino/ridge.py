"""A linear classifier whose cross-validation costs no more than one fit, and the test for an unfamiliar image."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cystviewer.analysis.classification import best_temperature

PENALTY, FREE_INTERCEPT, LOGIT_SCALE = 0.15, 100.0, 6.0
FAMILIAR_SHARE, MARGIN = 0.98, 1.25


@dataclass(frozen=True)
class Ridge:
    """Ridge regression on one column for each class, solved over the cases rather than the features."""

    mean: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    left_out: np.ndarray
    """Each case's logits from a fit without its patient."""

    @classmethod
    def fit(cls, blocks: list[np.ndarray], truth: np.ndarray, classes: int, groups: np.ndarray) -> Self:
        """Each block of features has an equal say, however wide it is."""
        features = np.hstack(blocks)
        spread = np.hstack(
            [(one.std(axis=0) + 0.05 * one.std(axis=0).mean() + 1e-9) * one.shape[1] ** 0.5 for one in blocks]
        )
        mean, scale = features.mean(axis=0), 1 / (spread * len(blocks) ** 0.5)
        scaled, targets = (features - mean) * scale, np.eye(classes)[truth]
        # Without a free intercept, centred features sum to zero and so give each left-out case's class away.
        kernel = (scaled @ scaled.T).astype(float) + FREE_INTERCEPT
        inverse = np.linalg.inv(kernel + PENALTY * np.eye(len(truth)))
        duals, left_out = inverse @ targets, targets.copy()
        for own in (np.flatnonzero(groups == group) for group in np.unique(groups)):
            left_out[own] -= np.linalg.solve(inverse[np.ix_(own, own)], duals[own])
        factor = LOGIT_SCALE / best_temperature(LOGIT_SCALE * left_out, truth)
        weights = scaled.T @ duals.astype(np.float32) * factor
        return cls(mean, scale, weights, FREE_INTERCEPT * duals.sum(axis=0) * factor, left_out * factor)

    def logits(self, features: np.ndarray) -> np.ndarray:
        return ((features - self.mean) * self.scale) @ self.weights + self.bias


def distances(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """One minus the cosine, from each vector to each of the others."""
    first, second = (one / (np.linalg.norm(one, axis=1, keepdims=True) + 1e-9) for one in (vectors, others))
    return 1 - first @ second.T


def familiar_within(vectors: np.ndarray, groups: np.ndarray) -> float:
    """A little more than nearly every known case is from its nearest case of another patient."""
    nearest = np.where(groups[:, None] == groups, 2, distances(vectors, vectors)).min(axis=1)
    return MARGIN * float(np.quantile(nearest, FAMILIAR_SHARE))
