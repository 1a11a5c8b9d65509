"""Scoring and calibrating class probabilities. They are (cases, classes), and the truth is each case's class number."""

import numpy as np

BINS = 10


def softmax(logits: np.ndarray, temperature: float = 1) -> np.ndarray:
    raised = np.exp((logits - logits.max(axis=-1, keepdims=True)) / temperature)
    return raised / raised.sum(axis=-1, keepdims=True)


def best_temperature(logits: np.ndarray, truth: np.ndarray) -> float:
    """The one that makes the true classes likeliest (Guo et al., 2017). It is kept near 1 where there are few cases."""
    tried = np.geomspace(0.3, 10, 120)
    losses = [
        -np.log(softmax(logits, one)[np.arange(len(truth)), truth] + 1e-12).sum() + 2 * np.log(one) ** 2
        for one in tried
    ]
    return float(tried[np.argmin(losses)])


def confusion(probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """True classes down, and the likeliest ones across."""
    counts = np.zeros((probabilities.shape[1],) * 2, int)
    np.add.at(counts, (truth, probabilities.argmax(axis=1)), 1)
    return counts


def macro_auc(probabilities: np.ndarray, truth: np.ndarray) -> float | None:
    """The mean, over the classes that occur, of the chance that a case of the class outranks one of another."""
    areas = []
    for number in np.unique(truth) if len(set(truth.tolist())) > 1 else ():
        own, others = probabilities[truth == number, number], np.sort(probabilities[truth != number, number])
        areas.append(
            (np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")).mean() / (2 * len(others))
        )
    return float(np.mean(areas)) if areas else None


def calibration_error(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """How far the top probability is from the share that is right, on average over ten bands of it."""
    top, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    return float(np.abs(np.bincount(np.minimum(top * BINS, BINS - 1).astype(int), top - right)).sum() / len(truth))
