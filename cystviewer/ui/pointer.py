"""The mouse on the canvas: the tool on the left button, the window on the right, and the slices on the wheel."""

from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, QPointF, Qt, Signal

from cystviewer.ui.overlay import Overlay
from cystviewer.ui.screen import Screen
from cystviewer.ui.session import Session
from cystviewer.ui.tools import Brush, Options, Prompt
from cystviewer.ui.view import View

Button, Key, Kind = Qt.MouseButton, Qt.Key, QEvent.Type
DRAG_PIXELS = 4
"""A press that moves less is a click."""
NOTCH = 120


def dragged_window(limits: tuple[float, float], step: QPointF) -> tuple[float, float]:
    """To the right widens it, and down darkens the image."""
    low, high = limits
    level, width = (low + high) / 2 + step.y() * (high - low) / 300, (high - low) * 2 ** (step.x() / 150)
    return level - width / 2, level + width / 2


class Pointer(QObject):
    """What it does not take goes on to napari, which pans, zooms and edits boxes."""

    escaped = Signal()
    drawing = Signal()
    width_changed = Signal()
    picked = Signal(object)
    """A voxel was clicked with no tool in hand."""

    def __init__(self, viewer: Any, session: Session, view: View, overlay: Overlay, options: Options) -> None:
        super().__init__(session)
        self._camera, self._session, self._view = viewer.scene.camera, session, view
        self._overlay, self._options = overlay, options
        self._held: Qt.MouseButton | None = None
        self._start = self._last = QPointF()
        self._moved = self._space = False
        self._turned = 0
        overlay.parent().installEventFilter(self)
        for signal in (session.shown_changed, view.plane_changed, view.slice_changed):
            signal.connect(self._drop)

    def _drop(self) -> None:
        """Nothing that was begun on one slice may land on another."""
        if self._overlay.tool:
            self._overlay.tool.cancel()
        self._held = None if self._held == Button.LeftButton else self._held

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        handler = _HANDLERS.get(event.type())
        if not (handler and (screen := self._overlay.transform())):
            return False
        taken = True
        with self._session.guarded():
            taken = handler(self, event, screen)
        self._overlay.update()
        return bool(taken)

    def _press(self, event: Any, screen: Screen) -> bool:
        tool, button = self._overlay.tool, event.button()
        if self._held:
            return True
        self._start = self._last = event.position()
        self._moved, point = False, screen.on_slice(event.position())
        if button == Button.LeftButton and (not tool or self._space):
            return False
        self._overlay.parent().setFocus()
        if tool and button == Button.LeftButton:
            self._session.say("")
            self.drawing.emit()
            if voxel := self._view.voxel_at(point):
                self._view.keep(voxel)
            tool.press(point, bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
        self._held = button
        return True

    def _move(self, event: Any, screen: Screen) -> bool:
        step, self._last = event.position() - self._last, event.position()
        self._view.pointer = point = screen.on_slice(event.position())
        self._held = self._held if self._held and event.buttons() & self._held else None
        self._moved |= (event.position() - self._start).manhattanLength() > DRAG_PIXELS
        if self._held == Button.LeftButton and self._overlay.tool:
            self._overlay.tool.drag(point)
        elif self._held == Button.RightButton and self._moved:
            self._view.set_limits(dragged_window(self._view.limits, step))
        elif self._held == Button.MiddleButton:
            self._pan(step)
        return bool(self._held)

    def _release(self, event: Any, screen: Screen) -> bool:
        if event.button() != self._held:
            clicked = event.button() == Button.LeftButton and not (self._moved or self._overlay.tool)
            if clicked and (voxel := self._view.voxel_at(screen.on_slice(event.position()))):
                self.picked.emit(voxel)
            return bool(self._held)
        held, self._held, tool = self._held, None, self._overlay.tool
        if held == Button.RightButton and isinstance(tool, Prompt) and not self._moved:
            tool.press(screen.on_slice(event.position()), True)
            tool.release(False, screen)
        elif held == Button.LeftButton and tool:
            tool.release(self._moved, screen)
        return True

    def _double_click(self, event: Any, screen: Screen) -> bool:
        tool = self._overlay.tool
        if tool and tool.points and event.button() == Button.LeftButton:
            tool.finish()
            return True
        return self._press(event, screen)

    def _pan(self, step: QPointF) -> None:
        down, across = (str(getattr(one, "value", one)) for one in self._camera.orientation2d)
        signs = np.array([1 if down == "down" else -1, 1 if across == "right" else -1])
        self._camera.center = tuple(self._camera.center[-2:] - signs * (step.y(), step.x()) / self._camera.zoom)

    def _wheel(self, event: Any, screen: Screen) -> bool:
        turn, keys = event.angleDelta().y() or event.angleDelta().x(), event.modifiers()
        if keys & Qt.KeyboardModifier.ShiftModifier and isinstance(self._overlay.tool, Brush):
            self._options.width *= 1.15 ** (turn / NOTCH)
            self.width_changed.emit()
        elif keys & Qt.KeyboardModifier.ControlModifier:
            factor, middle = 1.15 ** (turn / NOTCH), QPointF(self._overlay.rect().center())
            self._camera.zoom *= factor
            self._pan((event.position() - middle) * (1 - factor))
        elif self._view.plane.count > 1:
            self.turn_wheel(turn)
        else:
            return False
        return True

    def turn_wheel(self, turn: int) -> None:
        """A touchpad gives parts of a notch. During a stroke the slice stays."""
        steps = int((self._turned + turn) / NOTCH)
        self._turned += turn - steps * NOTCH
        if self._held != Button.LeftButton:
            self._view.set_index(self._view.index + steps)

    def _key(self, event: Any, screen: Screen) -> bool:
        key, tool, pressed = event.key(), self._overlay.tool, event.type() == Kind.KeyPress
        if key == Key.Key_Space and not event.isAutoRepeat():
            self._space = pressed
        elif pressed and key in (Key.Key_Left, Key.Key_Right) and self._view.plane.count > 1:
            self.turn_wheel(NOTCH if key == Key.Key_Right else -NOTCH)
            return True
        elif pressed and tool and key in (Key.Key_Return, Key.Key_Enter):
            tool.finish()
            return True
        elif pressed and tool and key == Key.Key_Escape:
            tool.cancel() if tool.points else self.escaped.emit()
            return True
        return False

    def _leave(self, event: Any, screen: Screen) -> bool:
        self._view.pointer, self._space = None, False
        return False


_HANDLERS = {
    Kind.MouseButtonPress: Pointer._press,
    Kind.MouseMove: Pointer._move,
    Kind.MouseButtonRelease: Pointer._release,
    Kind.MouseButtonDblClick: Pointer._double_click,
    Kind.Wheel: Pointer._wheel,
    Kind.KeyPress: Pointer._key,
    Kind.KeyRelease: Pointer._key,
    Kind.Leave: Pointer._leave,
}
