"""Work off the Qt thread.

napari's generator workers lose a RuntimeError, which torch raises when memory runs out, and cannot be stopped
between yields. These use plain threads.
"""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from qtpy.QtCore import QObject, Qt, QTimer, Signal

from cystviewer.core import Cancelled, CystViewerError
from cystviewer.models import Context
from cystviewer.models.context import Stopwatch

PROGRESS_SECONDS = 0.4
TYPICAL_FROM = 0.05


def _give_way() -> None:
    """Let the window have the processor first. Other systems favour the foreground by themselves."""
    if sys.platform == "linux":  # where a thread has a niceness of its own
        os.nice(10)


class Throttle(QTimer):
    """Makes one call a moment after it is asked, however often it is asked meanwhile."""

    def __init__(self, parent: QObject, milliseconds: int, call: Callable[[], None]) -> None:
        super().__init__(parent, singleShot=True, interval=milliseconds, timeout=call)

    def ask(self) -> None:
        if not self.isActive():
            self.start()


class Worker(QObject):
    """One thread that takes its work in turn, and hands each outcome to the Qt thread."""

    _posted = Signal(object)

    def __init__(self, parent: QObject, name: str) -> None:
        super().__init__(parent)
        self._thread, self._closed = ThreadPoolExecutor(1, name, _give_way), False
        self._last: Future[None] | None = None
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def post(self, call: Callable[..., object], *arguments: Any) -> None:
        """From any thread: make the call in the Qt thread, unless the window has closed."""
        with suppress(RuntimeError):
            self._posted.emit(partial(call, *arguments))

    def _deliver(self, call: Callable[[], object]) -> None:
        if not self._closed:
            call()

    def submit(
        self,
        work: Callable[[], Any],
        done: Callable[[Any], object] = lambda _: None,
        failed: Callable[[CystViewerError], object] = lambda _: None,
    ) -> None:
        def run() -> None:
            try:
                self.post(done, work())
            except CystViewerError as error:
                self.post(failed, error)
            except Exception as error:
                logging.getLogger(__name__).exception("A background task failed")
                self.post(failed, CystViewerError(f"Unexpected {type(error).__name__}: {error}"))

        if not self._closed:
            self._last = self._thread.submit(run)

    @property
    def idle(self) -> bool:
        return not self._last or self._last.done()

    def wait(self) -> None:
        """For all that was submitted."""
        if self._last and not self._closed:
            self._last.result()

    def close(self) -> None:
        self._closed = True
        self._thread.shutdown(wait=False, cancel_futures=True)


class Task(Worker):
    """Long work, one at a time, with progress, time left and cancel."""

    progressed = Signal(float, str)
    busy_changed = Signal(bool)

    def __init__(self, parent: QObject, name: str, say: Callable[..., None]) -> None:
        super().__init__(parent, name)
        self.busy, self.title, self._say, self._stop = False, "", say, threading.Event()
        self._rests_until = self._fraction = 0.0

    def start(
        self,
        title: str,
        work: Callable[[Context], Any],
        done: Callable[[Any], object],
        failed: Callable[[CystViewerError], object] | None = None,
    ) -> None:
        if self.busy:
            self._say(f"Wait for '{self.title}' to end, or cancel it.", problem=True)
            return
        self.busy, self.title, self._stop = True, title, threading.Event()
        stop, watch, shown_at = self._stop, Stopwatch(), 0.0

        def progress(fraction: float, text: str) -> None:
            nonlocal shown_at
            stop.wait(max(0, self._rests_until - time.monotonic()))
            preparing = fraction < TYPICAL_FROM and text[:1].isalpha()  # such as reading, at a pace of its own
            left = "" if preparing else watch.time_left(fraction)
            if time.monotonic() - shown_at > PROGRESS_SECONDS:
                shown_at = time.monotonic()
                doing = f"{title}: {text}" if text[:1].isalpha() else f"{title} {text}".strip()
                self.post(self._report, stop, fraction, " · ".join(filter(None, [doing, left])))

        def finish(outcome: Any) -> None:
            self.busy = False
            self.busy_changed.emit(False)
            if stop.is_set() or isinstance(outcome, Cancelled):
                self._say(f"{title}: cancelled. What was done is kept.")
            elif isinstance(outcome, CystViewerError):
                failed(outcome) if failed else self._say(str(outcome), problem=True)
            else:
                done(outcome)

        self.busy_changed.emit(True)
        self._report(stop, 0, title)
        self.submit(partial(work, Context(progress, partial(self.post, self._say), stop)), finish, finish)

    def rest(self, seconds: float) -> None:
        """Hold the work at its next report of progress, so that the window has every core for a moment."""
        self._rests_until = time.monotonic() + seconds

    def _report(self, stop: threading.Event, fraction: float, text: str) -> None:
        if not stop.is_set():
            self._fraction = fraction
            self.progressed.emit(fraction, text)

    @property
    def cancelled(self) -> bool:
        return self._stop.is_set()

    def cancel(self) -> None:
        """The work ends at its next report of progress."""
        self._stop.set()
        if self.busy:
            self.progressed.emit(self._fraction, f"{self.title}: stopping…")

    def close(self) -> None:
        self._stop.set()
        super().close()
