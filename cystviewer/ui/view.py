"""Which slice of the image is on screen, and in which window of values."""

from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import ArrayLike
from qtpy.QtCore import QObject, Signal

from cystviewer.analysis.display import display_range, value_range
from cystviewer.analysis.planes import Plane, planes_of
from cystviewer.study.entry import Entry
from cystviewer.ui.layer_data import placement
from cystviewer.ui.loading import Shown


class View(QObject):
    """napari cannot slice a tilted or unevenly spaced layer, so it is given one slice at a time."""

    plane_changed = Signal()
    slice_changed = Signal()
    window_changed = Signal()
    maps_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.shown: Shown | None = None
        self.planes: list[Plane] = []
        self.index = 0
        self.limits = self.own_limits = (0.0, 255.0)
        self.pointer: np.ndarray | None = None
        """The (y, x) under the mouse, while it is over the image."""
        self.maps: list[str] = []
        """The names of those that lie over the slice."""
        self._plane = 0
        self._windows: LRUCache[Entry, tuple[float, float]] = LRUCache(200)
        self._middle = np.zeros(3)
        """The voxel that all three planes go through."""

    def show(self, shown: Shown | None) -> None:
        """It signals nothing, as the canvas is about to draw all."""
        if self.shown and self.shown.image.is_scan:
            self._windows[self.shown.entry] = self.limits
        self.shown, self._plane, self.pointer = shown, 0, None
        self.planes = planes_of(shown.image) if shown else []
        if shown:
            stack = shown.stack
            self.index = stack.focus if stack else 0
            self._middle = np.array([self.index, *np.floor_divide(shown.image.shape[1:3], 2)], float)
            if isinstance(shown.pixels, list):
                self.own_limits = value_range(shown.pixels[0])
            elif shown.image.is_scan:
                self.own_limits = display_range(shown.image, shown.pixels.voxels[self.index])
            else:
                self.own_limits = value_range(shown.pixels.voxels)
            self.limits = self._windows.get(shown.entry, self.own_limits)

    @property
    def plane(self) -> Plane:
        return self.planes[self._plane]

    @property
    def frame(self) -> int | None:
        """None in a view across the frames."""
        return self.index if self.planes and self.plane.axis == 0 else None

    @property
    def placement(self) -> dict[str, Any]:
        """The scale and units of a layer on the slice."""
        assert self.shown
        place = placement(self.shown.image)
        return place | {"scale": self.plane.spacing} if self.shown.image.geometry else place

    def pixels(self) -> np.ndarray:
        """The slice as (rows, cols, channels). Frames that are not read yet are blank."""
        assert self.shown
        if isinstance(self.shown.pixels, list):
            return self.shown.pixels[0][0]
        stack, kind = self.shown.pixels, self.shown.pixels.voxels.dtype
        darkest = self.own_limits[self.shown.image.inverted] if self.shown.image.unit != "HU" else -1000
        blank = np.clip(darkest, np.iinfo(kind).min, np.iinfo(kind).max) if kind.kind in "iu" else darkest

        def read(extent: tuple[slice, ...]) -> np.ndarray:
            there = stack.loaded[extent[0], None, None, None]
            return stack.voxels[extent] if there.all() else np.where(there, stack.voxels[extent], kind.type(blank))

        return self.plane.cut(read, self.index, blank)

    def voxel_at(self, point: ArrayLike) -> tuple[int, int, int] | None:
        """None outside the image."""
        assert self.shown
        frame, row, col = voxel = np.floor(self.plane.to_voxel(self.index, point) + 0.5).astype(int).tolist()
        return (
            (frame, row, col)
            if all(0 <= at < size for at, size in zip(voxel, self.shown.image.shape, strict=False))
            else None
        )

    def set_index(self, index: int) -> None:
        if self.shown and (index := int(np.clip(index, 0, self.plane.count - 1))) != self.index:
            self.index = index
            if self.shown.stack and self.frame is not None:
                self.shown.stack.focus = index
            self.slice_changed.emit()

    def set_plane(self, name: str) -> None:
        """Through the voxel under the mouse, or else the one that was last gone to."""
        if (at := next((at for at, plane in enumerate(self.planes) if plane.name == name), self._plane)) != self._plane:
            pointed = self.pointer is not None and self.voxel_at(self.pointer)
            middle = pointed or self.plane.to_voxel(self.index, self.plane.to_view(self._middle)[1:])
            self._plane, self._middle, self.pointer = at, np.array(middle, float), None
            self.index = int(np.clip(round(self.plane.to_view(self._middle)[0]), 0, self.plane.count - 1))
            self.plane_changed.emit()

    def go_to(self, voxel: ArrayLike) -> None:
        self.keep(voxel)
        self.set_index(round(self.plane.to_view(self._middle)[0]))

    def keep(self, voxel: ArrayLike) -> None:
        """The other planes will go through it."""
        self._middle = np.array(voxel, float)

    def show_frame(self, frame: int) -> None:
        if self.planes:
            self.set_plane(self.planes[0].name)
            self.set_index(frame)

    def name_maps(self, names: list[str]) -> None:
        if names != self.maps:
            self.maps = names
            self.maps_changed.emit()

    def set_limits(self, limits: tuple[float, float]) -> None:
        if self.shown and not self.shown.image.rgb and limits[1] > limits[0]:
            self.limits = limits
            self.window_changed.emit()
