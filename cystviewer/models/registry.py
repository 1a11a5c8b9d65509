"""Finding the installed models."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from cystviewer.core import CystViewerError, UsageError
from cystviewer.models.card import Card, Manifest
from cystviewer.models.contract import Model
from cystviewer.models.loaded import LoadedModel, blaming_model
from cystviewer.models.settings import Settings

GROUP = "cystviewer.models"


@dataclass(frozen=True)
class Listing:
    """An installed model, or why it does not load."""

    name: str
    model: LoadedModel | None = None
    error: str = ""


def model_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def list_models(device: str = "auto") -> list[Listing]:
    listings = []
    for name in model_names():
        try:
            listings.append(Listing(name, load_model(name, device)))
        except CystViewerError as error:
            listings.append(Listing(name, error=str(error)))
    return listings


def load_model(name: str | os.PathLike[str], device: str = "auto") -> LoadedModel:
    """An installed model by its name, or a folder that `cystviewer train` wrote."""
    installed = entry_points(group=GROUP)
    if isinstance(name, str) and name in installed.names:
        plugin, folder = name, None
    elif Path(name).is_dir():
        folder = Path(name).resolve()
        plugin = Manifest.read(folder).plugin
        # Suggestions are stored by name, and these must not replace the installed model's.
        name = f"{folder.name} (trained)" if folder.name.casefold() in installed.names else folder.name
    else:
        plugin = str(name)
    if plugin not in installed.names:
        raise UsageError(f"There is no model '{plugin}'. Installed: {', '.join(model_names()) or 'none'}.")
    return LoadedModel(str(name), plugin, made(plugin, installed[plugin].load, folder), device)


def made(plugin: str, load: Callable[[], Any], folder: Path | None = None) -> Model:
    """An instance of the class that `load` gives, with what the host cannot do without."""
    with blaming_model(plugin):
        if not (isinstance(kind := load(), type) and issubclass(kind, Model)):
            raise TypeError("its entry point must name a subclass of Model")
        model = kind(folder)
        if not isinstance(getattr(model, "card", None), Card):
            raise TypeError("it needs a `card`, which is a Card")
        if not (isinstance(model.settings, type) and issubclass(model.settings, Settings)):
            raise TypeError("its `settings` must be a subclass of Settings")
        if lacking := [name for name, field in model.settings.model_fields.items() if field.is_required()]:
            raise TypeError(f"its setting `{lacking[0]}` needs a default")
    return model
