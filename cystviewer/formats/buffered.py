"""A stack that is read into memory a few frames at a time, so that one can be shown before the rest is there."""

import threading
from dataclasses import replace
from pathlib import Path

import numpy as np

from cystviewer.core import FileError, Image, Region
from cystviewer.formats.limits import check_read

CHUNK = 16


class Buffered:
    def __init__(self, image: Image, whole: bool) -> None:
        """It reads the middle frame, or the `whole` of a file that cannot be read in part."""
        self.origin, self.levels = image.source, image.levels[:1]
        frames, rows, cols, _ = image.shape
        self.focus = frames // 2 if image.geometry else 0
        """Reading goes on from this frame outwards."""
        self.errors: dict[int, FileError] = {}
        self._region, self._lock = Region(0, 0, cols, rows), threading.Lock()
        self.loaded = np.full(frames, whole)
        if whole:
            self.voxels = image.read_level(0)
            return
        first = image.read(self.focus)
        check_read(image.path or Path(image.name), frames, rows, cols, first[0, 0].nbytes)
        self.voxels = np.zeros(image.shape, first.dtype)  # takes no memory until it is written
        self.voxels[self.focus], self.loaded[self.focus] = first, True

    def serving(self, image: Image) -> Image:
        return replace(image, source=self)

    def read(self, frames: slice, region: Region, level: int) -> np.ndarray:
        wanted = np.arange(len(self.loaded))[frames]
        for start in range(0, len(wanted), CHUNK):
            self._load(wanted[start : start + CHUNK])
        if damaged := self.errors.keys() & set(wanted.tolist()):
            raise self.errors[min(damaged)]
        return self.voxels[(frames, *region.slices)]

    def read_more(self) -> bool:
        """Says whether any frames are left."""
        missing = np.flatnonzero(~self.loaded)
        self._load(np.sort(missing[np.argsort(np.abs(missing - self.focus))[:CHUNK]]))
        return not self.loaded.all()

    def _load(self, frames: np.ndarray) -> None:
        if self.loaded[frames].all():
            return
        with self._lock:
            frames = frames[~self.loaded[frames]]
            for run in np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1) if len(frames) else ():
                self._load_run(int(run[0]), int(run[-1]) + 1)

    def _load_run(self, start: int, stop: int) -> None:
        """A damaged frame stays blank, and spoils no other."""
        try:
            values = self.origin.read(slice(start, stop), self._region, 0)
            if not np.can_cast(values.dtype, self.voxels.dtype):
                self.voxels = self.voxels.astype(np.result_type(np.float32, values.dtype))
            self.voxels[start:stop] = values
        except FileError as error:
            if stop - start == 1:
                self.errors[start] = error.with_traceback(None)
            for frame in range(start, stop) if stop - start > 1 else ():
                self._load_run(frame, frame + 1)
        self.loaded[start:stop] = True
