"""A long list of named figures that can be searched, with the meaning of the selected one."""

from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtWidgets import QApplication, QHeaderView, QLineEdit, QTreeView, QWidget

from cystviewer.ui.widgets import button, column, label, row, tip

Figure = tuple[str, float, str]


class _Rows(QAbstractTableModel):
    figures: Sequence[Figure] = ()

    def rowCount(self, parent: QModelIndex) -> int:
        return 0 if parent.isValid() else len(self.figures)

    def columnCount(self, parent: QModelIndex) -> int:
        return 2

    def data(self, index: QModelIndex, role: int) -> Any:
        name, value, meaning = self.figures[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return tip(f"{name}\n{meaning}")
        return (name, f"{value:.4g}")[index.column()] if role == Qt.ItemDataRole.DisplayRole else None


class FigureList(QWidget):
    map_wanted = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._all: Sequence[Figure] = ()
        self._selected = ""
        self.search, self.meaning = QLineEdit(placeholderText="Search names and meanings"), label(wrap=True)
        self.rows, self.view = _Rows(self), QTreeView(rootIsDecorated=False, uniformRowHeights=True, headerHidden=True)
        self.view.setModel(self.rows)
        self.view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.view.setMinimumHeight(120)
        self.view.header().setStretchLastSection(False)
        self.view.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.view.header().resizeSection(1, 76)
        self.map = button("Map it", lambda: self.map_wanted.emit(self._selected), "On the image, voxel by voxel")
        self.buttons = row(self.map, button("Copy", self._copy, "Those listed, to paste into a spreadsheet"))
        self.meaning.setMinimumHeight(3 * self.meaning.fontMetrics().lineSpacing())
        column(self.search, self.view, self.meaning, self.buttons, grows=self.view, inside=self, margin=0)
        self.search.textChanged.connect(self._filter)
        self.view.selectionModel().currentRowChanged.connect(self._explain)
        self.hide()

    def show_figures(self, figures: Sequence[Figure]) -> None:
        """The search, the selection and the place in the list stay."""
        self.setVisible(bool(figures))
        if figures != self._all:
            self._all, place = figures, self.view.verticalScrollBar().value()
            self._filter()
            self.view.verticalScrollBar().setValue(place)

    def _filter(self) -> None:
        words = self.search.text().casefold().split()
        self.rows.beginResetModel()
        self.rows.figures = [one for one in self._all if all(word in f"{one[0]} {one[2]}".casefold() for word in words)]
        self.rows.endResetModel()
        names = [name for name, _, _ in self.rows.figures]
        self.meaning.setText("Select one to see what it means." if names else "None matches.")
        self.map.setEnabled(False)
        if self._selected in names:
            self.view.setCurrentIndex(self.rows.index(names.index(self._selected), 0))

    def _explain(self, index: QModelIndex) -> None:
        if index.isValid():
            self._selected, _, meaning = self.rows.figures[index.row()]
            self.meaning.setText(meaning)
            self.map.setEnabled(True)

    def _copy(self) -> None:
        QApplication.clipboard().setText("".join(f"{name}\t{value!r}\n" for name, value, _ in self.rows.figures))
