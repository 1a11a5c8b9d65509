"""Writing a reader's ground truth, and the lab's result sheet."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path

from cystviewer.core import FileError, UsageError
from cystviewer.core.errors import blaming
from cystviewer.formats.atomic import write_atomically
from cystviewer.formats.boxes import coco, table, voc, yolo
from cystviewer.formats.boxes.names import export_stems, frame_stem
from cystviewer.formats.boxes.sets import BoxedImage, BoxSet
from cystviewer.formats.copies import clean_copy
from cystviewer.formats.images import EXPORT_MARKER, SUFFIXES
from cystviewer.models import Context
from cystviewer.reports.slides import sheet_csv, sheet_html, sheet_lines
from cystviewer.study.entry import Entry, author_key
from cystviewer.study.preferences import default_reader
from cystviewer.study.review import Review
from cystviewer.study.study import Study
from cystviewer.workflows.importing import Tally

FILE_FORMATS = {"coco": coco.to_bytes, "csv": table.to_bytes}
OPENING_BYTES = 56
FORMATS = ("coco", "yolo", "voc", "csv")


def review_by(study: Study, reader: str | None) -> Review:
    """The named reader's work. Without a name there must be no doubt whose is meant."""
    readers = study.readers
    if reader is None and len(readers) > 1:
        raise UsageError(f"This study has several readers ({', '.join(readers)}); choose one with --reader.")
    if reader is not None and author_key(reader) not in map(author_key, readers):
        raise UsageError(f"'{reader}' has no work in this study. Its readers: {', '.join(readers) or 'none'}.")
    return Review(study, reader or next(iter(readers), None) or default_reader())


def export(review: Review, format_name: str, out: Path, context: Context | None = None) -> Tally:
    """The reviewed images alone, negatives included."""
    study, context, format_name = review.study, context or Context(), format_name.lower()
    if format_name not in FORMATS:
        raise UsageError(f"There is no format '{format_name}'; use {', '.join(FORMATS)}.")
    _check_target(study, out)
    entries = [entry for entry in study.entries.values() if review.state(entry) == "reviewed"]
    tally = Tally(left_out=len(study.entries) - len(entries))
    if format_name in FILE_FORMATS:
        images = []
        for entry in _each(entries, context):
            try:
                _, rows, cols, _ = study.image(entry).shape
            except FileError as error:
                tally.problems.append(error)
                continue
            images.append(BoxedImage(entry.key, [mark.box for mark in review.marks(entry)], (cols, rows)))
            tally.count(images[-1].boxes)
        _write_file(out, FILE_FORMATS[format_name](BoxSet(images, study.labels)))
    else:
        _write_folder(out, _set_files(review, entries, format_name, tally, context))
    return tally


def write_report(reviews: list[Review], out: Path, day: date | None = None) -> int:
    """As CSV if the name ends so, else as HTML. Returns the number of its lines."""
    _check_target(reviews[0].study, out)
    if out.suffix.lower() not in (".html", ".htm", ".csv"):
        raise UsageError(f"{out}: a report's name ends in .html or .csv. For a PDF, print the page from a browser.")
    lines = sheet_lines(reviews, day)
    as_csv = out.suffix.lower() == ".csv"
    _write_file(out, sheet_csv(lines) if as_csv else sheet_html(lines, reviews[0].study.root.name, day).encode())
    return len(lines)


def _check_target(study: Study, out: Path) -> None:
    if out.suffix.lower() in SUFFIXES:
        raise UsageError(f"{out} is the name of an image, and images are never overwritten.")
    if any(out.resolve().is_relative_to(home.store.folder) for home in study.homes.values()):
        raise UsageError(f"{out} is inside the study's own annotations; choose another place.")


def _write_file(out: Path, content: bytes) -> None:
    """It may replace an earlier export of its kind, known by its opening, but nobody's own file."""
    if out.is_file():
        with blaming(out, "cannot be read"), out.open("rb") as file:
            if not content.startswith(file.read(OPENING_BYTES)):
                raise FileError(out, "is not an earlier export of this kind, so it is kept; choose another name")
    write_atomically(out, content)


def _each(entries: list[Entry], context: Context) -> Iterator[Entry]:
    for at, entry in enumerate(entries):
        context.progress(at / len(entries), f"{at + 1}/{len(entries)}")
        yield entry


def _set_files(
    review: Review, entries: list[Entry], format_name: str, tally: Tally, context: Context
) -> Iterator[dict[str, bytes]]:
    """The files of a YOLO or VOC set, an image at a time. Each frame of a stack is a picture of its own."""
    study = review.study
    stems, names = export_stems(list(study.entries)), []
    spelling, labels = (
        study.add_labels(mark.box.label for entry in entries for mark in review.marks(entry)),
        study.labels,
    )
    for entry in _each(entries, context):
        boxes = [replace(mark.box, label=spelling[mark.box.label]) for mark in review.marks(entry)]
        try:
            image = study.image(entry)
            frames, rows, cols, _ = image.shape
            for frame in range(frames):
                picture, suffix = clean_copy(image, frame)
                names.append((frame_stem(stems[entry.key], frame) if frames > 1 else stems[entry.key]) + suffix)
                one = BoxedImage(names[-1], [box for box in boxes if box.frame == frame], (cols, rows))
                yield (
                    yolo.files(one, picture, labels)
                    if format_name == "yolo"
                    else voc.files(one, picture, 3 if image.rgb else 1)
                )
            tally.count(boxes)
        except FileError as error:
            tally.problems.append(error)
    yield yolo.index_files(labels) if format_name == "yolo" else voc.index_files(names, labels)


def _write_folder(out: Path, groups: Iterator[dict[str, bytes]]) -> None:
    """Into an empty folder, or in place of an earlier export whose files nobody has changed since."""
    marker, written = out / EXPORT_MARKER, {}
    with blaming(out, "cannot be written"):
        if marker.exists():
            earlier = {out / name: time for name, time in json.loads(marker.read_bytes()).items()}
            ours = [path for path in out.rglob("*") if path in earlier]
            if changed := [path for path in ours if path.stat().st_mtime_ns != earlier[path]]:
                raise FileError(changed[0], "was changed after the last export, so it is kept; choose another folder")
            for path in ours:
                path.unlink()
        elif out.exists() and any(out.iterdir()):
            raise FileError(out, "is not empty; choose a new or empty folder")
        write_atomically(marker, b"{}")
        try:
            for name, content in (item for group in groups for item in group.items()):
                if (out / name).exists():
                    raise FileError(out / name, "is not from an export, so it is kept; choose another folder")
                write_atomically(out / name, content, durable=False)
                written[name] = (out / name).stat().st_mtime_ns
        finally:
            write_atomically(marker, json.dumps(written).encode())
