"""The trained models that this computer's user has kept. The window lists them beside the installed ones."""

import shutil
from collections.abc import Callable
from pathlib import Path

from cystviewer.core import CystViewerError
from cystviewer.core.errors import blaming
from cystviewer.core.words import numbered
from cystviewer.models.card import MANIFEST
from cystviewer.models.loaded import LoadedModel
from cystviewer.models.registry import load_model


def shelved(shelf: Path, report: Callable[[CystViewerError], object] = lambda _: None) -> list[LoadedModel]:
    """The oldest first. One that no longer loads is reported, and stays where it is."""
    found = []
    for file in sorted(shelf.glob(f"[!.]*/{MANIFEST}"), key=lambda one: one.stat().st_mtime_ns):
        try:
            found.append(load_model(file.parent))
        except CystViewerError as error:
            report(error)
    return found


def shelve(folder: Path, shelf: Path, name: str) -> LoadedModel:
    """A copy, under that name or the next free one. A model that is there already is not copied again."""
    new = load_model(folder)
    for one in shelved(shelf):
        if (one.plugin, one.card) == (new.plugin, new.card):
            return one
    target = next(path for one in numbered(name) if not (path := shelf / one).exists())
    with blaming(target, "cannot be written"):
        shutil.rmtree(draft := target.with_name(f".{target.name}"), ignore_errors=True)
        shutil.copytree(folder, draft, copy_function=shutil.copyfile)
        draft.rename(target)
    return load_model(target)
