"""Choosing the threshold on the tuning side, and measuring on files that shaped nothing."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cystviewer.analysis.detection import Case, Scores, score
from cystviewer.analysis.display import grey, shown
from cystviewer.analysis.regions import resized
from cystviewer.core import Box, Image
from cystviewer.formats.boxes.reading import read_boxes
from cystviewer.formats.images import open_image
from cystviewer.models import Context, Section
from cystviewer_pinworm import collection
from cystviewer_pinworm.collection import Side, pictures
from cystviewer_pinworm.detector import Detector
from cystviewer_pinworm.settings import LABEL, PinwormSettings
from cystviewer_pinworm.synthesis.scenes import Composer

Field = tuple[np.ndarray, list[Box]]
THRESHOLDS = np.arange(50, 100) / 100


def _case(detector: Detector, name: str, field: Field, context: Context, method: str = "dense") -> Case:
    settings = PinwormSettings.checked({"method": method})
    result = detector.run(Image.from_array(field[0]), settings, replace(context.part(1, 1), on_note=lambda _: None))
    return Case(name, field[1], [*result.boxes, *result.candidates], result.threshold or 0)


def choose_threshold(detector: Detector, tuning: Side, scenes: int, context: Context) -> tuple[float, float]:
    """A threshold and its F1, from the tuning side's photographs and composites of them."""
    fields: list[Field] = [(grey(open_image(path)), []) for path in (*tuning.negatives, *tuning.other_eggs)]
    for path, outline in tuning.eggs.items():
        fields.append((grey(open_image(path)), [Box.around(outline, label=LABEL)]))
    composer, rng = (Composer(tuning.photos(), seed=2**31, variety=30, drawn_share=0), np.random.default_rng(2**31))
    ignored = []
    for _ in range(scenes):
        scene = composer.scene(rng, 448, (50, 110))
        fields.append((scene.picture, [Box.around(box, label=LABEL) for box in scene.eggs]))
        ignored.append([Box.around(box, label=LABEL) for box in scene.slivers])
    ignored = [[]] * (len(fields) - scenes) + ignored
    cases = [
        replace(_case(detector, str(at), field, context), crowds=slivers)
        for at, (field, slivers) in enumerate(zip(fields, ignored, strict=True))
    ]
    counts = [score([replace(case, threshold=at) for case in cases]).counts[0.5] for at in THRESHOLDS]
    # The composites are full of eggs, but most of a slide's 200 fields have none and each can give a false box.
    # So F0.5 judges, which favours precision. It is flat near its top, and the end that finds more eggs is taken.
    merit = np.array([one.matched / max(1, one.matched + 0.2 * one.missed + 0.8 * one.false) for one in counts])
    best = int(np.argmax(merit >= merit.max() - 0.01))
    return float(THRESHOLDS[best]), counts[best].f1 or 0


def _scaled(factor: float) -> Callable[[Field], Iterator[Field]]:
    def change(field: Field) -> Iterator[Field]:
        pixels, boxes = field
        small = resized(pixels, round(pixels.shape[1] * factor), round(pixels.shape[0] * factor))
        yield small, [Box.around(np.multiply(box.corners, factor), label=LABEL) for box in boxes]

    return change


def _off_centre(field: Field) -> Iterator[Field]:
    """Four crops, each with the first egg 20 px from two sides."""
    pixels, boxes = field
    rows, cols = pixels.shape[:2]
    x0, y0, x1, y1 = np.clip(np.add(boxes[0].corners, (-20, -20, 20, 20)), 0, (cols, rows) * 2).astype(int)
    for left, right in ((x0, cols), (0, x1)):
        for top, bottom in ((y0, rows), (0, y1)):
            moved = [Box.around(np.subtract(box.corners, (left, top) * 2), label=LABEL) for box in boxes]
            yield (
                pixels[top:bottom, left:right],
                [b for box in moved if (b := box.clipped(right - left, bottom - top))],
            )


CHANGES: dict[str, Callable[[Field], Iterable[Field]]] = {
    "as they are": lambda field: [field],
    "shrunk to a quarter": _scaled(0.25),
    "doubled": _scaled(2),
    "grey": lambda field: [(field[0].mean(axis=2).astype(np.uint8) if field[0].ndim == 3 else field[0], field[1])],
    "egg in a corner": lambda field: _off_centre(field) if field[1] else [],
}


def measure(detector: Detector, root: Path, context: Context, with_windows: bool = True) -> dict[str, Scores]:
    """With default settings and no calibration, on whichever test sets the collection has."""
    sets: dict[str, list[Field]] = {}
    if (boxes := root / collection.TEST_FIELDS / "boxes.json").exists():
        fields = [(shown(open_image(boxes.parent / image.name)), image.boxes) for image in read_boxes(boxes).images]
        sets = {f"Tape fields, {name}": [one for f in fields for one in change(f)] for name, change in CHANGES.items()}
    others = [
        path for path in pictures(root / collection.NEGATIVE_FIELDS) if path.name.startswith(collection.TEST_PREFIX)
    ]
    for name, paths in (
        ("Tape artefact crops", pictures(root / collection.TEST_ARTEFACTS)),
        ("Other species' fields", others),
    ):
        sets[name] = [(shown(open_image(path)), []) for path in paths]
    runs = [(name, fields, "dense") for name, fields in sets.items() if fields]
    if with_windows and boxes.exists():
        runs.append(("Tape fields, method=windows", runs[0][1], "windows"))
    return {
        name: score([_case(detector, str(at), field, context, method) for at, field in enumerate(fields)])
        for name, fields, method in runs
    }


def figures_section(measured: dict[str, Scores]) -> Section:
    rows = [
        (
            name,
            len(scores.false_by_field),
            f"{counts.matched} of {counts.matched + counts.missed}" if counts.matched + counts.missed else None,
            scores.mean_iou,
            scores.false_per_field,
        )
        for name, scores in measured.items()
        for counts in [scores.counts[0.5]]
    ]
    return Section(
        "Measured",
        "Default settings and no calibration, on images that are in neither the training nor the tuning "
        "data. An egg is found at IoU 0.5, against model-labelled boxes.",
        [("Images", "Count", "Eggs found", "Mean IoU", "False boxes an image"), *rows],
    )
