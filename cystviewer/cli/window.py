"""The commands about the window. They import little, as the user waits for it."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from cystviewer.core import CystViewerError, FileError

NO_QT = "The window needs Qt. Install it with: pip install PySide6-Essentials"


def has_display() -> bool:
    return sys.platform in ("win32", "darwin") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def has_qt() -> bool:
    return any(map(find_spec, ("PySide6", "PyQt6", "PyQt5")))


def open_window(path: Path | None, annotations: Path | None, reader: str | None) -> None:
    if path and not path.exists():
        raise FileError(path, "does not exist")
    if not has_display():
        raise CystViewerError("There is no display to open the window on. `cystviewer --help` lists the commands.")
    if not has_qt():
        raise CystViewerError(NO_QT)
    try:
        from cystviewer.ui.app import launch
    except ImportError as error:
        raise CystViewerError(f"The window cannot start: {error.__cause__ or error}") from error
    launch(path, annotations, reader)


def shortcut(remove: bool) -> None:
    from cystviewer.workflows.shortcut import add_shortcuts, remove_shortcuts

    if not (remove or has_qt()):  # a shortcut that fails has no terminal to say why
        raise CystViewerError(NO_QT)
    places = remove_shortcuts() if remove else add_shortcuts()
    print("\n".join(f"{'Removed' if remove else 'Added'} {place}" for place in places) or "There is no shortcut.")
