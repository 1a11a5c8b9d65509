"""Training a model into a folder that `load_model` opens."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from cystviewer.core import FileError, UsageError
from cystviewer.core.errors import blaming
from cystviewer.formats.atomic import write_atomically
from cystviewer.models import Context, Trained, TrainingJob, Trains
from cystviewer.models.card import Manifest
from cystviewer.models.loaded import LoadedModel, blaming_model
from cystviewer.reports.page import page

CHECKPOINTS = "checkpoints"


def train(model: LoadedModel, data: Path, out: Path, settings: dict[str, Any], context: Context) -> Trained:
    """The same call resumes a run that was stopped. A finished model is never overwritten."""
    if not isinstance(model.model, Trains):
        raise UsageError(f"The model {model.name} cannot be trained.")
    checked = model.model.training_settings.checked(settings)
    with blaming(data, "cannot be opened"):
        data.stat()
    checkpoints = out / CHECKPOINTS
    with blaming(out, "cannot be written"):
        if out.exists() and any(out.iterdir()) and not checkpoints.is_dir():
            raise FileError(out, "is not empty; choose a new or empty folder")
        checkpoints.mkdir(parents=True, exist_ok=True)
    with blaming_model(model.name):
        context = replace(context, wanted_device=model.device)
        trained = model.model.train(TrainingJob(data, out, checkpoints, checked, context))
    Manifest(plugin=model.plugin, card=trained.card, values=dict(trained.values)).write(out)
    report = page(trained.card.title, [*trained.card.sections(), *trained.sections])
    write_atomically(out / "report.html", report.encode())
    shutil.rmtree(checkpoints)
    return trained
