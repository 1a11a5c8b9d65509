"""Training a model into a folder that `load_model` opens, and comparing its methods."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cystviewer.core import FileError, UsageError
from cystviewer.core.errors import blaming
from cystviewer.formats.atomic import write_atomically
from cystviewer.formats.tables import table_bytes
from cystviewer.models import Compared, Compares, ComparisonJob, Context, Trained, TrainingJob, Trains
from cystviewer.models.card import Manifest
from cystviewer.models.loaded import LoadedModel, blaming_model
from cystviewer.reports.page import page
from cystviewer.workflows.examples import with_data

CHECKPOINTS = "checkpoints"


@dataclass(frozen=True)
class Whose:
    """For data that is a study."""

    reader: str | None = None
    annotations: Path | None = None


def train(
    model: LoadedModel, data: Path, out: Path, settings: dict[str, Any], context: Context, whose: Whose | None = None
) -> Trained:
    """The same call resumes a run that was stopped. A finished model is never overwritten."""
    return train_on(model, data, out, settings, _source(data, whose or Whose(), context))


def train_on(
    model: LoadedModel, data: Path, out: Path, settings: dict[str, Any], context: Context, improving: bool = False
) -> Trained:
    """The context has the data."""
    if not isinstance(model.model, Trains):
        raise UsageError(f"The model {model.name} cannot be trained.")
    checked, context = model.model.training_settings.checked(settings), replace(context, wanted_device=model.device)
    with _resumable(model, out) as checkpoints:
        trained = model.model.train(TrainingJob(data, out, checkpoints, checked, context, improving))
        _describe(model, trained, out)
    return trained


def _describe(model: LoadedModel, trained: Trained, folder: Path) -> None:
    Manifest(plugin=model.plugin, card=trained.card, values=dict(trained.values)).write(folder)
    report = page(trained.card.title, [*trained.card.sections(), *trained.sections])
    write_atomically(folder / "report.html", report.encode())


def compare_methods(
    model: LoadedModel,
    data: Sequence[Path],
    out: Path,
    settings: dict[str, Any],
    context: Context,
    whose: Whose | None = None,
) -> Compared:
    """Writes the ranking as a page and as a table. It resumes as `train` does."""
    if not isinstance(model.model, Compares):
        raise UsageError(f"The model {model.name} has no methods to compare.")
    checked, context = model.model.comparison_settings.checked(settings), replace(context, wanted_device=model.device)
    sources = [(one, _source(one, whose or Whose(), context)) for one in data]
    with _resumable(model, out) as checkpoints:
        compared = model.model.compare(ComparisonJob(sources, out, checkpoints, checked, context))
        for name, trained in compared.models.items():
            _describe(model, trained, out / name)
        header = list(dict.fromkeys(name for row in compared.rows for name in row))
        write_atomically(
            out / "ranking.csv", table_bytes(header, ([row.get(name) for name in header] for row in compared.rows))
        )
        write_atomically(out / "report.html", page(f"{model.card.title}: methods compared", compared.sections).encode())
    return compared


def _source(data: Path, whose: Whose, context: Context) -> Context:
    with blaming(data, "cannot be opened"):
        data.stat()
    return with_data(context, data, whose.reader, whose.annotations)


@contextmanager
def _resumable(model: LoadedModel, out: Path) -> Iterator[Path]:
    """The folder for checkpoints. While it is there, the run is unfinished."""
    checkpoints = out.absolute() / CHECKPOINTS
    with blaming(out, "cannot be written"):
        if out.exists() and any(out.iterdir()) and not checkpoints.is_dir():
            raise FileError(out, "is not empty; choose a new or empty folder")
        checkpoints.mkdir(parents=True, exist_ok=True)
    with blaming_model(model.name):
        yield checkpoints
    shutil.rmtree(checkpoints)
