"""The standalone app: napari's window, with what a review needs in front."""

# ruff: noqa: E402
import sys
from importlib.metadata import version
from pathlib import Path

# napari then draws shapes as it does without numba, whose compiling would stop the window for many seconds at the
# first box after an install, and whose loading for a moment at every start.
sys.modules.setdefault("napari.layers.shapes._accelerated_triangulate_numba", None)  # type: ignore[arg-type]

import napari
from napari.settings import get_settings
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QMenu, QMessageBox, QWidget

from cystviewer.models.card import MANIFEST, RESEARCH_USE
from cystviewer.ui.panels import ReviewPanel
from cystviewer.ui.start_page import StartPage
from cystviewer.ui.widgets import show_sections


class App(QObject):
    def __init__(self, viewer: napari.Viewer) -> None:
        self.viewer, self.panel = viewer, ReviewPanel(viewer)
        self.workspace = space = self.panel.workspace
        super().__init__(space)
        window, qt_viewer = space.window, viewer.window._qt_viewer
        right = viewer.window.add_dock_widget(self.panel, name="Review", area="right", add_vertical_stretch=False)
        left, bottom = self.panel.docks
        for dock in (left, right, bottom):
            dock.setFeatures(dock.DockWidgetFeature.NoDockWidgetFeatures)
            dock.setTitleBarWidget(QWidget())
        self.show_layer_panels(False)
        window.statusBar().hide()
        for corner in (Qt.Corner.BottomLeftCorner, Qt.Corner.BottomRightCorner):
            window.setCorner(corner, Qt.DockWidgetArea.BottomDockWidgetArea)
        self._sides = [left, right]
        for dock in self._sides:
            dock.hide()
        self._add_menus()
        qt_viewer.show_welcome_screen = False
        self.start_page = StartPage(qt_viewer.canvas.native, space)
        for target in (window, qt_viewer):
            target.setAcceptDrops(True)
            target.installEventFilter(self)
        space.session.study_changed.connect(self._study_opened)

    def show_layer_panels(self, visible: bool) -> None:
        for panel in self.workspace.layer_panels:
            panel.setVisible(visible)

    def _add_menus(self) -> None:
        """The Study menu takes the place of File, whose images would open outside the study."""
        space, menus = self.workspace, self.viewer.window
        bar, study, review = space.window.menuBar(), space.commands.menu, QMenu("&Review", space.window)
        menus.file_menu.menuAction().setVisible(False)
        study.actions()[0].setShortcut(QKeySequence.StandardKey.Open)
        study.addSeparator()
        study.addAction("About CystViewer", self._about)
        study.addAction("Quit", space.window.close).setShortcut("Ctrl+Q")
        review.addActions([self.panel.models.scan_all, self.panel.models.scan_field, *space.actions.all])
        review.addMenu("Masks").addActions(space.masks.all)
        review.addMenu("Planes and windows").addActions(space.viewing.all)
        if model := space.masks.prompting.model:
            review.addAction(
                "About the outlining model…",
                lambda: show_sections(space.window, model.card.title, model.card.sections()),
            )
        review.addSeparator()
        layers = review.addAction("Show napari's layer panels")
        layers.setCheckable(True)
        layers.toggled.connect(self.show_layer_panels)
        appearance, light = get_settings().appearance, review.addAction("Light theme")
        light.setCheckable(True)
        light.setChecked(appearance.theme == "light")
        light.toggled.connect(lambda on: setattr(appearance, "theme", "light" if on else "dark"))
        for menu in (study, review):
            bar.insertMenu(menus.file_menu.menuAction(), menu)

    def _about(self) -> None:
        text = f"CystViewer {version('cystviewer')}, on napari {napari.__version__}.\n\n{RESEARCH_USE}"
        QMessageBox.about(self.workspace.window, "About CystViewer", text)

    def _study_opened(self) -> None:
        """Until then the start page has the window to itself."""
        if self._sides[0].isHidden():
            for dock in self._sides:
                dock.show()
            self.workspace.window.resizeDocks(self._sides, [250, 330], Qt.Orientation.Horizontal)
        if review := self.workspace.session.review:
            self.viewer.title = f"{review.study.path.name} – CystViewer"

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """A dropped file or folder opens as a study, and several as the folder that holds them. A model is added."""
        if event.type() not in (QEvent.Type.DragEnter, QEvent.Type.Drop):
            return False
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        event.setAccepted(bool(paths))
        if paths and event.type() == QEvent.Type.Drop and (paths[0] / MANIFEST).is_file():
            with self.workspace.session.guarded():
                self.workspace.session.say(
                    f"The model '{self.panel.models.chooser.keep(paths[0]).name}' is added and chosen."
                )
        elif paths and event.type() == QEvent.Type.Drop:
            self.workspace.commands.open(paths[0] if len(paths) == 1 else paths[0].parent)
        return True


def make_window() -> App:
    viewer = napari.Viewer(title="CystViewer", show=False)
    app = App(viewer)
    window = app.workspace.window
    viewer.show()
    window.setGeometry(window.screen().availableGeometry())  # a dialog centres on it before it is maximised
    window.showMaximized()
    return app
