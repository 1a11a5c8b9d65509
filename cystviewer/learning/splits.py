"""Splits that keep a patient, slide or photo on one side."""

import hashlib
from collections.abc import Sequence
from typing import Literal

from natsort import natsorted

from cystviewer.core import CystViewerError, UsageError

Side = Literal["training", "tuning", "test"]


def held_out(group: str, share: float, seed: int = 0) -> bool:
    """Whether `group` is on the validation side. The answer does not change as a data set grows."""
    digest = hashlib.sha256(f"{seed}:{group}".encode()).digest()
    return int.from_bytes(digest[:4]) < share * 2**32


def three_ways(groups: Sequence[str], folds: Sequence[str | None], seed: int, test_fold: str = "") -> list[Side]:
    """Each example's side. The test side is a fold, the last by default, or else a fifth of the groups.

    An eighth of the other groups are for tuning. Each side gets at least one group.
    """
    named = natsorted({fold for fold in folds if fold})
    if test_fold and test_fold not in named:
        raise UsageError(f"There is no fold '{test_fold}' in the data. Its folds: {', '.join(named) or 'none'}.")
    ranked = sorted(set(groups), key=lambda group: hashlib.sha256(f"{seed}:{group}".encode()).digest())
    test = set(ranked[: max(1, round(len(ranked) / 5))])
    if len(named) > 1:
        test = {group for group, fold in zip(groups, folds, strict=True) if fold == (test_fold or named[-1])}
    if len(rest := [group for group in ranked if group not in test]) < 2:
        raise CystViewerError(
            f"Training needs at least 3 patients, to test on others than it learned from. There are {len(ranked)}."
        )
    tuning = set(rest[: max(1, round(len(rest) / 8))])
    return ["test" if group in test else "tuning" if group in tuning else "training" for group in groups]
