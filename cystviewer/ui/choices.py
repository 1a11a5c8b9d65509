"""Answers as buttons, which take one press where a list takes two."""

from collections.abc import Mapping

import numpy as np
from qtpy.QtCore import QSize, Qt, Signal
from qtpy.QtWidgets import QGridLayout, QSizePolicy, QToolButton, QWidget

from cystviewer.ui.pictures import icon
from cystviewer.ui.widgets import caption

COLUMNS, PICTURE_SIDE = 4, 44
STYLE = """
QToolButton { border: 2px solid rgba(128, 128, 128, 90); }
QToolButton:checked { border-color: #f0b400; font-weight: bold; }
"""


class Choices(QWidget):
    chosen = Signal(str)
    """Pressing the answer that is given takes it away, and sends no text."""

    def __init__(self, pictures: Mapping[str, np.ndarray | None]) -> None:
        super().__init__(styleSheet=STYLE)
        self.buttons: dict[str, QToolButton] = {}
        grid = QGridLayout(self, spacing=3)
        grid.setContentsMargins(0, 0, 0, 0)
        for at, (answer, picture) in enumerate(pictures.items()):
            self.buttons[answer] = button = QToolButton(checkable=True, focusPolicy=Qt.FocusPolicy.TabFocus)
            button.setText(caption(answer.replace("_", " ")))
            button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
            if picture is not None:
                button.setIcon(icon(picture))
                button.setIconSize(QSize(PICTURE_SIDE, PICTURE_SIDE))
                button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            button.clicked.connect(lambda checked, answer=answer: self.chosen.emit(answer if checked else ""))
            grid.addWidget(button, *divmod(at, COLUMNS))

    def show_answer(self, given: str) -> None:
        for answer, button in self.buttons.items():
            button.setChecked(answer == given)
