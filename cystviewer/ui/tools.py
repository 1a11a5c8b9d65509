"""What the left mouse button does on a slice. Points are the slice's (y, x)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from qtpy.QtCore import QPointF, QRectF, QSizeF, Qt
from qtpy.QtGui import QColor, QPainter, QPen

from cystviewer.analysis import drawing
from cystviewer.analysis.mask_tools import grow, likely_range
from cystviewer.analysis.measuring import length
from cystviewer.core import Box, Click, CystViewerError
from cystviewer.models import Context
from cystviewer.reports.measurements import length_text
from cystviewer.study.outlining import Outlining
from cystviewer.ui.prompting import Prompting
from cystviewer.ui.screen import Screen, Shade, write
from cystviewer.ui.segments import Segments
from cystviewer.ui.view import View

RULER = "#7dffb0"


@dataclass
class Options:
    """Sizes are in mm, or in pixels where the image is not calibrated."""

    width: float = 10
    reach: float = 50
    low: float | None = None
    high: float | None = None


class Tool:
    hint = ""
    _taking = False

    def __init__(self, view: View, segments: Segments, options: Options) -> None:
        self.view, self.segments, self.options = view, segments, options
        self.points: list[np.ndarray] = []

    def press(self, point: np.ndarray, taking: bool) -> None:
        """`taking` is for the right button, or Shift."""
        self.points = [point, point]

    def drag(self, point: np.ndarray) -> None:
        self.points[-1:] = [point]

    def release(self, moved: bool, screen: Screen) -> None:
        self.cancel()

    def finish(self) -> None:
        """On a double click or Enter."""

    def cancel(self) -> None:
        self.points = []

    def paint(self, painter: QPainter, screen: Screen) -> None:
        pass

    def _limits(self, point: np.ndarray) -> tuple[tuple[int, int, int], tuple[float, float]]:
        """The voxel, and the typed values or else those that are like its own."""
        if not (self.view.shown and (voxel := self.view.voxel_at(point))):
            raise CystViewerError("Begin inside the image.")
        low, high = self.options.low, self.options.high
        if low is None and high is None:
            return voxel, likely_range(self.view.shown.image, voxel)
        return voxel, (-np.inf if low is None else low, np.inf if high is None else high)


class Brush(Tool):
    hint = "Drag to paint. Shift+wheel changes the width."
    erases = False
    _drawn: np.ndarray | None = None
    _allowed: np.ndarray | None = None

    def __init__(self, view: View, segments: Segments, options: Options) -> None:
        super().__init__(view, segments, options)
        self._saving: list[tuple[object, Shade]] = []
        """Strokes stay on screen until the segment has them."""

    def press(self, point: np.ndarray, taking: bool) -> None:
        self.points, self._taking = [point], taking or self.erases
        self._drawn = np.zeros(self.view.plane.shape, bool)
        self.drag(point)

    def drag(self, point: np.ndarray) -> None:
        if self._drawn is not None:
            drawing.add_stroke(self._drawn, self.points[-1], point, self.options.width / 2, self.view.plane.spacing)
            self.points = [point]

    def _shade(self) -> Shade:
        assert self._drawn is not None
        colour = "#000000" if self._taking else self.segments.current.colour if self.segments.current else "#ffffff"
        return Shade(self._drawn if self._allowed is None else self._drawn & self._allowed, colour, "filled")

    def release(self, moved: bool, screen: Screen) -> None:
        if self._drawn is not None:
            stroke = (self.view.plane, self.view.index), self._shade()
            self._saving.append(stroke)
            self.segments.paint(
                partial(self.view.plane.segment, stroke[1].mask, self.view.index),
                self._taking,
                partial(self._saving.pop, 0),
            )
        self.cancel()

    def cancel(self) -> None:
        self.points, self._drawn = [], None

    def paint(self, painter: QPainter, screen: Screen) -> None:
        here = [shade for place, shade in self._saving if place == (self.view.plane, self.view.index)]
        for shade in here + ([] if self._drawn is None else [self._shade()]):
            screen.paint(painter, shade)
        if (point := self.view.pointer) is not None:
            reach = self.options.width / 2 / np.array(self.view.plane.spacing)
            painter.setPen(QPen(QColor("white"), 1, Qt.PenStyle.DashLine if self.erases else Qt.PenStyle.SolidLine))
            painter.drawEllipse(QRectF(screen.point(point - reach), screen.point(point + reach)))


class Eraser(Brush):
    hint = "Drag to erase from the selected segment. Shift+wheel changes the width."
    erases = True


class ThresholdBrush(Brush):
    hint = "Paints only the values that are like those where you press, or those that you type."

    def press(self, point: np.ndarray, taking: bool) -> None:
        low, high = self._limits(point)[1]
        values = cv2.medianBlur(self.view.pixels().mean(axis=2, dtype=np.float32), 3)
        self._allowed = (values >= low) & (values <= high)
        super().press(point, taking)


class Polygon(Tool):
    hint = "Click the corners and double-click, or drag all round. Begin with Shift to cut out."

    def press(self, point: np.ndarray, taking: bool) -> None:
        self._taking, self._freehand = (self._taking, False) if self.points else (taking, True)
        self.points.append(point)

    def drag(self, point: np.ndarray) -> None:
        self.points.append(point)

    def release(self, moved: bool, screen: Screen) -> None:
        closed = (
            len(self.points) > 3
            and (screen.point(self.points[0]) - screen.point(self.points[-1])).manhattanLength() < 10
        )
        if self.points and ((moved and self._freehand) or (closed and not self._freehand)):
            self.finish()

    def finish(self) -> None:
        plane, index, corners = self.view.plane, self.view.index, self.points
        if len(corners) > 2:
            self.segments.paint(lambda: plane.segment(drawing.polygon(corners, plane.shape), index), self._taking)
        self.cancel()

    def paint(self, painter: QPainter, screen: Screen) -> None:
        if self.points:
            painter.setPen(QPen(QColor(self.segments.current.colour if self.segments.current else "white"), 1.5))
            loose = [] if self.view.pointer is None else [self.view.pointer]
            painter.drawPolygon([screen.point(one) for one in (*self.points, *loose)])


class Grow(Tool):
    hint = "Click inside. It takes all that is joined to that point and has like values, on every slice within reach."

    def release(self, moved: bool, screen: Screen) -> None:
        assert self.view.shown
        point, image, reach = self.points[0], self.view.shown.image, self.options.reach
        self.cancel()
        seed, limits = self._limits(point)
        self.segments.accept_to_correct()
        outline = self.segments.target()

        def work(own: Outlining, context: Context) -> None:
            own.paint(outline, grow(image, seed, limits, reach, context.progress))
            context.note(
                f"Grew through the values from {limits[0]:.4g} to {limits[1]:.4g}. If it leaked, undo and narrow them."
            )

        self.segments.edit_slowly("Growing", work)


class Ruler(Tool):
    hint = "Drag from one point to another."

    def release(self, moved: bool, screen: Screen) -> None:
        if moved and self.points:
            start, end = self.view.plane.to_voxel(self.view.index, self.points).tolist()
            self.segments.edit(lambda own: own.add_ruler(start, end))
        self.cancel()

    def paint(self, painter: QPainter, screen: Screen) -> None:
        if self.points:
            paint_ruler(painter, screen, self.view, *self.view.plane.to_voxel(self.view.index, self.points))


def paint_ruler(painter: QPainter, screen: Screen, view: View, start: Sequence[float], end: Sequence[float]) -> None:
    assert view.shown
    first, second = (screen.point(one[1:]) for one in view.plane.to_view([start, end]))
    painter.setPen(QPen(QColor(RULER), 1.5))
    painter.drawLine(first, second)
    for one in (first, second):
        painter.drawEllipse(one, 2, 2)
    text = length_text(length(start, end, view.shown.image), view.shown.image)
    write(
        painter,
        QRectF(max(first, second, key=QPointF.x) + QPointF(7, -9), QSizeF(120, 18)),
        text,
        Qt.AlignmentFlag.AlignLeft,
        RULER,
    )


class Prompt(Tool):
    hint = "Drag a box round it, or click inside it."

    def __init__(self, view: View, segments: Segments, options: Options, prompting: Prompting) -> None:
        super().__init__(view, segments, options)
        self._prompting = prompting

    def press(self, point: np.ndarray, taking: bool) -> None:
        super().press(point, taking)
        self._taking = taking

    def release(self, moved: bool, screen: Screen) -> None:
        (rows, cols), points = self.view.plane.shape, np.array(self.points).reshape(-1, 2)[:, ::-1] + 0.5
        self.cancel()
        if len(points) and moved and (box := Box.around(points, self.view.index).clipped(cols, rows)):
            self._prompting.add(box)
        elif len(points) and 0 <= points[0, 0] < cols and 0 <= points[0, 1] < rows:
            self._prompting.add(Click(float(points[0, 0]), float(points[0, 1]), self.view.index, not self._taking))

    def paint(self, painter: QPainter, screen: Screen) -> None:
        painter.setPen(QPen(QColor("white"), 1, Qt.PenStyle.DashLine))
        if self.points:
            painter.drawRect(QRectF(*map(screen.point, self.points)))
        for one in self._prompting.prompts():
            if isinstance(one, Box):
                painter.setPen(QPen(QColor(255, 255, 255, 130), 1, Qt.PenStyle.DashLine))
                painter.drawRect(
                    QRectF(screen.point((one.y0 - 0.5, one.x0 - 0.5)), screen.point((one.y1 - 0.5, one.x1 - 0.5)))
                )
                continue
            at = screen.point((one.y - 0.5, one.x - 0.5))
            painter.setPen(QPen(QColor("#5dff7a" if one.inside else "#ff5d5d"), 2.5))
            for arm in (QPointF(5, 0), QPointF(0, 5))[: 1 + one.inside]:
                painter.drawLine(at - arm, at + arm)
