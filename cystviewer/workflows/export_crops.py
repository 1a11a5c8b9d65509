"""Square crops of a reader's boxes and of what is no object, in a folder for each class."""

import itertools
import zlib
from collections.abc import Callable

import numpy as np

from cystviewer.analysis.display import CLOSE_UP, close_ups
from cystviewer.analysis.overlap import corners, intersections, oval_lengths
from cystviewer.core import Box
from cystviewer.formats.copies import encoded, without_names
from cystviewer.study.review import Review
from cystviewer.workflows.examples import rejected_on
from cystviewer.workflows.export_masks import Case, Files, file_names

ARTEFACT, SIDE, BACKGROUNDS = "artefact", 370, 2


def crop_writer(review: Review) -> Callable[[Case], Files]:
    """An object fills its crop. Artefacts are the rejected suggestions, and a few places without any box."""
    study, numbers = review.study, itertools.count(1)
    slides = {slide: f"slide{at:03}" for at, slide in enumerate(study.slides, 1)}
    classes = list(dict.fromkeys([ARTEFACT, *study.labels]))
    folders = dict(zip(classes, file_names(classes), strict=True))
    sizes = [_length(mark.box) for entry in study.entries.values() for mark in review.marks(entry)]
    usual = float(np.median(sizes or [0]))

    def files(case: Case) -> Files:
        _, rows, cols, _ = case.image.shape
        size, rng = min(usual or cols / 7, rows, cols), np.random.default_rng(zlib.crc32(case.stem.encode()))
        places = [Box.around([start, start + size]) for start in rng.random((20, 2)) * (cols - size, rows - size)]
        free = intersections(corners(places), corners(case.boxes)).sum(axis=1) == 0
        others = [*rejected_on(review, case.entry), *list(itertools.compress(places, free))[:BACKGROUNDS]]
        squares = [_square(box, size if box in places else _length(box)) for box in (*case.boxes, *others)]
        labels = [*(box.label for box in case.boxes), *[ARTEFACT] * len(others)]
        crops = close_ups(without_names(case.image, case.segments), squares, SIDE) if squares else ()
        for label, crop in zip(labels, crops, strict=True):
            yield f"{folders[label]}/{slides[case.entry.slide]}/{next(numbers):05}.png", encoded(crop, ".png")

    return files


def _length(box: Box) -> float:
    """Of an egg that lies in it at any angle."""
    return max(float(oval_lengths(corners([box]))[0]), box.width, box.height)


def _square(box: Box, side: float) -> Box:
    """The box whose close-up is that square."""
    reach = side / CLOSE_UP / 2
    return Box.around([np.subtract(box.centre, reach), np.add(box.centre, reach)], box.frame)
