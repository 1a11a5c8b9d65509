"""The forms for the image's findings and for the selected segment's."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtWidgets import QComboBox, QFormLayout, QLineEdit, QMenu, QScrollArea, QWidget

from cystviewer.core import CystViewerError, Question
from cystviewer.models.loaded import LoadedModel
from cystviewer.reports.measurements import answer_text
from cystviewer.reports.results import likely_text
from cystviewer.study.outlining import Outlining
from cystviewer.study.records import Outline
from cystviewer.study.suggestions import bearing_on
from cystviewer.ui.choices import Choices
from cystviewer.ui.dialogs import Form
from cystviewer.ui.segments import Segments
from cystviewer.ui.session import Session
from cystviewer.ui.widgets import button, caption, column, label, menu_button, row
from cystviewer.workflows.consensus import is_consensus, voters


class FindingsPanel(QWidget):
    segment_chosen = Signal(object)

    def __init__(self, session: Session, segments: Segments, model_chosen: Any) -> None:
        super().__init__()
        self._session, self._segments = session, segments
        self.fields: dict[str, Any] = {}
        self._built_for: object = None
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.add, self.remove = button("Add a finding…", self._ask), menu_button("Remove", menu := QMenu(self))
        menu.aboutToShow.connect(partial(self._list_removable, menu))
        column(self._scroll, row(self.add, self.remove), inside=self)
        for signal in (segments.changed, session.work_changed, model_chosen):
            signal.connect(self._refresh)
        self._refresh()

    def showEvent(self, event: object) -> None:
        self._refresh()

    def _models(self) -> list[LoadedModel]:
        """Those that bear on this image, and last the chosen one."""
        shown, models = self._session.shown, self._session.models()
        chosen = [one for one in models if shown and one.name == self._session.model and one.takes(shown.image)]
        return [*bearing_on(models, shown.entry, shown.image), *chosen] if shown else []

    def _questions(self) -> list[Question]:
        """The models', and the study's own."""
        review, shown = self._session.review, self._session.shown
        if not (review and shown):
            return []
        asked = [one for model in self._models() for one in model.model.questions_for(shown.image)]
        return list({one.name: one for one in [*asked, *review.study.questions]}.values())

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        own, questions = self._segments.own, self._questions()
        outline = own.find(self._segments.current.id) if own and self._segments.current else None
        self.add.setEnabled(bool(own))
        self.remove.setEnabled(bool(own and own.review.study.questions))
        wanted = (
            own and (own.review, own.entry),
            outline and own and (outline.id, [(one.id, one.label) for one in own.outlines]),
            questions,
            [_suggested(own, one) for one in questions if own],
        )
        if wanted != self._built_for:
            self._built_for = wanted
            self._build(own, outline, questions)
        for one in (one for one in questions if own and one.name in self.fields):
            assert own
            answer, field = (
                own.answers(outline if one.about == "segment" else None).get(one.name),
                self.fields[one.name],
            )
            text = answer_text(answer.value) if answer else ""
            if isinstance(field, Choices):
                field.show_answer(text)
            elif isinstance(field, QComboBox):
                field.setCurrentIndex(max(0, field.findData(text)))
            elif not (field.isModified() and (field.hasFocus() or field.findChild(QTimer).isActive())):
                field.setText(text)

    def _build(self, own: Outlining | None, outline: Outline | None, questions: list[Question]) -> None:
        self._session.flushing.emit()
        self.fields, page = {}, QWidget()
        form = QFormLayout(page, verticalSpacing=3)
        if not questions:
            form.addRow(label("A finding is what you record about an image or a segment, such as a stage.", wrap=True))
        for about, title in (
            ("image", "This image"),
            ("segment", f"The segment '{outline.label}'" if outline else "Each segment"),
        ):
            if not (own and (asked := [one for one in questions if one.about == about])):
                continue
            several = about == "segment" and outline and len(own.outlines) > 1
            form.addRow(self._segment_list(own, outline) if several else label(title, bold=True))
            if about == "segment" and not outline:
                form.addRow(label("Draw or select a segment to record its findings.", wrap=True))
                continue
            for one in asked:
                self.fields[one.name] = field = self._field(own, one, outline if about == "segment" else None)
                form.addRow(label(one.text + _votes(own, one) + _suggested(own, one), wrap=True))
                form.addRow(field)
        self._scroll.setWidget(page)

    def _segment_list(self, own: Outlining, selected: Outline | None) -> QComboBox:
        outlines, names = own.outlines, QComboBox(focusPolicy=Qt.FocusPolicy.TabFocus, styleSheet="font-weight: bold")
        names.addItems([f"Segment {at} of {len(outlines)}: {one.label}" for at, one in enumerate(outlines, 1)])
        names.setCurrentIndex(outlines.index(selected) if selected in outlines else -1)
        names.activated.connect(lambda at: self.segment_chosen.emit(outlines[at]), Qt.ConnectionType.QueuedConnection)
        return names

    def _field(self, own: Outlining, question: Question, outline: Outline | None) -> QWidget:
        """It keeps its own image and segment, so that text which is still being typed goes to no other."""

        def record(text: str) -> None:
            with self._session.guarded():
                own.answer(question, question.answer(text.strip()).value if text.strip() else None, outline)

        if question.kind in ("number", "note"):
            line = QLineEdit(placeholderText="a number" if question.kind == "number" else "")
            pause = QTimer(line, singleShot=True, interval=700, timeout=lambda: record(line.text()))

            def finished() -> None:
                if pause.isActive():
                    pause.stop()
                    record(line.text())

            line.textEdited.connect(lambda: pause.start())
            line.editingFinished.connect(finished)
            self._session.flushing.connect(line.editingFinished)
            return line
        models, answers = self._models()[::-1], question.choices or ("yes", "no")
        asker = next(
            (one.model for one in models if question.name in (each.name for each in one.model.questions)), None
        )
        pictures = {one: asker.drawing(question.name, one) if asker else None for one in answers}
        if len(answers) == 2 or any(one is not None for one in pictures.values()):
            (buttons := Choices(pictures)).chosen.connect(record)
            return buttons
        choice = QComboBox(focusPolicy=Qt.FocusPolicy.ClickFocus)
        choice.wheelEvent = lambda event: event.ignore()  # scrolling the form must not change an answer
        for text in ("", *answers):
            choice.addItem(text.replace("_", " ") or "not answered", text)
        choice.activated.connect(lambda: record(choice.currentData()))
        return choice

    def _ask(self) -> None:
        def declare(question: Question) -> None:
            self._session.opened.study.declare(question)
            self._refresh()

        QuestionDialog(self, declare)

    def _list_removable(self, menu: QMenu) -> None:
        menu.clear()
        if review := self._session.review:
            for one in review.study.questions:
                menu.addAction(caption(one.text), partial(self._withdraw, one.name))

    def _withdraw(self, name: str) -> None:
        self._session.opened.study.withdraw(name)
        self._refresh()


def _suggested(own: Outlining, question: Question) -> str:
    """It stands beside the form, and answers nothing."""
    if question.about == "segment" and len(own.outlines) > 1:
        return ""  # a run's findings do not say which segment they are about
    given = [
        (model, run.findings[question.name])
        for model, run in own.review.runs(own.entry)
        if question.name in run.findings
    ]
    return "".join(f"\n({model} suggests: {likely_text(finding)})" for model, finding in given)


def _votes(own: Outlining, question: Question) -> str:
    """For the adjudicator: what the readers said."""
    said = []
    for voter in voters(own.review.study, own.entry) if is_consensus(own.review.reader) else ():
        subjects = voter.outlines if question.about == "segment" else [None]
        answers = [answer_text(one.value) for subject in subjects if (one := voter.answers(subject).get(question.name))]
        said += [f"{voter.review.reader}: {', '.join(answers)}"] if answers else []
    return f"\n({'; '.join(said)})" if said else ""


class QuestionDialog(Form):
    def __init__(self, parent: QWidget, done: Callable[[Question], None]) -> None:
        super().__init__(parent, "Add a finding", "Add")
        self._done, self.name = done, QLineEdit(placeholderText="Stage")
        self.kind, self.about = QComboBox(), QComboBox()
        self.choices = QLineEdit(placeholderText="Separated by commas or semicolons")
        self.kind.addItems(get_args(Question.__annotations__["kind"]))
        self.about.addItems(["image", "segment"])
        self.kind.currentTextChanged.connect(lambda kind: self.choices.setEnabled(kind == "choice"))
        form = QFormLayout()
        for title, field in (
            ("Name", self.name),
            ("Kind", self.kind),
            ("Choices", self.choices),
            ("About each", self.about),
        ):
            form.addRow(title, field)
        self.lay_out(label("Every reader of this study gets it in her form.", wrap=True), form)
        self.name.setFocus()

    def apply(self) -> None:
        name, kind, text = " ".join(self.name.text().split()), self.kind.currentText(), self.choices.text()
        if "=" in name:
            raise CystViewerError("a finding's name cannot hold '='.")
        choices = dict.fromkeys(filter(None, map(str.strip, text.split(";" if ";" in text else ","))))
        self._done(Question(name, name, kind, tuple(choices) if kind == "choice" else (), self.about.currentText()))
