"""The rows of a cohort: read from a feature table, or measured on a study or on a list of images."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cystviewer.analysis.agreement import dice
from cystviewer.core import FileError, Image, Segment, WrongImageError
from cystviewer.formats.case_lists import IMAGE, MASK, Listed, names_files, table_in
from cystviewer.formats.tables import Row, Rows, read_rows
from cystviewer.models import Context, Lesion
from cystviewer_radiomics.measuring import answers_of, regions_of, row_of
from cystviewer_radiomics.parameters import Parameters
from cystviewer_radiomics.segments import chosen, with_label
from cystviewer_radiomics.settings import StudySettings
from cystviewer_radiomics.study.columns import LABELS, Columns, is_feature_name, key_of

LESION = "diagnostics_lesion"
"""The same for two readers' outlines of one lesion."""
MOST_LIST_COLUMNS, MOST_ROWS, MOST_COLUMNS = 60, 10_000, 20_000


def read_columns(data: Path, settings: StudySettings, context: Context) -> Columns:
    if not (table := table_in(data)):
        return Columns.of(data, _of_study(data, settings, context))
    telling = {key_of(settings.label), *LABELS, *MASK} - {""}

    def merit(titles: Sequence[str]) -> float:
        """A header has more words than a title or a row of values has."""
        worded = {one for one in titles if re.search(r"[^\W\d_eE]", one)}
        return len(worded) + MOST_COLUMNS * any(key_of(one) in telling for one in worded) if len(titles) > 1 else 0

    rows = read_rows(table, merit, "of a feature table, or Image and Mask")
    titles = list(rows[0][1]) if rows else []
    if not rows or len(rows) > MOST_ROWS or len(titles) > MOST_COLUMNS:
        raise FileError(table, f"must have from 1 to {MOST_ROWS:,} rows, and at most {MOST_COLUMNS:,} columns")
    if names_files(titles, True) and len(titles) <= MOST_LIST_COLUMNS and not any(map(is_feature_name, titles)):
        Columns.of(table, rows).label(settings.label)  # before the long part
        rows = list(_of_list([Listed(table, *one) for one in rows], settings, context))
    return Columns.of(table, rows)


@contextmanager
def _left_out(context: Context) -> Iterator[None]:
    try:
        yield
    except (FileError, WrongImageError) as error:
        context.note(f"{error} It is left out.")


def _measured(image: Image, segments: Sequence[Segment], parameters: Parameters, context: Context) -> Iterator[Row]:
    titles = "scanner: slice gap (mm)", "scanner: pixel size (mm)"
    spacing = {title: one and round(one, 2) for title, one in zip(titles, image.spacing_mm, strict=False)}
    for region in regions_of(image, segments):
        with _left_out(context):
            row = spacing | row_of(image, region, parameters, context)
            yield {title: "" if value is None else str(value) for title, value in row.items()}


def _of_list(listed: Sequence[Listed], settings: StudySettings, context: Context) -> Iterator[tuple[int, Row]]:
    parameters = Parameters.load(settings.parameters or "original")
    for at, one in enumerate(listed):
        part = context.part(at / len(listed), (at + 1) / len(listed), f"measuring {at + 1}/{len(listed)}")
        with _left_out(context):
            image, segments = one.load(True, context.note)
            wanted = "" if settings.label == "Label" else one.label
            segments = chosen(segments, image, wanted, parameters.setting.label, context)
            for row in _measured(image, segments, parameters, part):
                yield one.line, one.row | {"image": one.cell(IMAGE)} | row


def _of_study(data: Path, settings: StudySettings, context: Context) -> Rows:
    """The reader's segments, and for each the outline of every other reader that overlaps it most."""
    parameters, rows = Parameters.load(settings.parameters or "original"), Rows()
    lesions, others = list(context.lesions()), defaultdict[tuple[str, str], list[Lesion]](list)
    if not lesions:
        raise FileError(data, "is no feature table, list of images and masks, or study with segments")
    for one in context.others_lesions():
        others[one.reader, one.image].append(one)
    for at, lesion in enumerate(lesions):
        part = context.part(at / len(lesions), (at + 1) / len(lesions), f"measuring {at + 1}/{len(lesions)}")
        with _left_out(context):
            image, own = lesion.load()
            if settings.segment not in ("", "all") and not with_label([own], settings.segment):
                continue
            outlines = {lesion.reader: own}
            for reader in sorted({name for name, _ in others}):
                theirs = [one.load()[1] for one in others.get((reader, lesion.image), ())]
                if theirs and dice(own, best := max(theirs, key=lambda one: dice(own, one))):
                    outlines[reader] = best
            for reader, segment in outlines.items():
                about = {"patient": lesion.subject.patient, "reader": reader} | answers_of(lesion.findings)
                for frame, row in enumerate(_measured(image, [segment], parameters, part)):
                    rows.append((at + 1, row | about | {LESION: f"{at} {frame}", "diagnostics_label": own.label}))
    return rows
