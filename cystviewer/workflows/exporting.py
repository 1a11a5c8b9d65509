"""Writing a reader's ground truth."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from cystviewer.core import FileError, Image, UsageError
from cystviewer.formats.boxes import coco, table
from cystviewer.formats.boxes.names import export_stems
from cystviewer.formats.boxes.sets import BoxedImage, BoxSet, FlatMask
from cystviewer.formats.copies import without_names
from cystviewer.formats.masks import rle
from cystviewer.models import Context
from cystviewer.reports.measurements import measured_rows
from cystviewer.study.aliases import aliases, public_names
from cystviewer.study.entry import Entry
from cystviewer.study.outlining import Outlining
from cystviewer.study.review import Review
from cystviewer.workflows.export_crops import crop_writer
from cystviewer.workflows.export_masks import WRITERS, Case
from cystviewer.workflows.export_sets import TrainingSet, channel_names, needs_preview, preview, with_outlines
from cystviewer.workflows.tally import Tally
from cystviewer.workflows.targets import check_target, write_file, write_folder

FORMATS = ("coco", "yolo", "voc", "csv", *WRITERS, "nnunet", "crops")
T = TypeVar("T")
TRAINING_SETS = ("yolo", "voc", "nnunet")


def _reviewed(review: Review) -> list[Entry]:
    return [entry for entry in review.study.entries.values() if review.state(entry) == "reviewed"]


def _images(review: Review) -> Iterator[tuple[Entry, Image]]:
    for entry in _reviewed(review):
        with suppress(FileError):
            yield entry, review.study.image(entry)


def previews(review: Review, format_name: str, context: Context) -> list[tuple[str, np.ndarray]]:
    """Of the pictures in a training export that could show a name, as they would be written."""
    found = []
    for entry, image in _images(review) if format_name in TRAINING_SETS else ():
        context.progress(0, entry.name)
        with suppress(FileError):
            if needs_preview(blanked := without_names(image, Outlining(review, entry).segments()), format_name):
                found.append((entry.title, preview(blanked)))
    return found


def export(review: Review, format_name: str, out: Path, context: Context | None = None) -> Tally:
    """The reviewed images alone, negatives included."""
    study, context, format_name = review.study, context or Context(), format_name.lower()
    if format_name not in FORMATS:
        raise UsageError(f"There is no format '{format_name}'; use {', '.join(FORMATS)}.")
    check_target(study, out)
    job = _Export(review, format_name, context)
    if format_name in WRITERS:
        write_folder(out, job.each(lambda case: WRITERS[format_name](case, job.tally, review.reader)))
    elif format_name in TRAINING_SETS:
        training = job.training_set()
        write_folder(out, itertools.chain(job.each(training.files), training.index()))
    elif format_name == "crops":
        write_folder(out, job.each(crop_writer(review)))
    elif format_name == "coco":
        write_file(out, coco.to_bytes(BoxSet(list(job.each(lambda case: [_as_coco(case)])), study.labels)))
    else:
        parts = list(job.each(lambda case: [_as_table(case, review)]))
        boxes = BoxSet([image for images, _ in parts for image in images])
        write_file(out, table.to_bytes(boxes, [row for _, rows in parts for row in rows]))
    return job.tally


class _Export:
    """The reviewed images in turn, under their names in the export, with a tally of what became of them."""

    def __init__(self, review: Review, format_name: str, context: Context) -> None:
        self._review, self._format, self._context, study = review, format_name, context, review.study
        self._own = [Outlining(review, entry) for entry in _reviewed(review)]
        self._masks_only = format_name in (*WRITERS, "nnunet")
        self.tally = Tally(left_out=len(study.entries) - len(self._own))
        used = [mark.box.label for own in self._own for mark in review.marks(own.entry)]
        self._spelling = study.add_labels([*used, *(one.label for own in self._own for one in own.outlines)])
        entries = [own.entry for own in self._own]
        self._names = aliases(study, entries) if format_name == "nnunet" else public_names(study, entries)
        renamed = any(name != entry.key for entry, name in self._names.items() if not entry.ref.series)
        if renamed and format_name not in ("nnunet", "crops"):
            self.tally.note("Images whose paths could name a patient go by aliases, which `cystviewer info` lists.")
        if format_name not in ("coco", "csv"):
            stems = export_stems(list(dict.fromkeys([*study.entries, *self._names.values()])))
            self._names = {entry: _inside(stems[name]) for entry, name in self._names.items()}

    def each(self, write: Callable[[Case], Iterable[T]]) -> Iterator[T]:
        """An image that fails is reported, and the rest go on."""
        used = Counter[str]()
        for at, own in enumerate(self._own):
            self._context.progress(at / len(self._own), f"{at + 1}/{len(self._own)}")
            try:
                if case := self._case(own):
                    used[case.stem] += 1  # two copies of one image have one alias
                    yield from write(case._replace(stem=case.stem + f"_copy{used[case.stem]}" * (used[case.stem] > 1)))
                    self.tally.count([] if self._masks_only else case.boxes, case.segments)
            except FileError as error:
                self.tally.problems.append(error)

    def _case(self, own: Outlining) -> Case | None:
        """None where the export would call an image negative that is not."""
        image, marks = self._review.study.image(own.entry), self._review.marks(own.entry)
        boxes = [replace(one.box, label=self._spelling[one.box.label]) for one in marks]
        segments = [replace(one, label=self._spelling[one.label]) for one in own.segments()]
        if self._masks_only and boxes and not segments:
            self.tally.note("Images with boxes and no segment were left out: an empty mask would call them negative.")
        elif own.rulers and not (boxes or segments) and self._format != "csv":
            self.tally.note("Images with a ruler alone were left out: what was measured there is not outlined.")
        else:
            return Case(own.entry, self._names.get(own.entry, "image"), image, boxes, segments)
        return None

    def training_set(self) -> TrainingSet:
        labels = self._review.study.labels
        if not self._masks_only:
            return TrainingSet(self._format, labels, self.tally)
        outlined = {self._spelling[one.label] for own in self._own for one in own.outlines}
        last = max((at for at, label in enumerate(labels) if label in outlined), default=0)
        if len(kinds := sorted({image.modality or "unknown" for _, image in _images(self._review)})) > 1:
            self.tally.note(f"The set mixes modalities ({', '.join(kinds)}), and nnU-Net expects one.")
        channels = channel_names(image for _, image in _images(self._review))
        return TrainingSet(self._format, labels[: last + 1], self.tally, channels)


def _inside(stem: str) -> str:
    """The stem of `...png` would name the folder above the export."""
    return re.sub(r"(?<![^/])[. ]+(?![^/])", "_", stem) or "_"


def _as_coco(case: Case) -> BoxedImage:
    parts = [(number, part) for number, segment in enumerate(case.segments, 1) for part in segment.frames()]
    drawn, apart = with_outlines(case.boxes, [part.box for _, part in parts])
    masks = [
        FlatMask(drawn.get(at, part.box), rle.encode(part.on_frame(part.origin[0])), number, at in drawn)
        for at, (number, part) in enumerate(parts)
    ]
    return BoxedImage(case.stem, apart, case.image.shape[2:0:-1], masks=masks)


def _as_table(case: Case, review: Review) -> tuple[list[BoxedImage], list[dict[str, object]]]:
    """An image with segments and no box gets no row of a negative."""
    boxed = [BoxedImage(case.stem, case.boxes, case.image.shape[2:0:-1])] * bool(case.boxes or not case.segments)
    return boxed, list(measured_rows(case.stem, Outlining(review, case.entry), case.image))
