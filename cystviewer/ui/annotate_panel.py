"""The tools, and the list of this field's boxes."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from cystviewer.core.result import confidence
from cystviewer.core.words import label_key
from cystviewer.reports.slides import size_text
from cystviewer.study.review import Suggestion
from cystviewer.ui.label_list import LabelList
from cystviewer.ui.review_actions import ReviewActions
from cystviewer.ui.session import Item, Session
from cystviewer.ui.widgets import ActionButton, ElidingLabel, column, label, row


class AnnotatePanel(QWidget):
    def __init__(self, session: Session, actions: ReviewActions) -> None:
        super().__init__()
        self._session, self._actions = session, actions
        self._typed: list[str] = []
        self._items: list[Item] = []
        self._rows: list[list[str]] = []
        self.title, self.scale, self.labels = ElidingLabel(bold=True), ElidingLabel(), LabelList("box")
        self.objects = QTreeWidget(rootIsDecorated=False, uniformRowHeights=True, focusPolicy=Qt.FocusPolicy.NoFocus)
        self.objects.setHeaderLabels(["Label", "Size", "State"])
        self.objects.setStyleSheet("QTreeView::item { padding: 2px 8px 2px 0 }")
        self.objects.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        column(
            self.title,
            row(ActionButton(actions.draw), ActionButton(actions.move)),
            row(label("Label"), self.labels, grows=self.labels),
            row(ActionButton(actions.delete), ActionButton(actions.heatmap)),
            row(ActionButton(actions.undo), ActionButton(actions.redo)),
            self.objects,
            ActionButton(actions.reviewed),
            row(self.scale, ActionButton(actions.calibrate), grows=self.scale),
            grows=self.objects,
            inside=self,
        )
        self.labels.chosen.connect(self._label_chosen)
        self.objects.itemClicked.connect(self._clicked)
        session.study_changed.connect(self._begin)
        for signal in (session.shown_changed, session.work_changed, session.selection_changed):
            signal.connect(self._refresh)
        self._begin()

    @property
    def _offered(self) -> list[str]:
        """The labels to choose from before the study has its own, with the chosen model's first."""
        shown = self._session.shown
        models = sorted(self._session.models(), key=lambda one: one.name != self._session.model)
        fitting = [one.model for one in models if one.model.finds == "boxes" and (not shown or one.takes(shown.image))]
        return [*(name for one in fitting for name in (*one.labels, *one.other_labels)), *self._typed]

    def _begin(self) -> None:
        known = self._session.review.study.labels if self._session.review else []
        self._typed = []
        self._session.label = next(iter([*known, *self._offered]), "object")
        self._refresh()

    def _label_chosen(self, name: str) -> None:
        self._typed.append(name)
        self._actions.relabel(name)
        self._refresh()

    def _clicked(self, item: QTreeWidgetItem) -> None:
        self._session.select(self._items[self.objects.indexOfTopLevelItem(item)])

    def _refresh(self) -> None:
        review, shown, selected = self._session.review, self._session.shown, self._session.selected
        names = [*self._offered, *(review.study.labels if review else [])]
        names = names or ["lesion" if shown and shown.image.is_scan else "object"]
        if label_key(self._session.label) not in map(label_key, names):
            self._session.label = names[0]
        own = selected[1].box.label if selected and not isinstance(selected[1], Suggestion) else self._session.label
        self.labels.show_labels(names, own)
        self._items, rows = [], []
        self.title.setText(self._session.entry.name if self._session.entry else "No image")
        self.scale.setText("")
        if review and shown:
            self._items = review.items(shown.entry)
            rows = [
                [one.box.label.replace("_", " "), size_text(one.box, shown.image), _state(one)] for one in self._items
            ]
            self.title.setText(f"{shown.entry.title}  ·  {review.state(shown.entry)}")
            size, calibration = shown.image.spacing_mm[2], review.study.calibration(shown.entry)
            factor, unit = (1, "mm") if shown.image.is_scan else (1000, "µm")
            from_file = f"{size * factor:.4g} {unit} per pixel (file)" if size else "Not calibrated"
            self.scale.setText(str(calibration or from_file))
        if rows != self._rows:
            self._rows = rows
            self.objects.clear()
            self.objects.addTopLevelItems([QTreeWidgetItem(cells) for cells in rows])
        for at, item in enumerate(self._items):
            self.objects.topLevelItem(at).setSelected(bool(shown) and selected == (shown and shown.entry, item))


def _state(item: Item) -> str:
    if isinstance(item, Suggestion):
        return f"? {confidence(item.box):.2f}"
    return "corrected" if item.corrected else "accepted" if item.suggested_by else "mine"
