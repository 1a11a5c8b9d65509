"""Staged pictures to learn from."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from natsort import natsorted

from cystviewer.core import CystViewerError, FileError, Image, Segment, UsageError
from cystviewer.learning.resuming import digest
from cystviewer.models import Context
from cystviewer_echino.settings import LearningSettings
from cystviewer_echino.stages import STAGE, class_name, readers_stage
from cystviewer_echino.surroundings import modality_of
from cystviewer_echino.views import close_up, view

MOST_PICTURES, MOST_CLASSES = 10_000, 50
_MODALITIES = {"ct": "CT", "us": "US", "ultrasound": "US", "mr": "MR", "mri": "MR"}


@dataclass(frozen=True)
class Cases:
    pictures: np.ndarray
    truth: np.ndarray
    groups: np.ndarray
    """Numbers in place of the patients' names."""
    classes: list[str]
    modality: str | None
    close_ups: bool
    """Of outlined cysts, and not whole slices."""

    @cached_property
    def digest(self) -> str:
        return digest(self.classes, self.modality, self.pictures, self.truth, self.groups)

    @property
    def patients(self) -> int:
        return len(np.unique(self.groups))

    @property
    def caveat(self) -> str:
        """Empty where patients are known."""
        text = "No two pictures are known to be of one patient. If some are, the figures are too high."
        return text * (self.patients > 0.95 * len(self.truth) and not self.close_ups)


class _Staged(NamedTuple):
    image: Image
    segment: Segment | None
    label: str
    patient: str


def _staged(context: Context) -> Iterator[_Staged]:
    """A study's staged cysts, on images that are reviewed or not. Without any, its labelled images."""
    lesions = [(one, stage) for one in context.lesions() if (stage := readers_stage(one.findings))]
    for lesion, stage in lesions:
        try:
            yield _Staged(*lesion.load(), stage, lesion.subject.patient)
        except FileError as error:
            context.note(f"{error} It is left out.")
    for example in () if lesions else context.examples():
        truth = example.truth
        labels = [one.value for name, one in truth.findings.items() if name.casefold() in (STAGE, "label")]
        if labels:
            outlined = Segment.joined("", truth.segments, example.image.shape)
            yield _Staged(example.image, outlined if outlined.crop.size else None, str(labels[0]), example.group)


def read_cases(path: Path, context: Context, settings: LearningSettings, modality: str) -> Cases:
    """Close-ups are learned if most cases are outlined. A series without an outline gives its middle slice."""
    if modality and modality.casefold() not in _MODALITIES:
        raise UsageError(f"modality={modality}: use CT, US or MR.")
    rows: list[tuple[np.ndarray, str, str, bool]] = []
    spellings, modalities = dict[str, str](), Counter[str | None]()
    for image, segment, label, patient in _staged(context):
        context.progress(0, f"reading {len(rows) + 1}")
        if len(rows) == MOST_PICTURES:
            raise FileError(path, f"has more than {MOST_PICTURES:,} staged pictures, which is the limit")
        name = class_name(
            spellings.setdefault(" ".join(label.casefold().split()), label), settings.scheme, settings.three
        )
        try:
            picture = close_up(image, segment) if segment else view(image, image.shape[0] // 2)[0]
            rows.append((picture, name, patient, bool(segment)))
            modalities[modality_of(image)] += 1
        except FileError as error:
            context.note(f"{error} It is left out.")
    close_ups = 2 * sum(row[3] for row in rows) > len(rows)
    if odd := sum(row[3] != close_ups for row in rows):
        context.note(f"Left out {odd} images {'without' if close_ups else 'with'} an outline, as most are not so.")
    rows = [row for row in rows if row[3] == close_ups]
    classes = natsorted({row[1] for row in rows})
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise CystViewerError(
            f"{path}: training needs from 2 to {MOST_CLASSES} classes, and it has {len(classes)}. Give a study with "
            "staged cysts, a CSV file with the columns file, label and patient, or a folder for each class."
        )
    pictures, truth = np.array([row[0] for row in rows]), np.array([classes.index(row[1]) for row in rows])
    groups = _joined_by_copies([row[2] for row in rows], pictures)
    for name in (name for at, name in enumerate(classes) if len(set(groups[truth == at])) < 2):
        context.note(f"The class '{name}' has one patient, so validation can never get it right.")
    named = [
        _MODALITIES[word] for word in re.findall("[a-z]+", (modality or path.name).casefold()) if word in _MODALITIES
    ]
    stated = next(iter(modalities)) if len(modalities) == 1 and not modality else None
    return Cases(pictures, truth, groups, classes, stated or next(iter(named), None), close_ups)


def _joined_by_copies(patients: list[str], pictures: np.ndarray) -> np.ndarray:
    """Two patients with the very same picture are one."""
    groups, first = np.unique(patients, return_inverse=True)[1], dict[str, int]()
    for at, picture in enumerate(pictures):
        if (twin := first.setdefault(digest(picture), at)) != at:
            groups[groups == groups[at]] = groups[twin]
    return groups
