"""Running a model on the study."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QAction, QKeySequence
from qtpy.QtWidgets import QSlider, QTextBrowser, QWidget

from cystviewer.core import Result
from cystviewer.core.words import counted
from cystviewer.models import Context, Inspects, Prepares, Section
from cystviewer.models.loaded import LoadedModel, blaming_model
from cystviewer.reports.results import result_sections
from cystviewer.study.entry import Entry
from cystviewer.ui import warm_up
from cystviewer.ui.box_layer import BoxLayer
from cystviewer.ui.canvas import Canvas
from cystviewer.ui.model_choice import best_model
from cystviewer.ui.session import Session
from cystviewer.ui.settings_form import ModelChooser
from cystviewer.ui.teaching import Teaching
from cystviewer.ui.widgets import ActionButton, button, column, label, row, sections_html
from cystviewer.workflows.scan import scan

MOST_ROWS = 60


class ModelsPanel(QWidget):
    suited = Signal()
    """Another kind of image is on screen, or another model was chosen."""

    def __init__(self, window: QWidget, session: Session, canvas: Canvas, boxes: BoxLayer) -> None:
        super().__init__()
        self._session, self._canvas, self._boxes = session, canvas, boxes
        self._warm: set[LoadedModel] = set()
        self._made_from: dict[tuple[Entry, LoadedModel], object] = {}
        self.chooser, self.details = ModelChooser(prompted_too=False), QTextBrowser()
        self.details.setPlaceholderText("A scan's details for this image")
        self.scan_all = self._action(window, "Scan all", "F5", partial(self.scan, True))
        self.scan_all.setToolTip("Every image that this model has not scanned with these settings")
        self.scan_field = self._action(window, "Scan this one", "F6", partial(self.scan, False))
        buttons = row(ActionButton(self.scan_all), ActionButton(self.scan_field))
        self.teaching = Teaching(window, session, self.chooser)
        self.improve = button("Improve this model…", self.teaching.begin, "Let it learn from your work here")
        self.table = QAction("Table of the chosen model, for all images (CSV)…", self, iconText="Export all…")
        self.table.setToolTip("A table with a row for each of your segments in this study")
        self.wipe, self._wiping = QSlider(Qt.Orientation.Horizontal, maximum=100, value=50), QWidget()
        self.wipe.setToolTip("The image is left of the line, and the model's picture right of it. H hides that.")
        self.wipe.valueChanged.connect(lambda value: canvas.pictures.set_wipe(value / 100))
        row(label("Before | after"), self.wipe, inside=self._wiping)
        self._wiping.hide()
        self._by_kind: dict[object, str] = {}
        self._kind: object = ()
        session.models = self.chooser.loaded
        session.study_changed.connect(self._begin)
        column(self.chooser, buttons, self.improve, self._wiping, self.details, grows=self.details, inside=self)
        self.chooser.changed.connect(self._chosen)
        self.chooser.edited.connect(canvas.pictures.check)
        canvas.pictures.are_current = self._is_current
        session.entry_changed.connect(self._update)
        session.shown_changed.connect(self._suit_image)
        session.shown_changed.connect(self._prepare)
        session.model_task.busy_changed.connect(self._update)
        canvas.pictures.result_changed.connect(self._describe)
        self._chosen()

    def _action(self, window: QWidget, text: str, key: str, call: Callable[[], None]) -> QAction:
        action = QAction(text, self, shortcut=QKeySequence(key))
        action.triggered.connect(lambda: call())
        window.addAction(action)
        return action

    def _chosen(self) -> None:
        self._session.model = self.chooser.model.name if self.chooser.model else ""
        if (review := self._session.review) and review.model != self._session.model:
            review.model = self._session.model
            self._session.touch(*(one for one in review.study.entries.values() if len(one.models) > 1))
        self._by_kind[self._kind] = self.chooser.names.currentText()
        self._canvas.pictures.wanted = bool(
            self.chooser.model and self.chooser.model.model.finds in ("pictures", "findings")
        )
        self._canvas.pictures.load()
        self._update()
        self.suited.emit()

    def _update(self) -> None:
        model, shown = self.chooser.model, self._session.shown
        fits = bool(model and (not shown or model.takes(shown.image)))
        self.improve.setVisible(bool(model and model.model.improves))
        self.improve.setEnabled(bool(self._session.review))
        self.table.setEnabled(bool(model and self._session.entry) and not self._session.model_task.busy)
        for action in (self.scan_all, self.scan_field):
            action.setEnabled(bool(self._session.entry) and fits and not self._session.model_task.busy)

    def _begin(self) -> None:
        self._by_kind, self._kind, self._made_from = {}, (), {}

    def _inputs(self, entry: Entry) -> object:
        file = self._session.review and self._session.review.file(entry)
        return file.pieces if file else (), self.chooser.form.values()

    def _is_current(self, entry: Entry) -> bool:
        """A picture of the reader's segments, such as a feature's map, holds while they and the settings do."""
        model = self.chooser.model
        if model and isinstance(model.model, Inspects):
            return self._made_from.get((entry, model)) == self._inputs(entry)
        return True

    def _suit_image(self) -> None:
        """For each kind of image: the user's choice, or else the model that suits the first of that kind best."""
        shown, review = self._session.shown, self._session.review
        if shown and review and (kind := (shown.image.modality, shown.image.is_scan)) != self._kind:
            self._kind = kind
            with self._session.guarded():
                name = self._by_kind.get(kind)
                if not name and (best := best_model(self.chooser.loaded(), review, shown.image)):
                    name = self._by_kind[kind] = best.name
                self.chooser.names.setCurrentText(name or "")
            self.suited.emit()
        self._update()

    def _prepare(self) -> None:
        session, model, shown = self._session, self.chooser.model, self._session.shown
        if model and shown and isinstance(model.model, Prepares) and not session.model_task.busy:
            session.model_task.submit(
                lambda: model.prepare(shown.image, self._canvas.view.frame or 0) if shown is session.shown else None,
                failed=session.report,
            )

    def scan(self, everything: bool, more: dict[str, Any] | None = None) -> None:
        """From the slide on screen onwards, so that its gallery fills first."""
        review, present = self._session.review, self._session.entry
        assert review and present
        if not everything:
            self.scan_these([present], False, self._canvas.view.frame, more)
            return
        self._session.scan_began_on, entries = present, list(review.study.entries.values())
        start = entries.index(review.study.slides[present.slide][0])
        self.scan_these(entries[start:] + entries[:start])

    def scan_these(
        self, entries: list[Entry], skipping: bool = True, frame: int | None = None, more: dict[str, Any] | None = None
    ) -> bool:
        """It says whether it has begun."""
        session, model, review, task = self._session, self.chooser.model, self._session.review, self._session.model_task
        if task.busy or not (model and review):
            return False
        settings = self.chooser.form.values() | (more or {})
        inputs = {entry: self._inputs(entry) for entry in entries} if isinstance(model.model, Inspects) else {}

        def work(context: Context) -> str:
            scanned = failed = 0
            notes: Counter[str] = Counter()
            for one in scan(
                review, entries, model, settings, context, frame=frame, skip_done=skipping, skip_unfit=skipping
            ):
                scanned, failed = scanned + bool(one.result), failed + bool(one.error)
                if one.result and model not in self._warm:
                    session.device = warm_up.settle(model)
                    self._warm.add(model)
                    task.post(session.say, "")
                if one.result and inputs:
                    self._made_from[one.entry, model] = inputs[one.entry]
                notes.update(one.result.notes if one.result else ())
                if one.result or one.error:
                    task.post(self._arrived, one.entry, one.error, one.result.notes if one.result else [])
            done_before = len(entries) - scanned - failed
            parts = [
                f"Scanned {counted(scanned, 'image')}",
                done_before and f"{done_before:,} done before or not for it",
                failed and f"{failed:,} failed",
            ]
            told = [
                note if count == scanned else f"On {count:,} of them: {note}" for note, count in notes.most_common(3)
            ]
            return " ".join([", ".join(str(part) for part in parts if part) + ".", *told])

        session.say("" if model in self._warm else warm_up.NOTICE)
        if not self._warm:
            self._boxes.warm_up()
        task.start("Scanning", work, session.say)
        return True

    def _arrived(self, entry: Entry, error: str | None, notes: list[str]) -> None:
        self._session.touch(entry, offer=True)
        if error:
            self._session.report(error)
        elif notes:
            self._session.say(f"{entry.name}: {' '.join(notes)}")

    def _describe(self, result: Result | None) -> None:
        sections, model = [], self.chooser.model
        if result and model:
            with self._session.guarded(), blaming_model(model.name):
                sections = result_sections(result, model.model.report_sections(result))
        self.details.setHtml(sections_html([_shortened(one) for one in sections]))
        shown = self._session.shown
        self._wiping.setVisible(
            bool(result and shown and any(one.shape == shown.image.shape for one in result.images.values()))
        )


def _shortened(section: Section) -> Section:
    if len(section.table) <= MOST_ROWS:
        return section
    return Section(section.title, f"There are {len(section.table) - 1:,}. Study ▸ Report saves them as a table.")
