"""The labelled images that a model trains on: a reader's work in a study, a table, a set of boxes, or class folders."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import compress
from pathlib import Path

from cystviewer.analysis.overlap import box_iou
from cystviewer.core import Box, FileError, Finding, Image, Result
from cystviewer.core.errors import blaming
from cystviewer.formats.images import open_image
from cystviewer.formats.masks.reading import open_segments
from cystviewer.formats.references import SUFFIXES, stem
from cystviewer.formats.tables import is_table, read_table
from cystviewer.formats.walking import files_below
from cystviewer.models import Context, Example, Lesion
from cystviewer.study.entry import Entry, author_key
from cystviewer.study.lesions import lesions_of, subject_of
from cystviewer.study.outlining import Outlining
from cystviewer.study.review import Review, review_by
from cystviewer.study.study import Study
from cystviewer.workflows.box_sets import BOX_FILES, box_set_examples, is_box_set
from cystviewer.workflows.class_folders import LABEL, class_folder_examples

TABLE, REDRAWN_IOU = "labels.csv", 0.3
_COLUMNS = {
    "file": ("image", "filename", "path"),
    "id": (),
    "mask": (),
    "label": ("class", "type", "stage"),
    "label_name": (),
    "patient": ("patient_id", "block", "group"),
    "fold": (),
}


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
    table = data if is_table(data) else data / TABLE
    if table.is_file():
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
    """An `id` names a file in `images`, and its mask in `masks`. A bad row is told of, and left out."""
    images, masks = (
        {stem(file.name): file for file in files_below(folder) if file.name.lower().endswith(SUFFIXES)}
        if folder.is_dir()
        else {}
        for folder in (table.parent / "images", table.parent / "masks")
    )
    with blaming(table, "is not a valid CSV file in UTF-8"):
        rows = list(read_table(table, _COLUMNS, [("file",), ("id",)]))
    for line, row in rows:
        named = {key: table.parent / row[key].replace("\\", "/") for key in ("file", "mask") if row.get(key)}
        try:
            if not (path := named.get("file") or images.get(row.get("id", ""))):
                raise FileError(table, "it names no image")
            image, mask = open_image(path), named.get("mask") or masks.get(stem(path.name))
            label = row.get("label_name") or row.get("label")
            truth = Result(
                segments=open_segments(mask, image) if mask else [], findings={LABEL: Finding(label)} if label else {}
            )
            yield Example(image, truth, row.get("patient") or _patient_of(image) or str(path), row.get("fold") or None)
        except FileError as error:
            note(f"{table.name}, line {line} is left out. {error}")


def _patient_of(image: Image) -> str:
    from cystviewer.formats.dicom.series import series_of

    return series.patient if (series := series_of(image)) else ""
