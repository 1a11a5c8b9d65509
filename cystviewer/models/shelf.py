"""The trained models that this computer's user has kept. The window lists them beside the installed ones."""

import itertools
import shutil
from contextlib import suppress
from pathlib import Path

from cystviewer.core import CystViewerError
from cystviewer.core.errors import blaming
from cystviewer.models.card import MANIFEST, Manifest
from cystviewer.models.loaded import LoadedModel
from cystviewer.models.registry import load_model


def shelved(shelf: Path) -> list[LoadedModel]:
    """The oldest first. One that no longer loads is passed over."""
    found = []
    for file in sorted(shelf.glob(f"[!.]*/{MANIFEST}"), key=lambda one: one.stat().st_mtime_ns):
        with suppress(CystViewerError):
            found.append(load_model(file.parent))
    return found


def shelve(folder: Path, shelf: Path, name: str) -> LoadedModel:
    """A copy, under that name or the next free one. A model that is there already is not copied again."""
    manifest = Manifest.read(folder)
    load_model(folder)
    if same := next(
        (one for one in shelved(shelf) if (one.plugin, one.card) == (manifest.plugin, manifest.card)), None
    ):
        return same
    target = next(path for at in itertools.count(1) if not (path := shelf / (name + f" ({at})" * (at > 1))).exists())
    with blaming(target, "cannot be written"):
        shutil.rmtree(draft := target.with_name(f".{target.name}"), ignore_errors=True)
        shutil.copytree(folder, draft, copy_function=shutil.copyfile)
        draft.rename(target)
    return load_model(target)
