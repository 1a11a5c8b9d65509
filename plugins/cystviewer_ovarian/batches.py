"""Training cases, their augmentation, and the loss."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cystviewer.learning.resuming import digest
from cystviewer_ovarian.inputs import SIDE
from cystviewer_ovarian.networks import Output

CLEANED_SHARE = 0.4
"""Of the training pictures, those with their calipers painted out."""
TYPE_WEIGHT = 0.25
INSIDE_WEIGHT = 1.5
"""Of the lesion's pixels in the cross-entropy. They are the fewer."""
NO_TYPE = -100


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    marked: np.ndarray
    """As `inputs.channels` gives them."""
    cleaned: np.ndarray
    mask: np.ndarray
    """(SIDE, SIDE), from 0 to 255."""
    label: str | None
    pixels: int = SIDE * SIDE
    """Of the picture before it was stretched."""


def identity(cases: Sequence[Case]) -> str:
    return digest(*(part for one in cases for part in (one.marked, one.mask, one.label)))


def _augmented(case: Case, side: int, rng: np.random.Generator) -> np.ndarray:
    """(side, side, 3) from 0 to 1: both channels and the mask. The probe stays at the top."""
    zoom, stretch, angle = np.exp(rng.uniform(-0.25, 0.3)), np.exp(rng.uniform(-0.15, 0.15)), rng.normal(0, 0.12)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn * (zoom * stretch * rng.choice([-1, 1]), zoom / stretch)
    shift = SIDE * (0.5 + rng.uniform(-0.09, 0.09, 2)) - linear.sum(axis=1) * SIDE / 2
    stacked = np.dstack([case.cleaned if rng.random() < CLEANED_SHARE else case.marked, case.mask])
    moved = cv2.warpAffine(stacked, np.column_stack([linear, shift]), (SIDE, SIDE))
    values = cv2.resize(moved, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    gains = cv2.resize(np.exp(rng.normal(rng.normal(0, 0.15), 0.12, (3, 2))).astype(np.float32), (side, side))
    values[..., :2] = (values[..., :2] ** np.float32(np.exp(rng.normal(0, 0.22))) * gains[..., None]).clip(0, 1)
    if rng.random() < 0.25:
        values[..., 0] = (values[..., 0] * rng.normal(1, rng.uniform(0, 0.15), (side, side))).clip(0, 1)
    return values


def batch(
    cases: Sequence[Case], classes: Sequence[str], step: int, size: int, side: int, seed: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Inputs, masks and class numbers. Each case comes once an epoch, and the step alone decides which."""
    places = (divmod(at, len(cases)) for at in range(step * size, (step + 1) * size))
    chosen = [cases[np.random.default_rng([seed, epoch]).permutation(len(cases))[at]] for epoch, at in places]
    rng = np.random.default_rng([seed, step, 1])
    values = torch.from_numpy(np.stack([_augmented(case, side, rng) for case in chosen])).permute(0, 3, 1, 2)
    numbers = [classes.index(case.label) if case.label in classes else NO_TYPE for case in chosen]
    return values[:, :2].contiguous(), values[:, 2:].contiguous(), torch.tensor(numbers)


def loss(output: Output, masks: Tensor, numbers: Tensor) -> Tensor:
    """Dice, plus weighted cross-entropy, plus the type's cross-entropy."""
    masks = functional.interpolate(masks, output.mask.shape[2:], mode="area")
    shares = output.mask.float().sigmoid()
    dice = (2 * (shares * masks).sum((1, 2, 3)) + 1) / ((shares + masks).sum((1, 2, 3)) + 1)
    weight = masks.new_tensor(INSIDE_WEIGHT)
    total = 1 - dice.mean() + functional.binary_cross_entropy_with_logits(output.mask, masks, pos_weight=weight)
    if output.types is not None and (numbers != NO_TYPE).any():
        total = total + TYPE_WEIGHT * functional.cross_entropy(output.types, numbers, label_smoothing=0.1)
    return total
