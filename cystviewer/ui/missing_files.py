"""Images that were out of reach, as on a share that has dropped out, and that come back by themselves."""

from contextlib import suppress
from functools import partial

from qtpy.QtCore import QObject, QTimer

from cystviewer.core import CystViewerError
from cystviewer.study.entry import Entry
from cystviewer.study.study import Study
from cystviewer.ui.session import Session
from cystviewer.ui.workers import Worker

RETRY_MS = 3000


class MissingFiles(QObject):
    """Without it they would stay failed, also in a slide's signature, until each was opened again."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self._worker = session, Worker(self, "missing files")
        self._missing: dict[Entry, str] = {}
        """With the problem that each has caused."""
        self.retry = QTimer(self, singleShot=True, interval=RETRY_MS, timeout=self._look)
        session.unreadable.connect(self._note)
        session.study_changed.connect(self._missing.clear)

    def _note(self, entry: Entry, error: CystViewerError) -> None:
        if isinstance(error.__cause__, OSError) and error.__cause__.errno:  # the system's own, and not a decoder's
            self._missing[entry] = str(error)
            self.retry.start()

    def _look(self) -> None:
        if self._missing and (review := self._session.review):
            self._worker.submit(partial(_opening, review.study, list(self._missing)), self._returned)

    def _returned(self, entries: list[Entry]) -> None:
        session = self._session
        if solved := {entry: self._missing.pop(entry) for entry in entries if entry in self._missing}:
            session.problems[:] = [one for one in session.problems if one not in solved.values()]
            session.say("The images can be read again.")
            session.files_changed.emit(list(solved))
            session.touch(*solved)
            if not session.shown:
                session.reload()
        if self._missing:
            self.retry.start()


def _opening(study: Study, entries: list[Entry]) -> list[Entry]:
    for entry in entries:
        with suppress(CystViewerError):
            study.image(entry)
    return [entry for entry in entries if not entry.error]
