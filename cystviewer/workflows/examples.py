"""The labelled images that a model trains on: a reader's work in a study, a table, or class folders."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from cystviewer.core import FileError, Finding, Image, Result
from cystviewer.core.errors import blaming
from cystviewer.formats.images import open_image
from cystviewer.formats.masks.reading import open_segments
from cystviewer.formats.references import SUFFIXES, stem
from cystviewer.formats.tables import is_table, read_table
from cystviewer.formats.walking import files_below
from cystviewer.models import Context, Example, Lesion
from cystviewer.study.entry import author_key
from cystviewer.study.lesions import lesions_of, subject_of
from cystviewer.study.outlining import Outlining
from cystviewer.study.review import Review
from cystviewer.study.study import Study
from cystviewer.workflows.class_folders import LABEL, class_folder_examples
from cystviewer.workflows.exporting import review_by

TABLE = "labels.csv"
_COLUMNS = {
    "file": ("image", "filename", "path"),
    "id": (),
    "mask": (),
    "label": ("class", "type", "stage"),
    "label_name": (),
    "patient": ("patient_id", "block", "group"),
    "fold": (),
}


def reviewed_examples(review: Review) -> Iterator[Example]:
    for entry in review.study.entries.values():
        if review.state(entry) == "reviewed":
            with suppress(FileError):
                own = Outlining(review, entry)
                truth = Result([mark.box for mark in review.marks(entry)], [], own.segments(), own.findings())
                yield Example(review.study.image(entry), truth, subject_of(review.study, entry).patient)


def with_data(context: Context, data: Path, reader: str | None, annotations: Path | None) -> Context:
    """A context whose examples and lesions are those of `data`. Nothing is read until a model asks."""
    table = data if is_table(data) else data / TABLE
    if table.is_file():
        return replace(context, examples=partial(_listed, table, context.note))
    study = cache(partial(Study, data, annotations))

    def examples() -> Iterator[Example]:
        if study().readers or reader:
            return reviewed_examples(review_by(study(), reader))
        return class_folder_examples(study(), context.note)

    def others() -> Iterator[Lesion]:
        names = (name for name in study().readers if author_key(name) != author_key(review_by(study(), reader).reader))
        return (lesion for name in names for lesion in lesions_of(Review(study(), name)))

    return replace(
        context, examples=examples, lesions=lambda: lesions_of(review_by(study(), reader)), others_lesions=others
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
