"""Iterative neighbourhood component analysis: rank the features, then find how many of them 1-NN does best with."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numba
import numpy as np
import torch

from cystviewer.learning.splits import stratified_folds

FEWEST, MOST = 250, 1250
STEPS, ANCHORS, NEIGHBOURS, PENALTY, BLOCK = 80, 128, 1024, 0.3, 8


class Selection(NamedTuple):
    chosen: np.ndarray
    counts: np.ndarray
    accuracies: np.ndarray


def nca_weights(
    features: np.ndarray, truth: np.ndarray, groups: np.ndarray, seed: int, progress: Callable[[float], object]
) -> np.ndarray:
    """One for each standardised feature (Yang et al., 2012), so that a case's soft nearest neighbour has its class."""
    rng, values = np.random.default_rng(seed), torch.from_numpy(features).float()
    weights = torch.ones(features.shape[1], requires_grad=True)
    optimiser = torch.optim.Adam([weights], 0.03)
    for step in range(STEPS):
        progress(step / STEPS)
        anchors, others = (rng.permutation(len(truth))[:count] for count in (ANCHORS, NEIGHBOURS))
        squares = weights**2 * 8 / len(weights)
        nearness = 2 * (values[anchors] * squares) @ values[others].T - values[others] ** 2 @ squares
        chances = (nearness - 1e4 * torch.from_numpy(groups[anchors, None] == groups[others])).softmax(1)
        right = (chances * torch.from_numpy(truth[anchors, None] == truth[others])).sum(1).mean()
        optimiser.zero_grad()
        (PENALTY * (weights**2).mean() - right).backward()
        optimiser.step()
    return weights.detach().abs().numpy()


@numba.njit(nogil=True, cache=True, fastmath=True)
def _hits(known: np.ndarray, starts: np.ndarray, asked: np.ndarray, truth: np.ndarray, fewest: int) -> np.ndarray:
    """`known` is (features, cases) in the order of their classes, which begin at `starts`."""
    hits, distances = np.zeros(len(known), np.int64), np.zeros((len(asked), known.shape[1]))
    for feature in range(len(known)):
        for case in range(len(asked)):
            value, best, winner = asked[case, feature], 1e300, -1
            for name in range(len(starts) - 1):
                column, sums = known[feature, starts[name] : starts[name + 1]], distances[case, starts[name] :]
                nearest = 2**63 - 1
                for at in range(len(column)):
                    sums[at] = total = sums[at] + (column[at] - value) ** 2
                    nearest = min(nearest, int(np.float64(total).view(np.int64)))  # as integers, the loop is vectorised
                if len(column) and np.int64(nearest).view(np.float64) < best:
                    best, winner = np.int64(nearest).view(np.float64), name
            hits[feature] += winner == truth[case]
    return hits[fewest - 1 :]


def sweep(known: np.ndarray, classes: np.ndarray, asked: np.ndarray, truth: np.ndarray, fewest: int) -> np.ndarray:
    """1-NN's accuracy with the first `fewest` features, one more, and so on. Distances add up, so it takes one pass."""
    order = np.argsort(classes, kind="stable")
    columns, starts = np.ascontiguousarray(known[order].T, float), np.append(0, np.bincount(classes).cumsum())
    asked, truth = np.ascontiguousarray(asked, float), np.ascontiguousarray(truth, np.int64)
    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        parts = threads.map(
            lambda at: _hits(columns, starts, asked[at : at + BLOCK], truth[at : at + BLOCK], fewest),
            range(0, len(truth), BLOCK),
        )
        return np.sum(list(parts), axis=0) / len(truth)


def select(
    features: np.ndarray, truth: np.ndarray, groups: np.ndarray, seed: int, progress: Callable[[float], object]
) -> Selection:
    """The count is chosen on three tenths of the patients, who take no part in the ranking."""
    folds = min(10, len(set(groups.tolist())))
    inner = stratified_folds(truth, groups, folds, seed) >= round(0.3 * folds)
    ranked = np.argsort(-nca_weights(features[inner], truth[inner], groups[inner], seed, progress))[:MOST]
    fewest = FEWEST if len(ranked) > FEWEST else max(1, len(ranked) // 8)
    accuracies = sweep(features[inner][:, ranked], truth[inner], features[~inner][:, ranked], truth[~inner], fewest)
    return Selection(ranked[: fewest + accuracies.argmax()], np.arange(fewest, len(ranked) + 1), accuracies)
