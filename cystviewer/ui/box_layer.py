"""The Shapes layer that shows the reader's boxes and the open suggestions, and passes edits to the study."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal

from cystviewer.analysis.detection import Outcome
from cystviewer.analysis.planes import Plane
from cystviewer.core import Box
from cystviewer.core.result import confidence
from cystviewer.study.records import Mark
from cystviewer.study.review import Suggestion
from cystviewer.ui.box_shapes import BoxShapes, Drawn
from cystviewer.ui.canvas import Canvas
from cystviewer.ui.layer_data import MINE, SUGGESTED, box_around
from cystviewer.ui.loading import Shown
from cystviewer.ui.session import Item, Session
from cystviewer.ui.workers import Throttle

OUTCOME_COLOURS = {"matched": "#0090ff", "missed": "#e000c0", "false": "#ff2020"}
OUTCOME_SIGNS = {"matched": "=", "missed": "!", "false": "×"}
SMALLEST_DRAWN = 3
"""A click with the drawing tool makes a shape too. Under this many pixels it is no box."""


def _drawn(item: Item, usual_label: str, current: bool) -> Drawn:
    """The state shows in a sign as well as in the colour. The usual label is cut short, or a cluster is all text."""
    usual, label = item.box.label == usual_label, item.box.label.replace("_", " ")
    if isinstance(item, Suggestion):
        return Drawn(item.box, f"? {confidence(item.box):.2f}" + ("" if usual else f" {label}"), SUGGESTED, current)
    return Drawn(item.box, label.rpartition(" ")[2] if usual else label, MINE)


class BoxLayer(QObject):
    line_drawn = Signal(float)
    """With its length in pixels, after `set_tool("add_line")`."""
    tool_changed = Signal(str)

    def __init__(self, canvas: Canvas, session: Session) -> None:
        super().__init__(session)
        self._canvas, self._session = canvas, session
        self._boxes, self._scores = (BoxShapes(canvas, "boxes", "upper_left"), BoxShapes(canvas, "score", "lower_left"))
        self._items: list[Item] = []
        self._shown: Shown | None = None
        self._updating = self._dragging = False
        self._frame: int | None = 0
        self._plane: Plane | None = None
        self.resting_mode = "select"
        self.outcomes: dict[str, list[Outcome]] = {}
        self._later = QTimer(self, singleShot=True, interval=0, timeout=self.draw)
        self._zoomed = Throttle(self, 120, self._fit_lines)
        canvas.viewer.scene.camera.events.zoom.connect(self._zoom_changed)
        canvas.image_coming.connect(self._place)
        canvas.image_changed.connect(self.draw)
        canvas.view.slice_changed.connect(self._draw_soon)
        session.work_changed.connect(self._draw_soon)
        session.selection_changed.connect(self._draw_soon)

    @property
    def layer(self) -> Any:
        return self._boxes.layer

    def _draw_soon(self) -> None:
        """Not from inside one of the layer's own events."""
        self._later.start()

    def _zoom_changed(self) -> None:
        self._zoomed.ask()

    def _fit_lines(self) -> None:
        if self._dragging:
            self._zoomed.ask()
        else:
            self._boxes.fit_lines()
            self._scores.fit_lines()

    def set_tool(self, mode: str) -> None:
        if self._session.shown and not self._canvas.image_layer:
            self._canvas.show_image()
        if mode != "pan_zoom" and (view := self._canvas.view).planes:  # boxes lie on the acquired slices
            view.set_plane(view.planes[0].name)
        self.draw()
        if self._boxes.present:
            self._canvas.viewer.layers.selection.active = self.layer
            self.layer.visible, self.layer.mode = True, mode

    def draw(self) -> None:
        review, shown, selected = self._session.review, self._session.shown, self._session.selected
        if not review or not (shown or self._boxes.present) or (self._dragging and shown is self._shown):
            return
        if shown and shown is self._shown and shown.entry is not self._session.entry:
            return  # another image is on its way
        self._updating = True
        try:
            if shown and not self._boxes.present:
                self._create()
            clicked = self.selected_items()
            self._shown, self._frame = shown, self._canvas.view.frame
            self._plane = self._canvas.view.plane if shown else None
            items = review.items(shown.entry) if shown else []
            self._items = [item for item in items if item.box.frame == self._frame]
            usual = next(iter(review.study.labels), "")
            current = selected[1] if shown and selected and selected[0] is shown.entry else None
            # A suggestion that the gallery points at gets a heavier line. Handles, which would hide a small egg,
            # appear once it is clicked.
            held = current in clicked or isinstance(current, Mark)
            self._boxes.draw([_drawn(item, usual, item == current) for item in self._items])
            chosen = {at for at, item in enumerate(self._items) if held and item == current}
            if not (chosen and chosen <= self.layer.selected_data) and chosen != self.layer.selected_data:
                self.layer.selected_data = chosen
            if shown:
                about = {"image": shown.entry.key, "size": shown.image.shape[2:0:-1], "frame": self._frame or 0}
                about["to_frame"] = self._to_frame
                self.layer.metadata["cystviewer"] = about
            self._draw_outcomes(shown)
        finally:
            self._updating = False

    def warm_up(self) -> None:
        """Draw a suggestion once, off screen. The first of each letter and line takes OpenGL long to prepare."""
        if self._shown and self._boxes.present:
            self._updating = True
            self._boxes.draw([Drawn(Box(0, 0, 9, 9), "? 0.123456789 egg", SUGGESTED)])
            self.layer.selected_data = {0}
            self._canvas.viewer.screenshot(flash=False)
            self._shown = None
            self.draw()

    def _place(self) -> None:
        self._boxes.place()
        self._scores.place()

    def _to_frame(self, vertices: np.ndarray) -> np.ndarray:
        """From the slice as it is shown to the frame as it is stored."""
        return self._plane.to_voxel(0, vertices[:, -2:])[:, 1:] if self._plane else vertices

    def _create(self) -> None:
        self._boxes.create()
        self.layer.events.data.connect(self._edited)
        self.layer.events.features.connect(self._edited)
        self.layer.events.mode.connect(self._mode_changed)
        self.layer.selected_data.events.items_changed.connect(self._clicked)
        self.layer.mouse_drag_callbacks.append(self._hold_still)
        self.layer.mode = self.resting_mode

    def _draw_outcomes(self, shown: Shown | None) -> None:
        drawn = []
        for one in self.outcomes.get(shown.entry.key, []) if shown else []:
            if one.box.frame == self._frame:
                text = f"{OUTCOME_SIGNS[one.kind]} {one.kind}" + (f", IoU {one.iou:.2f}" if one.iou else "")
                drawn.append(Drawn(one.truth or one.box, text, OUTCOME_COLOURS[one.kind]))
                drawn += [Drawn(one.box, "", OUTCOME_COLOURS[one.kind])] if one.kind == "matched" else []
        if shown and drawn and not self._scores.present:
            self._scores.create()
            self._canvas.viewer.layers.selection.active = self.layer
        if self._scores.present:
            self._scores.draw(drawn)
            self._scores.layer.editable = False

    def _mode_changed(self) -> None:
        self.tool_changed.emit(str(self.layer.mode))

    def _hold_still(self, layer: Any, event: Any) -> Iterator[None]:
        """A result that arrives during a drag must not take the box out of the reader's hand."""
        self._dragging = True
        try:
            yield
            while event.type == "mouse_move":
                yield
        finally:
            self._dragging = False
            self._draw_soon()

    def selected_items(self) -> list[Item]:
        chosen = self.layer.selected_data if self._boxes.present else ()
        return [self._items[at] for at in sorted(chosen) if at < len(self._items)]

    def _clicked(self) -> None:
        if not self._updating and self._dragging and self.layer.mode == "select":
            self._session.select(next(iter(self.selected_items()), None))

    def _edited(self, event: Any) -> None:
        """Compare the layer with what was drawn. A new or pasted shape repeats the number of an earlier one."""
        review, shown = self._session.review, self._shown
        pasted = event.type == "features"  # the only event that pasting gives
        finished = (
            not self._dragging and self._boxes.as_drawn
            if pasted
            else str(event.action) in ("added", "changed", "removed")
        )
        if self._updating or not finished:
            return
        if self._frame is None:
            self._boxes.forget()
            self._draw_soon()
            return
        gone, drawn = dict(enumerate(self._items)), []
        changes: dict[Item, Box | None] = {}
        layer = self.layer
        for vertices, kind, row in zip(layer.data, layer.shape_type, layer.features.itertuples(), strict=True):
            box = box_around(self._to_frame(vertices), row.label if pasted else self._session.label, self._frame)
            if kind == "line":
                self.line_drawn.emit(math.dist(*vertices))
                self._boxes.forget()
            elif item := gone.pop(row.number, None):
                if not np.allclose(box.corners, item.box.corners, rtol=1e-6, atol=0.02):
                    changes[item] = replace(box, label=item.box.label)
            else:
                self._boxes.forget()
                drawn += [box] if min(box.width, box.height) >= SMALLEST_DRAWN else []
        changes |= dict.fromkeys(gone.values())
        if review and shown and (changes or drawn):
            self._boxes.forget()
            with self._session.guarded():
                before = review.marks(shown.entry)
                review.edit(shown.entry, changes, drawn)
                self._session.select(next((mark for mark in review.marks(shown.entry) if mark not in before), None))
        self._draw_soon()
