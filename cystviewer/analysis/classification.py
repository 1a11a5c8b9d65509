"""Scoring and calibrating class probabilities. They are (cases, classes), and the truth is each case's class number."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

BINS, RESAMPLES = 10, 1000


def softmax(logits: np.ndarray, temperature: float = 1) -> np.ndarray:
    raised = np.exp((logits - logits.max(axis=-1, keepdims=True)) / temperature)
    return raised / raised.sum(axis=-1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-30, 30)))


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


def auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """The chance that a positive case outranks another. It is NaN without both kinds."""
    own, others = scores[positive], np.sort(scores[~positive])
    below = others.searchsorted(own, "left").sum() + others.searchsorted(own, "right").sum()
    return float(below / (2 * len(own) * len(others))) if len(own) and len(others) else np.nan


def macro_auc(probabilities: np.ndarray, truth: np.ndarray) -> float | None:
    """The mean over the classes that occur, each against the rest."""
    areas = [auc(probabilities[:, number], truth == number) for number in np.unique(truth)]
    return float(np.mean(areas)) if len(areas) > 1 else None


def calibration_error(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """How far the top probability is from the share that is right, on average over ten bands of it."""
    top, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    return float(np.abs(np.bincount(np.minimum(top * BINS, BINS - 1).astype(int), top - right)).sum() / len(truth))


def class_rates(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Each class against the rest, from a `confusion` table. A rate of no cases is NaN."""
    hit, true, named = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    clear = counts.sum() - true - named + hit
    with np.errstate(invalid="ignore"):
        return {
            "sensitivity": hit / true,
            "specificity": clear / (counts.sum() - true),
            "precision": hit / named,
            "npv": clear / (counts.sum() - named),
            "f1": 2 * hit / (true + named),
        }


def roc(scores: np.ndarray, positive: np.ndarray) -> tuple[list[float], list[float]]:
    """One minus the specificity, and the sensitivity, at each threshold."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    false, true = (np.cumsum([0, *np.bincount(ranks, side)]) for side in (~positive, positive))
    return (false / max(false[-1], 1)).tolist(), (true / max(true[-1], 1)).tolist()


def interval(figure: Callable[[np.ndarray], object], groups: Sequence[str] | np.ndarray, seed: int = 0) -> np.ndarray:
    """The ends of the 95% interval of `figure(cases)`, one figure or several, from resampling whole patients."""
    group_of, rng = np.unique(np.asarray(groups), return_inverse=True)[1], np.random.default_rng(seed)
    count, cases = group_of.max() + 1, np.arange(len(group_of))
    drawn = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    values = np.array([figure(cases.repeat(times[group_of])) for times in drawn], float)
    with warnings.catch_warnings(action="ignore"):  # of a figure that is always NaN
        return np.nanpercentile(values, (2.5, 97.5), axis=0)


def share_interval(right: np.ndarray, groups: Sequence[str] | np.ndarray) -> tuple[float, float]:
    """From resampling patients, and no narrower than Wilson's: a few cases that are all right prove little."""
    count, share, z = len(right), right.mean(), 1.96
    reach = z * np.sqrt(share * (1 - share) / count + z**2 / (4 * count**2))
    wilson = (share + z**2 / (2 * count) + np.array([-reach, reach])) / (1 + z**2 / count)
    low, high = interval(lambda cases: right[cases].mean(), groups)
    return float(min(low, wilson[0])), float(min(1, max(high, wilson[1])))
