"""Works the real window with keys and the mouse."""

import numpy as np
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QKeySequence, QWheelEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from cystviewer.ui.dialogs import ReaderDialog
from cystviewer.ui.workers import Worker


class Driver:
    def __init__(self, qtbot, app):
        self.qtbot, self.app, self.panel, self.viewer = qtbot, app, app.panel, app.viewer
        self.space, self.session, self.window = app.workspace, app.workspace.session, app.workspace.window
        self.native, self.closed = self.viewer.window._qt_viewer.canvas.native, False
        self.window.showNormal()
        self.window.resize(1366, 720)

    @property
    def review(self):
        return self.session.review

    @property
    def layer(self):
        return self.space.boxes.layer

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=60_000)

    def settle(self):
        session = self.session
        self.until(lambda: all(task.idle and not task.busy for task in session.tasks))
        self.until(lambda: session.entry.error or (session.shown and session.shown.entry is session.entry))
        self.until(lambda: not session._refresh.isActive())
        workers, before = [one for one in session.findChildren(Worker) if not getattr(one, "busy", False)], None
        while before != (before := [one._last for one in workers]):  # one worker's outcome gives the next its work
            self.until(lambda: all(one.idle for one in workers))
            self.qtbot.wait(12)
        autosave = self.review.study.autosave  # its thread is not hurried: tests read what it wrote by itself
        self.until(lambda: not autosave.unsaved or autosave.failed or session.stuck)

    def dialog(self, kind):
        self.until(lambda: isinstance(QApplication.activeModalWidget(), kind))
        return QApplication.activeModalWidget()

    def open(self, folder, reader, model):
        self.space.commands.open(folder)
        dialog = self.dialog(ReaderDialog)
        dialog.name.setCurrentText(reader)
        QTest.keyClick(dialog.name, Qt.Key.Key_Return)
        self.until(lambda: self.review)
        self.settle()
        if model:
            self.panel.models.chooser.names.setCurrentText(model)
            self.settle()

    def press(self, *keys, wait=True):
        for key in keys:
            self.window.activateWindow()
            self.until(self.window.isActiveWindow)
            self.native.setFocus()
            QTest.keySequence(self.native, QKeySequence(key))
            if wait:
                self.settle()

    def point(self, x, y):
        """Where a point of the slice is on the canvas."""
        camera, world = self.viewer.scene.camera, (np.array([y, x]) - 0.5) * self.layer.scale
        world = world[::-1] if self.viewer.dims.order[-1] < self.viewer.dims.order[-2] else world
        down, across = (world - camera.center[-2:]) * camera.zoom + np.divide(self.viewer.canvas.size, 2)
        return QPoint(round(across), round(down))

    def click(self, at, button=Qt.MouseButton.LeftButton, keys=Qt.KeyboardModifier.NoModifier):
        QTest.mouseMove(self.native, self.point(*at))
        QTest.mouseClick(self.native, button, keys, self.point(*at))
        self.settle()

    def wheel(self, notches, keys=Qt.KeyboardModifier.NoModifier):
        at, none = QPointF(self.native.rect().center()), Qt.MouseButton.NoButton
        event = QWheelEvent(at, at, QPoint(), QPoint(0, 120 * notches), none, keys, Qt.ScrollPhase.NoScrollPhase, False)
        QApplication.sendEvent(self.native, event)
        self.settle()

    def colour_at(self, x, y):
        """On the screen, with all that is painted over the image."""
        picture = self.window.grab().toImage()
        return picture.pixelColor(self.native.mapTo(self.window, self.point(x, y))).getRgb()[:3]

    def drag(self, start, end, meanwhile=lambda: None, button=Qt.MouseButton.LeftButton):
        QTest.mouseMove(self.native, self.point(*start))
        self.qtbot.wait(30)
        QTest.mousePress(self.native, button, pos=self.point(*start))
        for share in (0.001, 0.5, 1):
            self.qtbot.wait(30)
            QTest.mouseMove(self.native, self.point(*np.add(start, np.subtract(end, start) * share)))
            if share == 0.5:
                meanwhile()
        self.qtbot.wait(30)
        QTest.mouseRelease(self.native, button, pos=self.point(*end))
        self.settle()

    def click_item(self, view, item):
        view.scrollToItem(item)
        QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=view.visualItemRect(item).center())
        self.settle()

    def texts(self):
        return list(self.layer.features["text"])

    @property
    def message(self):
        return self.panel.status.message.text()

    def close(self):
        if not self.closed:
            self.closed = True
            self.space.segments.proposals.clear()
            self.viewer.close()
            self.qtbot.wait(20)
