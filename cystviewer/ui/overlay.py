"""What is painted over the slice: segments, rulers, the tool, and the words in the corners."""

from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPen
from qtpy.QtWidgets import QWidget

from cystviewer.ui.screen import Screen, Shade, write
from cystviewer.ui.segments import Segments
from cystviewer.ui.session import Session
from cystviewer.ui.tools import Tool, paint_ruler
from cystviewer.ui.view import View

SUGGESTED = "#c79bff"
Align = Qt.AlignmentFlag


class Overlay(QWidget):
    """A Labels layer cannot overlap itself and needs a whole volume, so masks are painted here, a slice at a time."""

    resized = Signal()

    def __init__(self, viewer: Any, canvas: QWidget, session: Session, view: View, segments: Segments) -> None:
        super().__init__(canvas)
        self._viewer, self._session, self._view, self._segments = viewer, session, view, segments
        self.tool: Tool | None = None
        self.shows_segments = True
        self._shades: list[Shade] | None = None
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        canvas.installEventFilter(self)
        self.resize(canvas.size())
        for signal in (session.shown_changed, view.plane_changed, view.slice_changed, segments.changed):
            signal.connect(self.redraw)
        for signal in (segments.inspected_changed, view.maps_changed):
            signal.connect(self.redraw)
        for signal in (view.window_changed, segments.measured, session.work_changed):
            signal.connect(self._repaint_soon)
        camera = viewer.scene.camera.events
        for event in (
            camera.center,
            camera.zoom,
            camera.orientation,
            viewer.dims.events.order,
            viewer.dims.events.ndisplay,
        ):
            event.connect(self._repaint_soon)
        self.hide()

    def _repaint_soon(self) -> None:
        self.update()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.resize(event.size())
            self.resized.emit()
        return False

    def redraw(self) -> None:
        """A picture with only boxes has nothing here, and is quicker without it."""
        self._shades, shown, own = None, self._view.shown, self._segments.own
        snapshot = self._segments.snapshot
        anything = self.tool or snapshot.masks or snapshot.extras or self._segments.waiting or (own and own.rulers)
        self.setVisible(bool(shown and (shown.stack or anything)))
        self.update()

    def transform(self) -> Screen | None:
        """None while the canvas shows anything but one flat slice."""
        viewer = self._viewer
        flat = (
            viewer.dims.ndisplay == 2
            and min(viewer.dims.displayed) == viewer.dims.ndim - 2
            and not viewer.canvas.grid.enabled
        )
        return (
            Screen(viewer, self._view.placement["scale"], self.width(), self.height())
            if self._view.shown and flat
            else None
        )

    def shades(self) -> list[Shade]:
        segments, view = self._segments, self._view
        if self._shades is None:
            snapshot, current = segments.snapshot, segments.current and segments.current.id
            style = "hollow" if segments.inspected or view.maps else "current"  # a tint would falsify their colours
            masks: list[tuple[Any, str, Any]] = [(one.mask, one.colour, one.style) for one in snapshot.extras]
            if not (segments.comparison and snapshot.extras):
                own = sorted(snapshot.masks.items(), key=lambda pair: pair[0].id == current)
                masks += [(mask, one.colour, style if one.id == current else "other") for one, mask in own]
                masks += [(mask, SUGGESTED, "suggested") for mask in snapshot.suggested.values()]
            masks += [(one.mask, one.colour, one.style) for one in segments.inspected]
            masks += [(segments.proposal.segment, SUGGESTED, "suggested")] if segments.proposal else []
            fresh = snapshot.shown is view.shown
            self._shades = [
                Shade(view.plane.cut(mask.read, view.index), colour, style) for mask, colour, style in masks if fresh
            ]
        return self._shades if self.shows_segments else []

    def paintEvent(self, event: object) -> None:
        if not (screen := self.transform()):
            return
        with QPainter(self) as painter:
            for shade in self.shades():
                screen.paint(painter, shade)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.shows_segments:
                self._paint_measures(painter, screen)
            if self.tool:
                self.tool.paint(painter, screen)
            self._paint_words(painter, screen)

    def _paint_measures(self, painter: QPainter, screen: Screen) -> None:
        view, segments = self._view, self._segments
        measures = segments.measures.get(segments.current.id) if segments.current and not segments.comparison else None
        if measures and segments.current and measures.frame == view.frame:
            painter.setPen(QPen(QColor(segments.current.colour), 1.3, Qt.PenStyle.DashLine))
            for ends in measures.ends:
                painter.drawLine(*(screen.point(view.plane.to_view([view.index, *one])[1:]) for one in ends))
        for ruler in segments.own.rulers if segments.own else ():
            if np.abs(view.plane.to_view([ruler.start, ruler.end])[:, 0] - view.index).max() < 0.5:
                paint_ruler(painter, screen, view, ruler.start, ruler.end)

    def _paint_words(self, painter: QPainter, screen: Screen) -> None:
        view, area = self._view, QRectF(self.rect()).adjusted(8, 5, -8, -5)
        assert view.shown
        image, plane = view.shown.image, view.plane
        paint_letters(painter, area, screen, plane.letters)
        for at, one in enumerate([*self._segments.snapshot.extras, *self._segments.inspected]):
            write(painter, area.adjusted(area.width() * 0.55, 17 * at, 0, 0), one.legend, Align.AlignRight, one.colour)
        left, lines = area.adjusted(0, 0, -area.width() * 0.54, 0), [f"Map: {name}" for name in view.maps]
        lines += [self.value_text(), "" if image.rgb else window_text(view.limits)] if view.shown.stack else []
        write(painter, area, "\n".join(filter(None, lines)), Align.AlignLeft | Align.AlignBottom)
        if not view.shown.stack:
            return
        where = f"{plane.name.capitalize() or 'Frame'} {view.index + 1} of {plane.count}" if plane.count > 1 else ""
        entry, review = view.shown.entry, self._session.review
        exam = review.study.slide_title(entry.slide) if review and entry.patient else ""
        heading = "\n".join(filter(None, [entry.patient, exam.removeprefix(f"{entry.patient}/"), where]))
        below = write(painter, left, heading, Align.AlignLeft)
        write(painter, left.adjusted(0, below, 0, 0), "\n".join(image.notes), Align.AlignLeft, "#ffcf5c")

    def value_text(self) -> str:
        """Under the mouse."""
        view = self._view
        if (
            not (view.shown and (stack := view.shown.stack))
            or view.pointer is None
            or not (voxel := view.voxel_at(view.pointer))
        ):
            return ""
        if not stack.loaded[voxel[0]] or voxel[0] in stack.errors:
            return "not read"
        return " ".join(
            [", ".join(f"{value:.5g}" for value in stack.voxels[voxel].tolist()), view.shown.image.unit]
        ).strip()


def window_text(limits: tuple[float, float]) -> str:
    level, width = (limits[0] + limits[1]) / 2, limits[1] - limits[0]
    return f"W {width:.0f}  L {level:.0f}" if width >= 20 else f"W {width:.3g}  L {level:.3g}"


def paint_letters(painter: QPainter, area: QRectF, screen: Screen, letters: tuple[str, ...]) -> None:
    """Each goes to the side where its direction points, also after the user has flipped or turned the view."""
    for letter, direction in zip(letters, ((-1, 0), (1, 0), (0, -1), (0, 1)), strict=True):
        x, y = screen.matrix[:, :2] @ direction
        side = Align.AlignVCenter | (Align.AlignRight if x > 0 else Align.AlignLeft)
        end = Align.AlignHCenter | (Align.AlignBottom if y > 0 else Align.AlignTop)
        write(painter, area, letter, side if abs(x) > abs(y) else end, "#ffe98a")
