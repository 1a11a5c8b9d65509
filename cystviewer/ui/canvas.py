"""The image on screen, and the model's pictures and masks over it."""

import textwrap
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer
from qtpy.QtCore import QObject, Signal

from cystviewer.core import Box, Result
from cystviewer.study.entry import Entry
from cystviewer.study.suggestions import latest_run, stored_result
from cystviewer.ui.layer_data import grid_of, image_layer, label_array, placement, result_layer
from cystviewer.ui.loading import Shown
from cystviewer.ui.session import Session
from cystviewer.ui.workers import Worker

OURS = "cystviewer review"
"""In the metadata of each layer that belongs to the study on screen."""


class Canvas(QObject):
    """Layers are kept and their data swapped, which is several times faster than adding them anew."""

    image_coming = Signal(object)
    """Other layers take its units first, since napari warns while any two disagree."""
    image_changed = Signal()
    result_changed = Signal(object)

    def __init__(self, viewer: ViewerModel, session: Session) -> None:
        super().__init__(session)
        self.viewer, self._session = viewer, session
        self.shows_pictures = False
        self._layers: dict[str, Any] = {}
        self._target: tuple[Entry, Box] | None = None
        self._worker = Worker(self, "results")
        session.shown_changed.connect(self.show_image)
        session.work_changed.connect(self._work_changed)
        session.study_changed.connect(self._hide_others)
        self._run: object = None

    @property
    def image_layer(self) -> Layer | None:
        return layer if (layer := self._layers.get("image")) in self.viewer.layers else None

    @property
    def frame(self) -> int:
        shown = self._session.shown
        if not shown or shown.image.shape[0] == 1 or self.viewer.dims.ndim < 3:
            return 0
        return int(np.clip(round(self.viewer.dims.point[-3]), 0, shown.image.shape[0] - 1))

    def show_frame(self, frame: int) -> None:
        if frame != self.frame:
            self.viewer.dims.set_point(-3, frame)

    def _hide_others(self) -> None:
        """The study's boxes must not appear over another picture."""
        if others := [layer for layer in self.viewer.layers if layer.visible and OURS not in layer.metadata]:
            for layer in others:
                layer.visible = False
            self._session.say("Your other layers are hidden, so that they do not cover the study.")

    def show_image(self) -> None:
        shown = self._session.shown
        self._keep_only({"image"} if shown else set())
        if shown:
            self.image_coming.emit(shown)
            data, properties = image_layer(shown.image, shown.pixels)
            self._put("image", ImageLayer, data, properties | {"name": "image"})
        self.image_changed.emit()
        overlays, entry = self.viewer.canvas.overlays, self._session.entry
        measurable = bool(shown) and self.viewer.layers.extent.units is not None  # the layers agree on their units
        assign(overlays.scale_bar, {"visible": measurable, "font_size": 9, "box_color": (0, 0, 0, 0.5)})
        fault = f"{entry.name} {entry.error}" if entry and entry.error and not shown else ""
        assign(overlays.text, {"visible": bool(fault), "text": textwrap.fill(fault, 70)})
        if shown:
            self._aim(shown)
        self.show_result()

    def look_at(self, entry: Entry, box: Box) -> None:
        """Go to that image, and centre the box with some of its surroundings."""
        self._target = entry, box
        self._session.go(entry)
        if (shown := self._session.shown) and shown.entry is entry:
            self._aim(shown)

    def _aim(self, shown: Shown) -> None:
        """At the box that was asked for, or else at the whole image."""
        (entry, box), self._target = self._target or (None, None), None
        _, rows, cols, _ = shown.image.shape
        centre, span = (cols / 2, rows / 2), np.array([rows, cols]) * 1.02
        if box and entry is shown.entry:
            self.show_frame(box.frame)
            centre, span = box.centre, np.minimum(span, 3 * max(box.width, box.height, 10))
        scale = placement(shown.image)["scale"]
        camera, middle = self.viewer.scene.camera, (np.array(centre[::-1]) - 0.5) * scale
        zoom = float(np.min(self.viewer.canvas.size / (span * scale)))
        if not np.allclose((*camera.center[-2:], camera.zoom), (*middle, zoom)):
            camera.center, camera.zoom = middle, zoom

    def _put(self, name: str, kind: type[Layer], data: Any, properties: dict[str, Any]) -> None:
        layer: Any = self._layers.get(name)
        fixed: dict[str, Any] = {key: properties[key] for key in ("rgb", "multiscale") if key in properties}
        fixed["ndim"] = len(properties["scale"])
        if layer in self.viewer.layers and all(getattr(layer, key) == value for key, value in fixed.items()):
            layer.data = data
            assign(layer, properties | {"visible": True})
            return
        if name == "image":
            place = next(
                (at for at, one in enumerate(self.viewer.layers) if OURS in one.metadata), len(self.viewer.layers)
            )
        else:
            place = self.viewer.layers.index(self.image_layer) + 1
        if layer in self.viewer.layers:
            self.viewer.layers.remove(layer)
        selection = self.viewer.layers.selection.active
        self._layers[name] = layer = kind(data, **properties, metadata={OURS: True})
        layer.editable = False
        self.viewer.layers.insert(place, layer)
        if selection:
            self.viewer.layers.selection.active = selection

    def _work_changed(self) -> None:
        shown = self._session.shown
        if shown and latest_run(shown.entry, self._session.model) is not self._run:
            self.show_result()

    def show_result(self) -> None:
        shown, model = self._session.shown, self._session.model
        self._run = latest_run(shown.entry, model) if shown else None
        if shown and self._run:
            self._worker.submit(
                partial(stored_result, shown.entry, model), partial(self._overlay, shown), self._session.report
            )
        else:
            self._overlay(shown, None)

    def _overlay(self, shown: Shown | None, result: Result | None) -> None:
        if shown is not self._session.shown:
            return
        wanted = {"image"}
        if result and (source := self.image_layer):
            for name, picture in result.images.items() if self.shows_pictures else ():
                data, properties = result_layer(picture, source)
                self._put(f"result {name}", ImageLayer, data, properties | {"name": name})
                wanted.add(f"result {name}")
            if result.segments:
                labels = label_array(result.segments, source.ndim)
                self._put("masks", Labels, labels, {"name": "suggested masks"} | grid_of(source))
                wanted.add("masks")
        self._keep_only(wanted)
        self.result_changed.emit(result)

    def _keep_only(self, names: set[str]) -> None:
        for name, layer in self._layers.items():
            if name not in names and layer in self.viewer.layers:
                self.viewer.layers.remove(layer)


def assign(layer: Any, properties: dict[str, Any]) -> None:
    """Set only those that differ, since each setter of a layer or overlay redraws it."""
    for name, value in properties.items():
        now = getattr(layer, name)
        if name == "units":
            differs = list(map(str, now)) != list(map(str, value))
        elif name == "colormap":
            differs = now.name != getattr(value, "name", value)
        elif name == "affine":
            differs = not np.array_equal(now.affine_matrix, value.affine_matrix)
        else:
            differs = not np.array_equal(now, value)
        if differs:
            setattr(layer, name, value)
