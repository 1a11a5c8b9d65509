"""Improve this model: the training with its curve, and then the choice between old and new."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from qtpy.QtCore import QPointF, Qt, QUrl
from qtpy.QtGui import QColor, QDesktopServices, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QDialog, QGridLayout, QScrollArea, QWidget

from cystviewer.core import CystViewerError
from cystviewer.models import Context
from cystviewer.models.loaded import LoadedModel
from cystviewer.study.records import now
from cystviewer.ui import warm_up
from cystviewer.ui.pictures import figure
from cystviewer.ui.session import Session
from cystviewer.ui.settings_form import ModelChooser
from cystviewer.ui.status import TaskBar
from cystviewer.ui.widgets import button, column, label, row, sections_label
from cystviewer.ui.workers import Throttle
from cystviewer.workflows.improving import Improved, discard, improve

POINTS, MOST_HEIGHT = 30, 430
PLAIN_NAMES = {"Loss": "Its error while it learns (loss), which should fall"}


class Curve(QWidget):
    def __init__(self) -> None:
        super().__init__(minimumHeight=150)
        self.name, self.values = "", np.zeros(0)

    def paintEvent(self, event: object) -> None:
        if len(self.values) < 2:
            return
        ink, area = self.palette().windowText().color(), self.rect().adjusted(44, 20, -6, -6)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(ink)
            painter.drawPolyline([area.topLeft(), area.bottomLeft(), area.bottomRight()])
            means = np.nan_to_num([part.mean() for part in np.array_split(self.values, min(POINTS, len(self.values)))])
            top = max(means.max(), 1e-9)
            painter.drawText(area.left(), 13, f"{PLAIN_NAMES.get(self.name, self.name)}: {means[-1]:.2f}")
            for value, y in ((top, area.top() + 10), (0, area.bottom())):
                painter.drawText(2, y, f"{value:.2f}")
            places = zip(
                np.linspace(area.left(), area.right(), len(means)),
                area.bottom() - area.height() * means / top,
                strict=True,
            )
            painter.setPen(QPen(QColor("#a877ff"), 2))
            painter.drawPolyline(QPolygonF([QPointF(x, y) for x, y in places]))


class Teaching(QDialog):
    """The reader can go on working, and closing it stops nothing. It comes back when there is a choice to make."""

    def __init__(self, window: QWidget, session: Session, chooser: ModelChooser) -> None:
        super().__init__(window, windowTitle="Improve this model", minimumWidth=540)
        self._session, self._chooser, self.task = session, chooser, session.training_task
        self.heading, self.text, self.curve = label(wrap=True, bold=True), label(wrap=True), Curve()
        self.outcome: Improved | None = None
        self._old: LoadedModel | None = None
        self._redraw, self._results = Throttle(self, 300, self.curve.update), QScrollArea(widgetResizable=True)
        self.resume, self.folder = button("Go on learning", self.begin), button("Show its folder", self._show_folder)
        self.use, self.keep = button("Use the new model", self._use), button("Keep the old one", self._keep)
        self._leave = button("", self.hide)
        buttons = row(self.folder, None, self.resume, self.keep, self.use, self._leave)
        parts = (self.heading, self.text, self.curve, TaskBar(self.task), self._results, buttons)
        column(*parts, grows=self._results, inside=self).setSpacing(8)
        self.task.busy_changed.connect(self._stopped)

    def _tell(self, heading: str, text: str, *shown: QWidget, leave: str = "Close") -> None:
        self.heading.setText(heading)
        self.text.setText(text)
        self._leave.setText(leave)
        for widget in (self.curve, self._results, self.resume, self.use, self.keep, self.folder):
            widget.setVisible(widget in shown)
        self._fit()

    def _fit(self) -> None:
        self.layout().activate()
        self.resize(self.width(), self.layout().totalHeightForWidth(self.width()))

    def _stopped(self, busy: bool) -> None:
        if not busy and self.task.cancelled:
            self._tell("Stopped", "What it has learned so far is kept.", self.resume)

    def begin(self) -> None:
        self.show()
        self.raise_()
        model, review = self._chooser.model, self._session.review
        if self.task.busy or self.outcome or not (model and review):
            return
        self._session.save_now()
        self._old, self.curve.values = model, np.zeros(0)
        text = "You can go on reviewing. At the end you see old against new, and nothing changes until you choose."
        self._tell(f"A copy of '{model.name}' is learning from your work", text, leave="Back to my review")

        settle = cache(partial(warm_up.settle, model))

        def on_curve(name: str, values: Sequence[float]) -> None:
            settle()
            self.task.post(self._draw, name, list(values))

        def work(context: Context) -> Improved:
            return improve(model, review, replace(context, on_curve=on_curve))

        self.task.start("Learning", work, self._compared, self._failed)
        self._fit()

    def _draw(self, name: str, values: Sequence[float]) -> None:
        self.curve.name, self.curve.values = name, np.array(values)
        self._redraw.ask()
        if self.curve.isHidden() and self.task.busy and len(values) > 1:
            self.curve.show()
            self._fit()

    def _failed(self, error: CystViewerError) -> None:
        self._tell("The model could not be improved", str(error))
        self.show()

    def _compared(self, outcome: Improved) -> None:
        self.outcome, page, grid, sections = outcome, QWidget(), QGridLayout(), outcome.contest.sections
        for at, picture in enumerate(one for section in sections for one in section.pictures):
            grid.addLayout(figure(*picture, wrap=True), *divmod(at, 2))
        column(sections_label(sections), grid, None, inside=page)
        self._results.setWidget(page)
        self._results.setFixedHeight(min(page.sizeHint().height() + 10, MOST_HEIGHT))
        text = f"Both were tried on {outcome.held_out}. The new one had not learned from those."
        self._tell(outcome.contest.verdict, text, self._results, self.use, self.keep, leave="Decide later")
        # It must not take the keys from a reader who is judging boxes.
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self.show()
        self.move(self.parent().geometry().center() - self.rect().center())

    def _use(self) -> None:
        assert self.outcome and self._old
        with self._session.guarded():
            kept = self._chooser.keep(self.outcome.folder, f"{self._old.plugin} {now().date()}")
            discard(self.outcome.folder)
            self.outcome = None
            text = (
                f"Press Scan all to get its suggestions. '{self._old.name}' stays in the list of models.\n\n"
                "To share it, copy its folder to a colleague, who drops that onto her own window."
            )
            self._tell(f"You now use '{kept.name}'", text, self.folder)

    def _keep(self) -> None:
        assert self.outcome
        with self._session.guarded():
            discard(self.outcome.folder)
        self.outcome = None
        self.hide()

    def _show_folder(self) -> None:
        if (model := self._chooser.model) and model.model.folder:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(model.model.folder.parent)))
