"""Reading the image that is to be shown, and the one after it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from cachetools import LRUCache
from qtpy.QtCore import QObject, Signal

from cystviewer.analysis.display import halvings
from cystviewer.core import Cancelled, CystViewerError, Image
from cystviewer.core.image import ArraySource
from cystviewer.formats.buffered import Buffered
from cystviewer.study.entry import Entry
from cystviewer.study.lesions import kept
from cystviewer.study.records import ImageId
from cystviewer.study.study import Study
from cystviewer.ui.slide_levels import overview
from cystviewer.ui.workers import Worker

CACHE_BYTES = 128 * 2**20
SCREEN_SIDE = 900
Pixels = list[np.ndarray] | Buffered


@dataclass(frozen=True)
class Shown:
    entry: Entry
    image: Image
    """It reads from `pixels`, wherever those are at full size."""
    pixels: Pixels
    """A scan or a stack. Or a picture, or a whole slide's overview, with its halvings down to a screen's size."""

    @property
    def stack(self) -> Buffered | None:
        return self.pixels if isinstance(self.pixels, Buffered) else None

    def same_as(self, other: "Shown | None") -> bool:
        return bool(
            other
            and (self.entry, self.image.spacing_mm) == (other.entry, other.image.spacing_mm)
            and self.pixels is other.pixels
        )


def _bytes(pixels: Pixels) -> int:
    return (pixels.voxels if isinstance(pixels, Buffered) else pixels[0]).nbytes


class Loader(Worker):
    frames_arrived = Signal(object)
    """With the `Shown` whose stack has more frames now."""
    said = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent, "loader")
        self.ahead: Shown | None = None
        self._wanted: Entry | None = None
        self._pixels: LRUCache[ImageId, Pixels] = LRUCache(CACHE_BYTES, _bytes)
        self._latest: tuple[ImageId, Pixels] | None = None

    def load(
        self,
        study: Study,
        entry: Entry | None,
        done: Callable[[Shown | None], None],
        failed: Callable[[CystViewerError], None],
    ) -> None:
        """Edits are saved first. An image that the user has already passed is not read, and gives None."""

        def read_if_wanted() -> Shown | None:
            study.autosave.flush()
            if not entry or entry is not self._wanted:
                self._latest = None
                return None
            shown = self._read(study, entry)
            self._latest = entry.identity, shown.pixels
            return shown

        self._wanted = entry
        self.submit(read_if_wanted, done, failed)

    def read_rest(self, shown: Shown) -> None:
        """A few frames at a time, so that another image need not wait."""

        def arrived(more: bool) -> None:
            self.frames_arrived.emit(shown)
            if more:
                self.read_rest(shown)

        if shown.stack and shown.entry is self._wanted and not shown.stack.loaded.all():
            self.submit(shown.stack.read_more, arrived)

    def read_ahead(self, study: Study, entry: Entry) -> None:
        """Not a NIfTI or NRRD file or a whole slide, which may be as large as the one on screen."""
        if entry.ref.series or not (entry.ref.is_scan or entry.ref.is_slide):
            self.submit(partial(self._read, study, entry), partial(setattr, self, "ahead"))

    def _reading(self, entry: Entry, done: float) -> None:
        if entry is not self._wanted:
            raise Cancelled
        if done:
            self.post(self.said.emit, f"{entry.name} has no pyramid, so it is read once for an overview: {done:.0%}")

    def _read(self, study: Study, entry: Entry) -> Shown:
        image = study.image(entry)
        known = [self._latest, self.ahead and (self.ahead.entry.known, self.ahead.pixels)]
        pixels = next((one[1] for one in known if one and one[0] == entry.identity), self._pixels.get(entry.identity))
        if pixels is None:
            if image.is_slide:
                key = f"overview {entry.identity.fingerprint}"
                pixels = overview(image, partial(kept, study, key), partial(self._reading, entry))
                self.post(
                    self.said.emit,
                    "The window shows its first plane alone."
                    * (image.shape[0] * (1 if image.rgb else image.shape[3]) > 1),
                )
            elif image.is_scan or image.shape[0] > 1:
                pixels = Buffered(image, whole=not entry.ref.series)
            else:
                pixels = halvings(np.ascontiguousarray(image.read_level(0)), SCREEN_SIDE)
            if _bytes(pixels) <= CACHE_BYTES:
                self._pixels[entry.identity] = pixels
        if isinstance(pixels, Buffered):
            image = pixels.serving(image)
        elif pixels[0].shape == image.shape:
            image = replace(image, source=ArraySource(pixels[0], has_channels=True))
        return Shown(entry, image, pixels)
