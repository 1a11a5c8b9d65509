"""Asking who the reader is, signing a slide, and calibrating."""

from collections.abc import Callable
from typing import get_args

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QDialog, QFormLayout, QLineEdit, QRadioButton, QWidget

from cystviewer.core import CystViewerError
from cystviewer.core.numbers import number
from cystviewer.core.words import counted
from cystviewer.reports.slides import counts_text
from cystviewer.study.preferences import Preferences, default_reader
from cystviewer.study.records import Calibration, SlideResult
from cystviewer.study.slides import SlideSummary, objection
from cystviewer.ui.widgets import Part, button, column, label, row


class Form(QDialog):
    """Stays open, and says why, until `apply` takes what was entered."""

    def __init__(self, parent: QWidget, title: str, confirm: str) -> None:
        super().__init__(parent, windowTitle=title, minimumWidth=460)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.fault, self.confirm = label(wrap=True, bold=True), button(confirm, self._try)
        self.confirm.setDefault(True)

    def lay_out(self, *parts: Part, beside: QWidget | None = None) -> None:
        self.beside = beside
        buttons = row(*([beside] if beside else []), None, button("Cancel", self.reject), self.confirm)
        column(*parts, self.fault, buttons, inside=self).setSpacing(8)
        self.open()

    def apply(self) -> None:
        raise NotImplementedError

    def _try(self) -> None:
        try:
            self.apply()
        except (CystViewerError, ValueError) as error:
            text = str(error)
            self.fault.setText(text[:1].upper() + text[1:])
        else:
            self.accept()


class Choice(Form):
    """With two answers. Cancelling gives neither."""

    def __init__(
        self, parent: QWidget, title: str, text: str, yes: str, no: str, answered: Callable[[bool], object]
    ) -> None:
        super().__init__(parent, title, yes)
        self._answered = answered
        self.lay_out(label(text, wrap=True), beside=button(no, lambda: (self.accept(), answered(False))))

    def apply(self) -> None:
        self.hide()
        self._answered(True)


class ReaderDialog(Form):
    def __init__(self, parent: QWidget, done: Callable[[str], None]) -> None:
        super().__init__(parent, "Who is reading?", "Continue")
        self._done, self.name = done, QComboBox(editable=True)
        self.name.addItems(Preferences.load().readers or [default_reader()])
        self.name.setCompleter(None)  # it would take the first Enter for itself
        self.name.lineEdit().selectAll()
        self.lay_out(
            label("Your name or initials. Your work is kept under it, apart from other readers'.", wrap=True), self.name
        )

    def apply(self) -> None:
        if not self.name.currentText().strip():
            raise ValueError("enter a name.")
        self._done(self.name.currentText())


class SignDialog(Form):
    def __init__(
        self,
        parent: QWidget,
        summary: SlideSummary,
        sign: Callable[[SlideResult, str, str], None],
        change_reader: Callable[[], object],
    ) -> None:
        super().__init__(parent, "Sign the slide", f"Sign as {summary.reader}")
        self._sign, seen = sign, summary.coverage
        facts = [
            f"Found: {counts_text(summary) or 'nothing'}.",
            f"Of {counted(seen.fields, 'field')}: {seen.scanned} scanned, {seen.viewed} viewed, {seen.failed} failed.",
            *(
                [f"{counted(summary.open_suggestions, 'suggestion')} not yet judged."]
                if summary.open_suggestions
                else []
            ),
            *(f"Signed '{one.result}' on {one.time:%Y-%m-%d at %H:%M}." for one in summary.history),
        ]
        self.results: dict[SlideResult, QRadioButton] = {}
        for result in get_args(SlideResult):
            reason = objection(summary, result)
            text = f"&{result.capitalize()}" + (f"  ({reason[0].lower()}{reason[1:-1]})" if reason else "")
            text += "  (no box is an egg)" if result == "positive" and not (reason or summary.eggs) else ""
            self.results[result] = QRadioButton(text, enabled=not reason)
        self.patient, self.note = QLineEdit(summary.patient), QLineEdit()
        self.patient.setPlaceholderText("Keeps repeat tapes together in the report")
        form = QFormLayout()
        form.addRow("Patient", self.patient)
        form.addRow("Note", self.note)
        other = button("That is not me…", lambda: (self.reject(), change_reader()))
        self.lay_out(
            label(summary.title, bold=True), label("\n".join(facts)), *self.results.values(), form, beside=other
        )
        next(one for one in self.results.values() if one.isEnabled()).setFocus()

    def apply(self) -> None:
        """No result is chosen for the reader."""
        chosen = [result for result, choice in self.results.items() if choice.isChecked()]
        if not chosen:
            raise ValueError("choose a result: click it, or press Space on it.")
        self._sign(chosen[0], self.patient.text(), self.note.text())


class CalibrationDialog(Form):
    """By a typed size of pixel or, after a line of `line_px` was drawn, by that line's true length."""

    def __init__(
        self,
        parent: QWidget,
        done: Callable[[Calibration | None, bool], None],
        draw_line: Callable[[], object],
        current: Calibration | None,
        line_px: float | None = None,
    ) -> None:
        super().__init__(parent, "Calibrate", "Apply")
        self._done, self._line_px, self._saved = done, line_px, Preferences.load().calibrations
        self.known, self.scope = QComboBox(), QComboBox()
        self.known.addItems(["New calibration", *map(str, self._saved), "None: take the calibration away"])
        self.scope.addItems(["the whole study", "this field only"])
        self.microscope = QLineEdit(self._saved[0].microscope if self._saved else "", placeholderText="Bench 1")
        self.objective, self.size = QLineEdit(placeholderText="40×"), QLineEdit()
        self.known.currentIndexChanged.connect(self._chosen)
        form = QFormLayout()
        if not line_px:
            form.addRow("Use", self.known)
        form.addRow("Microscope", self.microscope)
        form.addRow("Objective", self.objective)
        form.addRow(f"Length of the {line_px:.0f} px line, in µm" if line_px else "µm per pixel", self.size)
        form.addRow("Apply to", self.scope)
        self.lay_out(form, beside=button("Draw a known length…", lambda: (self.reject(), draw_line())))
        if current in self._saved and not line_px:
            self.known.setCurrentIndex(self._saved.index(current) + 1)
        elif line_px:
            self.size.setFocus()

    def _chosen(self, index: int) -> None:
        saved = self._saved[index - 1] if 0 < index <= len(self._saved) else None
        texts = (saved.microscope, saved.objective, repr(saved.um_per_pixel)) if saved else ("", "", "")
        for field, text in zip((self.microscope, self.objective, self.size), texts, strict=True):
            field.setText(text)
            field.setEnabled(index == 0)

    def apply(self) -> None:
        calibration = None
        if self.known.currentIndex() <= len(self._saved):
            names = self.microscope.text().strip(), self.objective.text().strip()
            if not all(names):
                raise ValueError("name the microscope and the objective, so that you can use this again.")
            calibration = Calibration(*names, number(self.size.text()) / (self._line_px or 1))
        self._done(calibration, self.scope.currentIndex() == 1)
