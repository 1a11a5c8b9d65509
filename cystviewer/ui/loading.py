"""Reading the image that is to be shown, and the one after it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from cachetools import LRUCache
from qtpy.QtCore import QObject

from cystviewer.analysis.display import halvings
from cystviewer.core import CystViewerError, Image
from cystviewer.formats.limits import FRAME_PIXELS
from cystviewer.study.entry import Entry
from cystviewer.study.records import ImageId
from cystviewer.study.study import Study
from cystviewer.ui.workers import Worker

CACHE_BYTES = 128 * 2**20
SCREEN_SIDE = 900


@dataclass(frozen=True)
class Shown:
    entry: Entry
    image: Image
    pixels: list[np.ndarray]
    """The largest level that fits in memory, and then halvings of it down to about the size of a screen."""

    def same_as(self, other: "Shown | None") -> bool:
        return bool(
            other
            and (self.entry, self.image.spacing_mm) == (other.entry, other.image.spacing_mm)
            and self.pixels is other.pixels
        )


class Loader(Worker):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent, "loader")
        self.ahead: Shown | None = None
        self._wanted: Entry | None = None
        self._pixels: LRUCache[ImageId, list[np.ndarray]] = LRUCache(CACHE_BYTES, lambda levels: levels[0].nbytes)

    def load(
        self,
        study: Study,
        entry: Entry,
        done: Callable[[Shown | None], None],
        failed: Callable[[CystViewerError], None],
    ) -> None:
        """Edits are saved first. An image that the user has already passed is not read, and gives None."""

        def read_if_wanted() -> Shown | None:
            study.autosave.flush()
            return self._read(study, entry) if entry is self._wanted else None

        self._wanted = entry
        self.submit(read_if_wanted, done, failed)

    def read_ahead(self, study: Study, entry: Entry) -> None:
        self.submit(partial(self._read, study, entry), partial(setattr, self, "ahead"))

    def _read(self, study: Study, entry: Entry) -> Shown:
        image = study.image(entry)
        if (pixels := self._pixels.get(entry.identity)) is None:
            fitting = (at for at, (_, rows, cols, _) in enumerate(image.levels) if rows * cols <= FRAME_PIXELS)
            level = next(fitting, len(image.levels) - 1)
            pixels = halvings(np.ascontiguousarray(image.read_level(level)), SCREEN_SIDE)
            if pixels[0].nbytes <= CACHE_BYTES:
                self._pixels[entry.identity] = pixels
        return Shown(entry, image, pixels)
