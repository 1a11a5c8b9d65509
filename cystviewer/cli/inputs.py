"""What several commands make of their arguments."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cystviewer.cli.output import Output
from cystviewer.core import UsageError
from cystviewer.models.devices import resolve_device
from cystviewer.models.loaded import LoadedModel
from cystviewer.models.registry import load_model
from cystviewer.study.entry import Entry
from cystviewer.study.preferences import default_reader
from cystviewer.study.review import Review, review_by
from cystviewer.study.study import Study


def study_at(output: Output, path: Path, annotations: Path | None, beside: Sequence[Path] = ()) -> Study:
    study = Study(path, annotations, beside)
    output.problems(study.problems)
    if not study.entries:
        raise study.found.nothing_found(path)
    return study


def say_where_saved(output: Output, study: Study) -> None:
    if study.autosave.waiting and study.autosave.error:
        output.say(f"{study.autosave.error}. Stored in {study.home.store.spare} instead.")


def model_on(name: str, device: str, scheduler: str | None) -> LoadedModel:
    """A device that this computer lacks is a wrong call, even where the model would not have come to use it."""
    if device != "auto" and not scheduler:
        resolve_device(device)
    return load_model(name, device)


def settings_in(pairs: list[str]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise UsageError(f"--set {wrong[0]}: write NAME=VALUE.")
    return {name.strip(): value.strip() for name, _, value in (pair.partition("=") for pair in pairs)}


def reviews_in(study: Study, reader: str | None) -> list[Review]:
    names = [reader] if reader else study.readers
    return [review_by(study, name) for name in names] or [Review(study, default_reader())]


def about(entry: Entry) -> dict[str, Any]:
    """What says which image a line is about."""
    if not (series := entry.ref.series):
        return {"image": entry.ref.address}
    return {"image": entry.ref.address, "name": entry.key, "series_uid": series.exam.series_uid}
