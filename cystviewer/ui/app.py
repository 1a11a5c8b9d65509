"""Starting the standalone app."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def _loading() -> Iterator[None]:
    """It makes many objects and hardly any garbage, so the collector's rounds would only add to the wait."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


with _loading():
    from cystviewer.study.preferences import data_folder

    # Read when napari loads. With settings of its own, the app's layout never reaches the user's own napari.
    os.environ.setdefault("NAPARI_CONFIG", str(data_folder() / "napari.yaml"))

    import napari
    from napari.settings import get_settings

    from cystviewer.ui.window import App, make_window


def started() -> App:
    gc.set_threshold(20_000, 10, 50)  # a full round stops the window, and a large study would set off several
    settings = get_settings().application
    settings.confirm_close_window = False  # there is nothing to lose: every edit is saved
    settings.save_window_state = False
    with _loading():
        return make_window()


def launch(path: Path | None, annotations: Path | None, reader: str | None) -> None:
    space = started().workspace
    if reader:
        space.session.set_reader(reader)
    if path:
        space.commands.open(path, annotations)
    elif not reader:
        space.actions.ask_reader()
    napari.run()
