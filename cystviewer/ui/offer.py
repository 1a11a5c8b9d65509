"""Offering the segmentations that lie beside the image on screen."""

from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QMenu, QWidget

from cystviewer.study.entry import Entry
from cystviewer.study.outlining import Outlining
from cystviewer.study.study import Study
from cystviewer.ui.exchange import Exchange
from cystviewer.ui.session import Session
from cystviewer.ui.widgets import ElidingLabel, button, caption, column, row
from cystviewer.ui.workers import Worker
from cystviewer.workflows.matching import Matcher


class Offer(QWidget):
    """It draws none of them unasked, as they may be another reader's. An image with the reader's own gets no offer."""

    def __init__(self, session: Session, exchange: Exchange) -> None:
        super().__init__()
        self._session, self._exchange, self._worker = session, exchange, Worker(session, "offers")
        self._files: dict[Entry, list[Path]] = {}
        self._begun: set[Entry] = set()
        self.text = ElidingLabel(bold=True)
        self.take, self.decline = button("Import", self._take), button("Not now", self._decline)
        column(row(self.text, self.take, self.decline, grows=self.text), inside=self).setContentsMargins(8, 0, 4, 2)
        session.study_changed.connect(self._begin)
        for signal in (session.shown_changed, session.work_changed):
            signal.connect(self._refresh)
        self._begin()

    def _begin(self) -> None:
        self._files, self._begun = {}, set()
        self.hide()
        if (review := self._session.review) and review.study.found.masks:
            self._worker.submit(Matcher(review.study).offered, partial(self._found, review.study))

    def _found(self, study: Study, files: dict[Entry, list[Path]]) -> None:
        if self._session.review and self._session.review.study is study:
            self._files = dict(files)
            self._refresh()

    def _refresh(self) -> None:
        review, entry = self._session.review, self._session.shown and self._session.shown.entry
        files = self._files.get(entry, []) if entry else []
        self.setVisible(
            bool(files and review and entry and (entry in self._begun or not Outlining(review, entry).outlines))
        )
        kind = "A segmentation of this image lies" if len(files) == 1 else "Segmentations of this image lie"
        self.text.setText(f"{kind} beside it: {', '.join(file.name for file in files)}")

    def _take(self) -> None:
        assert self._session.shown
        entry = self._session.shown.entry
        if len(files := self._files[entry]) == 1:
            self.bring(entry, files)
            return
        menu = QMenu(self)
        for title, some in (("All of them", files), *((file.name, [file]) for file in files)):
            menu.addAction(caption(title), partial(self.bring, entry, some))
        menu.popup(self.take.mapToGlobal(self.take.rect().bottomLeft()))

    def bring(self, entry: Entry, files: list[Path]) -> None:
        self._files[entry] = [file for file in self._files[entry] if file not in files]
        self._begun.add(entry)
        self._exchange.import_files(files, entry)
        self._refresh()

    def _decline(self) -> None:
        if self._session.shown:
            self._files.pop(self._session.shown.entry, None)
        self._refresh()
