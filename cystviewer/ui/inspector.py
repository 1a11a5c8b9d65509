"""Beside the image: what the chosen model makes of the selected segment. It follows each edit, and stores nothing."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QCheckBox, QLabel, QScrollArea, QWidget

from cystviewer.core import Cancelled, CystViewerError, Question
from cystviewer.models import Context, Inspection, Inspects
from cystviewer.models.downloads import NotDownloaded
from cystviewer.models.loaded import LoadedModel
from cystviewer.reports.plots import plot_png
from cystviewer.study.lesions import lent
from cystviewer.study.outlining import Outlining
from cystviewer.study.pieces import Mask
from cystviewer.study.records import Outline
from cystviewer.ui import warm_up
from cystviewer.ui.figure_list import FigureList
from cystviewer.ui.pictures import figure
from cystviewer.ui.segments import Extra, Segments
from cystviewer.ui.session import Session
from cystviewer.ui.settings_form import ModelChooser
from cystviewer.ui.widgets import button, column, label, row, sections_label

WIDTH, PAUSE_MS = 336, 120


class _Part(NamedTuple):
    """An inspection, with what is slow to make of it."""

    inspection: Inspection
    plots: Sequence[bytes]
    extras: Sequence[Extra]


class Inspector(QWidget):
    run_wanted = Signal(dict)
    """On this image, with these settings besides the form's."""

    def __init__(self, session: Session, segments: Segments, chooser: ModelChooser) -> None:
        super().__init__()
        self._session, self._segments, self._chooser = session, segments, chooser
        self._asked: tuple[object, ...] = (None,)
        self._stop, self._may_download = threading.Event(), False
        self._settled: set[LoadedModel] = set()
        self.parts: list[tuple[_Part, QWidget]] = []
        self.status, self.download = label(wrap=True), button("", self._allow_download)
        self.drawn, self.figures = QCheckBox("Tint the regions on the image", checked=True), FigureList()
        self.drawn.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        page, self._list = QWidget(), column()
        column(self._list, self.status, self.download, self.figures, None, inside=page).setStretch(3, 1000)
        scroll = QScrollArea(widgetResizable=True, horizontalScrollBarPolicy=Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(page)
        column(scroll, self.drawn, inside=self, margin=0)
        self.setFixedWidth(WIDTH)
        self.pause = QTimer(self, singleShot=True, interval=PAUSE_MS, timeout=self._ask)
        for signal in (segments.changed, chooser.changed, chooser.edited):
            signal.connect(self._soon)
        self.figures.map_wanted.connect(lambda name: self.run_wanted.emit({self._map_setting(): name}))
        self.drawn.toggled.connect(self._draw)
        self.hide()

    @property
    def model(self) -> LoadedModel | None:
        """The chosen one, if it has anything to say here."""
        model, shown = self._chooser.model, self._session.shown
        return model if model and shown and isinstance(model.model, Inspects) and model.takes(shown.image) else None

    def _soon(self) -> None:
        if self.isVisible():
            if self._subject() != self._asked[0]:  # nothing of one cyst may stand beside another
                self._forget()
            self.pause.start()

    def showEvent(self, event: object) -> None:
        self._soon()

    def hideEvent(self, event: object) -> None:
        self._forget()

    def _subject(self) -> object:
        current = self._segments.current
        return self._session.review, self._session.shown and id(self._session.shown), current and current.id, self.model

    def _forget(self) -> None:
        self._stop.set()
        self._asked = (None,)
        self._end(self._stop, 0, None, forced=True)

    def _allow_download(self) -> None:
        self._may_download = True
        self._ask()

    def _ask(self) -> None:
        model, own, shown, current = self.model, self._segments.own, self._session.shown, self._segments.current
        mask = self._segments.snapshot.masks.get(current) if current else None
        if not (model and own and shown and current and mask and mask.pieces and self.isVisible()):
            self._forget()
            self._say(
                self._stop, "This column is about one segment. Outline one in the Masks tab, or click one.", forced=True
            )
            return
        about, findings, settings = own.findings(), own.findings(current), self._chooser.form.values()
        blind = own.review.blind_to_models
        if (
            asked := (self._subject(), mask.names, about, findings, settings, blind, self._may_download)
        ) == self._asked:
            return
        self._stop.set()
        self._asked, self._stop = asked, (stop := threading.Event())
        task, ink = self._session.model_task, self.status.palette().windowText().color().name()
        say = partial(task.post, self._say, stop)
        context = Context(lambda _, text: say(text) if text else None, say, stop)
        context = replace(lent(context, own.review, own.entry), may_download=self._may_download, blind=blind)
        record = partial(self._record, own, current, model.model.questions)

        def work() -> None:
            count, error = 0, None
            try:
                context.progress(0)
                segment = replace(mask.segment(current.label), findings=findings)
                for count, one in enumerate(model.inspect(shown.image, segment, about, context, **settings), 1):
                    task.post(self._show, stop, count - 1, _prepared(one, ink), record)
                    context.progress(0)
            except CystViewerError as failure:
                error = failure
            task.post(self._end, stop, count, error)
            if model not in self._settled and not error:
                self._settled.add(model)
                warm_up.settle(model)

        working = "" if self.parts else "Working…" if model in self._settled else warm_up.NOTICE
        self._say(stop, "Waiting for the scan to end." if task.busy else working)
        task.submit(work, failed=self._session.report)

    def _record(self, own: Outlining, outline: Outline, questions: Sequence[Question], name: str, answer: str) -> None:
        question = next(one for one in questions if one.name == name)
        with self._session.guarded():
            own.answer(question, question.answer(answer).value, outline if question.about == "segment" else None)

    def _say(self, stop: threading.Event, text: str, forced: bool = False) -> None:
        if forced or not stop.is_set():
            self.status.setText(text)
            self.status.setVisible(bool(text))

    def _show(self, stop: threading.Event, at: int, part: _Part, record: partial[None]) -> None:
        """In the place of the earlier edit's part, so that the column does not flicker."""
        if stop.is_set():
            return
        self._list.insertWidget(at, widget := _widget(part, record))
        for _, old in self.parts[at : at + 1]:
            old.setParent(None)
        self.parts[at : at + 1] = [(part, widget)]
        self._draw()

    def _end(self, stop: threading.Event, count: int, error: CystViewerError | None, forced: bool = False) -> None:
        if isinstance(error, Cancelled) or (stop.is_set() and not forced):
            return
        for _, old in self.parts[count:]:
            old.setParent(None)
        del self.parts[count:]
        wanted = self.model and self.model.model.download if isinstance(error, NotDownloaded) else None
        self.download.setVisible(bool(wanted))
        self.download.setText(f"Download it ({wanted[1]} MB)" if wanted else "")
        text = (
            f"Suggestions need the model {wanted[0]} from huggingface.co. No image leaves this computer."
            if wanted
            else ""
        )
        self._say(stop, text or str(error or ""), forced)
        self._draw()

    def _draw(self) -> None:
        extras = [one for part, _ in self.parts for one in part.extras]
        self.drawn.setVisible(bool(extras))
        self.figures.show_figures([one for part, _ in self.parts for one in part.inspection.figures])
        self.figures.map.setVisible(bool(self._map_setting()))
        self._segments.show_inspected(extras if self.drawn.isChecked() else [])

    def _map_setting(self) -> str:
        return next((part.inspection.maps for part, _ in self.parts if part.inspection.maps), "")

    def text(self) -> str:
        sections = [part.inspection.section for part, _ in self.parts]
        return "\n".join([*(f"{one.title}\n{one.text}" for one in sections), self.status.text()])


def _prepared(inspection: Inspection, ink: str) -> _Part:
    plots = [plot_png(one, ink, (2.95, 1.6), 100) for one in inspection.section.plots]
    extras = [Extra(Mask.of(one), one.colour or "#ffffff", "tinted", one.label) for one in inspection.regions]
    return _Part(inspection, plots, extras)


def _widget(part: _Part, record: partial[None]) -> QWidget:
    section, offer, widget = part.inspection.section, part.inspection.offer, QWidget()
    words = sections_label([section])
    layout = column(words, inside=widget)
    layout.setContentsMargins(0, 0, 0, 6 * bool(words.text()))
    words.setVisible(bool(words.text()))
    for png in part.plots:
        (picture := QPixmap()).loadFromData(png)
        layout.addWidget(QLabel(pixmap=picture))
    if section.pictures:
        layout.addLayout(row(*(figure(*one) for one in section.pictures), None))
    if offer:
        layout.addWidget(button(f"Record {offer[1]}", partial(record, *offer)))
    return widget
