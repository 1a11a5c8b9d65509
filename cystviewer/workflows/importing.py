"""Bringing other tools' boxes and masks into a study."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from cystviewer.core import Box, FileError, Segment
from cystviewer.core.errors import blaming
from cystviewer.formats.boxes.reading import read_boxes
from cystviewer.formats.masks import rle
from cystviewer.models import Context
from cystviewer.study.entry import Entry
from cystviewer.study.outlining import Outlining
from cystviewer.study.pieces import Mask
from cystviewer.study.review import Review
from cystviewer.study.study import Study
from cystviewer.workflows.mask_sets import mask_files, matched_masks
from cystviewer.workflows.placing import place
from cystviewer.workflows.tally import Tally


@dataclass
class Incoming:
    """What is about to be added to a reader's work."""

    boxes: dict[Entry, list[Box]] = field(default_factory=dict)
    masks: dict[Entry, list[tuple[Segment, Mask]]] = field(default_factory=dict)
    """Packed, so that a cohort fits in memory. The segments have no voxels."""
    tally: Tally = field(default_factory=Tally)

    def add(self, entry: Entry, boxes: list[Box], segments: Sequence[Segment]) -> None:
        self.boxes.setdefault(entry, []).extend(boxes)
        packed = [(replace(one, crop=np.zeros((0, 0, 0), bool)), Mask.of(one)) for one in segments]
        self.masks.setdefault(entry, []).extend(packed)
        self.tally.count(boxes, segments)


def prepare_import(
    study: Study, paths: Sequence[Path], only: str | None = None, context: Context | None = None
) -> Incoming:
    """The slow part: reading, and checking each image. It changes no reader's work."""
    incoming, context = Incoming(), context or Context()
    files: list[Path] = []
    for path in paths:
        try:
            files += (masks := mask_files(path, study))
            if not masks:
                _prepare_boxes(incoming, study, path, only)
        except FileError as error:
            if len(paths) == 1:
                raise
            incoming.tally.problems.append(error)
    readers = matched_masks(study, files, only, incoming.tally)
    for at, (entry, read) in enumerate(readers.items()):
        context.progress(at / len(readers), f"{at + 1}/{len(readers)}")
        try:
            incoming.add(entry, [], read())
        except FileError as error:
            incoming.tally.problems.append(error)
    return incoming


def _prepare_boxes(incoming: Incoming, study: Study, path: Path, only: str | None) -> None:
    found = read_boxes(path)
    placed = place(found, study, path, only, incoming.tally.note)
    incoming.tally.problems += found.problems
    spelling = study.add_labels(found.all_labels()) if placed else {}
    for entry, image in placed.items():
        try:
            with blaming(path, f"'{entry.key}' has a mask that is not valid"):
                if image.crowds:
                    raise FileError(path, f"'{entry.key}' has a crowd region, which is no box of one object")
                segments = rle.segments(image.masks, study.shape(entry))
        except FileError as error:
            incoming.tally.problems.append(error)
            continue
        drawn = Counter(image.boxes) - Counter(one.box for one in image.masks if not one.drawn)
        boxes = (replace(box, label=spelling[box.label]) for box in drawn.elements())
        incoming.add(entry, [inside for box in boxes if (inside := box.clipped(*study.size(entry)))], segments)


def bring_in(review: Review, incoming: Incoming) -> Tally:
    """As one step of undo. The images then count as reviewed."""
    tally = incoming.tally
    edits = [
        (entry, edit)
        for entry, masks in incoming.masks.items()
        if masks
        for edit in Outlining(review, entry).adding(masks)
    ]
    tally.already = tally.boxes + tally.segments - len(edits) - review.bring_in(incoming.boxes, edits)
    return tally


def import_annotations(review: Review, path: Path, only: str | None = None, context: Context | None = None) -> Tally:
    return bring_in(review, prepare_import(review.study, [path], only, context))
