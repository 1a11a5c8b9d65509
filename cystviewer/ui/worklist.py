"""The study's slides and fields, with their thumbnails and states."""

from collections.abc import Callable
from functools import partial
from html import escape

import numpy as np
from qtpy.QtCore import QPoint, QSize, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QComboBox, QTreeWidget, QTreeWidgetItem, QWidget

from cystviewer.analysis.display import thumbnail
from cystviewer.study.entry import Entry
from cystviewer.study.review import Review, counted
from cystviewer.study.slides import summarise
from cystviewer.study.suggestions import failure
from cystviewer.ui.review_actions import ReviewActions
from cystviewer.ui.session import Session
from cystviewer.ui.widgets import ActionButton, Pictures, column, label, row
from cystviewer.ui.workers import Throttle

THUMBNAIL = 40
KEY = Qt.ItemDataRole.UserRole
FILTERS: dict[str, Callable[[Review, Entry], object]] = {
    "all fields": lambda review, entry: True,
    "not yet reviewed": lambda review, entry: review.state(entry) != "reviewed",
    "to do": lambda review, entry: review.state(entry) == "to do",
    "in progress": lambda review, entry: review.state(entry) == "in progress",
    "reviewed": lambda review, entry: review.state(entry) == "reviewed",
    "with open suggestions": Review.suggestions,
    "with boxes": Review.marks,
    "failed": lambda review, entry: failure(entry),
}


class Worklist(QWidget):
    """A slide's rows are made when it is first unfolded, and thumbnails for the rows in view."""

    def __init__(self, session: Session, actions: ReviewActions, top: QWidget) -> None:
        super().__init__()
        self._session, self._actions = session, actions
        self.filter = QComboBox(focusPolicy=Qt.FocusPolicy.NoFocus)
        self.filter.addItems(list(FILTERS))
        self.tree = QTreeWidget(headerHidden=True, uniformRowHeights=True, indentation=14)
        self.tree.setIconSize(QSize(THUMBNAIL, THUMBNAIL))
        self.tree.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tree.setStyleSheet(f"QTreeView::item {{ height: {THUMBNAIL + 2}px }}")
        self.total = label()
        self._slides: dict[str, QTreeWidgetItem] = {}
        self._rows: dict[Entry, QTreeWidgetItem] = {}
        self._listed: set[Entry] = set()
        self._pictured: dict[Entry, QTreeWidgetItem] = {}
        self._pictures = Pictures(session)
        self._later = Throttle(self, 40, self._show_thumbnails)
        steps = row(ActionButton(actions.previous_field), ActionButton(actions.next_field))
        actions.previous_field.setIconText("Back")
        actions.next_field.setIconText("Next")
        column(top, row(label("Show"), self.filter, grows=self.filter), self.tree, self.total, steps, inside=self)
        self.filter.currentIndexChanged.connect(self._rebuild)
        self.tree.itemExpanded.connect(self._unfold)
        self.tree.itemClicked.connect(self._clicked)
        self.tree.verticalScrollBar().valueChanged.connect(self._later.ask)
        self.tree.verticalScrollBar().rangeChanged.connect(self._later.ask)
        self.tree.itemCollapsed.connect(self._later.ask)
        self._pictures.ready.connect(self._later.ask)
        session.study_changed.connect(self._rebuild)
        session.entry_changed.connect(self._follow)
        session.work_changed.connect(self._refresh)
        self._rebuild()

    def _rebuild(self) -> None:
        self._slides, self._rows, self._listed, self._pictured = {}, {}, set(), {}
        self.tree.clear()
        if review := self._session.review:
            for slide in review.study.slides:
                self._slides[slide] = item = QTreeWidgetItem(self.tree)
                item.setData(0, KEY, slide)
                item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            self._refresh(list(review.study.entries.values()))
            self._follow()

    def _refresh(self, entries: list[Entry]) -> None:
        if not (review := self._session.review):
            return
        wanted = FILTERS[self.filter.currentText()]
        for entry in entries:
            (self._listed.add if wanted(review, entry) else self._listed.discard)(entry)
            if entry in self._rows:
                self._fill(review, entry)
        self._session.listed = self._listed
        for slide in {entry.slide for entry in entries}:
            summary, item = summarise(review, slide), self._slides[slide]
            status = f"✓ signed {summary.status}" if summary.signature else summary.status
            item.setText(0, f"{summary.title}\n{_counts(status, summary.counts.total(), summary.open_suggestions)}")
            item.setToolTip(0, f"<p>{escape(summary.title)}: {counted(summary.coverage.fields, 'field')}</p>")
            item.setHidden(self._listed.isdisjoint(review.study.slides[slide]))
        study = review.study
        shown = "" if len(self._listed) == len(study.entries) else f"{len(self._listed):,} of "
        self.total.setText(f"{shown}{counted(len(study.entries), 'field')} on {counted(len(study.slides), 'slide')}")
        self._later.ask()

    def _fill(self, review: Review, entry: Entry) -> None:
        item, state, cause = self._rows[entry], review.state(entry), failure(entry)
        status = "! failed" if cause else f"✓ {state}" if state == "reviewed" else state
        item.setText(0, f"{entry.name}\n{_counts(status, len(review.marks(entry)), len(review.suggestions(entry)))}")
        if cause or item.toolTip(0):
            item.setToolTip(0, f"<p>{escape(cause)}</p>" if cause else "")
        if item.isHidden() == (entry in self._listed):
            item.setHidden(entry not in self._listed)

    def _unfold(self, item: QTreeWidgetItem) -> None:
        if (review := self._session.review) and not item.childCount():
            entries = review.study.slides[item.data(0, KEY)]
            self._rows |= {entry: QTreeWidgetItem() for entry in entries}
            item.addChildren([self._rows[entry] for entry in entries])
            for entry in entries:
                self._rows[entry].setData(0, KEY, entry.key)
                self._fill(review, entry)
        self._later.ask()

    def _clicked(self, item: QTreeWidgetItem) -> None:
        if review := self._session.review:
            if item.parent():
                self._session.go(review.study.entries[item.data(0, KEY)])
            else:
                self._actions.open_slide(item.data(0, KEY))

    def _follow(self) -> None:
        if entry := self._session.entry:
            for slide, item in self._slides.items():
                item.setExpanded(slide == entry.slide)
            self._unfold(self._slides[entry.slide])
            self.tree.setCurrentItem(self._rows[entry])

    def _show_thumbnails(self) -> None:
        if not (review := self._session.review):
            return
        in_view = [self.tree.itemAt(QPoint(30, y)) for y in range(0, self.tree.height() + THUMBNAIL, THUMBNAIL // 2)]
        rows = {review.study.entries[item.data(0, KEY)]: item for item in in_view if item and item.parent()}
        for entry in self._pictured.keys() - rows.keys():
            self._pictured.pop(entry).setIcon(0, QIcon())
        for entry, item in rows.items():
            if entry not in self._pictured and (picture := self._pictures.get(entry.ref)):
                self._pictured[entry] = item
                item.setIcon(0, picture)
        self._pictures.want({entry.ref: partial(_thumbnail, entry) for entry in rows})


def _thumbnail(entry: Entry) -> np.ndarray:
    return thumbnail(entry.ref.open(), 2 * THUMBNAIL)


def _counts(status: str, boxes: int, suggestions: int) -> str:
    return status + (f" · {counted(boxes, 'box')}" if boxes else "") + (f" · {suggestions} ?" if suggestions else "")
