"""The image on screen, and the model's pictures over it."""

import textwrap
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QApplication

from cystviewer.core import Box, Image, Result
from cystviewer.core.image import ArraySource
from cystviewer.core.segment import Extent
from cystviewer.study.entry import Entry
from cystviewer.study.suggestions import latest_run, stored_result
from cystviewer.ui.layer_data import colour_scale, image_layer, placement, result_layer
from cystviewer.ui.loading import Shown
from cystviewer.ui.session import Session
from cystviewer.ui.slide_levels import large_levels
from cystviewer.ui.view import View
from cystviewer.ui.workers import Throttle, Worker

LEGIBLE_PX = 15
OURS = "cystviewer review"
"""In the metadata of each layer that belongs to the study on screen."""


class Canvas(QObject):
    """Layers are kept and their data swapped, which is several times faster than adding them anew."""

    image_coming = Signal()
    """Other layers take its units first, since napari warns while any two disagree."""
    image_changed = Signal()
    result_changed = Signal(object)

    def __init__(self, viewer: ViewerModel, session: Session) -> None:
        super().__init__(session)
        self.viewer, self._session = viewer, session
        self.shows_pictures = False
        self._layers: dict[str, Any] = {}
        self._target: tuple[Entry, Box | int] | None = None
        self._worker = Worker(self, "results")
        self.view = View(session)
        self._result: Result | None = None
        self._scales: dict[str, dict[str, Any]] = {}
        self._fitted: Any = None
        self._wipe = 0.5
        self._complete = self._putting = self._on_scan = False
        self._filling = Throttle(self, 150, self._show_slice)
        session.shown_changed.connect(self._begin)
        session.frames_arrived.connect(self._frames_arrived)
        self.view.plane_changed.connect(self.show_image)
        self.view.slice_changed.connect(self._show_slice)
        self.view.window_changed.connect(self._set_window)
        session.work_changed.connect(self._work_changed)
        session.study_changed.connect(self._hide_others)
        session.selection_changed.connect(self._follow_on_slide)
        self._run: object = None

    @property
    def image_layer(self) -> Layer | None:
        return layer if (layer := self._layers.get("image")) in self.viewer.layers else None

    def _hide_others(self) -> None:
        """The study's boxes must not appear over another picture."""
        if others := [layer for layer in self.viewer.layers if layer.visible and OURS not in layer.metadata]:
            for layer in others:
                layer.visible = False
            self._session.say("Your other layers are hidden, so that they do not cover the study.")

    def _begin(self) -> None:
        self.view.show(self._session.shown)
        self._result = None
        self.show_image()
        self._follow_on_slide()

    def _show_slice(self) -> None:
        if self.view.shown and self.view.shown.stack:
            self._put_image(self.view.shown)
            if self._result and self._result.images:
                self._put_results()

    def _frames_arrived(self, shown: Shown) -> None:
        if shown.stack and (self.view.frame is None or (not self._complete and shown.stack.loaded[self.view.index])):
            self._filling.ask()

    def _put_image(self, shown: Shown) -> None:
        levels = shown.pixels if isinstance(shown.pixels, list) else [self.view.pixels()[None]]
        flat = replace(shown.image, source=ArraySource(levels[0], has_channels=True)) if shown.stack else shown.image
        data, properties = image_layer(flat, levels, self.view.limits)
        if shown.image.is_slide and not shown.stack:
            data = [*large_levels(shown.image, levels[0]), *(data if isinstance(data, list) else [data])]
            properties |= placement(shown.image) | {"translate": (0, 0), "multiscale": True}
        if shown.stack:
            self._complete = self.view.frame is not None and bool(shown.stack.loaded[self.view.index])
            properties["scale"] = (*properties["scale"][:-2], *self.view.placement["scale"])
        smooth = "linear" if shown.image.is_scan else "nearest"
        self._put("image", ImageLayer, data, properties | {"name": "image", "interpolation2d": smooth})

    def _set_window(self) -> None:
        if layer := self.image_layer:
            layer.contrast_limits = self.view.limits
            self._put_results()

    def _window_was_set(self) -> None:
        """With napari's own slider."""
        if (layer := self.image_layer) and not self._putting and tuple(layer.contrast_limits) != self.view.limits:
            self.view.set_limits(tuple(layer.contrast_limits))

    def show_image(self) -> None:
        shown = self._session.shown
        self._keep_only({"image"} if shown else set())
        if shown:
            self.image_coming.emit()
            self._put_image(shown)
        self.image_changed.emit()
        if (on_scan := bool(shown and shown.image.is_scan)) != self._on_scan:  # a white surround would dazzle
            self._on_scan, self.viewer.canvas.background_color_override = on_scan, "black" if on_scan else None
        overlays, entry = self.viewer.canvas.overlays, self._session.entry
        measurable = bool(shown) and self.viewer.layers.extent.units is not None  # the layers agree on their units
        assign(overlays.scale_bar, {"visible": measurable, "font_size": 9, "box_color": (0, 0, 0, 0.5)})
        fault = f"{entry.name} {entry.error}" if entry and entry.error and not shown else ""
        assign(overlays.text, {"visible": bool(fault), "text": textwrap.fill(fault, 70)})
        if shown:
            self._aim(shown)
        self.show_result()

    def look_at(self, entry: Entry, place: Box | int) -> None:
        """Go to that image, and to a frame of it, or to a box with some of its surroundings."""
        self._target = entry, place
        self._session.go(entry)
        if (shown := self._session.shown) and shown.entry is entry:
            self._aim(shown)

    def _follow_on_slide(self) -> None:
        """A suggestion on a whole slide is too small to judge until the view goes to it."""
        shown, (entry, item) = self._session.shown, self._session.selected or (None, None)
        if shown and item and shown.entry is entry and shown.image.is_slide and not QApplication.mouseButtons().value:
            camera, scale = self.viewer.scene.camera, np.array(self.view.placement["scale"])
            away = np.abs(item.box.centre[::-1] * scale - camera.center[-2:]) * camera.zoom
            if (away > np.divide(self.viewer.canvas.size, 2)).any() or item.box.width * scale[
                1
            ] * camera.zoom < LEGIBLE_PX:
                self._target = entry, item.box
                self._aim(shown)

    def _aim(self, shown: Shown) -> None:
        """At the box that was asked for, or else at the whole slice."""
        (entry, place), self._target = self._target or (None, None), None
        box = place if entry is shown.entry and isinstance(place, Box) else None
        if entry is shown.entry and place is not None:
            self.view.show_frame(place.frame if isinstance(place, Box) else place)
        span, scale = np.array(self.view.plane.shape) * 1.02, self.view.placement["scale"]
        centre = (np.array(self.view.plane.shape) - 1) / 2
        if box:
            centre = self.view.plane.to_view([box.frame, *np.subtract(box.centre[::-1], 0.5)])[1:]
            span = np.minimum(span, 3 * max(box.width, box.height, 10))
        camera, zoom = self.viewer.scene.camera, float(np.min(self.viewer.canvas.size / (span * scale)))
        if not np.allclose((*camera.center[-2:], camera.zoom), (*centre * scale, zoom)):
            camera.center, camera.zoom = centre * scale, zoom
        self._fitted = None if box else camera.center

    def refit(self) -> None:
        """After the canvas has changed its size, unless the user has moved the image."""
        camera = self.viewer.scene.camera
        if self.view.shown and self._fitted is not None and np.allclose(camera.center, self._fitted, atol=1e-3):
            self._aim(self.view.shown)

    def _put(self, name: str, kind: type[Layer], data: Any, properties: dict[str, Any]) -> None:
        layer: Any = self._layers.get(name)
        fixed: dict[str, Any] = {key: properties[key] for key in ("rgb", "multiscale") if key in properties}
        fixed["ndim"] = len(properties["scale"])
        if layer in self.viewer.layers and all(getattr(layer, key) == value for key, value in fixed.items()):
            self._putting = True
            try:
                layer.data = data
                assign(layer, properties | {"visible": True})
            finally:
                self._putting = False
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
        if name == "image":
            layer.events.contrast_limits.connect(self._window_was_set)
        self.viewer.layers.insert(place, layer)
        if selection:
            self.viewer.layers.selection.active = selection

    def _latest_run(self) -> object:
        review, shown = self._session.review, self._session.shown
        return latest_run(shown.entry, self._session.model) if shown and review and not review.blind_to_models else None

    def _work_changed(self) -> None:
        if self._session.shown and self._latest_run() is not self._run:
            self.show_result()

    def show_result(self) -> None:
        shown, model, self._run = self._session.shown, self._session.model, self._latest_run()
        if shown and self._run:
            self._worker.submit(
                partial(stored_result, shown.entry, model), partial(self._overlay, shown), self._session.report
            )
        else:
            self._overlay(shown, None)

    def _overlay(self, shown: Shown | None, result: Result | None) -> None:
        if shown is self._session.shown:
            self._result = result
            self._scales = {name: colour_scale(one) for name, one in result.images.items()} if result else {}
            self._put_results()
            self.result_changed.emit(result)

    def _put_results(self) -> None:
        wanted, shown = {"image"}, self.view.shown
        if shown and self._result and self.shows_pictures and (source := self.image_layer):
            for name, picture in self._result.images.items():
                if picture.shape[0] != shown.image.shape[0]:
                    continue  # it does not say which slice it belongs to
                cut = shown.stack or picture.shape == shown.image.shape
                data, properties = result_layer(self._on_slice(picture, shown) if cut else picture, source)
                scale = self._scales[name]
                self._put(f"result {name}", ImageLayer, data, properties | scale | {"name": name})
                assign(self._layers[f"result {name}"].colorbar, {"visible": bool(scale), "position": "bottom_right"})
                wanted.add(f"result {name}")
        self._keep_only(wanted)

    def _on_slice(self, picture: Image, shown: Shown) -> Image:
        """A model's picture of a stack, cut as the image is. One of its very shape shares the screen with it."""

        def read(extent: Extent) -> np.ndarray:
            grids = zip(extent, (0, *picture.offset), (1, *picture.scale), picture.shape, strict=False)
            places = [
                ((np.arange(side.start, side.stop) + 0.5 - offset) / scale, size) for side, offset, scale, size in grids
            ]
            values = picture.pixels[np.ix_(*(at.astype(int).clip(0, size - 1) for at, size in places))]
            for axis, (at, size) in enumerate(places):
                values.swapaxes(0, axis)[(at < -0.5) | (at > size + 0.5)] = np.nan if values.dtype.kind == "f" else 0
            return values

        values, alike = self.view.plane.cut(read, self.view.index), picture.shape == shown.image.shape
        if not (alike and (before := self.view.pixels()).shape == values.shape):
            return Image.from_array(values[None], rgb=picture.rgb, name=picture.name)
        line, values = round(self._wipe * values.shape[1]), values.astype(np.result_type(values, before))
        values[:, :line] = before[:, :line]
        values[:, line : line + (line > 0) * (1 + values.shape[1] // 500)] = before.max()
        return Image.from_array(
            values[None], rgb=picture.rgb, name=picture.name, window=self.view.limits, inverted=shown.image.inverted
        )

    def set_wipe(self, share: float) -> None:
        self._wipe = share
        self._put_results()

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
