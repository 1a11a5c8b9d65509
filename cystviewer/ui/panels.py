"""The panels, docked around napari's canvas."""

from contextlib import suppress

import napari
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QSizePolicy, QTabWidget, QWidget

from cystviewer.core import Box
from cystviewer.ui.annotate_panel import AnnotatePanel
from cystviewer.ui.findings_panel import FindingsPanel
from cystviewer.ui.gallery import Gallery
from cystviewer.ui.inspector import Inspector
from cystviewer.ui.masks_panel import MasksPanel
from cystviewer.ui.models_panel import ModelsPanel
from cystviewer.ui.offer import Offer
from cystviewer.ui.results_panel import ResultsPanel
from cystviewer.ui.status import StatusBar
from cystviewer.ui.suggestion_box import SuggestionBox
from cystviewer.ui.view_actions import ViewBar
from cystviewer.ui.widgets import ActionButton, button, column, menu_button, row
from cystviewer.ui.worklist import Worklist
from cystviewer.ui.workspace import Workspace

TALL_SCREEN = 1200
"""On a lower one, napari's layer panels become tabs behind the worklist: stacked, they would not fit."""


class ReviewPanel(QTabWidget):
    """The tabs on the right. Making it docks the worklist and the gallery too."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.workspace = space = Workspace.of(napari_viewer)
        if space.panel:
            with suppress(RuntimeError):  # napari has deleted it already
                space.panel.deleteLater()
        space.panel = self
        session, actions, commands = space.session, space.actions, space.commands
        self.models = ModelsPanel(space.window, session, space.canvas, space.boxes)
        view = space.canvas.view
        self.annotate = AnnotatePanel(session, actions)
        self.masks = MasksPanel(
            session,
            view,
            space.segments,
            space.masks,
            actions,
            SuggestionBox(session, space.segments, actions, self.models),
        )
        self.findings = FindingsPanel(session, space.segments, self.models.suited)
        self.findings.segment_chosen.connect(self.masks.go_to)
        self.inspector = Inspector(session, space.segments, self.models.chooser)
        self.inspector.run_wanted.connect(self._map)
        self.inspector.figures.buttons.addWidget(ActionButton(self.models.table))
        commands.watch.scan = self.models.scan_these
        self.models.table.triggered.connect(self._export_table)
        commands.exchange.menus[-1].addAction(self.models.table)
        space.window.centralWidget().layout().addWidget(self.inspector)
        self.results = ResultsPanel(session, space.canvas, space.boxes, space.segments)
        tabs = (self.annotate, self.masks, self.findings, self.models, self.results)
        for title, tab in zip(("Boxes", "Masks", "Findings", "Models", "Results"), tabs, strict=True):
            self.addTab(tab, title)
        self.setUsesScrollButtons(False)

        top, study = QWidget(), menu_button("Study", commands.menu, "Open, import, export and report")
        scan = ActionButton(self.models.scan_all)
        opening = row(button("Open folder…", commands.choose_folder), study)
        column(opening, scan, inside=top, margin=0)
        self.worklist, self.gallery = Worklist(session, actions, top), Gallery(session, actions)
        self.status, bottom = StatusBar(session, actions, commands), QWidget()
        self.bar, self.offer = ViewBar(session, view, space.viewing, space.side), Offer(session, commands.exchange)
        column(self.bar, self.offer, self.gallery, self.status, inside=bottom, margin=0)
        bottom.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        add = space.viewer.window.add_dock_widget
        self.docks = [
            add(self.worklist, name="Worklist", area="left", add_vertical_stretch=False),
            add(bottom, name="Gallery", area="bottom", add_vertical_stretch=False),
        ]
        if space.window.screen().availableGeometry().height() < TALL_SCREEN:
            for dock in space.layer_panels:
                space.window.tabifyDockWidget(self.docks[0], dock)
            QTimer.singleShot(0, self.docks[0].raise_)
        for part in (*self.docks, self.inspector):
            self.destroyed.connect(part.deleteLater)
        self._outlining: bool | None = None
        self._tool: object = None
        self.currentChanged.connect(self._tab_changed)
        self.models.suited.connect(self._arrange)
        session.shown_changed.connect(self._show_inspector)
        space.masks.tool_changed.connect(self._show_tool)
        space.boxes.tool_changed.connect(self._show_tool)
        session.study_changed.connect(self._show_gallery)
        self._arrange()
        self._show_gallery()

    def _map(self, settings: dict[str, str]) -> None:
        """A small lesion's map cannot be read until the view is close."""
        space, canvas = self.workspace, self.workspace.canvas
        mask = space.segments.snapshot.masks.get(space.segments.current) if space.segments.current else None
        if mask and space.session.entry and (frame := canvas.view.frame) is not None:
            frames, rows, cols = mask.extent
            frame = frame if frames.start <= frame < frames.stop else (frames.start + frames.stop) // 2
            canvas.look_at(space.session.entry, Box(cols.start, rows.start, cols.stop, rows.stop, frame=frame))
        self.models.scan(False, settings)

    def _export_table(self) -> None:
        if model := self.models.chooser.model:
            self.workspace.commands.exchange.choose_table(model, self.models.chooser.form.values())

    def _arrange(self) -> None:
        """Scans are outlined and slides boxed, unless the model or the reader chooses otherwise."""
        shown, model = self.workspace.session.shown, self.models.chooser.model
        outlining = bool(shown and (shown.image.is_scan or (model and model.model.finds in ("segments", "findings"))))
        self.worklist.set_outlining(bool(outlining and shown and not shown.image.is_scan))
        if shown and outlining != self._outlining:
            self._outlining = outlining
            if self.currentWidget() in (self.annotate, self.masks):
                self.setCurrentWidget(self.masks if outlining else self.annotate)
            self._show_gallery()
        self._show_inspector()

    def _show_inspector(self) -> None:
        """A model with a form shows beside that, and leaves outlining its room."""
        model, tab = self.inspector.model, self.currentWidget()
        self.inspector.setVisible(
            bool(model and (tab in (self.findings, self.models) or (tab is self.masks and not model.model.questions)))
        )

    def _show_tool(self) -> None:
        space = self.workspace
        if space.masks.tool is not self._tool and space.masks.tool:
            self.setCurrentWidget(self.masks)
        elif space.actions.draw.isChecked() and self.currentWidget() is self.masks:
            self.setCurrentWidget(self.annotate)
        self._tool = space.masks.tool

    def _tab_changed(self) -> None:
        space, boxes = self.workspace, self.workspace.boxes
        if self.currentWidget() in (self.annotate, self.masks):
            boxes.resting_mode = "select" if self.currentWidget() is self.annotate else "pan_zoom"
            if self.currentWidget() is self.annotate:
                space.masks.choose(None)
            if boxes.layer is not None and (boxes.layer.mode == "pan_zoom") != (boxes.resting_mode == "pan_zoom"):
                boxes.set_tool(boxes.resting_mode)
        elif self.currentWidget() is self.findings:  # there a click selects a segment, and must draw nothing
            space.masks.choose(None)
        self._show_inspector()
        self._show_gallery()

    def _show_gallery(self) -> None:
        """It is for boxes, and outlining needs its room."""
        tab = self.currentWidget()
        boxing = tab is self.annotate if self._outlining else tab not in (self.masks, self.findings)
        self.gallery.setVisible(boxing and bool(self.workspace.session.review))
