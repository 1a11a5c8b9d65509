"""Comparing two readers, models or files, and going to where they differ."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from napari.utils.theme import get_theme
from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QImage, QTextDocument
from qtpy.QtWidgets import QComboBox, QFileDialog, QFormLayout, QListWidget, QTabWidget, QTextBrowser, QWidget

from cystviewer.analysis.detection import Outcome, Scores
from cystviewer.core import Segment
from cystviewer.models import Context, Section
from cystviewer.reports.agreement import CaseAgreement, agreement_sections
from cystviewer.reports.plots import plot_png
from cystviewer.reports.scores import precision_recall_plot, score_sections
from cystviewer.study.entry import Entry
from cystviewer.study.pieces import Mask
from cystviewer.study.study import Study
from cystviewer.study.suggestions import latest_run
from cystviewer.ui.box_layer import OUTCOME_SIGNS, BoxLayer
from cystviewer.ui.canvas import Canvas
from cystviewer.ui.segments import Extra, Segments
from cystviewer.ui.session import Session
from cystviewer.ui.widgets import button, column, row, sections_html
from cystviewer.workflows.scoring import Comparison, compare
from cystviewer.workflows.sources import Source

MOST_LISTED = 5000
_FILE = "A file…"


class ResultsPanel(QWidget):
    def __init__(self, session: Session, canvas: Canvas, boxes: BoxLayer, segments: Segments) -> None:
        super().__init__()
        self._session, self._canvas, self._boxes, self._segments = session, canvas, boxes, segments
        self._files: list[str] = []
        self._outcomes: list[Outcome | CaseAgreement] = []
        self.truth, self.predicted = QComboBox(), QComboBox()
        self.score, self.hide_boxes = button("Compare", self._score), button("Clear", self._clear)
        self.figures, self.list, self.tabs = QTextBrowser(), QListWidget(), QTabWidget()
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tabs.addTab(self.figures, "Figures")
        self.tabs.addTab(self.list, "Cases")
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
        """Another reader may have worked since the study was opened."""
        self.list_sources()
        if review := self._session.review:
            self._session.file_task.submit(
                partial(review.study.read_others, review.reader), lambda _: self.list_sources()
            )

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
        entry = self._session.entry
        here_first = sorted(review.study.models, key=lambda name: not (entry and latest_run(entry, name)))
        models = [(f"{name} (model)", f"model:{name}") for name in here_first if not review.blind_to_models]
        files = [(Path(file).name, file) for file in self._files]
        for field, sources in (
            (self.truth, readers + files + models),
            (self.predicted, models + files + readers[::-1]),
        ):
            chosen = field.currentData()
            field.clear()
            for title, source in [*sources, (_FILE, None)]:
                field.addItem(title, source)
            field.setCurrentIndex(max(0, field.findData(chosen)) if chosen else 0)

    def _chosen(self, field: QComboBox, _: int = 0) -> None:
        if field.currentData() is None and self._session.review:
            start = str(self._session.review.study.root)
            if file := QFileDialog.getOpenFileName(self, "Annotations to compare", start)[0]:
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

        def work(context: Context) -> tuple[Comparison, bytes]:
            scores = (compared := compare(review.study, truth, predicted, threshold, context)).scores
            return compared, plot_png(precision_recall_plot(scores), ink, (2.7, 1.7), 200) if scores else b""

        self._session.file_task.start("Comparing", work, self._show)

    def _clear(self) -> None:
        self._outcomes, self._boxes.outcomes = [], {}
        self.figures.setPlainText(
            "Compares boxes, outlines and findings on the images that both sides have finished. A reader's image "
            "counts once it is marked reviewed."
        )
        self.list.clear()
        self.tabs.setTabText(1, "Cases")
        self._boxes.draw()
        if self._segments.comparison:
            self._segments.comparison = None
            self._segments.refresh()

    def _show(self, outcome: tuple[Comparison, bytes]) -> None:
        compared, curve = outcome
        self._clear()
        for problem in compared.problems:
            self._session.report(problem)
        self._sides, sections = compared.sides, [Section("", " ".join(compared.notes))]
        titles: list[str] = []
        if agreement := compared.agreement:
            sections += agreement_sections(agreement)
            self._outcomes += agreement.cases
            titles += map(self._case_title, agreement.cases)
            self.tabs.setTabText(1, "Cases, worst first")
        if scores := compared.scores:
            summary, by_iou, *rest = score_sections(scores)
            by_iou = replace(by_iou, table=[(iou, *figures) for iou, _, _, _, *figures in by_iou.table])
            sections += [Section("", table=summary.table), by_iou, *rest]
            self.figures.document().addResource(
                QTextDocument.ResourceType.ImageResource, QUrl("curve"), QImage.fromData(curve)
            )
            titles += self._list_boxes(scores)
        self.figures.setHtml("<img src=curve width=260 height=164>" * bool(scores) + sections_html(sections))
        self.list.addItems(titles)

    def _case_title(self, case: CaseAgreement) -> str:
        assert self._session.review
        entry = self._session.review.study.entries[case.image]
        name = f"{entry.patient}, {entry.title}" if entry.patient else case.image
        return "\n".join([name if case.dice is None else f"Dice {case.dice:.2f}  {name}", *case.findings])

    def _list_boxes(self, scores: Scores) -> list[str]:
        listed, counts = (
            sorted(scores.outcomes, key=lambda one: (one.iou or 0, one.kind))[:MOST_LISTED],
            scores.counts[0.5],
        )
        self._outcomes += listed
        self.tabs.setTabText(1, f"Boxes: {counts.missed} missed, {counts.false} false")
        self._boxes.outcomes = defaultdict(list)
        for one in scores.outcomes:
            self._boxes.outcomes[one.image].append(one)
        self._boxes.draw()
        return [
            f"{OUTCOME_SIGNS[one.kind]} {one.kind}{f' {one.iou:.2f}' if one.iou else ''}  {one.image}" for one in listed
        ]

    def _go(self, at: int) -> None:
        if not (0 <= at < len(self._outcomes) and (review := self._session.review)):
            return
        one = self._outcomes[at]
        entry = review.study.entries[one.image]
        if isinstance(one, Outcome):
            self._canvas.look_at(entry, one.box)
            return
        self._segments.comparison = partial(_differences, review.study, self._sides, entry)
        self._canvas.look_at(entry, one.frame)
        self._segments.refresh()


def _differences(study: Study, sides: tuple[Source, Source], chosen: Entry, entry: Entry) -> list[Extra]:
    """On the chosen case alone, so that going on to an unread one shows nobody's work."""
    if entry is not chosen:
        return []
    shape = study.shape(entry)
    first, second = (side.segments[entry.key]() if entry.key in side.segments else [] for side in sides)
    a, b = (Segment.joined("", side, shape) for side in (first, second))
    return [
        Extra(Mask.of(a.without(a.without(b))), "#ffffff", "other", "line: both"),
        Extra(Mask.of(a.without(b)), "#22c7ff", "filled", f"filled: only {Path(sides[0].name).name}"),
        Extra(Mask.of(b.without(a)), "#ff9f1c", "hatched", f"hatched: only {Path(sides[1].name).name}"),
    ]
