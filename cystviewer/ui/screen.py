"""Between a slice's points and the canvas's, and painting masks there."""

from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter

Style = Literal["current", "hollow", "other", "suggested", "filled", "hatched", "tinted"]
_FILL = {"current": 46, "hollow": 0, "other": 0, "suggested": 32, "filled": 120, "hatched": 150, "tinted": 60}
"""Of 255."""


class Shade(NamedTuple):
    """A mask on the slice."""

    mask: np.ndarray
    colour: str
    style: Style


class Screen:
    """As napari's camera has it at this moment, whatever the user did to the order or direction of its axes."""

    def __init__(self, viewer: Any, scale: ArrayLike, width: int, height: int) -> None:
        camera, displayed = viewer.scene.camera, viewer.dims.displayed
        down, across = (str(getattr(one, "value", one)) for one in camera.orientation2d)
        signs = np.array([1 if across == "right" else -1, 1 if down == "down" else -1]) * camera.zoom
        swapped = displayed[-2] > displayed[-1]
        turn = signs[:, None] * (np.eye(2) if swapped else np.eye(2)[::-1]) * scale
        self.matrix = np.column_stack([turn, np.array([width, height]) / 2 - signs * camera.center[:-3:-1]])
        """From the slice's (y, x, 1) to the canvas's (x, y)."""
        self.size = width, height

    def point(self, point: ArrayLike) -> QPointF:
        return QPointF(*(self.matrix @ np.append(point, 1)).tolist())

    def on_slice(self, position: QPointF) -> np.ndarray:
        return np.linalg.solve(self.matrix[:, :2], (position.x(), position.y()) - self.matrix[:, 2])

    def warped(
        self, picture: np.ndarray, corner: ArrayLike = (0, 0), smooth: bool = False
    ) -> tuple[np.ndarray, QPointF] | None:
        """An 8-bit picture that starts at `corner` on the slice, as the part of it that is on the canvas."""
        ends = np.array([self.matrix @ np.append(np.add(corner, end) - 0.5, 1) for end in ((0, 0), picture.shape[:2])])
        start = np.floor(ends.min(axis=0) - 3).clip(-3, self.size).astype(int)
        size = np.ceil(ends.max(axis=0) + 3).clip(0, np.add(self.size, 3)).astype(int) - start
        if size.min() < 1:
            return None
        shift = self.matrix @ np.append(corner, 1) - start - 0.5
        matrix = np.column_stack([self.matrix[:, 1::-1], shift])
        flags = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST
        return cv2.warpAffine(picture, matrix, size.tolist(), flags=flags), QPointF(*start.tolist())

    def paint(self, painter: QPainter, shade: Shade) -> None:
        """The edge follows the voxels' own borders. A suggestion's is dashed, so it shows without its colour."""
        mask = np.ascontiguousarray(shade.mask).view(np.uint8)
        x, y, width, height = cv2.boundingRect(mask)
        if not (width and (found := self.warped(mask[y : y + height, x : x + width], (y, x)))):
            return
        inside, corner = found
        thick = 5 if shade.style in ("current", "hollow", "suggested") else 3
        edge = inside - cv2.erode(inside, np.ones((thick, thick), np.uint8))
        if shade.style == "tinted":
            edge *= 0
        elif shade.style in ("suggested", "hatched"):
            stripes = np.add.outer(*(np.arange(size).astype(np.uint8) for size in inside.shape))
            if shade.style == "suggested":
                edge &= stripes % 16 < 10
            else:
                inside, edge = inside & (stripes % 8 < 3), edge * 0
        kinds, colour = np.ascontiguousarray(inside + edge), QColor(shade.colour)
        picture = QImage(kinds.data, kinds.shape[1], kinds.shape[0], kinds.shape[1], QImage.Format.Format_Indexed8)
        picture.setColorTable([0, colour.rgb() & 0xFFFFFF | _FILL[shade.style] << 24, colour.rgb()])
        painter.drawImage(corner, picture)


def write(painter: QPainter, place: QRectF, text: str, alignment: Qt.AlignmentFlag, colour: str = "#f0f0f0") -> float:
    """On a dark ground, so that it can be read on bone and on air. Returns its height."""
    if not text:
        return 0
    flags = alignment | Qt.TextFlag.TextWordWrap
    ground = painter.boundingRect(place, flags, text).adjusted(-3, 0, 3, 0)
    painter.fillRect(ground, QColor(0, 0, 0, 150))
    painter.setPen(QColor(colour))
    painter.drawText(place, flags, text)
    return ground.height()
