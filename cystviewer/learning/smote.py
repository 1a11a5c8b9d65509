"""SMOTE (Chawla et al., 2002): new cases on the lines between near cases of a small class."""

from typing import NamedTuple

import numpy as np

NEIGHBOURS = 5


class Blends(NamedTuple):
    """Each case is `first`, moved by `share` of the way to `second`. The given cases come first, unmoved."""

    first: np.ndarray
    second: np.ndarray
    share: np.ndarray

    def of(self, values: np.ndarray, which: np.ndarray | slice = slice(None)) -> np.ndarray:
        share = self.share[which].reshape(-1, *[1] * (values.ndim - 1))
        return values[self.first[which]] * (1 - share) + values[self.second[which]] * share


def smote(vectors: np.ndarray, classes: np.ndarray, seed: int) -> Blends:
    """What brings every class to the size of the largest. Give it the training side alone."""
    rng, (names, counts) = np.random.default_rng(seed), np.unique(classes, return_counts=True)
    parts = [(np.arange(len(classes)), np.arange(len(classes)), np.zeros(len(classes)))]
    for name, count in zip(names, counts, strict=True):
        if wanted := counts.max() - count:
            own = vectors[members := np.flatnonzero(classes == name)].astype(float)
            distances = (own**2).sum(axis=1) - 2 * own @ own.T
            np.fill_diagonal(distances, np.inf)
            nearest = distances.argsort(axis=1)[:, : max(1, min(NEIGHBOURS, count - 1))]
            starts, ranks = rng.integers(count, size=wanted), rng.integers(nearest.shape[1], size=wanted)
            parts.append((members[starts], members[nearest[starts, ranks]], rng.random(wanted)))
    first, second, share = map(np.concatenate, zip(*parts, strict=True))
    return Blends(first, second, share.astype(np.float32))
