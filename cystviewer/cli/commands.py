"""Each command: arguments in, a workflow called, its outcome printed."""

import itertools
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from cystviewer.cli.output import Output, result_record
from cystviewer.core import CystViewerError, FileError, Result, UsageError
from cystviewer.formats.tables import is_table
from cystviewer.models import Compares, Context, Section, Settings, Trains
from cystviewer.models.loaded import LoadedModel
from cystviewer.models.registry import list_models, load_model
from cystviewer.reports.agreement import agreement_figures, agreement_sections, worst_cases
from cystviewer.reports.results import found_text, result_sections
from cystviewer.reports.scores import score_figures, score_sections
from cystviewer.study.aliases import aliases
from cystviewer.study.entry import Entry
from cystviewer.study.preferences import default_reader
from cystviewer.study.review import Review, counted
from cystviewer.study.study import Study
from cystviewer.workflows import batch, exporting, importing, scoring, training
from cystviewer.workflows import demo as demo_study
from cystviewer.workflows.consensus import consensus_reader, make_consensus
from cystviewer.workflows.matching import Matcher
from cystviewer.workflows.scan import scan
from cystviewer.workflows.tally import Tally
from cystviewer.workflows.targets import check_target


def call(command: str, as_json: bool, *arguments: Any) -> int:
    """Returns the exit status: 0, 1 if some input failed, or 2 for a wrong call."""
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # what it logs, we raise with the file's name
    output = Output(as_json)
    try:
        globals()[command](output, *arguments)
    except (CystViewerError, OSError) as error:
        if isinstance(error, BrokenPipeError):
            raise
        output.problems([error])
        return 2 if isinstance(error, UsageError) else 1
    return int(output.failed)


def _study(output: Output, path: Path, annotations: Path | None, beside: Sequence[Path] = ()) -> Study:
    study = Study(path, annotations, beside)
    output.problems(study.problems)
    if not study.entries:
        raise study.found.nothing_found(path)
    return study


def _say_where_saved(output: Output, study: Study) -> None:
    if study.autosave.waiting and study.autosave.error:
        output.say(f"{study.autosave.error}. Stored in {study.home.store.spare} instead.")


def _settings(pairs: list[str]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise UsageError(f"--set {wrong[0]}: write NAME=VALUE.")
    return {name.strip(): value.strip() for name, _, value in (pair.partition("=") for pair in pairs)}


def _has_display() -> bool:
    return sys.platform in ("win32", "darwin") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def open_window(output: Output, path: Path | None, annotations: Path | None, reader: str | None) -> None:
    if path and not path.exists():
        raise FileError(path, "does not exist")
    if not _has_display():
        raise CystViewerError("There is no display to open the window on. `cystviewer --help` lists the commands.")
    try:
        from cystviewer.ui.app import launch
    except ImportError as error:
        raise CystViewerError(f'The window cannot start ({error}). Install with: pip install ".[gui]"') from error
    launch(path, annotations, reader)


def demo(output: Output, folder: Path | None, window: bool, device: str) -> None:
    folder = folder or demo_study.default_folder()
    with output.working("Demo") as context:
        compared = demo_study.make_demo(folder, context, device)
    output.say(f"The study is in {folder}\n{demo_study.NOTICE}")
    for name, one in compared.items():
        record = {"model": name, "study": folder, "synthetic": True} | _figures(one)
        output.result(record, f"\n{name}, on synthetic images", _sections(one)[:2])
    if window and _has_display():
        open_window(output, folder, None, None)


def _about(entry: Entry) -> dict[str, Any]:
    """What says which image a line is about."""
    if not (series := entry.ref.series):
        return {"image": entry.ref.address}
    return {"image": entry.ref.address, "name": entry.key, "series_uid": series.exam.series_uid}


def info(output: Output, path: Path, reader: str | None, annotations: Path | None) -> None:
    study = _study(output, path, annotations)
    reviews = [Review(study, name) for name in ([reader] if reader else study.readers)]
    known_as, offered = aliases(study, study.entries.values(), assign=False), Matcher(study).offered()
    for entry in study.entries.values():
        record = _about(entry) | ({"alias": known_as[entry]} if entry in known_as else {})
        try:
            image = study.image(entry)
        except FileError as error:
            output.problems([error])
            output.result(record | {"error": str(error)})
            continue
        states = {review.reader: review.state(entry) for review in reviews}
        state = next((one for one in ("reviewed", "in progress") if one in states.values()), "to do")
        (frames, rows, cols, channels), (_, _, col_mm) = image.shape, image.spacing_mm
        size = f"{cols} × {rows}" + (f" × {frames}" if frames > 1 else "")
        kind = "RGB" if image.rgb else "grey" if channels == 1 else f"{channels} channels"
        spacing = f"{col_mm * 1000:.4g} µm per pixel" if col_mm else "not calibrated"
        if col_mm and image.is_scan:
            spacing = " × ".join(f"{one:.4g}" for one in image.spacing_mm[::-1] if one) + " mm"
        record |= {"shape": image.shape, "spacing_mm": image.spacing_mm, "state": state, "readers": states}
        record |= {"modality": image.modality, "notes": image.notes, "masks": offered.get(entry, [])}
        words = [entry.key, known_as.get(entry), size, image.modality, kind, spacing, state, *image.notes]
        words += [f"to import: {file.name}" for file in offered.get(entry, [])]
        output.result(record, "  ".join(filter(None, words)))


def models(output: Output, name: str | None) -> None:
    if name:
        _describe(output, load_model(name))
        return
    for listing in list_models():
        if listing.model:
            card = listing.model.card
            record = {"name": listing.name, "title": card.title, "version": card.version}
            output.result(record, f"{listing.name}  {card.title}, version {card.version}")
        else:
            output.result({"name": listing.name, "error": listing.error}, f"{listing.name}  {listing.error}")


def _describe(output: Output, loaded: LoadedModel) -> None:
    model = loaded.model
    kinds: dict[str, type[Settings]] = {"settings": model.settings}
    if isinstance(model, Trains):
        kinds["training_settings"] = model.training_settings
    if isinstance(model, Compares):
        kinds["comparison_settings"] = model.comparison_settings
    record: dict[str, Any] = {
        "name": loaded.name,
        "card": model.card,
        "labels": model.labels,
        "questions": model.questions,
    }
    sections = model.card.sections()
    for key, kind in kinds.items():
        record[key] = [setting._asdict() for setting in kind.described()]
        rows = [(one.name, one.default, " ".join([one.description, *_one_of(one.choices)])) for one in kind.described()]
        sections.append(Section(key.replace("_", " ").capitalize(), table=[("Name", "Default", "Meaning"), *rows]))
    if model.questions:
        rows = [(one.name, one.kind, " ".join([one.text, *_one_of(one.choices)])) for one in model.questions]
        sections.append(Section("Findings that --set gives it", table=[("Name", "Kind", "Question"), *rows]))
    if isinstance(model, Compares):
        record["architectures"] = list(model.architectures())
        sections.append(Section("Architectures", ", ".join(record["architectures"])))
    output.result(record, f"{loaded.name}: {model.card.title}", sections)


def _one_of(choices: Sequence[object]) -> list[str]:
    return [f"One of: {', '.join(map(str, choices))}."] if choices else []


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
) -> None:
    model, settings = load_model(name, device), _settings(pairs)
    findings = {one.name: one.answer(settings.pop(one.name)) for one in model.model.questions if one.name in settings}
    model.model.settings.checked(settings)
    if out or any(map(is_table, paths)):
        cases = _cases(output, model, paths, mask, out, reader, annotations)
        _tabulate(output, model, partial(batch.tabulate, cases, model, settings, out, findings=findings), out)
        return
    for study in _studies(output, paths, annotations):
        entries = list(study.entries.values())
        with output.working("Scanning") as context:
            review = exporting.review_by(study, reader) if reader else Review(study, default_reader())
            for one in scan(review, entries, model, settings, context, mask=mask, findings=findings):
                record = _about(one.entry)
                if one.result:
                    _show(output, model, record, one.entry.key, one.result)
                else:
                    output.problems([one.error])
                    output.result(record | {"error": one.error})
        _say_where_saved(output, study)


def _studies(output: Output, paths: list[Path], annotations: Path | None) -> Iterator[Study]:
    """Files of one folder are opened together, so that its annotations are read once."""
    for _, group in itertools.groupby(paths, lambda path: path.parent if path.is_file() else [path]):
        path, *beside = group
        try:
            yield _study(output, path, annotations, beside)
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
        cases += batch.study_cases(_reviews(study, reader), model, mask)
    return cases


def _reviews(study: Study, reader: str | None) -> list[Review]:
    names = [reader] if reader else study.readers
    return [exporting.review_by(study, name) for name in names] or [Review(study, default_reader())]


def _tabulate(
    output: Output, model: LoadedModel, start: Callable[[Context], Iterator[batch.Done]], out: Path | None
) -> None:
    rows = kept = 0
    with output.working("Measuring") as context:
        for one in start(context):
            record, rows = {"image": one.case.name}, rows + len(one.rows)
            output.problems(one.errors)
            if not one.result:
                kept += 0 if one.errors else len(one.rows)
                output.result(record | ({"error": one.errors[0]} if one.errors else {"in_table_already": True}))
            elif output.as_json or not out:
                _show(output, model, record, one.case.name, one.result)
    if out and rows:
        output.say(f"Wrote {counted(rows, 'row')} to {out}" + (f", {kept:,} from an earlier run." if kept else "."))


def score(
    output: Output, path: Path | None, truth: str, predicted: str, threshold: float | None, annotations: Path | None
) -> None:
    study = _study(output, path, annotations) if path else None
    with output.working("Scoring") as context:
        compared = scoring.compare(study, truth, predicted, threshold, context)
    output.problems(compared.problems)
    output.result(_figures(compared) | {"notes": compared.notes}, "\n".join(compared.notes), _sections(compared))


def _figures(compared: scoring.Comparison) -> dict[str, Any]:
    scores, agreement = compared.scores, compared.agreement
    figures = {"images": len(agreement.cases)} | agreement_figures(agreement) if agreement else {}
    return figures | (score_figures(scores) if scores else {})


def _sections(compared: scoring.Comparison) -> list[Section]:
    scores, agreement = compared.scores, compared.agreement
    sections = [*agreement_sections(agreement), worst_cases(agreement)] if agreement else []
    return sections + (score_sections(scores) if scores else [])


def _tally(output: Output, tally: Tally, text: str) -> None:
    output.problems(tally.problems)
    output.result(asdict(tally) | {"problems": list(map(str, tally.problems))}, "\n".join([text, *tally.notes]))


def import_(
    output: Output, path: Path, file: Path, reader: str | None, image: str | None, annotations: Path | None
) -> None:
    review = Review(_study(output, path, annotations), default_reader() if reader is None else reader)
    with output.working("Importing") as context:
        tally = importing.import_annotations(review, file, image, context)
    _tally(output, tally, f"Imported {tally}, as reader {review.reader}.")
    _say_where_saved(output, review.study)


def export(
    output: Output, path: Path, format_name: str, out: Path, reader: str | None, annotations: Path | None
) -> None:
    review = exporting.review_by(_study(output, path, annotations), reader)
    with output.working("Exporting") as context:
        tally = exporting.export(review, format_name, out, context)
    _tally(output, tally, f"Exported {tally}.")


def consensus(output: Output, path: Path, reader: str | None, voters: list[str], annotations: Path | None) -> None:
    study, adjudicator = _study(output, path, annotations), reader or default_reader()
    with output.working("Voting") as context:
        tally = make_consensus(study, adjudicator, [exporting.review_by(study, one).reader for one in voters], context)
    name = consensus_reader(adjudicator)
    _tally(output, tally, f"Stored {tally}. Open the study as the reader '{name}' to adjudicate it.")
    _say_where_saved(output, study)


def report(
    output: Output, path: Path, out: Path, day: date | None, reader: str | None, annotations: Path | None
) -> None:
    reviews = _reviews(_study(output, path, annotations), reader)
    with output.working("Writing") as context:
        written = exporting.write_report(reviews, out, day, context)
    output.result({"report": out, "holds": written}, f"Wrote {written} to {out}.")


def train(
    output: Output,
    name: str,
    data: Path,
    out: Path,
    pairs: list[str],
    device: str,
    reader: str | None,
    annotations: Path | None,
) -> None:
    with output.working("Training") as context:
        trained = training.train(
            load_model(name, device), data, out, _settings(pairs), context, training.Whose(reader, annotations)
        )
    output.result({"model": out, "metrics": dict(trained.metrics)}, f"Wrote {out}.", trained.card.figures)


def compare(
    output: Output,
    name: str,
    data: list[Path],
    out: Path,
    pairs: list[str],
    device: str,
    reader: str | None,
    annotations: Path | None,
) -> None:
    with output.working("Comparing") as context:
        model, whose = load_model(name, device), training.Whose(reader, annotations)
        compared = training.compare_methods(model, data, out, _settings(pairs), context, whose)
    output.result({"report": out / "report.html", "ranking": compared.rows}, f"Wrote {out}.", compared.sections)
