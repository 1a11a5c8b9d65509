"""Pixels as Qt shows them, and icons that are made in the background."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
from cachetools import LRUCache
from qtpy.QtCore import QObject, Signal
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import QBoxLayout, QLabel

from cystviewer.ui.widgets import column, label
from cystviewer.ui.workers import Worker


def pixmap(pixels: np.ndarray) -> QPixmap:
    """Of 8-bit grey or RGB."""
    kind = QImage.Format.Format_RGB888 if pixels.ndim == 3 else QImage.Format.Format_Grayscale8
    data = pixels.tobytes()
    return QPixmap.fromImage(QImage(data, pixels.shape[1], pixels.shape[0], len(data) // len(pixels), kind).copy())


def icon(pixels: np.ndarray) -> QIcon:
    """Selecting its item does not tint it."""
    made = QIcon(picture := pixmap(pixels))
    made.addPixmap(picture, QIcon.Mode.Selected)
    return made


def figure(title: str, pixels: np.ndarray, wrap: bool = False) -> QBoxLayout:
    """The title stands above, so that it is not the part that a short window cuts off."""
    return column(label(title, wrap=wrap), QLabel(pixmap=pixmap(pixels)), None)


class Pictures(QObject):
    """Icons that are made in the background for what is in view, and forgotten when there are many."""

    ready = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._icons: LRUCache[Hashable, QIcon] = LRUCache(600)
        self._wanted: dict[Hashable, Callable[[], np.ndarray]] = {}
        self._worker, self._busy = Worker(self, "pictures"), False

    def get(self, key: Hashable) -> QIcon | None:
        return self._icons.get(key)

    def forget(self, keys: Iterable[Hashable] = ()) -> None:
        """These, and all that could not be made."""
        for key in [*keys, *(key for key, made in list(self._icons.items()) if made.isNull())]:
            self._icons.pop(key, None)

    def want(self, makers: dict[Any, Callable[[], np.ndarray]]) -> None:
        """In place of what was wanted before."""
        self._wanted = {key: make for key, make in makers.items() if key not in self._icons}
        self._next()

    def _next(self) -> None:
        if self._wanted and not self._busy:
            self._busy, key = True, next(iter(self._wanted))
            self._worker.submit(
                self._wanted[key], lambda pixels: self._made(key, icon(pixels)), lambda _: self._made(key, QIcon())
            )

    def _made(self, key: Hashable, made: QIcon) -> None:
        self._icons[key], self._busy = made, False
        self._wanted.pop(key, None)
        self.ready.emit()
        self._next()
