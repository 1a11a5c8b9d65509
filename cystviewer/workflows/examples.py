"""The labelled images that a model trains on: a reader's work in a study, a table, a set of boxes, or class folders."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import compress
from pathlib import Path

from cystviewer.analysis.overlap import box_iou
from cystviewer.core import Box, FileError, Finding, Image, Result
from cystviewer.formats.case_lists import read_labelled, table_in
from cystviewer.formats.images import open_image
from cystviewer.formats.masks.reading import open_segments
from cystviewer.models import Context, Example, Lesion
from cystviewer.study.entry import Entry, author_key
from cystviewer.study.lesions import lesions_of, subject_of
from cystviewer.study.outlining import Outlining
from cystviewer.study.review import Review, review_by
from cystviewer.study.study import Study
from cystviewer.workflows.box_sets import BOX_FILES, box_set_examples, is_box_set
from cystviewer.workflows.class_folders import LABEL, class_folder_examples

REDRAWN_IOU = 0.3


def rejected_on(review: Review, entry: Entry) -> list[Box]:
    """One that was rejected for its poor fit, and then drawn by hand, is no negative."""
    file = review.file(entry)
    refused = [one.box for one in (file.verdicts if file else ()) if not one.accepted]
    overlaps = box_iou(refused, [mark.box for mark in review.marks(entry)])
    return list(compress(refused, overlaps.max(axis=1, initial=0) < REDRAWN_IOU))


def reviewed_examples(review: Review, reviewed: bool = True) -> Iterator[Example]:
    """Or else the images that are not reviewed, but have boxes or verdicts."""
    for entry in list(review.study.entries.values()):
        if (file := review.file(entry)) and file.reviewed == reviewed and (reviewed or file.marks or file.verdicts):
            with suppress(FileError):
                own, boxes = Outlining(review, entry), [mark.box for mark in file.marks]
                yield Example(
                    review.study.image(entry),
                    Result(boxes, [], own.segments(), own.findings()),
                    subject_of(review.study, entry).patient,
                    rejected=rejected_on(review, entry),
                    complete=reviewed,
                )


def with_data(context: Context, data: Path, reader: str | None, annotations: Path | None) -> Context:
    """A context whose examples and lesions are those of `data`. Nothing is read until a model asks."""
    if table := table_in(data):
        return replace(context, examples=partial(_listed, table, context.note))
    if data.suffix.lower() in BOX_FILES:
        return replace(context, examples=partial(box_set_examples, data, context.note))
    study = cache(partial(Study, data, annotations))

    def examples() -> Iterator[Example]:
        if study().readers or reader:
            return reviewed_examples(review_by(study(), reader))
        if is_box_set(data):
            return box_set_examples(data, context.note)
        return class_folder_examples(study(), context.note)

    def others() -> Iterator[Lesion]:
        names = (name for name in study().readers if author_key(name) != author_key(review_by(study(), reader).reader))
        return (lesion for name in names for lesion in lesions_of(Review(study(), name)))

    return replace(
        context,
        examples=examples,
        judged=lambda: reviewed_examples(review_by(study(), reader), False),
        lesions=lambda: lesions_of(review_by(study(), reader)),
        others_lesions=others,
    )


def _listed(table: Path, note: Callable[[str], None]) -> Iterator[Example]:
    """A bad row is told of, and left out."""
    for row in read_labelled(table):
        try:
            if not row.image:
                raise FileError(table, "it names no image")
            image, findings = open_image(row.image), {LABEL: Finding(row.label)} if row.label else {}
            truth = Result(segments=open_segments(row.mask, image) if row.mask else [], findings=findings)
            yield Example(image, truth, row.patient or _patient_of(image) or str(row.image), row.fold or None)
        except FileError as error:
            note(f"{table.name}, line {row.line} is left out. {error}")


def _patient_of(image: Image) -> str:
    from cystviewer.formats.dicom.series import series_of

    return series.patient if (series := series_of(image)) else ""
