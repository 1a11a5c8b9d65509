"""A map of a whole slide in the canvas's corner: what has been looked at, what is on screen, and the boxes."""

from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt, QTimer
from qtpy.QtGui import QColor, QPainter, QPen
from qtpy.QtWidgets import QWidget

from cystviewer.analysis.display import fitted, to_uint8
from cystviewer.study.review import Suggestion
from cystviewer.study.viewing import is_close_enough, note_seen, seen_map
from cystviewer.ui.layer_data import MINE, SUGGESTED
from cystviewer.ui.overlay import Overlay
from cystviewer.ui.pictures import pixmap
from cystviewer.ui.session import Session
from cystviewer.ui.view import View

SIDE, CAPTION, DWELL_MS = 190, 18, 350


class Overview(QWidget):
    def __init__(self, viewer: Any, session: Session, view: View, overlay: Overlay) -> None:
        super().__init__(
            overlay.parent(),
            toolTip="Bright parts have been on your screen, close enough to see an egg. Click to go there.",
        )
        self._camera, self._session, self._view, self._overlay = viewer.scene.camera, session, view, overlay
        self._picture: np.ndarray | None = None
        self._dots: list[tuple[QPointF, str]] = []
        self.share, self._shaded = 0.0, None
        self.dwell = QTimer(self, singleShot=True, interval=DWELL_MS, timeout=self._rested)
        for event in (self._camera.events.center, self._camera.events.zoom):
            event.connect(self._moved)
        session.shown_changed.connect(self._begin)
        session.work_changed.connect(self._refresh)
        self.move(6, 6)
        self.hide()

    def _begin(self) -> None:
        shown, self._picture = self._view.shown, None
        if shown and shown.image.is_slide and isinstance(shown.pixels, list):
            small = fitted(to_uint8(shown.pixels[-1][0], shown.image.inverted, self._view.limits)[..., :3], SIDE)
            self._picture = small if shown.image.rgb else np.atleast_3d(small)[..., :1].repeat(3, axis=2)
            self.setFixedSize(max(small.shape[1], 120), len(small) + CAPTION)
            self._refresh()
            self._moved()
        self.setVisible(self._picture is not None)

    @property
    def _pixel(self) -> float:
        """Of the map, in pixels of the slide."""
        assert self._view.shown
        return max(self._view.shown.image.shape[1:3]) / SIDE

    def _refresh(self) -> None:
        review, shown = self._session.review, self._view.shown
        if self._picture is None or not (review and shown):
            return
        seen = seen_map(review, shown.entry, shown.image)
        light = (
            0.45 + 0.55 * fitted(seen.astype(np.float32), SIDE)[: len(self._picture), : self._picture.shape[1], None]
        )
        self.share, self._shaded = (
            float(seen.mean()),
            pixmap((self._picture[: len(light), : light.shape[1]] * light).astype(np.uint8)),
        )
        self._dots = [
            (QPointF(*np.divide(one.box.centre, self._pixel)), SUGGESTED if isinstance(one, Suggestion) else MINE)
            for one in review.items(shown.entry)
        ]
        self.update()

    def on_screen(self) -> QRectF | None:
        """In pixels of the slide."""
        if not (screen := self._overlay.transform()):
            return None
        ends = (QPointF(*screen.on_slice(QPointF(*corner))[::-1] + 0.5) for corner in ((0, 0), screen.size))
        return QRectF(*ends).normalized()

    def _moved(self) -> None:
        if self._picture is not None:
            self.dwell.start()
            self.update()

    def _rested(self) -> None:
        review, shown, area = self._session.review, self._view.shown, self.on_screen()
        if (
            self._picture is not None
            and review
            and shown
            and area
            and is_close_enough(shown.image, self._overlay.width() / area.width())
        ):
            note_seen(review, shown.entry, shown.image, area.getCoords())
            self._refresh()

    def paintEvent(self, event: object) -> None:
        if not (self._shaded and self._view.shown):
            return
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor("#202020"))
            painter.drawPixmap(0, 0, self._shaded)
            for place, colour in self._dots:
                painter.setPen(QPen(QColor(colour), 4, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
                painter.drawPoint(place)
            if area := self.on_screen():
                painter.setPen(QPen(QColor("#ff3b30"), 1.5))
                painter.setClipRect(self._shaded.rect())
                painter.drawRect(QRectF(area.topLeft() / self._pixel, area.size() / self._pixel).adjusted(-1, -1, 1, 1))
                painter.setClipping(False)
            painter.setPen(QColor("#f0f0f0"))
            painter.drawText(4, self.height() - 4, f"{self.share:.1%} looked at")

    def mousePressEvent(self, event: Any) -> None:
        """From too far out to see an egg, it also zooms in."""
        assert self._view.shown
        image, scale = self._view.shown.image, self._view.placement["scale"]
        place = np.minimum(np.array([event.position().y(), event.position().x()]) * self._pixel, image.shape[1:3])
        zoom = self._camera.zoom
        while not is_close_enough(image, zoom * scale[1]):
            zoom *= 2
        self._camera.center, self._camera.zoom = tuple(place.clip(0) * scale), zoom

    def mouseMoveEvent(self, event: Any) -> None:
        if event.buttons():
            self.mousePressEvent(event)

    def mouseReleaseEvent(self, event: Any) -> None:
        event.accept()
