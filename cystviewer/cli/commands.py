"""Each command: arguments in, a workflow called, its outcome printed."""

import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

from cystviewer.cli import running
from cystviewer.cli.inputs import about, reviews_in, say_where_saved, study_at
from cystviewer.cli.output import Output
from cystviewer.core import CystViewerError, FileError, UsageError
from cystviewer.models import Compares, Section, Settings, Trains
from cystviewer.models.loaded import LoadedModel
from cystviewer.models.registry import list_models, load_model
from cystviewer.reports.agreement import agreement_figures, agreement_sections, worst_cases
from cystviewer.reports.scores import score_figures, score_sections
from cystviewer.study import priorities
from cystviewer.study.aliases import aliases
from cystviewer.study.preferences import default_reader
from cystviewer.study.review import Review, review_by
from cystviewer.workflows import demo as demo_study
from cystviewer.workflows import exporting, importing, scoring
from cystviewer.workflows.consensus import consensus_reader, make_consensus
from cystviewer.workflows.matching import Matcher
from cystviewer.workflows.tally import Tally


def call(command: str, as_json: bool, *arguments: Any) -> int:
    """Returns the exit status: 0, 1 if some input failed, or 2 for a wrong call."""
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # what it logs, we raise with the file's name
    output = Output(as_json)
    try:
        (globals().get(command) or getattr(running, command))(output, *arguments)
    except (CystViewerError, OSError) as error:
        if isinstance(error, BrokenPipeError):
            raise
        output.problems([error])
        return 2 if isinstance(error, UsageError) else 1
    return int(output.failed)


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


def info(output: Output, path: Path, sort: str | None, reader: str | None, annotations: Path | None) -> None:
    study = study_at(output, path, annotations)
    reviews = [Review(study, name) for name in ([reader] if reader else study.readers)]
    known_as, offered = aliases(study, study.entries.values(), assign=False), Matcher(study).offered()
    rank = priorities.doubt if sort == "doubt" else priorities.mistake
    ranked = priorities.ranking(review_by(study, reader), rank) if sort else {}
    if sort and not ranked:
        output.say("There is nothing to rank. Run a model on the study first.")
    for entry in ranked if sort else study.entries.values():
        record = about(entry) | ({"alias": known_as[entry]} if entry in known_as else {})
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
        if sort:
            record |= {sort: ranked[entry].weight, "reason": ranked[entry].reason}
            words = [f"{ranked[entry].weight:.2f}", entry.key, ranked[entry].reason]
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


def score(
    output: Output, path: Path | None, truth: str, predicted: str, threshold: float | None, annotations: Path | None
) -> None:
    study = study_at(output, path, annotations) if path else None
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
    review = Review(study_at(output, path, annotations), default_reader() if reader is None else reader)
    with output.working("Importing") as context:
        tally = importing.import_annotations(review, file, image, context)
    _tally(output, tally, f"Imported {tally}, as reader {review.reader}.")
    say_where_saved(output, review.study)


def export(
    output: Output, path: Path, format_name: str, out: Path, reader: str | None, annotations: Path | None
) -> None:
    review = review_by(study_at(output, path, annotations), reader)
    with output.working("Exporting") as context:
        tally = exporting.export(review, format_name, out, context)
    _tally(output, tally, f"Exported {tally}.")


def consensus(output: Output, path: Path, reader: str | None, voters: list[str], annotations: Path | None) -> None:
    study, adjudicator = study_at(output, path, annotations), reader or default_reader()
    with output.working("Voting") as context:
        tally = make_consensus(study, adjudicator, [review_by(study, one).reader for one in voters], context)
    name = consensus_reader(adjudicator)
    _tally(output, tally, f"Stored {tally}. Open the study as the reader '{name}' to adjudicate it.")
    say_where_saved(output, study)


def report(
    output: Output, path: Path, out: Path, day: date | None, reader: str | None, annotations: Path | None
) -> None:
    reviews = reviews_in(study_at(output, path, annotations), reader)
    with output.working("Writing") as context:
        written = exporting.write_report(reviews, out, day, context)
    output.result({"report": out, "holds": written}, f"Wrote {written} to {out}.")
