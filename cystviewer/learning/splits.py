"""Splits that keep a patient, slide or photo on one side."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from natsort import natsorted

from cystviewer.core import CystViewerError, UsageError

Side = Literal["training", "tuning", "test"]


def _lot(seed: int | str, name: str) -> bytes:
    return hashlib.sha256(f"{seed}:{name}".encode()).digest()


def held_out(group: str, share: float, seed: int = 0) -> bool:
    """Whether `group` is on the validation side. The answer does not change as a data set grows."""
    return int.from_bytes(_lot(seed, group)[:4]) < share * 2**32


class Aside(NamedTuple):
    rows: list[bool]
    groups: set[str]
    """Empty where single images were set aside."""


def set_aside(groups: Sequence[str], telling: Sequence[bool], share: float, seed: int | str) -> Aside:
    """About that share of the groups, or of the images where there are under four groups.

    Those with a `telling` image, such as one with an object, are drawn apart from the others, so that both sides
    get some. They are ranked by a hash of their names, so the choice changes little as a study grows.
    """
    keys = list(groups) if len(set(groups)) >= 4 else [f"{one} {at}" for at, one in enumerate(groups)]
    rich, chosen = {key for key, one in zip(keys, telling, strict=True) if one}, set[str]()
    for some, fewest in ((rich, len(rich) > 1), (set(keys) - rich, len(rich) < 2)):
        ranked = sorted(some, key=partial(_lot, seed))
        chosen.update(ranked[: max(fewest, round(share * len(ranked)))])
    return Aside([key in chosen for key in keys], chosen & set(groups))


def three_ways(groups: Sequence[str], folds: Sequence[str | None], seed: int, test_fold: str = "") -> list[Side]:
    """Each example's side. The test side is a fold, the last by default, or else a fifth of the groups.

    An eighth of the other groups are for tuning. Each side gets at least one group.
    """
    named = natsorted({fold for fold in folds if fold})
    if test_fold and test_fold not in named:
        raise UsageError(f"There is no fold '{test_fold}' in the data. Its folds: {', '.join(named) or 'none'}.")
    ranked = sorted(set(groups), key=partial(_lot, seed))
    test = set(ranked[: max(1, round(len(ranked) / 5))])
    if len(named) > 1:
        test = {group for group, fold in zip(groups, folds, strict=True) if fold == (test_fold or named[-1])}
    if len(rest := [group for group in ranked if group not in test]) < 2:
        raise CystViewerError(
            f"Training needs at least 3 patients, to test on others than it learned from. There are {len(ranked)}."
        )
    tuning = set(rest[: max(1, round(len(rest) / 8))])
    return ["test" if group in test else "tuning" if group in tuning else "training" for group in groups]


def stratified_folds(classes: np.ndarray, groups: Sequence[str] | np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each case's fold, from 0. A group stays whole, and each class is spread as evenly as that allows."""
    names, group_of = np.unique(np.asarray(groups), return_inverse=True)
    if len(names) < count:
        raise CystViewerError(f"{count} folds need at least {count} patients. There are {len(names)}.")
    class_of = np.unique(classes, return_inverse=True)[1]
    sizes = np.zeros((len(names), class_of.max() + 1))
    np.add.at(sizes, (group_of, class_of), 1)
    shares, filled, folds = sizes / sizes.sum(axis=0), np.zeros((count, sizes.shape[1])), np.zeros(len(names), int)
    order = np.random.default_rng(seed).permutation(len(names))
    for at, group in enumerate(order[np.argsort(-shares[order].max(axis=1), kind="stable")]):
        crowding = filled @ shares[group] + 1e-9 * filled.sum(axis=1)
        folds[group] = at if at < count else crowding.argmin()
        filled[folds[group]] += shares[group]
    return folds[group_of]
