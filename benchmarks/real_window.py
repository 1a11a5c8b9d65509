"""Working the real window from a benchmark. Import it first: it gives the app a scratch home."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

SCRATCH = tempfile.TemporaryDirectory()
os.environ |= {"CYSTVIEWER_HOME": SCRATCH.name, "NAPARI_CONFIG": f"{SCRATCH.name}/napari.yaml"}

import napari
from qtpy.QtCore import QEventLoop, QTimer

from cystviewer.ui.window import App


def until(condition: Callable[[], object]) -> None:
    loop, timer = QEventLoop(), QTimer(interval=1)
    timer.timeout.connect(lambda: condition() and loop.quit())
    timer.start()
    loop.exec()


def pause(length: float) -> None:
    end = time.perf_counter() + length
    until(lambda: time.perf_counter() > end)


def painted(viewer: napari.Viewer, act: Callable[[], object], ready: Callable[[], object]) -> float:
    """Milliseconds from the action until the canvas has been drawn with its outcome."""
    canvas, ends = viewer.window._qt_viewer.canvas._scene_canvas, []

    def drawn(_: object) -> None:
        if ready():
            canvas.context.finish()
            ends.append(time.perf_counter())

    canvas.events.draw.connect(drawn, position="last")
    start = time.perf_counter()
    act()
    until(lambda: ends)
    canvas.events.draw.disconnect(drawn)
    return (ends[0] - start) * 1000


def open_study(app: App, folder: Path) -> None:
    session = app.workspace.session
    session.open(folder)
    until(lambda: session.shown and session.review.study.path == folder)
