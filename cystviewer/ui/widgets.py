"""Small pieces that the panels share."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from html import escape
from typing import Any, TypeAlias

import numpy as np
from cachetools import LRUCache
from qtpy.QtCore import QObject, Qt, Signal
from qtpy.QtGui import QAction, QIcon, QImage, QPixmap
from qtpy.QtWidgets import (
    QBoxLayout,
    QDialog,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QTextBrowser,
    QVBoxLayout,
    QWidget,
)
from superqt import QElidingLabel

from cystviewer.models.sections import Section, cell_text
from cystviewer.ui.workers import Worker

Part: TypeAlias = QWidget | QLayout | None


def _filled(layout: QBoxLayout, parts: Sequence[Part], grows: Part) -> QBoxLayout:
    layout.setSpacing(4)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        else:
            (layout.addWidget if isinstance(part, QWidget) else layout.addLayout)(part, int(part is grows))
    return layout


def row(*parts: Part, grows: Part = None, inside: QWidget | None = None) -> QBoxLayout:
    """None is a stretch. It fills `inside` to the edges."""
    layout = _filled(QHBoxLayout(inside), parts, grows)
    layout.setContentsMargins(0, 0, 0, 0)
    return layout


def column(*parts: Part, grows: Part = None, inside: QWidget | None = None, margin: int = 4) -> QBoxLayout:
    layout = _filled(QVBoxLayout(inside), parts, grows)
    if inside and not isinstance(inside, QDialog):
        layout.setContentsMargins(margin, margin, margin, margin)
    return layout


def label(text: str = "", *, wrap: bool = False, bold: bool = False) -> QLabel:
    """Its text stays text, whatever a file or label is called."""
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setStyleSheet("font-weight: bold" if bold else "")
    return widget


def tip(text: str) -> str:
    """For a tooltip or a message box, where Qt would take a name such as `<b>` for markup."""
    return f"<p>{escape(text)}</p>".replace("\n", "<br>") if text else ""


def button(text: str, call: Callable[[], object]) -> QPushButton:
    widget = QPushButton(text.replace("&", "&&"), autoDefault=False)
    widget.clicked.connect(lambda: call())
    return widget


class ElidingLabel(QElidingLabel):
    """One line of plain text that never widens its panel. Its tooltip has all of it."""

    def __init__(self) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def setText(self, text: str) -> None:
        super().setText(text)
        self.setToolTip(tip(text))


class ActionButton(QPushButton):
    """Shows its action's key, and leaves the keyboard with the canvas."""

    def __init__(self, action: QAction) -> None:
        super().__init__(checkable=action.isCheckable(), focusPolicy=Qt.FocusPolicy.NoFocus)
        self.action = action
        self.clicked.connect(self._trigger)
        action.changed.connect(self._follow)
        self._follow()

    def _trigger(self) -> None:
        self.action.trigger()
        self._follow()

    def _follow(self) -> None:
        key = self.action.data() or self.action.shortcut().toString().replace("PgDown", "PgDn")
        self.setText(self.action.iconText() + (f"  [{key}]" if key else ""))
        self.setToolTip(self.action.toolTip())
        self.setEnabled(self.action.isEnabled())
        self.setChecked(self.action.isChecked())


def sections_html(sections: Sequence[Section]) -> str:
    """The text and tables, in the small HTML that Qt shows."""
    parts = []
    for section in sections:
        parts.append(f"<h4>{escape(section.title)}</h4>" if section.title else "")
        parts += [f"<p style='margin: 3px 0'>{escape(line)}</p>" for line in section.text.splitlines()]
        wide = section.table and len(section.table[0]) > 3 and max(len(cell_text(one)) for one in section.table[0]) < 12
        style = "padding-right: 7px" + "; white-space: nowrap" * bool(wide)  # it scrolls, and breaks no word
        rows = (
            "".join(f"<{tag} align=left style='{style}'>{escape(cell_text(cell))}</{tag}>" for cell in cells)
            for at, cells in enumerate(section.table)
            for tag in ["td" if at else "th"]
            if at or any(cells)
        )
        parts.append(f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>" if section.table else "")
    return "".join(parts)


def show_sections(parent: QWidget, title: str, sections: Sequence[Section]) -> QDialog:
    dialog, text = QDialog(parent, windowTitle=title), QTextBrowser()
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    text.setHtml(sections_html(sections))
    column(text, row(None, button("Close", dialog.accept)), inside=dialog)
    dialog.resize(700, 560)
    dialog.show()
    return dialog


def pixmap(pixels: np.ndarray) -> QPixmap:
    """Of 8-bit grey or RGB."""
    kind = QImage.Format.Format_RGB888 if pixels.ndim == 3 else QImage.Format.Format_Grayscale8
    data = pixels.tobytes()
    return QPixmap.fromImage(QImage(data, pixels.shape[1], pixels.shape[0], len(data) // len(pixels), kind).copy())


def icon(pixels: np.ndarray) -> QIcon:
    """Selecting its item does not tint it."""
    made = QIcon(picture := pixmap(pixels))
    made.addPixmap(picture, QIcon.Mode.Selected)
    return made


class Pictures(QObject):
    """Icons that are made in the background for what is in view, and forgotten when there are many."""

    ready = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._icons: LRUCache[Hashable, QIcon] = LRUCache(600)
        self._wanted: dict[Hashable, Callable[[], np.ndarray]] = {}
        self._worker, self._busy = Worker(self, "pictures"), False

    def get(self, key: Hashable) -> QIcon | None:
        return self._icons.get(key)

    def forget(self, keys: Iterable[Hashable] = ()) -> None:
        """These, and all that could not be made."""
        for key in [*keys, *(key for key, made in list(self._icons.items()) if made.isNull())]:
            self._icons.pop(key, None)

    def want(self, makers: dict[Any, Callable[[], np.ndarray]]) -> None:
        """In place of what was wanted before."""
        self._wanted = {key: make for key, make in makers.items() if key not in self._icons}
        self._next()

    def _next(self) -> None:
        if self._wanted and not self._busy:
            self._busy, key = True, next(iter(self._wanted))
            self._worker.submit(
                self._wanted[key], lambda pixels: self._made(key, icon(pixels)), lambda _: self._made(key, QIcon())
            )

    def _made(self, key: Hashable, made: QIcon) -> None:
        self._icons[key], self._busy = made, False
        self._wanted.pop(key, None)
        self.ready.emit()
        self._next()
