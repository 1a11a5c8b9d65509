"""The study's slides and fields, or its patients, studies and series, with their thumbnails and states."""

from collections.abc import Callable
from functools import partial

import numpy as np
from qtpy.QtCore import QPoint, QSize, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QComboBox, QFormLayout, QTreeWidget, QTreeWidgetItem, QWidget

from cystviewer.analysis.display import thumbnail
from cystviewer.core.words import counted
from cystviewer.study.entry import Entry, author_key
from cystviewer.study.outlining import Outlining
from cystviewer.study.priorities import Priority, doubt, mistake, ranking
from cystviewer.study.review import Review
from cystviewer.study.slides import summarise
from cystviewer.study.suggestions import failure
from cystviewer.ui.review_actions import ReviewActions
from cystviewer.ui.session import Session
from cystviewer.ui.widgets import ActionButton, Pictures, column, label, row, tip
from cystviewer.ui.workers import Throttle, Worker

THUMBNAIL = 40
UNFOLDED = 300
"""A study of up to this many scans shows them all at first."""
KEY, SLIDE = Qt.ItemDataRole.UserRole, Qt.ItemDataRole.UserRole + 1


def _failure(review: Review, entry: Entry) -> str | None:
    """Another model's failure is of no concern once the chosen one has run."""
    chosen = entry.models.get(author_key(review.model))
    return entry.error or chosen.value.error if chosen else failure(entry)


FILTERS: dict[str, Callable[[Review, Entry], object]] = {
    "all": lambda review, entry: True,
    "not yet reviewed": lambda review, entry: review.state(entry) != "reviewed",
    "to do": lambda review, entry: review.state(entry) == "to do",
    "in progress": lambda review, entry: review.state(entry) == "in progress",
    "reviewed": lambda review, entry: review.state(entry) == "reviewed",
    "with open suggestions": lambda review, entry: review.suggestions(entry) or review.mask_suggestions(entry),
    "with boxes": Review.marks,
    "with segments": lambda review, entry: Outlining(review, entry).outlines,
    "failed": _failure,
}


def _surest(review: Review, entry: Entry) -> Priority | None:
    scores = [one.box.score for one in review.suggestions(entry)]
    scores += [one.segment.score for one in review.mask_suggestions(entry)]
    best = max((score for score in scores if score is not None), default=None)
    return None if best is None else Priority(best, f"suggested at {best:.2f}")


RANKINGS = {
    "surest first": (_surest, "The model's surest suggestions that you have not judged"),
    "most doubtful first": (doubt, "Where the model is least sure. It learns most from your review of these"),
    "likely mistakes first": (mistake, "Where the model is sure, and contradicts what you marked"),
}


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
        self.order.currentIndexChanged.connect(self._sort)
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
        """Pictures that are outlined are no fields, and their folders no slides to sign."""
        if outlining != self._outlining and (review := self._session.review):
            self._outlining, self._session.by_slide = outlining, not (self._ranked or outlining)
            self._refresh([entries[0] for entries in review.study.slides.values()])

    def _sort_again(self, busy: bool) -> None:
        if not busy and self.order.currentIndex():
            self._sort()

    def _sort(self) -> None:
        """A ranking may read masks, so it is made in the background."""
        review, name = self._session.review, self.order.currentText()

        def done(ranked: dict[Entry, Priority]) -> None:
            if review and review is self._session.review and name == self.order.currentText():
                self._ranked = {entry: one for entry, one in ranked.items() if review.study.entries[entry.key] is entry}
                self._rebuild()
                if name in RANKINGS and not ranked:
                    self._session.say("There is nothing to sort like that yet. Press Scan all.")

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
            summary, item, first = summarise(review, slide), self._slides[slide], review.study.slides[slide][0]
            title, seen = summary.title.removeprefix(f"{first.patient}/"), summary.coverage
            status = f"✓ signed {summary.status}" if summary.signature else summary.status
            if first.ref.is_scan or (self._outlining and not summary.history):
                status = f"{'✓ ' * (seen.reviewed == seen.fields)}{seen.reviewed} of {seen.fields} reviewed"
            item.setText(0, f"{title}\n{_counts(status, summary.counts.total(), 0, summary.open_suggestions)}")
            item.setToolTip(0, tip(f"{title}: {counted(seen.fields, 'image')}"))
            item.setHidden(self._listed.isdisjoint(review.study.slides[slide]))
            if patient := item.parent():
                patient.setHidden(all(patient.child(at).isHidden() for at in range(patient.childCount())))
        study = review.study
        shown = "" if len(self._listed) == len(study.entries) else f"{len(self._listed):,} of "
        firsts = [entries[0] for entries in study.slides.values()]
        whole = f"{counted(len(study.entries), 'field')} on {counted(len(study.slides), 'slide')}"
        if self._outlining or any(one.ref.is_scan for one in firsts):
            patients = len({one.patient for one in firsts if one.patient})
            whole = counted(len(study.entries), "image") + (f" of {counted(patients, 'patient')}" if patients else "")
        self.total.setText(shown + whole)
        self._later.ask()

    def _update_row(self, review: Review, entry: Entry) -> None:
        if (item := self._rows[entry]).isHidden() == (entry in self._listed):
            item.setHidden(entry not in self._listed)
        self._unwritten.add(entry) if self._ranked else self._write(review, entry)

    def _write(self, review: Review, entry: Entry) -> None:
        state, cause, series = review.state(entry), _failure(review, entry), entry.ref.series
        status = "! failed" if cause else f"✓ {state}" if state == "reviewed" else state
        title = f"{entry.title} ({len(series.frames)})" if series and len(series.frames) > 1 else entry.title
        masks = review.mask_suggestions(entry)
        waiting = len(review.suggestions(entry)) + len(masks)
        status = _counts(status, len(review.marks(entry)), len(Outlining(review, entry).outlines), waiting)
        if scores := [one.segment.score for one in masks if one.segment.score is not None]:
            status += f" {min(scores):.2f}"
        if self._ranked and entry.slide not in ("", entry.key):
            title += f" · {review.study.slide_title(entry.slide)}"
        reason = entry in self._ranked and "✓ " * (state == "reviewed") + self._ranked[entry].reason
        self._rows[entry].setText(0, f"{title}\n{status if cause or not reason else reason}")
        self._rows[entry].setToolTip(0, tip(f"{title}\n{cause or status}" + f"\nIn {entry.path}" * bool(series)))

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
                item.setExpanded(slide == entry.slide or (entry.ref.is_scan and item.isExpanded()))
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
            self._write(review, entry)
        for entry in self._pictured.keys() - rows.keys():
            self._pictured.pop(entry).setIcon(0, QIcon())
        for entry, item in rows.items():
            if entry not in self._pictured and (picture := self._pictures.get(entry.ref)):
                self._pictured[entry] = item
                item.setIcon(0, picture)
        self._pictures.want({entry.ref: partial(_thumbnail, entry) for entry in rows})


def _thumbnail(entry: Entry) -> np.ndarray:
    return thumbnail(entry.ref.open(), 2 * THUMBNAIL)


def _counts(status: str, boxes: int, masks: int, suggestions: int) -> str:
    parts = [
        status,
        boxes and counted(boxes, "box"),
        masks and counted(masks, "mask"),
        suggestions and f"{suggestions} ?",
    ]
    return " · ".join(str(part) for part in parts if part)
