"""The `run` command."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cystviewer.cli.inputs import about, model_on, reviews_in, say_where_saved, settings_in, study_at
from cystviewer.cli.output import Output, result_record
from cystviewer.core import FileError, Result, UsageError
from cystviewer.core.words import counted
from cystviewer.formats.tables import is_table
from cystviewer.models import Context
from cystviewer.models.cluster import on_cluster
from cystviewer.models.loaded import LoadedModel
from cystviewer.reports.results import found_text, result_sections
from cystviewer.study.entry import Entry
from cystviewer.study.preferences import default_reader
from cystviewer.study.review import Review, review_by
from cystviewer.study.study import Study
from cystviewer.study.suggestions import stored_result
from cystviewer.workflows import batch
from cystviewer.workflows.cases import Case, listed_cases, study_cases
from cystviewer.workflows.pictures import PictureFolder
from cystviewer.workflows.scan import Scanned, scan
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
    model = model_on(name, device, scheduler)
    settings, findings = model.settings_and_answers(settings_in(pairs))
    table = out if out and out.suffix.lower() == ".csv" else None
    folder, listed = None if table else out, any(map(is_table, paths))
    if folder and (listed or (folder.suffix and not folder.is_dir())):
        raise UsageError(f"--out {out}: name a .csv file for a table or, for the pictures of images, a folder.")
    if watch and (table or len(paths) > 1 or not paths[0].is_dir()):
        raise UsageError("--watch takes one folder, and makes no table.")

    def through(study: Study, entries: list[Entry], context: Context) -> None:
        """What was done before is printed as it is stored. Its pictures are a cache, so those are made anew."""
        review = review_by(study, reader) if reader else Review(study, default_reader())
        pictures, skip_done = PictureFolder(folder, study, entries) if folder else None, not (again or folder)
        drew = False
        for one in scan(review, entries, model, settings, context, mask=mask, findings=findings, skip_done=skip_done):
            _report(output, model, one, pictures)
            drew |= bool(one.result and one.result.images)
        say_where_saved(output, study)
        if drew and not folder and model.model.finds == "pictures":
            output.say("Add --out DIR to get the pictures as files.")

    with output.working("Measuring" if table else "Scanning") as own, on_cluster(scheduler, own) as context:
        if table or listed:
            cases = _cases(output, model, paths, mask, table, reader, annotations)
            _tabulate(output, model, batch.tabulate(cases, model, settings, table, context, findings), table)
        elif watch:
            _watch(output, Study(paths[0], annotations), partial(through, context=context))
        else:
            for study in _studies(output, paths, annotations):
                through(study, list(study.entries.values()), context)


def _report(output: Output, model: LoadedModel, scanned: Scanned, pictures: PictureFolder | None) -> None:
    entry, error, record = scanned.entry, scanned.error, about(scanned.entry)
    result = scanned.result or (None if error else stored_result(entry, model.name))
    if result and pictures:
        try:
            record["files"] = list(pictures.write(entry, result))
        except FileError as failure:
            result, error = None, str(failure)
    if result:
        _show(output, model, record, entry.key, result)
    else:
        output.problems([error])
        output.result(record | {"error": error})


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
    sections = result_sections(replace(result, notes=[]), model.model.report_sections(result))
    lines = [f"{name}: {found_text(result)}", *(f"  Wrote {file}" for file in record.get("files", ()))]
    lines += ["  It gave no picture to write."] * (record.get("files") == [])
    output.result(record | result_record(result), "\n".join(lines), sections, result.notes)


def _cases(
    output: Output,
    model: LoadedModel,
    paths: list[Path],
    mask: Path | None,
    out: Path | None,
    reader: str | None,
    annotations: Path | None,
) -> list[Case]:
    if mask and any(map(is_table, paths)):
        raise UsageError("A list names its own masks, so it takes no --mask.")
    cases = [case for path in filter(is_table, paths) for case in listed_cases(path, model)]
    for study in _studies(output, [path for path in paths if not is_table(path)], annotations):
        if out:
            check_target(study, out)
        cases += study_cases(reviews_in(study, reader), model, mask)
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
