"""Teaching a model from a reader's work, and setting it against the old one on images that it did not see."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from cystviewer.core import CystViewerError, OtherRun, UsageError
from cystviewer.core.errors import blaming
from cystviewer.core.words import counted
from cystviewer.learning.splits import set_aside
from cystviewer.models import Context, Example, Lesion
from cystviewer.models.card import MANIFEST
from cystviewer.models.loaded import LoadedModel
from cystviewer.models.registry import load_model
from cystviewer.study.lesions import lesions_of
from cystviewer.study.preferences import data_folder
from cystviewer.study.review import Review
from cystviewer.study.store import file_name
from cystviewer.workflows import contests, training
from cystviewer.workflows.examples import reviewed_examples

HELD_OUT, FEWEST = 0.25, 6
T = TypeVar("T")


@dataclass(frozen=True)
class Improved:
    folder: Path
    """The new model, until it is kept or discarded."""
    contest: contests.Contest
    held_out: str
    """In words."""


def workshop(review: Review, model: LoadedModel) -> Path:
    """One for each study, reader and model, so that the same button resumes."""
    return (
        data_folder()
        / "training"
        / file_name(model.plugin, f"{review.study.path} {review.reader} {model.card.version}")
    )


def improve(model: LoadedModel, review: Review, context: Context) -> Improved:
    """It goes on from where it was stopped, unless the reader's work has changed since."""
    if not model.model.improves:
        raise UsageError(f"The model {model.name} cannot learn from a study.")
    old, out = load_model(model.model.folder or model.plugin, model.device), workshop(review, model)
    kind = model.model.finds
    cases: Sequence[Example | Lesion] = (
        [one for one in lesions_of(review) if old.model.answer_in(one.findings)]
        if kind == "findings"
        else [one for one in reviewed_examples(review) if old.takes(one.image)]
    )
    if len(cases) < FEWEST:
        what = "staged lesions" if kind == "findings" else "reviewed images (press U on each that you have searched)"
        raise CystViewerError(f"It needs at least {FEWEST} {what}, and you have {len(cases)}.")
    groups = [one.subject.patient if isinstance(one, Lesion) else one.group for one in cases]
    telling = [isinstance(one, Lesion) or bool(one.truth.boxes or one.truth.segments) for one in cases]
    aside = set_aside(groups, telling, HELD_OUT, "old against new")
    known, unseen = ([one for one, own in zip(cases, aside.rows, strict=True) if own == side] for side in (False, True))
    judged = [one for one in reviewed_examples(review, False) if one.group not in aside.groups and old.takes(one.image)]
    source = replace(context, examples=_only(known, Example), lesions=_only(known, Lesion), judged=judged.copy)
    learn = partial(training.train_on, old, review.study.path, out, {}, source.part(0, 0.9), improving=True)
    if (out / MANIFEST).exists():
        discard(out)
    try:
        learn()
    except OtherRun:
        discard(out)
        context.note("Your work has changed since the training stopped, so it starts again.")
        learn()
    contest = contests.hold(old, load_model(out, model.device), unseen, source.part(0.9, 1, "comparing"))
    held = counted(len(unseen), "lesion" if kind == "findings" else "image")
    units = "patients" if any(isinstance(one, Lesion) or one.image.is_scan for one in cases) else "slides or patients"
    whose = f"from {len(aside.groups)} of your {len(set(groups))} {units}"
    few = f"from the same {units} as the rest, as you have under four; so expect less on others"
    return Improved(out, contest, f"{held} {whose if aside.groups else few}")


def _only(cases: Iterable[object], kind: type[T]) -> Callable[[], list[T]]:
    return [one for one in cases if isinstance(one, kind)].copy


def discard(folder: Path) -> None:
    with blaming(folder, "cannot be removed"):
        shutil.rmtree(folder)
