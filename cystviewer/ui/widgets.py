"""Small pieces that the panels share."""

from collections.abc import Callable, Sequence
from html import escape
from typing import TypeAlias

from qtpy.QtCore import Qt
from qtpy.QtGui import QAction
from qtpy.QtWidgets import (
    QBoxLayout,
    QDialog,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QSizePolicy,
    QTextBrowser,
    QVBoxLayout,
    QWidget,
)
from superqt import QElidingLabel

from cystviewer.models.sections import Section, cell_text

Part: TypeAlias = QWidget | QLayout | None
ALARM = "background: #a31515; color: white; padding: 2px 6px"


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


def caption(text: str) -> str:
    """For a button or a menu, where Qt would take `&` for the mark of a key."""
    return text.replace("&", "&&")


def button(text: str, call: Callable[[], object], about: str = "") -> QPushButton:
    """A click on it leaves the keyboard where it is."""
    widget = QPushButton(caption(text), autoDefault=False, toolTip=about, focusPolicy=Qt.FocusPolicy.TabFocus)
    widget.clicked.connect(lambda: call())
    return widget


def menu_button(text: str, menu: QMenu, about: str = "") -> QPushButton:
    """napari's style leaves its arrow no room."""
    widget = QPushButton(f"{text}   ", toolTip=about, focusPolicy=Qt.FocusPolicy.NoFocus)
    widget.setMenu(menu)
    return widget


class ElidingLabel(QElidingLabel):
    """One line of plain text that never widens its panel. Its tooltip has all of it."""

    def __init__(self, *, bold: bool = False) -> None:
        super().__init__()
        self.setStyleSheet("font-weight: bold" if bold else "")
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


def sections_label(sections: Sequence[Section]) -> QLabel:
    return QLabel(sections_html(sections), wordWrap=True, textFormat=Qt.TextFormat.RichText)


def show_sections(parent: QWidget, title: str, sections: Sequence[Section]) -> QDialog:
    dialog, text = QDialog(parent, windowTitle=title), QTextBrowser()
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    text.setHtml(sections_html(sections))
    column(text, row(None, button("Close", dialog.accept)), inside=dialog)
    dialog.resize(700, 560)
    dialog.show()
    return dialog
