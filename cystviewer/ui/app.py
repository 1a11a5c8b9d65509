"""Starting the standalone app."""

import os
from pathlib import Path

from cystviewer.study.preferences import data_folder

# Read when napari loads. With settings of its own, the app's layout never reaches the user's own napari.
os.environ.setdefault("NAPARI_CONFIG", str(data_folder() / "napari.yaml"))

import napari
from napari.settings import get_settings

from cystviewer.ui.window import make_window


def launch(path: Path | None, annotations: Path | None, reader: str | None) -> None:
    settings = get_settings().application
    settings.confirm_close_window = False  # there is nothing to lose: every edit is saved
    settings.save_window_state = False
    space = make_window().workspace
    if reader:
        space.session.set_reader(reader)
    if path:
        space.commands.open(path, annotations)
    elif not reader:
        space.actions.ask_reader()
    napari.run()
