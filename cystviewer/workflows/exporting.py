"""Writing a reader's ground truth, and the study's report."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np

from cystviewer.core import FileError, Image, UsageError
from cystviewer.formats.boxes import coco, table
from cystviewer.formats.boxes.names import export_stems
from cystviewer.formats.boxes.sets import BoxedImage, BoxSet, FlatMask
from cystviewer.formats.copies import without_names
from cystviewer.formats.masks import rle
from cystviewer.models import Context
from cystviewer.reports.cases import case_sections
from cystviewer.reports.measurements import measured_rows, measurements_csv, outlined_images
from cystviewer.reports.page import page
from cystviewer.reports.slides import sheet_csv, sheet_html, sheet_lines
from cystviewer.study.aliases import aliases, public_names
from cystviewer.study.entry import Entry, author_key
from cystviewer.study.outlining import Outlining
from cystviewer.study.preferences import default_reader
from cystviewer.study.review import Review, counted
from cystviewer.study.study import Study
from cystviewer.workflows.export_masks import WRITERS, Case, Files
from cystviewer.workflows.export_sets import TrainingSet, apart_from, channel_names, needs_preview, preview
from cystviewer.workflows.tally import Tally
from cystviewer.workflows.targets import check_target, write_file, write_folder

FORMATS = ("coco", "yolo", "voc", "csv", *WRITERS, "nnunet")
TRAINING_SETS = ("yolo", "voc", "nnunet")


def review_by(study: Study, reader: str | None) -> Review:
    """The named reader's work. Without a name there must be no doubt whose is meant."""
    readers = study.readers
    if reader is None and len(readers) > 1:
        raise UsageError(f"This study has several readers ({', '.join(readers)}); choose one with --reader.")
    if reader is not None and author_key(reader) not in map(author_key, readers):
        raise UsageError(f"'{reader}' has no work in this study. Its readers: {', '.join(readers) or 'none'}.")
    return Review(study, reader or next(iter(readers), None) or default_reader())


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
            found += [(entry.title, preview(without_names(image)))] if needs_preview(image, format_name) else []
    return found


def export(review: Review, format_name: str, out: Path, context: Context | None = None) -> Tally:
    """The reviewed images alone, negatives included."""
    study, context, format_name = review.study, context or Context(), format_name.lower()
    if format_name not in FORMATS:
        raise UsageError(f"There is no format '{format_name}'; use {', '.join(FORMATS)}.")
    check_target(study, out)
    entries = _reviewed(review)
    tally = Tally(left_out=len(study.entries) - len(entries))
    own = {entry: Outlining(review, entry) for entry in entries}
    used = [mark.box.label for entry in entries for mark in review.marks(entry)]
    used += [one.label for entry in entries for one in own[entry].outlines]
    spelling = study.add_labels(used)
    names = aliases(study, entries) if format_name == "nnunet" else public_names(study, entries)
    if format_name not in ("coco", "csv"):
        stems = export_stems(list({**dict.fromkeys(study.entries), **dict.fromkeys(names.values())}))
        names = {entry: stems[name] for entry, name in names.items()}
    masks_only = format_name in (*WRITERS, "nnunet")

    def each(write: Callable[[Case], Files]) -> Iterator[dict[str, bytes]]:
        for at, entry in enumerate(entries):
            context.progress(at / len(entries), f"{at + 1}/{len(entries)}")
            try:
                image, boxes = (
                    study.image(entry),
                    [replace(one.box, label=spelling[one.box.label]) for one in review.marks(entry)],
                )
                segments = [replace(one, label=spelling[one.label]) for one in own[entry].segments()]
                if masks_only and boxes and not segments:
                    tally.note(
                        "Images with boxes and no segment were left out: an empty mask would call them negative."
                    )
                    continue
                if own[entry].rulers and not (boxes or segments) and format_name != "csv":
                    tally.note("Images with a ruler alone were left out: what was measured there is not outlined.")
                    continue
                entry.identify()  # raises for one that got no alias
                yield from (
                    {name: content} for name, content in write(Case(entry, names[entry], image, boxes, segments))
                )
                tally.count([] if masks_only else boxes, segments)
            except FileError as error:
                tally.problems.append(error)

    if format_name in WRITERS:
        write_folder(out, each(lambda case: WRITERS[format_name](case, tally, review.reader)))
    elif format_name in TRAINING_SETS:
        outlined = {spelling[one.label] for entry in entries for one in own[entry].outlines}
        last = max((at for at, label in enumerate(study.labels) if label in outlined), default=0)
        training = TrainingSet(format_name, study.labels[: last + 1] if masks_only else study.labels, tally)
        if masks_only:
            training.channels = channel_names(image for _, image in _images(review))
            if len(kinds := sorted({image.modality or "unknown" for _, image in _images(review)})) > 1:
                tally.note(f"The set mixes modalities ({', '.join(kinds)}), and nnU-Net expects one.")
        write_folder(out, (group for groups in (each(training.files), _later(training.index)) for group in groups))
    else:
        write_file(out, _one_file(review, format_name, each))
    return tally


def _later(files: Callable[[], Files]) -> Iterator[dict[str, bytes]]:
    yield dict(files())


def _one_file(review: Review, format_name: str, each: Callable[[Callable[[Case], Files]], Iterator[object]]) -> bytes:
    images: list[BoxedImage] = []
    measured: list[dict[str, object]] = []

    def gather(case: Case) -> Files:
        _, rows, cols, _ = case.image.shape
        one = BoxedImage(case.stem, case.boxes, (cols, rows))
        if format_name == "coco":
            one.boxes = apart_from(case.boxes, case.segments)
            one.masks = [
                FlatMask(part.box, rle.encode(part.read((part.extent[0], slice(0, rows), slice(0, cols)))[0]), number)
                for number, segment in enumerate(case.segments, 1)
                for part in segment.frames()
            ]
        else:
            measured.extend(measured_rows(case.stem, Outlining(review, case.entry), case.image))
        if format_name == "coco" or case.boxes or not case.segments:
            images.append(one)
        return iter(())

    list(each(gather))
    found = BoxSet(images, review.study.labels)
    return coco.to_bytes(found) if format_name == "coco" else table.to_bytes(found, measured)


def write_sheet(reviews: list[Review], out: Path, day: date | None = None) -> str:
    """The slides' results. Like the next two it writes HTML or, if the name ends so, CSV, and says what it wrote."""
    lines, study = sheet_lines(reviews, day), reviews[0].study
    write_file(out, sheet_csv(lines) if _is_table(study, out) else sheet_html(lines, study.root.name, day).encode())
    return counted(len(lines), "slide")


def write_measurements(reviews: list[Review], out: Path, context: Context) -> str:
    """Every segment, ruler and finding, on images that are reviewed or not."""
    worked = outlined_images(reviews)
    if _is_table(reviews[0].study, out):
        write_file(out, measurements_csv(worked, context))
    else:
        sections = case_sections(worked, context)
        write_file(out, page("Outlines and measurements", sections, "DICOM images go by their aliases.").encode())
    return counted(len(worked), "outlined image")


def write_report(reviews: list[Review], out: Path, day: date | None = None, context: Context | None = None) -> str:
    """Whichever of the two suits the study: the measurements, unless someone has counted or signed a slide."""
    lines = sheet_lines(reviews)
    if (
        day
        or any(summary.history or summary.counts for _, summary in lines)
        or (lines and not outlined_images(reviews))
    ):
        return write_sheet(reviews, out, day)
    return write_measurements(reviews, out, context or Context())


def _is_table(study: Study, out: Path) -> bool:
    check_target(study, out)
    if out.suffix.lower() not in (".html", ".htm", ".csv"):
        raise UsageError(f"{out}: a report's name ends in .html or .csv. For a PDF, print the page from a browser.")
    return out.suffix.lower() == ".csv"
