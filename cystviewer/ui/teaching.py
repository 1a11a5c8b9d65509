"""Improve this model: the training with its curve, and then the choice between old and new."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from qtpy.QtCore import QPointF, Qt, QUrl
from qtpy.QtGui import QColor, QDesktopServices, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QDialog, QGridLayout, QLabel, QScrollArea, QWidget

from cystviewer.core import CystViewerError
from cystviewer.models import Context
from cystviewer.models.loaded import LoadedModel
from cystviewer.study.records import now
from cystviewer.ui.session import Session
from cystviewer.ui.settings_form import ModelChooser
from cystviewer.ui.status import TaskBar
from cystviewer.ui.widgets import button, column, label, pixmap, row, sections_html
from cystviewer.ui.workers import Task, Throttle
from cystviewer.workflows.improving import Improved, discard, improve

POINTS = 30


class Curve(QWidget):
    def __init__(self) -> None:
        super().__init__(minimumHeight=150)
        self.name, self.values = "", np.zeros(0)

    def paintEvent(self, event: object) -> None:
        ink, area = self.palette().windowText().color(), self.rect().adjusted(44, 20, -6, -6)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(ink)
            painter.drawPolyline([area.topLeft(), area.bottomLeft(), area.bottomRight()])
            if len(self.values) < 2:
                painter.drawText(area, Qt.AlignmentFlag.AlignCenter, "Reading your work…")
                return
            means = np.nan_to_num([part.mean() for part in np.array_split(self.values, min(POINTS, len(self.values)))])
            top = max(means.max(), 1e-9)
            painter.drawText(area.left(), 13, f"{self.name}: {means[-1]:.2f}")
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
        super().__init__(window, windowTitle="Improve this model", minimumWidth=530)
        self._session, self._chooser = session, chooser
        self.task, self.curve, self.text = Task(session, "training", self._say), Curve(), label(wrap=True)
        self.outcome: Improved | None = None
        self._old: LoadedModel | None = None
        self._redraw, self._results = Throttle(self, 300, self.curve.update), QScrollArea(widgetResizable=True)
        self._results.setMinimumHeight(200)
        self.resume = button("Resume", self.begin)
        self.use, self.keep = button("Use the new model", self._use), button("Keep the old one", self._keep)
        self.folder = button("Show its folder", self._show_folder)
        buttons = row(self.folder, None, self.resume, self.keep, self.use, button("Close", self.hide))
        column(self.text, self.curve, TaskBar(self.task), self._results, buttons, grows=self._results, inside=self)
        self._arrange()

    def _arrange(self, *shown: QWidget) -> None:
        for widget in (self.curve, self._results, self.resume, self.use, self.keep, self.folder):
            widget.setVisible(widget in shown)
        self.layout().activate()
        self.resize(540, 600 if self._results in shown else 300 if self.curve in shown else 170)

    def _say(self, text: str, problem: bool = False) -> None:
        self.text.setText(text)
        if not self.task.busy:
            self._arrange(self.curve, self.resume)

    def begin(self) -> None:
        self.show()
        self.raise_()
        model, review = self._chooser.model, self._session.review
        if self.task.busy or self.outcome or not (model and review):
            return
        self._session.save_now()
        self._old, self.curve.values = model, np.zeros(0)
        self.text.setText(f"{model.name} is learning from your work on this study. You can go on reviewing.")
        self._arrange(self.curve)

        def work(context: Context) -> Improved:
            return improve(
                model,
                review,
                replace(context, on_curve=lambda name, values: self.task.post(self._draw, name, list(values))),
            )

        self.task.start("Training", work, self._compared, self._failed)

    def _draw(self, name: str, values: Sequence[float]) -> None:
        self.curve.name, self.curve.values = name, np.array(values)
        self._redraw.ask()

    def _failed(self, error: CystViewerError) -> None:
        self.text.setText(str(error))
        self._arrange()
        self.show()

    def _compared(self, outcome: Improved) -> None:
        self.outcome, page, contest = outcome, QWidget(), outcome.contest
        self.text.setText(
            f"{contest.verdict} They were compared on {outcome.held_out}. The new one did not learn from those."
        )
        words, grid = (
            QLabel(sections_html(contest.sections), wordWrap=True, textFormat=Qt.TextFormat.RichText),
            QGridLayout(),
        )
        for at, (caption, pixels) in enumerate(one for section in contest.sections for one in section.pictures):
            grid.addLayout(column(QLabel(pixmap=pixmap(pixels)), label(caption, wrap=True)), *divmod(at, 2))
        column(words, grid, None, inside=page)
        self._results.setWidget(page)
        self._arrange(self._results, self.use, self.keep)
        # It must not take the keys from a reader who is judging boxes.
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self.show()

    def _use(self) -> None:
        assert self.outcome and self._old
        with self._session.guarded():
            kept = self._chooser.keep(self.outcome.folder, f"{self._old.plugin} {now().date()}")
            discard(self.outcome.folder)
            self.outcome = None
            self.text.setText(
                f"'{kept.name}' is chosen now; press Scan all to use it. '{self._old.name}' stays in the list. "
                "A colleague can drop the new model's folder onto her own window."
            )
            self._arrange(self.folder)

    def _keep(self) -> None:
        assert self.outcome
        with self._session.guarded():
            discard(self.outcome.folder)
        self.outcome = None
        self.hide()

    def _show_folder(self) -> None:
        if (model := self._chooser.model) and model.model.folder:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(model.model.folder.parent)))
