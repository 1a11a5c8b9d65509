"""The `run` command."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from cystviewer.cli.inputs import about, reviews_in, say_where_saved, settings_in, study_at
from cystviewer.cli.output import Output, result_record
from cystviewer.core import FileError, Result, UsageError
from cystviewer.formats.tables import is_table
from cystviewer.models import Context
from cystviewer.models.cluster import on_cluster
from cystviewer.models.loaded import LoadedModel
from cystviewer.models.registry import load_model
from cystviewer.reports.results import found_text, result_sections
from cystviewer.study.entry import Entry
from cystviewer.study.preferences import default_reader
from cystviewer.study.review import Review, counted, review_by
from cystviewer.study.study import Study
from cystviewer.study.suggestions import stored_result
from cystviewer.workflows import batch
from cystviewer.workflows.scan import scan
from cystviewer.workflows.targets import check_target
from cystviewer.workflows.watching import POLL_SECONDS, Watcher


def run(
    output: Output,
    name: str,
    paths: list[Path],
    mask: Path | None,
    out: Path | None,
    reader: str | None,
    pairs: list[str],
    device: str,
    annotations: Path | None,
    again: bool,
    watch: bool,
    scheduler: str | None,
) -> None:
    model, settings = load_model(name, device), settings_in(pairs)
    findings = {one.name: one.answer(settings.pop(one.name)) for one in model.model.questions if one.name in settings}
    model.model.settings.checked(settings, [one.name for one in model.model.questions])
    if watch and (out or len(paths) > 1 or not paths[0].is_dir()):
        raise UsageError("--watch takes one folder, and no --out.")

    def through(study: Study, entries: list[Entry], context: Context) -> None:
        """What was done before is printed as it is stored."""
        review = review_by(study, reader) if reader else Review(study, default_reader())
        for one in scan(review, entries, model, settings, context, mask=mask, findings=findings, skip_done=not again):
            if result := one.result or (not one.error and stored_result(one.entry, model.name)):
                _show(output, model, about(one.entry), one.entry.key, result)
            else:
                output.problems([one.error])
                output.result(about(one.entry) | {"error": one.error})
        say_where_saved(output, study)

    with output.working("Measuring" if out else "Scanning") as own, on_cluster(scheduler, own) as context:
        if out or any(map(is_table, paths)):
            cases = _cases(output, model, paths, mask, out, reader, annotations)
            _tabulate(output, model, batch.tabulate(cases, model, settings, out, context, findings), out)
        elif watch:
            _watch(output, Study(paths[0], annotations), partial(through, context=context))
        else:
            for study in _studies(output, paths, annotations):
                through(study, list(study.entries.values()), context)


def _watch(output: Output, study: Study, through: Callable[[Study, list[Entry]], None]) -> None:
    """Those that are there already wait their turn too, as one may be half written."""
    output.say(f"Watching {study.path} for new pictures. Ctrl+C ends it.")
    watcher = Watcher(study.path)
    with suppress(KeyboardInterrupt):
        while True:
            if refs := watcher.poll():
                through(study, study.add(refs))
            time.sleep(POLL_SECONDS)


def _studies(output: Output, paths: list[Path], annotations: Path | None) -> Iterator[Study]:
    """Files of one folder are opened together, so that its annotations are read once."""
    for _, group in itertools.groupby(paths, lambda path: path.parent if path.is_file() else [path]):
        path, *beside = group
        try:
            yield study_at(output, path, annotations, beside)
        except FileError as error:
            output.problems([error])
            output.result({"image": path, "error": str(error)})


def _show(output: Output, model: LoadedModel, record: dict[str, Any], name: str, result: Result) -> None:
    sections = result_sections(result, model.model.report_sections(result))
    output.result(record | result_record(result), f"{name}: {found_text(result)}", sections)


def _cases(
    output: Output,
    model: LoadedModel,
    paths: list[Path],
    mask: Path | None,
    out: Path | None,
    reader: str | None,
    annotations: Path | None,
) -> list[batch.Case]:
    if mask and any(map(is_table, paths)):
        raise UsageError("A list names its own masks, so it takes no --mask.")
    cases = [case for path in filter(is_table, paths) for case in batch.listed_cases(path, model)]
    for study in _studies(output, [path for path in paths if not is_table(path)], annotations):
        if out:
            check_target(study, out)
        cases += batch.study_cases(reviews_in(study, reader), model, mask)
    return cases


def _tabulate(output: Output, model: LoadedModel, done: Iterator[batch.Done], out: Path | None) -> None:
    rows = kept = 0
    for one in done:
        record, rows = {"image": one.case.name}, rows + len(one.rows)
        output.problems(one.errors)
        if not one.result:
            kept += 0 if one.errors else len(one.rows)
            output.result(record | ({"error": one.errors[0]} if one.errors else {"in_table_already": True}))
        elif output.as_json or not out:
            _show(output, model, record, one.case.name, one.result)
    if out and rows:
        output.say(f"Wrote {counted(rows, 'row')} to {out}" + (f", {kept:,} from an earlier run." if kept else "."))
