"""Choosing the label of a box or a segment."""

from collections.abc import Iterable

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QComboBox, QInputDialog

from cystviewer.core.words import label_key, one_line


class LabelList(QComboBox):
    """Its last line asks for a new one."""

    chosen = Signal(str)

    def __init__(self, about: str) -> None:
        super().__init__(focusPolicy=Qt.FocusPolicy.NoFocus)
        self.setToolTip(f"For the selected {about}, and for new ones. All readers share the list.")
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._names: list[str] = []
        self._current = 0
        self.activated.connect(self._activated)

    def show_labels(self, labels: Iterable[str], current: str) -> None:
        """Of two spellings, the later counts."""
        spellings = {label_key(name): name for name in (current, *labels) if name}
        if (names := sorted(spellings.values(), key=label_key)) != self._names:
            self._names = names
            self.clear()
            self.addItems([*(name.replace("_", " ") for name in names), "New label…"])
        self._current = names.index(spellings[label_key(current)]) if current else -1
        self.setCurrentIndex(self._current)

    def _activated(self, at: int) -> None:
        if at < len(self._names):
            self.chosen.emit(self._names[at])
            return
        self.setCurrentIndex(self._current)
        name, given = QInputDialog.getText(self, "New label", "Name")
        if given and name.strip():
            self.chosen.emit(one_line(name))
