"""Running a model over a list of files or a study, into one table that a stopped run can add to."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from cystviewer.core import CystViewerError, FileError, Finding, Image, Region, Result, Segment, UsageError
from cystviewer.core.ahead import begun
from cystviewer.formats.limits import annotation_bytes
from cystviewer.formats.tables import Row
from cystviewer.models import Context
from cystviewer.models.cluster import Portable
from cystviewer.models.loaded import LoadedModel
from cystviewer.workflows.cases import Case, Load
from cystviewer.workflows.growing_table import ERROR, RECORD, GrowingTable, digest

NOTES = "diagnostics_notes"
READ_AHEAD = 2
Loaded = tuple[Image, Sequence[Segment], list[str]]


@dataclass(frozen=True)
class Done:
    case: Case
    rows: list[Row]
    result: Result | None = None
    """None if it failed, or if its rows were in the table already."""

    @property
    def errors(self) -> list[str]:
        return [row[ERROR] for row in self.rows if row.get(ERROR)]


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
    run = digest(
        model.plugin, model.card.version, model.model.values, chosen, findings or {}, *map(annotation_bytes, files)
    )
    keys = [f"{run}-{digest(one.identity)}-{digest(one.cells, one.state, size=8)}" for one in cases]
    table = GrowingTable(out, run, keys, context, replacing)
    waiting = {at: case for at, case in enumerate(cases) if keys[at] not in table.rows}
    pieces = (_piece(case, findings or {}, f"{at + 1}/{len(cases)}") for at, case in waiting.items())
    try:
        with closing(pieces if context.cluster else _read_ahead(pieces)) as coming:
            outcomes = context.attempts(partial(_run, Portable(model), settings), coming, len(waiting))
            for at, (case, key) in enumerate(zip(cases, keys, strict=True)):
                if at in waiting:
                    done = _measured(case, next(outcomes), model.model.takes_segments)
                    table.add(key, done.rows)
                    yield done
                else:
                    yield Done(case, table.rows[key])
    finally:
        table.save()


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
