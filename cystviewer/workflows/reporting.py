"""Writing a study's reports: the slides' results, the measurements and the staging."""

import itertools
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from cystviewer.core import CystViewerError, UsageError
from cystviewer.core.words import counted
from cystviewer.models import Context, Section
from cystviewer.reports.cases import case_sections
from cystviewer.reports.measurements import measurements_csv, outlined_images
from cystviewer.reports.page import page
from cystviewer.reports.patients import patient_pages
from cystviewer.reports.slides import Line, sheet_csv, sheet_html, sheet_lines
from cystviewer.study.entry import Entry
from cystviewer.study.lesions import subject_of
from cystviewer.study.outlining import Outlining
from cystviewer.study.review import Review
from cystviewer.study.study import Study
from cystviewer.workflows.targets import check_target, write_file

BY_ALIASES = "Patients, and images whose paths could name one, go by their aliases."


def write_sheet(reviews: list[Review], out: Path, day: date | None = None) -> str:
    """The slides' results. Like the measurements it is HTML or, if the name ends so, CSV. It says what it wrote."""
    return _write_sheet(reviews[0].study, sheet_lines(reviews, day), out, day)


def _write_sheet(study: Study, lines: list[Line], out: Path, day: date | None, more: Sequence[Section] = ()) -> str:
    write_file(
        out, sheet_csv(lines) if _is_table(study, out) else sheet_html(lines, study.root.name, day, more).encode()
    )
    return counted(len(lines), "slide")


def write_measurements(reviews: list[Review], out: Path, context: Context) -> str:
    """Every segment, ruler and finding, on images that are reviewed or not."""
    return _write_measurements(reviews, outlined_images(reviews), out, context)


def _write_measurements(reviews: list[Review], worked: list[Outlining], out: Path, context: Context) -> str:
    if _is_table(reviews[0].study, out):
        write_file(out, measurements_csv(worked, context))
    else:
        sections = _outline_sections(reviews, worked, context)
        write_file(out, page("Outlines and measurements", sections, BY_ALIASES).encode())
    return counted(len(worked), "outlined image")


def _outline_sections(reviews: list[Review], worked: list[Outlining], context: Context) -> list[Section]:
    pages = [one for review in reviews for one in patient_pages(review, context.part(0, 0.4))]
    return [*itertools.chain(*pages), *case_sections(worked, context.part(0.4, 1))]


def write_staging(review: Review, out: Path, entry: Entry | None, context: Context) -> str:
    """The page of that image's patient, or of each patient."""
    check_target(review.study, out)
    if not (pages := patient_pages(review, context, subject_of(review.study, entry).patient if entry else None)):
        raise CystViewerError(f"You have staged no cyst {'of this patient' if entry else 'in this study'} yet.")
    write_file(out, page("Staging report", [*itertools.chain(*pages)], BY_ALIASES).encode())
    return f"the staging of {counted(len(pages), 'patient')}"


def write_report(reviews: list[Review], out: Path, day: date | None = None, context: Context | None = None) -> str:
    """The slides, where someone has counted or signed one, and else the measurements. A page can hold both."""
    if day:
        return write_sheet(reviews, out, day)
    study, lines, context = reviews[0].study, sheet_lines(reviews), context or Context()
    slides, worked = any(summary.history or summary.counts for _, summary in lines), outlined_images(reviews)
    if not (slides or (lines and not worked)):
        return _write_measurements(reviews, worked, out, context)
    if not worked or _is_table(study, out):
        return _write_sheet(study, lines, out, None)
    written = _write_sheet(study, lines, out, None, _outline_sections(reviews, worked, context))
    return f"{written} and {counted(len(worked), 'outlined image')}"


def _is_table(study: Study, out: Path) -> bool:
    check_target(study, out)
    if out.suffix.lower() not in (".html", ".htm", ".csv"):
        raise UsageError(f"{out}: a report's name ends in .html or .csv. For a PDF, print the page from a browser.")
    return out.suffix.lower() == ".csv"
