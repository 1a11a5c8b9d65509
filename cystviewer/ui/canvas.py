"""The image on screen, and where the camera looks."""

import textwrap
from dataclasses import replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QApplication

from cystviewer.core import Box
from cystviewer.core.image import ArraySource
from cystviewer.study.entry import Entry
from cystviewer.ui.layer_data import image_layer, placement
from cystviewer.ui.loading import Shown
from cystviewer.ui.model_pictures import ModelPictures
from cystviewer.ui.session import Session
from cystviewer.ui.slide_levels import large_levels
from cystviewer.ui.study_layers import OURS, SOURCE, StudyLayers, assign
from cystviewer.ui.view import View
from cystviewer.ui.workers import Throttle

LEGIBLE_PX = 15


class Canvas(QObject):
    image_coming = Signal()
    """Other layers take its units first, since napari warns while any two disagree."""
    image_changed = Signal()

    def __init__(self, viewer: ViewerModel, session: Session) -> None:
        super().__init__(session)
        self.viewer, self._session = viewer, session
        self.view, self._layers = View(session), StudyLayers(viewer)
        self.pictures = ModelPictures(session, self.view, self._layers)
        self._target: tuple[Entry, Box | int] | None = None
        self._fitted: Any = None
        self._complete = self._putting = self._on_scan = False
        self._filling = Throttle(self, 150, self._show_slice)
        session.shown_changed.connect(self._begin)
        session.frames_arrived.connect(self._frames_arrived)
        self.view.plane_changed.connect(self.show_image)
        self.view.slice_changed.connect(self._show_slice)
        self.view.window_changed.connect(self._set_window)
        session.study_changed.connect(self._hide_others)
        session.selection_changed.connect(self._follow_on_slide)

    @property
    def image_layer(self) -> Layer | None:
        return self._layers.get(SOURCE)

    def _hide_others(self) -> None:
        """The study's boxes must not appear over another picture."""
        if others := [layer for layer in self.viewer.layers if layer.visible and OURS not in layer.metadata]:
            for layer in others:
                layer.visible = False
            self._session.say("Your other layers are hidden, so that they do not cover the study.")

    def _begin(self) -> None:
        self.view.show(self._session.shown)
        self.show_image()
        self._follow_on_slide()

    def _show_slice(self) -> None:
        if self.view.shown and self.view.shown.stack:
            self._put_image(self.view.shown)
            if self._layers.pictures:
                self.pictures.draw()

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
        self._putting = True
        try:
            layer = self._layers.put(SOURCE, data, properties | {"name": SOURCE, "interpolation2d": smooth})
        finally:
            self._putting = False
        layer.events.contrast_limits.connect(self._window_was_set)  # napari connects it once

    def _set_window(self) -> None:
        if layer := self.image_layer:
            layer.contrast_limits = self.view.limits
            self.pictures.draw()

    def _window_was_set(self) -> None:
        """With napari's own slider."""
        if (layer := self.image_layer) and not self._putting and tuple(layer.contrast_limits) != self.view.limits:
            self.view.set_limits(tuple(layer.contrast_limits))

    def show_image(self) -> None:
        shown = self._session.shown
        self.pictures.put_away()
        if shown:
            self.image_coming.emit()
            self._put_image(shown)
            self._aim(shown)
        else:
            self._layers.remove(SOURCE)
        self.image_changed.emit()
        if (on_scan := bool(shown and shown.image.is_scan)) != self._on_scan:  # a white surround would dazzle
            self._on_scan, self.viewer.canvas.background_color_override = on_scan, "black" if on_scan else None
        overlays, entry = self.viewer.canvas.overlays, self._session.entry
        calibrated = bool(shown and shown.image.spacing_mm[2])
        measurable = calibrated and self.viewer.layers.extent.units is not None  # the layers agree on their units
        assign(overlays.scale_bar, {"visible": measurable, "font_size": 9, "box_color": (0, 0, 0, 0.5)})
        fault = f"{entry.name} {entry.error}" if entry and entry.error and not shown else ""
        assign(overlays.text, {"visible": bool(fault), "text": textwrap.fill(fault, 60), "position": "top_center"})
        self.pictures.load()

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
            too_small = item.box.width * scale[1] * camera.zoom < LEGIBLE_PX
            if too_small or (away > np.divide(self.viewer.canvas.size, 2)).any():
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
