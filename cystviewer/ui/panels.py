"""The panels, docked around napari's canvas."""

from contextlib import suppress

import napari
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QPushButton, QTabWidget, QWidget

from cystviewer.ui.annotate_panel import AnnotatePanel
from cystviewer.ui.gallery import Gallery
from cystviewer.ui.models_panel import ModelsPanel
from cystviewer.ui.results_panel import ResultsPanel
from cystviewer.ui.status import StatusBar
from cystviewer.ui.widgets import ActionButton, button, column, row
from cystviewer.ui.worklist import Worklist
from cystviewer.ui.workspace import Workspace

TALL_SCREEN = 1200
"""On a lower one, napari's layer panels become tabs behind the worklist: stacked, they would not fit."""


class ReviewPanel(QTabWidget):
    """The Annotate, Models and Results tabs. Making it docks the worklist and the gallery too."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.workspace = space = Workspace.of(napari_viewer)
        if space.panel:
            with suppress(RuntimeError):  # napari has deleted it already
                space.panel.deleteLater()
        space.panel = self
        session, actions, commands = space.session, space.actions, space.commands
        self.models = ModelsPanel(space.window, session, space.canvas, space.boxes)
        loaded = [listing.model.model for listing in self.models.chooser.listings if listing.model]
        self.annotate = AnnotatePanel(
            session, actions, [name for one in loaded for name in (*one.labels, *one.other_labels)]
        )
        self.results = ResultsPanel(session, space.canvas, space.boxes)
        for title, tab in (("Annotate", self.annotate), ("Models", self.models), ("Results", self.results)):
            self.addTab(tab, title)

        top, study = QWidget(), QPushButton("Study", focusPolicy=Qt.FocusPolicy.NoFocus)
        study.setMenu(commands.menu)
        study.setToolTip("Open, import, export and report")
        scan = ActionButton(self.models.scan_all)
        opening = row(button("Open folder…", commands.choose_folder), study)
        column(opening, scan, inside=top).setContentsMargins(0, 0, 0, 0)
        self.worklist, self.gallery = Worklist(session, actions, top), Gallery(session, actions)
        self.status, bottom = StatusBar(session, actions, commands), QWidget()
        column(self.gallery, self.status, inside=bottom).setContentsMargins(0, 0, 0, 0)
        add = space.viewer.window.add_dock_widget
        self.docks = [
            add(self.worklist, name="Worklist", area="left", add_vertical_stretch=False),
            add(bottom, name="Gallery", area="bottom", add_vertical_stretch=False),
        ]
        if space.window.screen().availableGeometry().height() < TALL_SCREEN:
            for dock in space.layer_panels:
                space.window.tabifyDockWidget(self.docks[0], dock)
            QTimer.singleShot(0, self.docks[0].raise_)
        for dock in self.docks:
            self.destroyed.connect(dock.deleteLater)
