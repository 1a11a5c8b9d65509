"""Scoring one source of boxes against another, and going to each error."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from napari.utils.theme import get_theme
from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QImage, QTextDocument
from qtpy.QtWidgets import QComboBox, QFileDialog, QFormLayout, QListWidget, QTabWidget, QTextBrowser, QWidget

from cystviewer.analysis.detection import Outcome
from cystviewer.models import Context, Section
from cystviewer.reports.plots import plot_png
from cystviewer.reports.scores import precision_recall_plot, score_sections
from cystviewer.ui.box_layer import OUTCOME_SIGNS, BoxLayer
from cystviewer.ui.canvas import Canvas
from cystviewer.ui.session import Session
from cystviewer.ui.study_actions import ANNOTATION_FILES
from cystviewer.ui.widgets import button, column, row, sections_html
from cystviewer.workflows.scoring import Comparison, compare

MOST_LISTED = 5000
_FILE = "A file…"


class ResultsPanel(QWidget):
    def __init__(self, session: Session, canvas: Canvas, boxes: BoxLayer) -> None:
        super().__init__()
        self._session, self._canvas, self._boxes = session, canvas, boxes
        self._files: list[str] = []
        self._outcomes: list[Outcome] = []
        self.truth, self.predicted = QComboBox(), QComboBox()
        self.score, self.hide_boxes = button("Score", self._score), button("Clear", self._clear)
        self.figures, self.list, self.tabs = QTextBrowser(), QListWidget(), QTabWidget()
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tabs.addTab(self.figures, "Figures")
        self.tabs.addTab(self.list, "Boxes")
        form = QFormLayout()
        for title, field in (("Truth", self.truth), ("Predicted", self.predicted)):
            field.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            field.activated.connect(partial(self._chosen, field))
            form.addRow(title, field)
        column(form, row(self.score, self.hide_boxes, grows=self.score), self.tabs, grows=self.tabs, inside=self)
        self.list.currentRowChanged.connect(self._go)
        session.study_changed.connect(self._begin)
        session.model_task.busy_changed.connect(self.list_sources)
        self._begin()

    def showEvent(self, event: object) -> None:
        self.list_sources()

    def _begin(self) -> None:
        self._files.clear()
        self.truth.clear()
        self.predicted.clear()
        self._clear()
        self.list_sources()

    def list_sources(self) -> None:
        review = self._session.review
        self.setEnabled(bool(review))
        if not (review and self.isVisible()):
            return
        readers = [(f"{name} (reader)", f"reader:{name}") for name in review.study.readers]
        models = [(f"{name} (model)", f"model:{name}") for name in review.study.models]
        files = [(Path(file).name, file) for file in self._files]
        for field, sources in ((self.truth, readers + files + models), (self.predicted, models + files + readers)):
            chosen = field.currentData()
            field.clear()
            for title, source in [*sources, (_FILE, None)]:
                field.addItem(title, source)
            field.setCurrentIndex(max(0, field.findData(chosen)) if chosen else 0)

    def _chosen(self, field: QComboBox, _: int = 0) -> None:
        if field.currentData() is None and self._session.review:
            start = str(self._session.review.study.root)
            if file := QFileDialog.getOpenFileName(self, "Boxes to compare", start, ANNOTATION_FILES)[0]:
                self._files.append(file)
                self.list_sources()
                field.setCurrentIndex(field.findData(file))

    def _score(self) -> None:
        """A model counts from the threshold that the gallery's slider shows."""
        for field in (self.truth, self.predicted):
            self._chosen(field)
        review, truth, predicted = (self._session.review, self.truth.currentData(), self.predicted.currentData())
        if not (review and truth and predicted):
            return
        threshold = review.thresholds.get(predicted.removeprefix("model:"))
        ink = get_theme(self._canvas.viewer.theme).text.as_hex()

        def work(_: Context) -> tuple[Comparison, bytes]:
            compared = compare(review.study, truth, predicted, threshold)
            return compared, plot_png(precision_recall_plot(compared.scores), ink, (2.7, 1.7), 200)

        self._session.file_task.start("Scoring", work, self._show)

    def _clear(self) -> None:
        self._outcomes, self._boxes.outcomes = [], {}
        self.figures.setPlainText(
            "Compares boxes on the fields that both sides have finished. A reader's field counts once it is "
            "marked reviewed."
        )
        self.list.clear()
        self.tabs.setTabText(1, "Boxes")
        self._boxes.draw()

    def _show(self, outcome: tuple[Comparison, bytes]) -> None:
        (compared, curve), by_image = outcome, defaultdict(list)
        self._clear()
        for problem in compared.problems:
            self._session.report(problem)
        self.figures.document().addResource(
            QTextDocument.ResourceType.ImageResource, QUrl("curve"), QImage.fromData(curve)
        )
        summary, by_iou, *rest = score_sections(compared.scores)
        by_iou = replace(by_iou, table=[(iou, *figures) for iou, _, _, _, *figures in by_iou.table])
        text = sections_html([Section("", " ".join(compared.notes), summary.table), by_iou, *rest])
        self.figures.setHtml(f"<img src=curve width=260 height=164>{text}")
        self._outcomes = sorted(compared.scores.outcomes, key=lambda one: (one.iou or 0, one.kind))[:MOST_LISTED]
        self.list.addItems(
            [
                f"{OUTCOME_SIGNS[one.kind]} {one.kind}{f' {one.iou:.2f}' if one.iou else ''}  {one.image}"
                for one in self._outcomes
            ]
        )
        counts = compared.scores.counts[0.5]
        self.tabs.setTabText(1, f"Boxes: {counts.missed} missed, {counts.false} false")
        for one in compared.scores.outcomes:
            by_image[one.image].append(one)
        self._boxes.outcomes = by_image
        self._boxes.draw()

    def _go(self, at: int) -> None:
        if 0 <= at < len(self._outcomes) and (review := self._session.review):
            self._canvas.look_at(review.study.entries[self._outcomes[at].image], self._outcomes[at].box)
