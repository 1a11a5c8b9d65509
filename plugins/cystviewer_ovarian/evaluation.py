"""Measuring outlines and types on cases that a network did not learn from."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from torch import nn

from cystviewer.analysis import classification
from cystviewer.models import Context
from cystviewer_ovarian import segmenter
from cystviewer_ovarian.batches import Case

TITLES = {
    "dice": "Dice",
    "iou": "IoU",
    "pooled_iou": "Pooled IoU",
    "pixel_accuracy": "Pixel accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
}


def readings(
    network: nn.Module,
    cases: Sequence[Case],
    side: int,
    context: Context,
    pick: Callable[[Case], np.ndarray] = lambda case: case.marked,
) -> list[segmenter.Reading]:
    return list(segmenter.read(network, pick, cases, side, context))


def masks_of(found: Sequence[segmenter.Reading]) -> list[np.ndarray]:
    return [segmenter.outline(one.logits, one.logits.shape) for one in found]


def counts(masks: Sequence[np.ndarray], cases: Sequence[Case]) -> np.ndarray:
    """For each case: true negatives, misses, false pixels and hits, in its own picture's pixels."""
    return np.array(
        [
            np.bincount((2 * mask + (case.mask > 127)).ravel(), minlength=4) * case.pixels / mask.size
            for mask, case in zip(masks, cases, strict=True)
        ]
    )


def dices(table: np.ndarray) -> np.ndarray:
    _, missed, false, hit = table.T
    return 2 * hit / np.maximum(2 * hit + missed + false, 1e-9)


def outline_figures(table: np.ndarray) -> dict[str, float]:
    """Dice and IoU are means over the images. The rest count all images' pixels together."""
    (clear, missed, false, hit), each = table.sum(axis=0) + 1e-9, dices(table)
    figures = {
        "dice": each.mean(),
        "iou": (each / (2 - each)).mean(),
        "pooled_iou": hit / (hit + missed + false),
        "pixel_accuracy": (hit + clear) / table.sum(),
        "sensitivity": hit / (hit + missed),
        "specificity": clear / (clear + false),
        "precision": hit / (hit + false),
        "f1": 2 * hit / (2 * hit + missed + false),
    }
    return {name: float(value) for name, value in figures.items()}


def typed(
    found: Sequence[segmenter.Reading], cases: Sequence[Case], classes: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The logits and class numbers of the cases whose type the network can name."""
    known = [
        (one.types, classes.index(case.label)) for one, case in zip(found, cases, strict=True) if case.label in classes
    ]
    return np.array([one for one, _ in known]).reshape(-1, len(classes) or 1), np.array([at for _, at in known], int)


def type_figures(probabilities: np.ndarray, truth: np.ndarray, labelled: int) -> dict[str, Any]:
    """`labelled` also counts the cases of types that training never saw, which are all wrong."""
    table = classification.confusion(probabilities, truth)
    return {
        "accuracy": float(table.trace() / labelled),
        "auc": classification.macro_auc(probabilities, truth),
        "calibration_error": classification.calibration_error(probabilities, truth),
    }
