"""Boxes with their captions, drawn in a Shapes layer."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Shapes

from cystviewer.core import Box
from cystviewer.ui.canvas import Canvas
from cystviewer.ui.layer_data import MINE, SUGGESTED, rectangle
from cystviewer.ui.study_layers import OURS, assign

LINE_PX = 2
"""On the screen, at any zoom."""


class Drawn(NamedTuple):
    box: Box
    text: str
    colour: str
    stressed: bool = False


class BoxShapes:
    """One Shapes layer. Removing and adding one that has text can crash napari, so its data is swapped."""

    def __init__(self, canvas: Canvas, name: str, anchor: str) -> None:
        self._viewer, self._view, self._name, self._anchor = canvas.viewer, canvas.view, name, anchor
        self.layer: Any = None
        self._drawn: object = None
        self._weights: list[int] = []
        self._fitted = 0.0

    @property
    def present(self) -> bool:
        return self.layer in self._viewer.layers

    @property
    def as_drawn(self) -> bool:
        """No edit has been taken from the layer since it was drawn."""
        return self._drawn is not None

    def create(self) -> None:
        text = {"string": "{text}", "anchor": self._anchor, "size": 9, "color": MINE}
        self.layer = Shapes(
            name=self._name,
            features=_features([]),
            text=text,
            face_color="transparent",
            opacity=1,
            edge_color=MINE,
            **self._view.placement,
        )
        self.layer.metadata[OURS] = True
        self._viewer.layers.append(self.layer)
        _keep_shaders(self._viewer, self.layer)
        self.forget()

    def place(self) -> None:
        if self.present:
            assign(self.layer, self._view.placement)

    def forget(self) -> None:
        """The layer no longer holds what was last drawn."""
        self._drawn = None

    @property
    def _width(self) -> float:
        """napari counts it in pixels of the image. It goes in steps, so that a slight zoom redraws nothing."""
        width = LINE_PX / self._viewer.scene.camera.zoom / self.layer.scale[-1]
        return float(2 ** (np.round(2 * np.log2(width)) / 2))

    def fit_lines(self) -> None:
        """To the zoom."""
        if self.present and self.as_drawn and (width := self._width) != self._fitted:
            self._fitted = width
            with self.layer.block_thumbnail_update():
                self.layer.edge_width = [width * weight for weight in self._weights]
            if not self.layer.selected_data:  # whose width this would set too
                self.layer.current_edge_width = width

    def draw(self, drawn: Sequence[Drawn]) -> None:
        layer, width = self.layer, self._width
        turned = [
            self._view.plane.to_view(np.insert(rectangle(one.box), 0, one.box.frame, axis=1))[:, 1:] for one in drawn
        ]
        if (state := (drawn, [one.tolist() for one in turned])) == self._drawn:
            return
        self._drawn, self._weights, self._fitted = state, [1 + one.stressed for one in drawn], width
        layer.selected_data = set()
        # Each of these setters would redraw the layer, so their events are held back and it is redrawn once.
        with layer.block_thumbnail_update(), layer.events.blocker_all(), layer.text.events.blocker_all():
            layer.text.color = MINE
            layer.data = [(_from_top_left(one), "rectangle") for one in turned]
            layer.features = _features(drawn)
            if drawn:
                colours = [one.colour for one in drawn]
                layer.edge_color = colours
                layer.edge_width = [width * weight for weight in self._weights]
                layer.text.color = {"array": colours, "default": MINE}
        layer.events.set_data()
        layer.events.highlight()
        assign(layer, {"current_edge_width": width})


def _keep_shaders(viewer: Any, layer: Shapes) -> None:
    """vispy makes a mesh's colour function anew with each change of its data, and then compiles its shader again.

    That took a quarter of the time to the next field. These meshes never use a colour map, so one function serves.
    """
    with suppress(AttributeError):  # the names are private, and all works without this
        node = viewer.window._qt_viewer.canvas.layer_to_visual[layer].node
        for mesh in (node.shape_faces, node.shape_highlights):
            kept = mesh._build_color_transform(np.zeros(4))
            mesh._build_color_transform = lambda colours, kept=kept: kept


def _from_top_left(corners: np.ndarray) -> np.ndarray:
    (top, left), (bottom, right) = corners.min(axis=0), corners.max(axis=0)
    return np.array([(top, left), (bottom, left), (bottom, right), (top, right)])


def _features(drawn: Sequence[Drawn]) -> dict[str, np.ndarray]:
    return {
        "number": np.arange(len(drawn)),
        "label": np.array([one.box.label for one in drawn], object),
        "text": np.array([one.text for one in drawn], object),
        "suggested": np.array([one.colour == SUGGESTED for one in drawn], bool),
    }
