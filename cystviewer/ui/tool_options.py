"""The width, reach and values of the tool in hand."""

from contextlib import suppress
from functools import partial

from qtpy.QtWidgets import QDoubleSpinBox, QLineEdit, QWidget
from superqt.utils import signals_blocked

from cystviewer.core.numbers import number
from cystviewer.ui import tools
from cystviewer.ui.mask_actions import MaskActions
from cystviewer.ui.view import View
from cystviewer.ui.widgets import column, label, row


class ToolOptions(QWidget):
    def __init__(self, view: View, actions: MaskActions) -> None:
        super().__init__()
        self._view, self._actions = view, actions
        self.size, self.name = QDoubleSpinBox(minimum=0.001, maximum=9999, keyboardTracking=False), label()
        self.size.setStepType(QDoubleSpinBox.StepType.AdaptiveDecimalStepType)
        self.low, self.high = (QLineEdit(placeholderText="like the point") for _ in range(2))
        self.hint, self._values = label(wrap=True), QWidget()
        self.hint.setStyleSheet("font-size: 8pt")
        row(label("Values"), self.low, label("to"), self.high, inside=self._values)
        column(self.hint, row(self.name, self.size, grows=self.size), self._values, inside=self, margin=0)
        self.size.valueChanged.connect(self._sized)
        for name in ("low", "high"):
            getattr(self, name).textChanged.connect(partial(self._limited, name))
        actions.tool_changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        tool, options, shown = self._actions.tool, self._actions.options, self._view.shown
        grows = isinstance(tool, tools.Grow)
        wheel = "turns the slices" if shown and self._view.plane.count > 1 else "zooms"
        window = ", and the right button sets the window" * bool(shown and not shown.image.rgb)
        self.hint.setText(tool.hint if tool else f"Choose a tool. The wheel {wheel}{window}.")
        self.name.setText("Reach" if grows else "Width")
        with signals_blocked(self.size):
            self.size.setDecimals(3 if options.width < 0.5 else 1)
            self.size.setValue(options.reach if grows else options.width)
            self.size.setSuffix(" mm" if shown and shown.image.spacing_mm[2] else " px")
        for widget in (self.name, self.size):
            widget.setVisible(grows or isinstance(tool, tools.Brush))
        self._values.setVisible(grows or isinstance(tool, tools.ThresholdBrush))

    def _sized(self, value: float) -> None:
        setattr(self._actions.options, "reach" if isinstance(self._actions.tool, tools.Grow) else "width", value)

    def _limited(self, name: str, text: str) -> None:
        value = None
        with suppress(ValueError):
            value = number(text)
        setattr(self._actions.options, name, value)
        getattr(self, name).setStyleSheet("border: 1px solid red" if value is None and text.strip() else "")
