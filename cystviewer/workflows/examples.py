"""The labelled images that a model trains on: a reader's work in a study, or a table that lists them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from cystviewer.core import FileError, Finding, Result
from cystviewer.core.errors import blaming
from cystviewer.formats.images import open_image
from cystviewer.formats.masks.reading import open_segments
from cystviewer.formats.references import SUFFIXES, stem
from cystviewer.formats.tables import read_table
from cystviewer.formats.walking import files_below
from cystviewer.models import Example
from cystviewer.study.outlining import Outlining
from cystviewer.study.review import Review
from cystviewer.study.study import Study
from cystviewer.workflows.exporting import review_by

TABLE = "labels.csv"
LABEL = "label"
"""The finding that holds a table's class."""
_COLUMNS = {
    "file": ("image", "filename", "path"),
    "id": (),
    "mask": (),
    "label": ("class", "type"),
    "label_name": (),
    "patient": ("patient_id", "block", "group"),
    "fold": (),
}


def reviewed_examples(review: Review) -> Iterator[Example]:
    """A folder of slides or of one patient's pictures stays on one side. Loose ones each count as a patient."""
    for entry in review.study.entries.values():
        if review.state(entry) == "reviewed":
            with suppress(FileError):
                own = Outlining(review, entry)
                truth = Result([mark.box for mark in review.marks(entry)], [], own.segments(), own.findings())
                yield Example(
                    review.study.image(entry),
                    truth,
                    entry.patient or (len(review.study.slides) > 1 and entry.slide) or entry.key,
                )


def examples_in(
    data: Path, reader: str | None, annotations: Path | None, note: Callable[[str], None]
) -> Iterator[Example]:
    table = data if data.suffix.lower() in (".csv", ".tsv") else data / TABLE
    if table.is_file():
        return _listed(table, note)
    return reviewed_examples(review_by(Study(data, annotations), reader))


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
            yield Example(image, truth, row.get("patient") or path.name, row.get("fold") or None)
        except FileError as error:
            note(f"{table.name}, line {line} is left out. {error}")
