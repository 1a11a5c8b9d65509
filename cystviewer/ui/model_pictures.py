"""The chosen model's result for the image on screen, and its pictures over that image."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from cystviewer.core import Image, Result
from cystviewer.core.segment import Extent
from cystviewer.study.entry import Entry
from cystviewer.study.suggestions import latest_run, stored_result
from cystviewer.ui.layer_data import colour_scale, result_layer
from cystviewer.ui.loading import Shown
from cystviewer.ui.session import Session
from cystviewer.ui.study_layers import SOURCE, StudyLayers, assign
from cystviewer.ui.view import View
from cystviewer.ui.workers import Worker


class ModelPictures(QObject):
    result_changed = Signal(object)

    def __init__(self, session: Session, view: View, layers: StudyLayers) -> None:
        super().__init__(session)
        self._session, self._view, self._layers = session, view, layers
        self.wanted = False
        self.are_current: Callable[[Entry], bool] = lambda entry: True
        """False once what they were made from has changed."""
        self._worker = Worker(self, "results")
        self._run: object = None
        self._result: Result | None = None
        self._scales: dict[str, dict[str, Any]] = {}
        self._wipe = 0.5
        session.work_changed.connect(self.check)

    def put_away(self) -> None:
        """Before another image or plane. A layer that can serve again is only hidden."""
        view, self._result = self._view, None
        for key, layer in self._layers.pictures.items():
            if view.shown and tuple(map(str, layer.units)) == view.placement["units"]:
                layer.visible = False
            else:
                self._layers.remove(key)

    def _latest_run(self) -> object:
        review, shown = self._session.review, self._session.shown
        return latest_run(shown.entry, self._session.model) if shown and review and not review.blind_to_models else None

    def check(self) -> None:
        """For a new run, or an edit that has outdated this one."""
        if (shown := self._session.shown) and self._latest_run() is not self._run:
            self.load()
        elif shown and self._result and bool(self._layers.pictures) != self._may_show(shown):
            self.draw()

    def load(self) -> None:
        shown, model, self._run = self._session.shown, self._session.model, self._latest_run()
        if shown and self._run:
            self._worker.submit(
                partial(stored_result, shown.entry, model), partial(self._take, shown), self._session.report
            )
        else:
            self._take(shown, None)

    def _take(self, shown: Shown | None, result: Result | None) -> None:
        if shown is self._session.shown:
            self._result = result
            self._scales = {name: colour_scale(one) for name, one in result.images.items()} if result else {}
            self.draw()
            self.result_changed.emit(result)

    def _may_show(self, shown: Shown) -> bool:
        return bool(self.wanted and self._result and self._result.images and self.are_current(shown.entry))

    def draw(self) -> None:
        unused, shown, mapped = self._layers.pictures, self._view.shown, list[str]()
        if shown and self._result and self._may_show(shown) and (source := self._layers.get(SOURCE)):
            for name, picture in self._result.images.items():
                if picture.shape[0] != shown.image.shape[0]:
                    continue  # it does not say which slice it belongs to
                cut, scale = shown.stack or picture.shape == shown.image.shape, self._scales[name]
                data, properties = result_layer(self._on_slice(picture, shown) if cut else picture, source)
                layer = self._layers.put(key := f"result {name}", data, properties | scale | {"name": name})
                assign(layer.colorbar, {"visible": bool(scale), "position": "top_right", "font_size": 9})
                mapped += [name] * bool(scale)
                unused.pop(key, None)
        for key in unused:
            self._layers.remove(key)
        self._view.name_maps(mapped)

    def _on_slice(self, picture: Image, shown: Shown) -> Image:
        """A model's picture of a stack, cut as the image is. One of its very shape shares the screen with it."""

        def read(extent: Extent) -> np.ndarray:
            grids = zip(extent, (0, *picture.offset), (1, *picture.scale), picture.shape, strict=False)
            places = [
                ((np.arange(side.start, side.stop) + 0.5 - offset) / scale, size) for side, offset, scale, size in grids
            ]
            values = picture.pixels[np.ix_(*(at.astype(int).clip(0, size - 1) for at, size in places))]
            for axis, (at, size) in enumerate(places):
                outside = (at <= -0.5) | (at >= size + 0.5)  # a coarse picture can end half its pixel short
                values.swapaxes(0, axis)[outside] = np.nan if values.dtype.kind == "f" else 0
            return values

        values, alike = self._view.plane.cut(read, self._view.index), picture.shape == shown.image.shape
        if not (alike and (before := self._view.pixels()).shape == values.shape):
            return Image.from_array(values[None], rgb=picture.rgb, name=picture.name)
        line, values = round(self._wipe * values.shape[1]), values.astype(np.result_type(values, before))
        values[:, :line] = before[:, :line]
        values[:, line : line + (line > 0) * (1 + values.shape[1] // 500)] = before.max()
        return Image.from_array(
            values[None], rgb=picture.rgb, name=picture.name, window=self._view.limits, inverted=shown.image.inverted
        )

    def set_wipe(self, share: float) -> None:
        self._wipe = share
        self.draw()
