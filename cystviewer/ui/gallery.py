"""The present slide's suggestions, best first, and then the reader's own boxes."""

from collections.abc import Callable
from functools import partial
from itertools import islice

import numpy as np
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QSlider, QWidget
from superqt.utils import signals_blocked

from cystviewer.analysis.display import close_ups
from cystviewer.core import Box
from cystviewer.core.result import confidence
from cystviewer.core.words import counted
from cystviewer.reports.slides import counts_text
from cystviewer.study.entry import Entry
from cystviewer.study.review import Suggestion
from cystviewer.study.slides import summarise
from cystviewer.ui.pictures import Pictures
from cystviewer.ui.review_actions import ReviewActions
from cystviewer.ui.session import Item, Session
from cystviewer.ui.widgets import ActionButton, ElidingLabel, column, label, row, tip
from cystviewer.ui.workers import Throttle

SIDE = 92
CELL = QSize(SIDE + 12, SIDE + 24)
MOST = 300
"""Items at a time. More come into view as these are judged."""


class Gallery(QWidget):
    def __init__(self, session: Session, actions: ReviewActions) -> None:
        super().__init__()
        self._session = session
        self._slide: object = None
        self.items: list[tuple[Entry, Item]] = []
        self.title, self.hint = ElidingLabel(bold=True), label()
        self.list = QListWidget(viewMode=QListWidget.ViewMode.IconMode, movement=QListWidget.Movement.Static)
        self.list.setWrapping(False)
        self.list.setIconSize(QSize(SIDE, SIDE))
        self.list.setGridSize(CELL)
        self.list.setFixedHeight(CELL.height() + 16)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setStyleSheet(
            "QListView { font-size: 8pt } QListView::item:selected { border: 3px solid #a877ff; border-radius: 3px }"
        )
        column(self.hint, inside=self.list.viewport()).setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.slider, self.threshold = QSlider(Qt.Orientation.Horizontal, minimum=1, maximum=100), label()
        self.slider.setFixedWidth(130)
        self.slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.slider.setToolTip("Lower it to see weaker candidates. No new scan is needed.")
        self._pictures = Pictures(session)
        self._later = Throttle(self, 15, self._show_pictures)
        keys = (actions.accept, actions.reject, actions.accept_rest, actions.reject_rest)
        beside = column(None, self.threshold, self.slider, None, ActionButton(actions.sign))
        column(row(self.title, *map(ActionButton, keys), grows=self.title), row(self.list, beside), inside=self)
        self.slider.valueChanged.connect(self._threshold_moved)
        self.list.itemClicked.connect(self._clicked)
        self.list.horizontalScrollBar().valueChanged.connect(self._later.ask)
        self.list.horizontalScrollBar().rangeChanged.connect(self._later.ask)
        self._pictures.ready.connect(self._later.ask)
        session.entry_changed.connect(self._entry_changed)
        for signal in (session.work_changed, session.model_task.busy_changed):
            signal.connect(self._refresh)
        session.selection_changed.connect(self._follow)
        session.files_changed.connect(self._files_changed)
        self._refresh()

    def _entry_changed(self) -> None:
        review, entry = self._session.review, self._session.entry
        if (slide := (review, entry and entry.slide)) != self._slide:
            self._slide = slide
            self._refresh()

    def _files_changed(self) -> None:
        self._pictures.forget()
        self._later.ask()

    def _runs(self) -> dict[str, float]:
        """The models that have scanned the present slide, with their own thresholds."""
        review, entry = self._session.review, self._session.entry
        entries = review.study.slides[entry.slide] if review and entry else []
        files = (document.value for one in entries for document in list(one.models.values()))
        return {file.author: file.run.threshold for file in files if file.run}

    def _slider_model(self, runs: dict[str, float]) -> str:
        return self._session.model if self._session.model in runs else next(iter(runs))

    def _refresh(self) -> None:
        review, entry, runs = self._session.review, self._session.entry, self._runs()
        for part in (self.slider, self.threshold):
            part.setVisible(bool(runs))
        if not (review and entry):
            return
        if runs:
            name = self._slider_model(runs)
            threshold = review.thresholds.get(name, runs[name])
            self.threshold.setText(f"Threshold {threshold:.2f}")
            with signals_blocked(self.slider):
                self.slider.setValue(round(threshold * 100))
        summary = summarise(review, entry.slide)
        to_judge = f"{summary.open_suggestions} to judge" * bool(summary.open_suggestions)
        facts = [summary.title, counts_text(summary), to_judge, summary.status]
        self.title.setText("  ·  ".join(filter(None, facts)))
        self._session.offered = review.queue(entry.slide)
        items: list[tuple[Entry, Item]] = [(one.entry, one) for one in self._session.offered[:MOST]]
        marks = ((one, mark) for one in review.study.slides[entry.slide] for mark in review.marks(one))
        items += islice(marks, MOST - len(items))
        if unscanned := summary.coverage.fields - summary.coverage.scanned - summary.coverage.failed:
            waiting = "Scanning…" if self._session.model_task.busy else "Press Scan all."
            self.hint.setText(f"{counted(unscanned, 'field')} of this slide not scanned. {waiting}")
        elif summary.open_suggestions:
            self.hint.setText(f"The threshold hides {counted(summary.open_suggestions, 'suggestion')}. Lower it.")
        else:
            self.hint.setText("Nothing to judge on this slide at this threshold.")
        self.hint.setVisible(not items)
        if items != self.items:
            self._fill(items)
        self._follow()

    def _fill(self, items: list[tuple[Entry, Item]]) -> None:
        scrolled, self.items = self.list.horizontalScrollBar().value(), items
        self.list.clear()
        for entry, item in items:
            name = item.box.label.replace("_", " ")
            cell = QListWidgetItem(f"? {confidence(item.box):.2f}" if isinstance(item, Suggestion) else f"✓ {name}")
            cell.setSizeHint(CELL)
            cell.setTextAlignment(Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom)
            cell.setToolTip(tip(f"{name} on {entry.name}"))
            self.list.addItem(cell)
        self.list.doItemsLayout()
        self.list.horizontalScrollBar().setValue(scrolled)
        self._show_pictures()

    def _follow(self) -> None:
        selected = self._session.selected
        at = self.items.index(selected) if selected and selected in self.items else -1
        if at != self.list.currentRow():
            self.list.setCurrentRow(at)
        if at < 0:
            self.list.clearSelection()

    def _clicked(self, cell: QListWidgetItem) -> None:
        self._session.go(*self.items[self.list.row(cell)])

    def _threshold_moved(self, value: int) -> None:
        if (review := self._session.review) and (runs := self._runs()):
            review.thresholds[self._slider_model(runs)] = value / 100
            self._session.say("")
            self._refresh()
            self._session.touch(*review.study.entries.values(), offer=True)

    def _show_pictures(self) -> None:
        """For those in view and a few beyond, so that the next is ready when a key is pressed."""
        first = max(0, -self.list.visualItemRect(self.list.item(0)).left() // CELL.width()) if self.items else 0
        makers: dict[object, Callable[[], np.ndarray]] = {}
        for at, (entry, item) in list(enumerate(self.items))[first : first + self.list.width() // CELL.width() + 5]:
            key = (entry.known, item.box.corners, item.box.frame)
            makers[key] = partial(_close_up, entry, item.box)
            if self.list.item(at).icon().isNull():
                self.list.item(at).setIcon(self._pictures.get(key) or QIcon())
        self._pictures.want(makers)


def _close_up(entry: Entry, box: Box) -> np.ndarray:
    return close_ups(entry.ref.open(), [box], 3 * SIDE // 2)[0]
