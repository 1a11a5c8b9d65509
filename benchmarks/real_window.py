"""Working the real window from a benchmark."""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QComboBox

from benchmarks.common import STALL, Figures
from benchmarks.feature import READER
from cystviewer.ui.app import started

SIZE, CANVAS = (1366, 740), (780, 480)
"""The second is about what the first leaves for the image."""
PATIENCE = 180


def until(condition: Callable[[], object]) -> None:
    loop, timer, limit = QEventLoop(), QTimer(interval=1), QTimer(interval=PATIENCE * 1000)
    timer.timeout.connect(lambda: condition() and loop.quit())
    limit.timeout.connect(lambda: loop.exit(1))
    timer.start()
    limit.start()
    if loop.exec():
        raise TimeoutError(f"the window did not get there in {PATIENCE} s")


def pause(length: float) -> None:
    end = time.perf_counter() + length
    until(lambda: time.perf_counter() > end)


def painted(viewer: napari.Viewer, act: Callable[[], object], ready: Callable[[], object]) -> float:
    """Seconds from the action until the canvas has been drawn with its outcome."""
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
    return ends[0] - start


class Window:
    def __init__(self) -> None:
        self.app = started()
        self.viewer, self.panel, self.space = self.app.viewer, self.app.panel, self.app.workspace
        self.session, self.message = self.space.session, ""
        self.space.window.showNormal()
        self.space.window.resize(*SIZE)
        self.session.set_reader(READER)
        self.session.said.connect(lambda text, *_: setattr(self, "message", text))
        pause(0.3)

    def open(self, folder: Path) -> float:
        """Seconds until its first image is on screen."""
        session = self.session

        def ready() -> bool:
            return bool(session.shown and session.review.study.path == folder)

        return painted(self.viewer, lambda: session.open(folder), ready)

    def begin(self, folder: Path, model: str | None = None, **settings: Any) -> None:
        """Opens a study, chooses the model, and lets the window come to rest."""
        self.open(folder)
        if model:
            self.choose(model, **settings)
        pause(0.3)
        until(self.idle)

    def go(self, entry: Any) -> None:
        self.session.go(entry)
        until(lambda: self.session.shown and self.session.shown.entry is entry)

    def choose(self, model: str, **settings: Any) -> None:
        chooser = self.panel.models.chooser
        chooser.names.setCurrentText(model)
        assert chooser.model.name == model
        for name, value in settings.items():
            field = chooser.form.fields[name]
            field.setCurrentText(str(value)) if isinstance(field, QComboBox) else field.setText(str(value))
        assert settings.keys() <= chooser.form.values().keys()

    def idle(self) -> bool:
        return all(task.idle and not task.busy for task in self.session.tasks)

    def watch(self, act: Callable[[], object], done: Callable[[], object] | None = None) -> Figures:
        """The time until it is done, or else until no task is left, and the longest that the window stood still."""
        heart, beats = QTimer(interval=2), [time.perf_counter()]
        heart.timeout.connect(lambda: beats.append(time.perf_counter()))
        heart.start()
        act()
        until(lambda: self.session.problems or (done or self.idle)())
        beats.append(time.perf_counter())
        heart.stop()
        assert not self.session.problems, self.session.problems
        return {"seconds": beats[-1] - beats[0], STALL: float(np.diff(beats).max()) * 1000}

    def until_said(self, words: str, act: Callable[[], object]) -> Figures:
        """And until all is on disk."""
        self.message = ""
        return self.watch(act, lambda: words in self.message and not self.session.review.study.autosave.unsaved)


@cache
def window() -> Window:
    return Window()
