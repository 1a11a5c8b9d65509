"""The study's slides and fields, or its patients, studies and series, with their thumbnails and states."""

from functools import partial

import numpy as np
from qtpy.QtCore import QPoint, QSize, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QComboBox, QFormLayout, QTreeWidget, QTreeWidgetItem, QWidget

from cystviewer.analysis.display import thumbnail
from cystviewer.study.entry import Entry
from cystviewer.study.priorities import Priority, ranking
from cystviewer.study.review import Review
from cystviewer.ui.pictures import Pictures
from cystviewer.ui.review_actions import ReviewActions
from cystviewer.ui.session import Session
from cystviewer.ui.widgets import ActionButton, column, label, row, tip
from cystviewer.ui.workers import Throttle, Worker
from cystviewer.ui.worklist_rows import FILTERS, RANKINGS, entry_text, slide_text, total_text

THUMBNAIL = 40
UNFOLDED = 300
"""A study of up to this many scans shows them all at first."""
KEY, SLIDE = Qt.ItemDataRole.UserRole, Qt.ItemDataRole.UserRole + 1


class Worklist(QWidget):
    """A slide's rows are made when it is first unfolded. A ranking is one list across the slides."""

    def __init__(self, session: Session, actions: ReviewActions, top: QWidget) -> None:
        super().__init__()
        self._session, self._actions = session, actions
        self.filter = QComboBox(focusPolicy=Qt.FocusPolicy.NoFocus)
        self.filter.addItems(list(FILTERS))
        self.order = QComboBox(focusPolicy=Qt.FocusPolicy.NoFocus, toolTip="All but the first need a scan")
        self.order.addItem("by name")
        for name, (_, meaning) in RANKINGS.items():
            self.order.addItem(name)
            self.order.setItemData(self.order.count() - 1, meaning, Qt.ItemDataRole.ToolTipRole)
        self._ranked: dict[Entry, Priority] = {}
        self._ranker = Worker(session, "ranking")
        self.tree = QTreeWidget(headerHidden=True, uniformRowHeights=True, indentation=10)
        self.tree.setIconSize(QSize(THUMBNAIL, THUMBNAIL))
        self.tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)  # names differ at their ends
        self.tree.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tree.setStyleSheet(f"QTreeView::item {{ height: {THUMBNAIL + 2}px }}")
        self.total = label()
        self._outlining = False
        self._slides: dict[str, QTreeWidgetItem] = {}
        self._rows: dict[Entry, QTreeWidgetItem] = {}
        self._listed: set[Entry] = set()
        self._unwritten: set[Entry] = set()
        """Of a ranking, whose thousands of rows get their text once they are in view."""
        self._pictured: dict[Entry, QTreeWidgetItem] = {}
        self._pictures = Pictures(session)
        self._later = Throttle(self, 40, self._complete_rows)
        steps = row(ActionButton(actions.previous_field), ActionButton(actions.next_field))
        actions.previous_field.setIconText("Back")
        actions.next_field.setIconText("Next")
        choices = QFormLayout(spacing=4)
        choices.addRow("Show", self.filter)
        choices.addRow("Sort", self.order)
        column(top, choices, self.tree, self.total, steps, inside=self)
        self.filter.currentIndexChanged.connect(self._rebuild)
        self.order.currentIndexChanged.connect(lambda: self._sort(from_top=True))
        session.model_task.busy_changed.connect(self._sort_again)
        self.tree.itemExpanded.connect(self._unfold)
        self.tree.itemClicked.connect(self._clicked)
        self.tree.verticalScrollBar().valueChanged.connect(self._later.ask)
        self.tree.verticalScrollBar().rangeChanged.connect(self._later.ask)
        self.tree.itemCollapsed.connect(self._later.ask)
        self._pictures.ready.connect(self._later.ask)
        session.study_changed.connect(self._begin)
        session.files_changed.connect(self._files_changed)
        session.entry_changed.connect(self._follow)
        session.work_changed.connect(self._refresh)
        self._rebuild()

    def _begin(self) -> None:
        self._ranked = {}
        self._rebuild()
        self.tree.scrollToTop()
        self._sort_again(busy=False)

    def _files_changed(self, entries: list[Entry]) -> None:
        self._pictures.forget(entry.ref for entry in entries)
        self._rebuild()

    def _rebuild(self) -> None:
        self._slides, self._rows, self._listed, self._pictured, self._unwritten = {}, {}, set(), {}, set()
        self._session.by_slide = not (self._ranked or self._outlining)
        self.tree.clear()
        if review := self._session.review:
            patients: dict[str, QTreeWidgetItem] = {}
            self._session.order = list(dict.fromkeys([*self._ranked, *review.study.entries.values()]))
            for slide, first in {entry.slide: entry for entry in self._session.order if not self._ranked}.items():
                if first.patient and first.patient not in patients:
                    patients[first.patient] = QTreeWidgetItem(self.tree, [first.patient])
                    patients[first.patient].setToolTip(0, tip(first.patient))
                    patients[first.patient].setExpanded(True)
                self._slides[slide] = item = QTreeWidgetItem(patients.get(first.patient, self.tree))
                item.setData(0, SLIDE, slide)
                item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            self._refresh(list(review.study.entries.values()))
            if self._ranked:
                self._add_rows(review, self.tree.invisibleRootItem(), self._session.order)
            for slide, item in self._slides.items() if len(review.study.entries) <= UNFOLDED else ():
                item.setExpanded(review.study.slides[slide][0].ref.is_scan)
            self._follow()

    def set_outlining(self, outlining: bool) -> None:
        if outlining != self._outlining and (review := self._session.review):
            self._outlining, self._session.by_slide = outlining, not (self._ranked or outlining)
            self._refresh([entries[0] for entries in review.study.slides.values()])

    def _sort_again(self, busy: bool) -> None:
        if not busy and self.order.currentIndex():
            self._sort()

    def _sort(self, from_top: bool = False) -> None:
        """A ranking may read masks, so it is made in the background."""
        review, name = self._session.review, self.order.currentText()

        def done(ranked: dict[Entry, Priority]) -> None:
            if review and review is self._session.review and name == self.order.currentText():
                self._ranked = {entry: one for entry, one in ranked.items() if review.study.entries[entry.key] is entry}
                self._rebuild()
                first = next((entry for entry in self._ranked if entry in self._listed), None)
                if from_top and first:
                    self._session.go(first)
                    faint = " Lower the threshold to see faint boxes." * (not self._outlining and not first.ref.is_scan)
                    self._session.say(f"{RANKINGS[name][1]}.{faint}")
                if name in RANKINGS and not ranked:
                    self._session.say(f"No image can be sorted like that yet. {RANKINGS[name][1]}.")

        if review and name in RANKINGS:
            self._ranker.submit(partial(ranking, review, RANKINGS[name][0]), done)
        else:
            done({})

    def _refresh(self, entries: list[Entry]) -> None:
        if not (review := self._session.review):
            return
        wanted = FILTERS[self.filter.currentText()]
        for entry in entries:
            (self._listed.add if wanted(review, entry) else self._listed.discard)(entry)
            if entry in self._rows:
                self._update_row(review, entry)
        self._session.listed = self._listed
        for slide in {entry.slide for entry in entries} & self._slides.keys():
            _write(item := self._slides[slide], *slide_text(review, slide, self._outlining))
            item.setHidden(self._listed.isdisjoint(review.study.slides[slide]))
            if patient := item.parent():
                patient.setHidden(all(patient.child(at).isHidden() for at in range(patient.childCount())))
        self.total.setText(total_text(review.study, len(self._listed), self._outlining))
        self._later.ask()

    def _update_row(self, review: Review, entry: Entry) -> None:
        if (item := self._rows[entry]).isHidden() == (entry in self._listed):
            item.setHidden(entry not in self._listed)
        if self._ranked:
            self._unwritten.add(entry)
        else:
            _write(item, *entry_text(review, entry, {}))

    def _unfold(self, item: QTreeWidgetItem) -> None:
        if (review := self._session.review) and not item.childCount() and item.data(0, SLIDE) is not None:
            slide = item.data(0, SLIDE)
            self._add_rows(review, item, [entry for entry in self._session.order if entry.slide == slide])
        self._later.ask()

    def _add_rows(self, review: Review, parent: QTreeWidgetItem, entries: list[Entry]) -> None:
        self._rows |= {entry: QTreeWidgetItem() for entry in entries}
        parent.addChildren([self._rows[entry] for entry in entries])
        for entry in entries:
            self._rows[entry].setData(0, KEY, entry.key)
            self._update_row(review, entry)

    def _clicked(self, item: QTreeWidgetItem) -> None:
        if review := self._session.review:
            if item.data(0, KEY):
                self._session.go(review.study.entries[item.data(0, KEY)])
            else:
                self._actions.open_slide((item if item.data(0, SLIDE) is not None else item.child(0)).data(0, SLIDE))

    def _follow(self) -> None:
        if entry := self._session.entry:
            for slide, item in self._slides.items():
                stays = item.isExpanded() and self._session.opened.study.slides[slide][0].ref.is_scan
                item.setExpanded(slide == entry.slide or stays)
            if not self._ranked:
                self._unfold(self._slides[entry.slide])
            self.tree.setCurrentItem(self._rows[entry])

    def _complete_rows(self) -> None:
        if not (review := self._session.review):
            return
        in_view = [self.tree.itemAt(QPoint(60, y)) for y in range(0, self.tree.height() + THUMBNAIL, THUMBNAIL // 2)]
        rows = {review.study.entries[item.data(0, KEY)]: item for item in in_view if item and item.data(0, KEY)}
        for entry in self._unwritten.intersection(rows):
            self._unwritten.remove(entry)
            _write(rows[entry], *entry_text(review, entry, self._ranked))
        for entry in self._pictured.keys() - rows.keys():
            self._pictured.pop(entry).setIcon(0, QIcon())
        for entry, item in rows.items():
            if entry not in self._pictured and (picture := self._pictures.get(entry.ref)):
                self._pictured[entry] = item
                item.setIcon(0, picture)
        self._pictures.want({entry.ref: partial(_thumbnail, entry) for entry in rows})


def _thumbnail(entry: Entry) -> np.ndarray:
    return thumbnail(entry.ref.open(), 2 * THUMBNAIL)


def _write(item: QTreeWidgetItem, text: str, about: str) -> None:
    item.setText(0, text)
    item.setToolTip(0, tip(about))
