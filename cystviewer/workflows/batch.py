"""Running a model over a list of files or a study, into one table that a stopped run can add to."""

import hashlib
import json
import re
import time
from collections import UserString
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from cystviewer.core import CystViewerError, FileError, Finding, Image, Region, Result, Segment, UsageError
from cystviewer.core.ahead import begun
from cystviewer.core.image import Spacing
from cystviewer.formats.atomic import write_atomically
from cystviewer.formats.case_lists import IMAGE, MASK, read_list
from cystviewer.formats.limits import annotation_bytes
from cystviewer.formats.masks.reading import read_masks
from cystviewer.formats.references import ImageRef
from cystviewer.formats.tables import Row, read_rows, table_bytes
from cystviewer.models import Context
from cystviewer.models.loaded import LoadedModel
from cystviewer.models.registry import Portable
from cystviewer.reports.measurements import answer_text
from cystviewer.study.aliases import public_names
from cystviewer.study.outlining import Outlining
from cystviewer.study.review import Review

RECORD, NOTES, ERROR = "diagnostics_run", "diagnostics_notes", "error"
"""The first holds digests of the settings, of which image it is, of all that was read, and of the row itself."""
READ_AHEAD = 2
_NUMBER = re.compile(r"[-+]\d*[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)
Note = Callable[[str], None]
Load = Callable[[Note], tuple[Image, Sequence[Segment]]]
Loaded = tuple[Image, Sequence[Segment], list[str]]


@dataclass(frozen=True)
class Case:
    name: str
    """Its image, as the table calls it."""
    cells: Row
    """What each of its rows begins with."""
    loader: Callable[[], Load]
    """It reads no pixels. What it gives can go to another machine."""
    identity: str
    state: object
    """Its `repr` changes whenever the image or the segments do."""
    settings: Mapping[str, str] = field(default_factory=dict)
    findings: Mapping[str, Finding] = field(default_factory=dict)
    anonymous: bool = False
    """The paths of its files can name the patient."""


@dataclass(frozen=True)
class Done:
    case: Case
    rows: list[Row]
    result: Result | None = None
    """None if it failed, or if its rows were in the table already."""

    @property
    def errors(self) -> list[str]:
        return [row[ERROR] for row in self.rows if row.get(ERROR)]


def listed_cases(path: Path, model: LoadedModel) -> list[Case]:
    cases, needs_mask = [], model.model.takes_segments
    for one in read_list(path, needs_mask):
        name, state = one.cell(IMAGE), (_file_state(one.path(IMAGE)), _file_state(one.path(MASK)))
        own = {"label": one.label} if one.label and "label" in model.model.settings.model_fields else {}
        cases.append(Case(name, one.row, partial(partial, one.load, needs_mask), name, state, own))
    return cases


def study_cases(reviews: Sequence[Review], model: LoadedModel, mask: Path | None = None) -> list[Case]:
    """For a model that takes segments, each reader's outlined images. Otherwise, or with a `mask`, every image."""
    study, outlined = reviews[0].study, model.model.takes_segments and not mask
    everyone = (Outlining(one, entry) for entry in study.entries.values() for one in reviews[: None if outlined else 1])
    if not (worked := [own for own in everyone if own.outlines or not outlined]):
        raise FileError(study.path, "has no segments to measure; outline or import some, or give --mask")
    names, cases = public_names(study, [own.entry for own in worked]), []
    for own in worked:
        entry, name, answers = own.entry, names[own.entry], own.findings()
        cells = {"image": name} | ({"patient": name.partition("_")[0]} if entry.patient else {})
        cells |= {"reader": own.review.reader, "state": own.review.state(entry)} if outlined else {}
        cells |= {f"finding: {key}": answer_text(one.value) for key, one in answers.items()}
        identity, state = name, None
        with suppress(FileError):
            identity, file = entry.identify().fingerprint, own.review.file(entry)
            state = _file_state(mask), study.calibration(entry), file and (file.outlines, file.pieces, file.answers)
        asked = {one.name: answers[one.name] for one in model.model.questions if one.name in answers}
        load = partial(_loader, own, name, mask)
        cases.append(Case(name, cells, load, identity, state, findings=asked, anonymous=bool(entry.ref.series)))
    return cases


def _file_state(path: Path | None) -> object:
    with suppress(OSError, ValueError):
        files = sorted(path.rglob("*")) if path and path.is_dir() else [path] if path else []
        return [(one.st_size, one.st_mtime_ns) for one in map(Path.stat, files)]
    return None


def _loader(own: Outlining, name: str, mask: Path | None) -> Load:
    spacing = own.review.study.image(own.entry).spacing_mm
    return partial(_from_study, own.entry.ref, name, spacing, mask and mask.absolute(), () if mask else own.segments())


def _from_study(
    ref: ImageRef, name: str, spacing: Spacing, mask: Path | None, segments: Sequence[Segment], note: Note
) -> tuple[Image, Sequence[Segment]]:
    image = replace(ref.open(), name=name, spacing_mm=spacing)
    return image, read_masks(mask).place(image, note) if mask else segments


def tabulate(
    cases: Sequence[Case],
    model: LoadedModel,
    settings: Mapping[str, Any],
    out: Path | None,
    context: Context,
    findings: Mapping[str, Finding] | None = None,
    replacing: bool = False,
) -> Iterator[Done]:
    """A row for each region of each case. The table is saved as it grows, and when the run ends in any way.

    A case that fails gets a row with its error. Rows that `out` has already are kept where nothing has changed.
    With `replacing`, an unedited table of other settings or images gives way.
    """
    chosen = model.model.settings.checked(settings).model_dump(mode="json")
    files = [Path(one) for one in chosen.values() if isinstance(one, str) and one and Path(one).is_file()]
    run = _digest(
        model.plugin, model.card.version, model.model.values, chosen, findings or {}, *map(annotation_bytes, files)
    )
    keys = [f"{run}-{_digest(one.identity)}-{_digest(one.cells, one.state, size=8)}" for one in cases]
    table = _earlier(out, run, keys, context, replacing) if out else {}
    waiting = [at for at, key in enumerate(keys) if key not in table]
    due, unsaved = time.monotonic() + 2, bool(table)
    try:
        pieces = (_piece(cases[at], findings or {}, f"{at + 1}/{len(cases)}") for at in waiting)
        with closing(pieces if context.cluster else _read_ahead(pieces)) as coming:
            outcomes, fresh = (
                context.attempts(partial(_run, Portable(model), settings), coming, len(waiting)),
                set(waiting),
            )
            for at, (case, key) in enumerate(zip(cases, keys, strict=True)):
                if at not in fresh:
                    yield Done(case, table[key])
                    continue
                done = _measured(case, next(outcomes), model.model.takes_segments)
                table[key], unsaved = [row | {RECORD: f"{key}-{_checksum(row)}"} for row in done.rows], True
                if out and (start := time.monotonic()) > due:
                    _save(out, keys, table)
                    due = time.monotonic() + max(2, 20 * (time.monotonic() - start))
                yield done
    finally:
        if out and unsaved:
            _save(out, keys, table)


class _Piece(NamedTuple):
    load: Callable[[], Loaded]
    settings: Mapping[str, str]
    findings: Mapping[str, Finding]
    title: str


def _piece(case: Case, findings: Mapping[str, Finding], count: str) -> _Piece:
    try:
        load: Load | CystViewerError = case.loader()
    except CystViewerError as error:
        load = error
    return _Piece(partial(_loaded, load), case.settings, {**case.findings, **findings}, count)


def _loaded(load: Load | CystViewerError) -> Loaded:
    if isinstance(load, CystViewerError):
        raise load
    notes: list[str] = []
    image, segments = load(notes.append)
    image.read(0, Region(0, 0, 1, 1))
    return image, segments, notes


def _read_ahead(pieces: Iterable[_Piece]) -> Generator[_Piece, None, None]:
    """Files are unpacked on other threads while the model works."""
    for piece, loading in begun(lambda one: one.load(), pieces, READ_AHEAD):
        yield piece._replace(load=loading.result)


def _run(own: Portable, settings: Mapping[str, Any], piece: _Piece, context: Context) -> Result:
    image, segments, notes = piece.load()
    counting = replace(
        context, on_progress=lambda done, text: context.on_progress(done, f"{piece.title} {text}".strip())
    )
    result = own.model.run(image, segments, findings=piece.findings, context=counting, **{**settings, **piece.settings})
    return replace(result, notes=[*notes, *result.notes])


def _measured(case: Case, outcome: Result | CystViewerError | None, by_segment: bool) -> Done:
    """The findings of a model that takes segments are of one of them, so among several they are in no row."""
    if isinstance(outcome, UsageError):
        raise outcome
    if result := outcome if isinstance(outcome, Result) else None:
        errors = {one.get(ERROR) for one in result.measurements}
        shared: dict[str, Any] = {ERROR: "", NOTES: " ".join(one for one in result.notes if one not in errors)}
        shared |= {"boxes": len(result.boxes)} if result.threshold is not None or result.boxes else {}
        for name, found in () if by_segment and result.measurements[1:] else result.findings.items():
            shared |= {name: found.value} | {f"{name}: {kind}": one for kind, one in found.probabilities.items()}
        regions = [shared | region for region in result.measurements or [{}]]
    else:
        regions = [
            {ERROR: f"{case.name}: {outcome.cause}" if case.anonymous and isinstance(outcome, FileError) else outcome}
        ]
    rows = []
    for region in regions:
        given = {f"{key} (given)" if key in (*region, RECORD) else key: text for key, text in case.cells.items()}
        rows.append(given | {key: "" if value is None else str(value).strip() for key, value in region.items()})
    return Done(case, rows, result)


def _digest(*parts: object, size: int = 4) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=size).hexdigest()


def _checksum(row: Row) -> str:
    return _digest(json.dumps({key: text for key, text in row.items() if text and key != RECORD}, sort_keys=True))


def _earlier(out: Path, run: str, keys: Sequence[str], context: Context, replacing: bool) -> dict[str, list[Row]]:
    """The rows in `out` that still hold. Any other file, and a table that someone has edited, is refused."""
    if out.suffix.lower() != ".csv":
        raise UsageError(f"The table is a CSV file, so its name must end in .csv, which {out.name} does not.")
    if not out.exists():
        return {}

    def refusal(cause: str) -> FileError:
        return FileError(out, f"{cause}, so it is kept; choose another name")

    try:
        rows = [row for _, row in read_rows(out, lambda titles: RECORD in titles, RECORD)]
    except FileError as error:
        raise refusal("is not a table from an earlier run") from error
    found: dict[str, list[Row]] = {}
    for row in rows:
        key, _, checksum = row.get(RECORD, "").rpartition("-")
        if checksum != _checksum(row):
            raise refusal("was changed after it was written")
        if not (key.startswith(run) or replacing):
            raise refusal("was made with another model or other settings")
        found.setdefault(key, []).append(row)
    before, now = ({key.rpartition("-")[0] for key in some} for some in (found, keys))
    if before and before.isdisjoint(now) and not replacing:
        raise refusal("is a table of other images")
    if before - now and not replacing:
        context.note(f"{len(before - now)} of the images in {out.name} are no longer asked for, and are left out.")
    return {key: found[key] for key in keys if key in found and not any(row.get(ERROR) for row in found[key])}


def _save(out: Path, keys: Sequence[str], table: Mapping[str, list[Row]]) -> None:
    rows = [row for key in dict.fromkeys(keys) for row in table.get(key, ())]
    header = [*dict.fromkeys(title for row in sorted(rows, key=len, reverse=True) for title in row if title != RECORD)]
    header.append(RECORD)
    # A signed number is no formula, and must not get the apostrophe that such text does.
    cells = ([UserString(one) if _NUMBER.fullmatch(one := row.get(key, "")) else one for key in header] for row in rows)
    write_atomically(out, table_bytes(header, cells))
