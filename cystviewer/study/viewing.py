"""Which parts of a whole slide a reader has looked at."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cystviewer.core import Image, Region
from cystviewer.study.entry import Entry
from cystviewer.study.records import ReaderFile
from cystviewer.study.review import Review

CELLS = 512
"""Along the longer side."""
VIEWED_SHARE = 0.5
"""From it on, the slide counts as viewed when it is signed."""
COARSEST_UM, LEAST_ZOOM = 2.5, 0.2
"""Of a screen's pixel, at which an egg is 22 of them long. The second holds for a slide without a calibration."""


def is_close_enough(image: Image, zoom: float) -> bool:
    """`zoom` is the screen's pixels for each of the image's."""
    return zoom >= min(1, 1000 * size / COARSEST_UM) if (size := image.spacing_mm[2]) else zoom >= LEAST_ZOOM


def _cells(image: Image, area: Sequence[float]) -> tuple[slice, slice]:
    return Region(*np.round(np.multiply(area, CELLS / max(image.shape[1:3]))).clip(0).astype(int).tolist()).slices


def seen_map(review: Review, entry: Entry, image: Image) -> np.ndarray:
    rows, cols = _cells(image, (0, 0, *image.shape[2:0:-1]))
    seen = np.zeros((max(1, rows.stop), max(1, cols.stop)), bool)
    for area in file.seen if (file := review.file(entry)) else ():
        seen[_cells(image, area)] = True
    return seen


def note_seen(review: Review, entry: Entry, image: Image, area: Sequence[float]) -> None:
    """It is no edit: it cannot be undone, and it reopens no signed slide."""
    if not seen_map(review, entry, image)[_cells(image, area)].all():
        document, region = review.study.document(entry, review.reader, ReaderFile), Region(*map(round, area))
        review.study.autosave.change(document, lambda file: replace(file, seen=(*file.seen, region)))
        if seen_map(review, entry, image).mean() >= VIEWED_SHARE:
            review.note_viewed(entry)
