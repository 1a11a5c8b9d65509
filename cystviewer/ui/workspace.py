"""All that one napari viewer needs for reviewing a study, joined up."""

from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QWidget

from cystviewer.ui.box_layer import BoxLayer
from cystviewer.ui.canvas import Canvas
from cystviewer.ui.mask_actions import MaskActions
from cystviewer.ui.missing_files import MissingFiles
from cystviewer.ui.overlay import Overlay
from cystviewer.ui.overview import Overview
from cystviewer.ui.pointer import Pointer
from cystviewer.ui.review_actions import ReviewActions
from cystviewer.ui.saving import SaveAlarm, may_close
from cystviewer.ui.segments import Segments
from cystviewer.ui.session import Session
from cystviewer.ui.side_view import SideView
from cystviewer.ui.study_actions import StudyActions
from cystviewer.ui.tools import Options
from cystviewer.ui.view_actions import ViewActions


class Workspace(QObject):
    """It belongs to the main window, so closing a panel ends neither a scan nor the saving."""

    def __init__(self, viewer: Any, window: QWidget) -> None:
        super().__init__(window)
        self.viewer, self.window, self._closing = viewer, window, False
        self.panel: QWidget | None = None
        """The latest panel. napari makes a new one each time that it is opened."""
        self.session = Session(self)
        self.missing, self.alarm = MissingFiles(self.session), SaveAlarm(window, self.session)
        self.canvas = Canvas(viewer, self.session)
        self.boxes = BoxLayer(self.canvas, self.session)
        session, view, options = self.session, self.canvas.view, Options()
        self.segments = Segments(session)
        self.overlay = Overlay(viewer, viewer.window._qt_viewer.canvas.native, session, view, self.segments)
        self.pointer = Pointer(viewer, session, view, self.overlay, options)
        self.overview = Overview(viewer, session, view, self.overlay)
        self.side = SideView(viewer, session, view, self.segments, self.overlay, self.pointer)
        window.centralWidget().layout().addWidget(self.side, 1)
        window.centralWidget().layout().setStretch(0, 1)
        self.actions = ReviewActions(window, session, self.canvas, self.boxes, self.segments)
        self.masks = MaskActions(window, session, view, self.segments, self.overlay, options)
        self.viewing = ViewActions(window, session, view)
        self.overlay.resized.connect(self.canvas.refit, Qt.ConnectionType.QueuedConnection)
        self.pointer.picked.connect(self.segments.select_at)
        self.pointer.escaped.connect(self.masks.pan.trigger)
        self.pointer.width_changed.connect(self.masks.tool_changed)
        self.pointer.drawing.connect(self.viewing.stop)
        self.boxes.tool_changed.connect(self._box_tool_changed)
        self.masks.tool_changed.connect(self._mask_tool_changed)
        self.commands = StudyActions(window, self.session, self.actions.ask_reader)
        window.installEventFilter(self)

    def _box_tool_changed(self, mode: str) -> None:
        """One tool is in hand at a time."""
        if mode != "pan_zoom" and self.masks.tool:
            self.masks.choose(None)

    def _mask_tool_changed(self) -> None:
        if self.masks.tool and self.boxes.layer is not None and self.boxes.layer.mode != "pan_zoom":
            self.boxes.set_tool("pan_zoom")

    @classmethod
    def of(cls, viewer: Any) -> "Workspace":
        """napari hands plugins a proxy of the viewer, and has no public name for its main window."""
        viewer = getattr(viewer, "__wrapped__", viewer)
        window = viewer.window._qt_window
        return window.findChild(cls) or cls(viewer, window)

    @property
    def layer_panels(self) -> list[QWidget]:
        qt_viewer = self.viewer.window._qt_viewer
        return [qt_viewer.dockLayerControls, qt_viewer.dockLayerList]

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Close and not may_close(self.window, self.session, self.commands.save_elsewhere):
            event.ignore()
            return True
        if event.type() == QEvent.Type.Close:
            # napari may still ask the user, and be told to stay open.
            self._closing = True
        elif event.type() == QEvent.Type.Hide and self._closing and not event.spontaneous():
            self.session.close()
        return False
