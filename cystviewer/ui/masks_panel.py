"""The tools for segments, their list, and the selected one's measures."""

from functools import partial
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import (
    QGridLayout,
    QHeaderView,
    QMenu,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from cystviewer.analysis.measuring import length
from cystviewer.reports.measurements import figure_texts, length_text, measure_texts, origin_text
from cystviewer.study.outlining import Outlining
from cystviewer.study.records import Outline, Ruler
from cystviewer.study.review import MaskSuggestion
from cystviewer.ui import tools
from cystviewer.ui.label_list import LabelList
from cystviewer.ui.mask_actions import MaskActions
from cystviewer.ui.overlay import SUGGESTED
from cystviewer.ui.review_actions import ReviewActions
from cystviewer.ui.segments import Segments
from cystviewer.ui.session import Session
from cystviewer.ui.tool_options import ToolOptions
from cystviewer.ui.view import View
from cystviewer.ui.widgets import ActionButton, ElidingLabel, caption, column, label, menu_button, row
from cystviewer.workflows.consensus import is_consensus, voters


class MasksPanel(QWidget):
    def __init__(
        self,
        session: Session,
        view: View,
        segments: Segments,
        actions: MaskActions,
        review: ReviewActions,
        suggestion: QWidget,
    ) -> None:
        super().__init__()
        self._session, self._view, self._segments, self._actions = session, view, segments, actions
        self._items: list[Outline | MaskSuggestion | Ruler | None] = []
        self._rows: list[tuple[str, ...]] = []
        self.title, self.figures = ElidingLabel(bold=True), label(wrap=True)
        self.options = ToolOptions(view, actions)
        self.figures.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        grid = QGridLayout(spacing=4)
        for at, action in enumerate([*actions.tools.values(), actions.pan, actions.follow, actions.interpolate]):
            grid.addWidget(ActionButton(action), *divmod(at, 2))
        self.suggestion = suggestion
        self.objects = QTreeWidget(
            rootIsDecorated=False, uniformRowHeights=True, headerHidden=True, focusPolicy=Qt.FocusPolicy.NoFocus
        )
        self.objects.setColumnCount(3)
        self.objects.setMinimumHeight(48)
        self.objects.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.labels, self.menu = LabelList("segment"), QMenu(self)
        actions.new.setIconText("New")
        column(
            self.title,
            grid,
            self.options,
            suggestion,
            self.objects,
            row(ActionButton(actions.new), self.labels, menu_button("More", self.menu), grows=self.labels),
            self.figures,
            row(ActionButton(review.undo), ActionButton(review.redo)),
            ActionButton(review.reviewed),
            grows=self.objects,
            inside=self,
        )
        self.menu.aboutToShow.connect(self._list_more)
        self.labels.chosen.connect(actions.relabel)
        self.objects.itemClicked.connect(self._clicked)
        for signal in (segments.changed, segments.measured, session.work_changed):
            signal.connect(self._refresh)
        self._refresh()

    def showEvent(self, event: object) -> None:
        self._refresh()

    def _list_more(self) -> None:
        self.menu.clear()
        self.menu.addActions([*self._actions.tidy, self._actions.colour, self._actions.delete, self._actions.hide])
        if not ((own := self._segments.own) and self._view.shown):
            return
        for ruler in own.rulers:
            text = f"Delete the ruler of {self._length(ruler)}"
            self.menu.addAction(text, partial(self._segments.edit, partial(Outlining.delete_ruler, ruler=ruler)))
        for voter in voters(own.review.study, own.entry) if is_consensus(own.review.reader) else ():
            text = caption(f"Take the segments of {voter.review.reader} instead")
            self.menu.addAction(text, partial(self._segments.edit, partial(Outlining.take_from, other=voter)))

    def _length(self, ruler: Ruler) -> str:
        assert self._view.shown
        return length_text(length(ruler.start, ruler.end, self._view.shown.image), self._view.shown.image)

    def _clicked(self, cell: QTreeWidgetItem) -> None:
        self.go_to(self._items[self.objects.indexOfTopLevelItem(cell)])

    def go_to(self, item: Outline | MaskSuggestion | Ruler | None) -> None:
        """None is the proposal."""
        segments = self._segments
        if isinstance(item, Outline):
            segments.select(item)
            if measures := segments.measures.get(item.id):
                self._view.go_to([measures.frame, *measures.ends[0].mean(axis=0)])
        elif isinstance(item, Ruler):
            if flat := [one for one in self._view.planes if abs(item.start[one.axis] - item.end[one.axis]) < 0.5]:
                self._view.set_plane(flat[0].name)
            self._view.go_to(item.start)
        elif (
            source := segments.snapshot.suggested.get(item) if item else segments.proposal and segments.proposal.segment
        ):
            self._view.go_to([(side.start + side.stop - 1) // 2 for side in source.extent])

    def _refresh(self) -> None:
        segments, own, shown = self._segments, self._segments.own, self._view.shown
        if not self.isVisible():
            return
        self.title.setText(f"{own.entry.title}  ·  {own.review.state(own.entry)}" if own else "No image")
        self.labels.show_labels(own.review.study.labels if own else [], segments.label)
        current = segments.current
        outlines = list({one.id: one for one in [*segments.snapshot.masks, *filter(None, [current])]}.values())
        texts = {name: measure_texts(one, shown.image) for name, one in segments.measures.items() if one and shown}
        listed: list[tuple[Any, ...]] = [
            *([(None, SUGGESTED, "? proposed", "", segments.proposal.model)] if segments.proposal else []),
            *(
                (one, SUGGESTED, f"? {one.segment.label}", texts.get(one, {}).get("Size", ""), _by(one))
                for one in segments.snapshot.suggested
            ),
            *(
                (one, one.colour, _numbered(one, outlines), texts.get(one.id, {}).get("Size", ""), origin_text(one))
                for one in outlines
            ),
            *((one, tools.RULER, "ruler", self._length(one), "") for one in (own.rulers if own and shown else ())),
        ]
        self._items, rows = [one[0] for one in listed], [one[1:] for one in listed]
        if rows != self._rows:
            self._rows = rows
            self.objects.clear()
            for colour, name, *cells in rows:
                (swatch := QPixmap(12, 12)).fill(QColor(colour))
                (icon := QIcon(swatch)).addPixmap(swatch, QIcon.Mode.Selected)
                QTreeWidgetItem(self.objects, [name.replace("_", " "), *cells]).setIcon(0, icon)
        for at, item in enumerate(self._items):
            self.objects.topLevelItem(at).setSelected(bool(current) and item == current)
        shown_for = current.id if current else next(iter(segments.snapshot.suggested), "")
        figures = texts.get(shown_for, {}) | figure_texts(segments.derived)
        self.figures.setText("\n".join(f"{name}: {text}" for name, text in figures.items()))
        self.figures.setVisible(bool(figures))


def _by(suggestion: MaskSuggestion) -> str:
    score = suggestion.segment.score
    return suggestion.model if score is None else f"confidence {score:.2f}"


def _numbered(outline: Outline, outlines: list[Outline]) -> str:
    alike = [one for one in outlines if one.label == outline.label]
    return f"{outline.label} {alike.index(outline) + 1}" if len(alike) > 1 else outline.label
