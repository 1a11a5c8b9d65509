"""Watching the study's folder: a camera's new fields join the worklist, and are scanned."""

from collections.abc import Callable
from pathlib import Path

from qtpy.QtCore import QObject, QTimer
from qtpy.QtGui import QAction

from cystviewer.formats.references import ImageRef
from cystviewer.study.entry import Entry
from cystviewer.ui.session import Session
from cystviewer.ui.workers import Worker
from cystviewer.workflows.watching import POLL_SECONDS, Watcher


class Watch(QObject):
    def __init__(self, session: Session, choose: Callable[[], Path | None], open_study: Callable[[Path], None]) -> None:
        super().__init__(session)
        self._session, self._choose, self._open = session, choose, open_study
        self.scan: Callable[[list[Entry]], bool] = lambda entries: False
        """It says whether it has begun."""
        self.folder: Path | None = None
        self._watcher: Watcher | None = None
        self._unscanned: list[Entry] = []
        self._opening = False
        self.action = QAction("Watch a folder for the camera's new fields…", self, checkable=True)
        self.action.triggered.connect(lambda on: self.start(self._choose()) if on else self.start(None))
        self._worker = Worker(self, "watching")
        self._timer = QTimer(self, interval=round(1000 * POLL_SECONDS), timeout=self._poll)
        session.study_changed.connect(self._study_changed)

    def start(self, folder: Path | None) -> None:
        """A folder that is not open yet opens with its first whole picture. None ends the watch."""
        review, self.folder, self._opening = self._session.review, folder and folder.resolve(), False
        known = [one.ref for one in review.study.entries.values() if not one.error] if review and self._is_open else []
        self._watcher, self._unscanned = Watcher(self.folder, known) if self.folder else None, []
        self.action.setChecked(bool(folder))
        self._timer.start() if folder else self._timer.stop()
        self._session.watching = bool(folder)
        opens = "" if self._is_open else " It opens with its first picture."
        self._session.say(f"Watching {folder} for new fields.{opens}" if folder else "")
        self._session.saving_changed.emit()

    @property
    def _is_open(self) -> bool:
        return bool(self._session.review and self._session.review.study.path == self.folder)

    def _study_changed(self) -> None:
        if self.folder and not self._is_open:
            self.start(None)
        self._opening = False

    def _poll(self) -> None:
        session = self._session
        unsettled = session.entry and not (session.shown or session.entry.error)  # the first image chooses the model
        if self._unscanned and not unsettled and self.scan(self._unscanned):
            self._unscanned = []
        if (watcher := self._watcher) and self._worker.idle and not self._opening:
            self._worker.submit(
                watcher.poll,
                lambda refs: self._arrived(refs) if watcher is self._watcher else None,
                self._session.report,
            )

    def _arrived(self, refs: list[ImageRef]) -> None:
        if refs and self.folder and not self._is_open:
            self._watcher, self._opening = Watcher(self.folder), True
            self._open(self.folder)
        elif refs:
            self._unscanned += self._session.add(refs)
