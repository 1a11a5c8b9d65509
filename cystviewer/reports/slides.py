"""The lab's result sheet: each slide's signed result, as a page and as CSV."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple
from datetime import date
from itertools import islice
from typing import Any

from cystviewer.analysis.display import close_ups
from cystviewer.core import Box, FileError, Image
from cystviewer.core.words import counted
from cystviewer.formats.copies import nameless_area, without_names
from cystviewer.formats.tables import table_bytes
from cystviewer.formats.walking import natural_order
from cystviewer.models.sections import Cell, Section
from cystviewer.reports.page import page
from cystviewer.study.naming import could_name_someone, known_names
from cystviewer.study.records import Signature, now
from cystviewer.study.review import Review
from cystviewer.study.slides import SlideSummary, summarise
from cystviewer.study.suggestions import failure

PICTURES_PER_SLIDE = 24
_COVERAGE = ("Fields", "Scanned", "Viewed", "Reviewed", "Failed")
Line = tuple[Review, SlideSummary]


def sheet_lines(reviews: list[Review], day: date | None = None) -> list[Line]:
    """A line for each slide and each reader who signed it, or else worked on it.

    A patient's repeat tapes stand together. `day` keeps those whose latest signature is of that day.
    """
    lines, known = [], known_names(study := reviews[0].study)
    for slide in (slide for slide, entries in study.slides.items() if not entries[0].ref.is_scan):
        everyone = [(review, summarise(review, slide)) for review in reviews]
        signed = [line for line in everyone if line[1].history]
        if signed or not (day or _holds_scans(everyone, known)):
            lines += signed or [line for line in everyone if _has_work(line[1])] or everyone[:1]
    if day:
        lines = [line for line in lines if line[1].history and line[1].history[-1].time.astimezone().date() == day]
    return sorted(lines, key=lambda line: natural_order((line[1].patient or line[1].title, line[1].title)))


def _holds_scans(everyone: list[Line], known: frozenset[str]) -> bool:
    """Ultrasounds are often plain pictures. Their folder is no specimen, and its name must not reach the sheet."""
    review, summary = everyone[0]
    entries = review.study.slides[summary.slide]
    if not any(one.counts or one.coverage.scanned for _, one in everyone):
        files = (file for reader, _ in everyone for entry in entries if (file := reader.file(entry)))
        if any(file.outlines or file.rulers for file in files):
            return True
    with suppress(FileError):
        return could_name_someone(entries[0], known) and nameless_area(review.study.image(entries[0])) is not None
    return False


def _has_work(summary: SlideSummary) -> bool:
    return bool(summary.history or summary.counts or summary.coverage.reviewed)


def _row(summary: SlideSummary) -> list[Cell]:
    """A signed slide shows the fields as they were counted at signing."""
    signature = summary.signature
    return [
        summary.patient,
        summary.title,
        summary.status,
        summary.reader if _has_work(summary) else "",
        _when(signature) if signature else "",
        *astuple(signature.coverage if signature else summary.coverage),
    ]


def _when(signature: Signature) -> str:
    return f"{signature.time.astimezone():%Y-%m-%d %H:%M}"


def sheet_csv(lines: list[Line]) -> bytes:
    labels = list(
        dict.fromkeys(label for review, summary in lines for label in (*review.study.labels, *summary.counts))
    )
    header = ["patient", "slide", "result", "reader", "signed", *map(str.lower, _COVERAGE), "open_suggestions", "note"]
    rows = (
        [
            *_row(one),
            one.open_suggestions,
            one.signature.note if one.signature else "",
            *(one.counts[k] for k in labels),
        ]
        for _, one in lines
    )
    return table_bytes([*header, *labels], rows)


def sheet_html(lines: list[Line], study_name: str, day: date | None = None, more: Sequence[Section] = ()) -> str:
    rows = [[*(row := _row(summary))[:3], counts_text(summary), *row[3:]] for _, summary in lines]
    overview = Section(
        f"Slides signed on {day}" if day else "Slides",
        "Only a signed result is a result. Counts are of boxes that the reader accepted or drew.",
        [("Patient", "Slide", "Result", "Found", "Reader", "Signed", *_COVERAGE), *rows],
    )
    details = [_details(review, summary) for review, summary in lines]
    return page(
        f"Slide results: {study_name}",
        [overview, *(section for section in details if section.text or section.pictures), *more],
        f"Made on {now():%Y-%m-%d at %H:%M}. This sheet keeps the names of its specimens and patients.",
    )


def counts_text(summary: SlideSummary) -> str:
    return ", ".join(f"{label.replace('_', ' ')}: {count}" for label, count in summary.counts.items())


def size_text(box: Box, image: Image) -> str:
    _, row_mm, col_mm = image.spacing_mm
    if row_mm and col_mm:
        return f"{box.width * col_mm * 1000:.0f} × {box.height * row_mm * 1000:.0f} µm"
    return f"{box.width:.0f} × {box.height:.0f} px"


def _details(review: Review, summary: SlideSummary) -> Section:
    entries, text = review.study.slides[summary.slide], []
    if summary.signature and summary.signature.note:
        text.append(f"Note: {summary.signature.note}")
    if summary.open_suggestions:
        text.append(f"{counted(summary.open_suggestions, 'suggestion')} not yet judged.")
    for earlier in summary.history:
        if earlier is not summary.signature:
            text.append(f"No longer stands: '{earlier.result}', signed by {summary.reader} on {_when(earlier)}.")
    files = [document.value for entry in entries for document in list(entry.models.values())]
    if models := {f"{one.author} (version {one.run.version})" for one in files if one.run and one.run.is_scan}:
        text.append(f"Scanned by {', '.join(sorted(models))}.")
    pictures = list(islice(_pictures(review, summary), PICTURES_PER_SLIDE))
    if len(pictures) < summary.counts.total():
        text.append(f"{len(pictures)} of its {summary.counts.total()} boxes are shown.")
    text += [f"Failed: {entry.name}: {cause}" for entry in entries if (cause := failure(entry))]
    return Section(
        f"{summary.title}: {summary.status}" + (f" ({summary.reader})" if _has_work(summary) else ""),
        "\n".join(text),
        pictures=pictures,
    )


def _pictures(review: Review, summary: SlideSummary) -> Iterator[tuple[str, Any]]:
    for entry in review.study.slides[summary.slide]:
        try:
            if marks := review.marks(entry):
                image = review.study.image(entry)
                boxes = [mark.box for mark in marks[:PICTURES_PER_SLIDE]]
                for box, picture in zip(boxes, close_ups(without_names(image), boxes, 160), strict=True):
                    yield f"{box.label.replace('_', ' ')}, {size_text(box, image)}, {entry.name}", picture
        except FileError as error:
            entry.error = error.cause
