"""A second series of the examination beside the first, at the same place, plane and zoom."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import QRectF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QPainter
from qtpy.QtWidgets import QWidget

from cystviewer.analysis.display import display_range, to_uint8
from cystviewer.analysis.planes import Plane
from cystviewer.analysis.resampling import moved, sample
from cystviewer.core import CystViewerError, Geometry
from cystviewer.core.words import counted
from cystviewer.models import Context
from cystviewer.study.entry import Entry
from cystviewer.study.outlining import Outlining
from cystviewer.ui.loading import Loader, Shown
from cystviewer.ui.overlay import Overlay, paint_letters, window_text
from cystviewer.ui.pointer import Pointer, dragged_window
from cystviewer.ui.screen import Shade, write
from cystviewer.ui.segments import Segments
from cystviewer.ui.session import Session
from cystviewer.ui.view import View
from cystviewer.ui.widgets import button, column, row
from cystviewer.ui.workers import Worker

Align = Qt.AlignmentFlag


class _Cut(NamedTuple):
    """The other series on the slice that is on screen."""

    plane: Plane
    values: np.ndarray
    shades: list[Shade]
    limits: tuple[float, float]


class SideView(QWidget):
    changed = Signal()

    def __init__(
        self, viewer: Any, session: Session, view: View, segments: Segments, overlay: Overlay, pointer: Pointer
    ) -> None:
        super().__init__()
        self._session, self._view, self._segments = session, view, segments
        self._overlay, self._pointer = overlay, pointer
        self._loader, self._worker = Loader(session), Worker(session, "side view")
        self.entry: Entry | None = None
        self.shown: Shown | None = None
        self.cut: _Cut | None = None
        self._limits: tuple[float, float] | None = None
        self._asked = object()
        self._swapped: Entry | None = None
        self.copy_there = button("Copy segment →", partial(self._copy, True), "The selected one, to the right")
        self.copy_here = button("← Copy all", partial(self._copy, False), "Your segments on the right, to the left")
        self.swap = button("Swap", self._swap, "To draw on the series on the right")
        column(None, row(None, self.copy_there, self.copy_here, self.swap), inside=self).setContentsMargins(4, 4, 4, 24)
        session.shown_changed.connect(self._main_changed)
        for signal in (view.plane_changed, view.slice_changed, session.work_changed):
            signal.connect(self._recut)
        view.window_changed.connect(self._window_changed)
        for event in (viewer.scene.camera.events.center, viewer.scene.camera.events.zoom):
            event.connect(self._camera_moved)
        self.hide()

    def _camera_moved(self) -> None:
        self.update()

    def candidates(self) -> list[Entry]:
        review, shown = self._session.review, self._view.shown
        if not (review and shown and shown.image.geometry):
            return []
        others = (one for one in review.study.slides[shown.entry.slide] if one is not shown.entry and one.ref.is_scan)
        return [one for one in others if not one.ref.series or one.ref.series.geometry]

    def open(self, entry: Entry | None) -> None:
        self.entry, self.shown, self.cut, self._limits = entry, None, None, None
        self.setVisible(bool(entry))
        self.changed.emit()
        if self._session.review:
            self._loader.load(self._session.review.study, entry, self._loaded, self._failed)

    def _failed(self, error: CystViewerError) -> None:
        self._session.report(error)
        self.open(None)

    def _loaded(self, shown: Shown | None) -> None:
        if shown and shown.entry is self.entry:
            self.shown = shown
            self._loader.read_rest(shown)
            self._recut()

    def _main_changed(self) -> None:
        if self.entry and self.entry not in self.candidates():
            self.open(self._swapped if self._swapped in self.candidates() else None)
        self._swapped = None
        self._recut()

    def _swap(self) -> None:
        if self.entry and self._view.shown:
            self._swapped = self._view.shown.entry
            self._session.go(self.entry)

    def _window_changed(self) -> None:
        """Two CTs share their window. Any other series keeps its own."""
        if self.shown and self._view.shown and self.shown.image.unit == self._view.shown.image.unit == "HU":
            self._limits = self._view.limits
            self.update()

    def _recut(self) -> None:
        shown, view, review = self.shown, self._view, self._session.review
        if not (shown and review and view.shown and view.shown.image.geometry and (geometry := shown.image.geometry)):
            return
        plane, index, asked = view.plane, view.index, object()
        self._asked, own = asked, Outlining(review, shown.entry)

        def work() -> _Cut | None:
            if asked is not self._asked:
                return None
            corners, image = plane.to_patient(index, [(0, 0), (1, 0), (0, 1)]), shown.image
            limits = display_range(image, middle := image.read(image.shape[0] // 2))
            values = sample(image.read, geometry, corners, plane.shape, middle.min(axis=(0, 1)), smooth=True)
            shades = [
                Shade(
                    sample(partial(_frame_of, own.mask(one)), geometry, corners, plane.shape, np.array(False)),
                    one.colour,
                    "other",
                )
                for one in own.outlines
            ]
            return _Cut(plane, values, shades, limits)

        self._worker.submit(work, partial(self._show, shown), self._session.report)

    def _show(self, shown: Shown, cut: _Cut | None) -> None:
        if cut and shown is self.shown:
            self.cut = cut
            self.update()

    def _same_space(self) -> tuple[Geometry, Geometry]:
        first, second = (one and one.image.geometry for one in (self._view.shown, self.shown))
        if not (first and second):
            raise CystViewerError("Both series need positions in the patient.")
        if first.space and second.space and first.space != second.space:
            raise CystViewerError("The patient was placed anew between these series, so their positions do not match.")
        return first, second

    def _copy(self, there: bool) -> None:
        with self._session.guarded():
            self._same_space()
            main, side, chosen = self._view.shown, self.shown, self._segments.current
            assert main and side
            source, target = (main, side) if there else (side, main)

            def work(own: Outlining, context: Context) -> None:
                giver, taker = Outlining(own.review, source.entry), Outlining(own.review, target.entry)
                assert source.image.geometry and target.image.geometry
                outlines = [one for one in giver.outlines if not there or (chosen and one.id == chosen.id)]
                copies = [
                    moved(giver.segment(one), source.image.geometry, target.image.geometry, target.image.shape)
                    for one in outlines
                ]
                if not any(one.crop.size for one in copies):
                    raise CystViewerError("There is no segment to copy that reaches the other series.")
                added = taker.add(copies)
                context.note(f"Copied {counted(added, 'segment')} by position. Check it: breathing moves organs.")

            self._segments.edit_slowly("Copying", work)

    def paintEvent(self, event: object) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor("black"))
            screen, cut, area = self._overlay.transform(), self.cut, QRectF(self.rect()).adjusted(8, 5, -8, -5)
            if not (screen and cut and self.shown and cut.plane is self._view.plane):
                write(painter, area, "Reading…", Align.AlignCenter)
                return
            pixels = to_uint8(cut.values, self.shown.image.inverted, self._limits or cut.limits)
            if found := screen.warped(np.ascontiguousarray(pixels * np.ones(3, np.uint8)), smooth=True):
                picture = np.ascontiguousarray(found[0])
                height, width, _ = picture.shape
                painter.drawImage(found[1], QImage(picture.data, width, height, 3 * width, QImage.Format.Format_RGB888))
            for shade in cut.shades if self._overlay.shows_segments else ():
                screen.paint(painter, shade)
            paint_letters(painter, area, screen, cut.plane.letters)
            write(painter, area.adjusted(0, 0, -area.width() * 0.54, 0), self.shown.entry.title, Align.AlignLeft)
            write(painter, area, window_text(self._limits or cut.limits), Align.AlignLeft | Align.AlignBottom)
            try:
                self._same_space()
            except CystViewerError as error:
                write(painter, area.adjusted(0, 40, 0, 0), str(error), Align.AlignLeft, "#ffcf5c")

    def wheelEvent(self, event: Any) -> None:
        self._pointer.turn_wheel(event.angleDelta().y())

    def mousePressEvent(self, event: Any) -> None:
        self._last = event.position()

    def mouseMoveEvent(self, event: Any) -> None:
        step, self._last = event.position() - self._last, event.position()
        if self.cut and event.buttons() & Qt.MouseButton.RightButton:
            self._limits = dragged_window(self._limits or self.cut.limits, step)
            self.update()


def _frame_of(mask: Any, frame: int) -> np.ndarray:
    return mask.read(np.s_[frame : frame + 1, 0 : mask.shape[1], 0 : mask.shape[2]])[0]
