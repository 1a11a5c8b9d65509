"""Fitting the gate anew: python -m cystviewer_ovarian.gate_fitting ULTRASOUNDS OTHERS..."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression

from cystviewer.analysis.display import PRESETS, fitted, grey, preset_range
from cystviewer.core import Image
from cystviewer.formats.images import open_images
from cystviewer_ovarian import phantoms
from cystviewer_ovarian.gate import REGRESSION, Gate
from cystviewer_ovarian.segmenter import scan_region

ULTRASOUNDS, EACH_OTHER_FOLDER = 300, 90


def _pictures(folder: Path, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Frames of its images. A scan's come in any window, turned and cut as a screenshot of it might be."""
    images = open_images(folder, lambda _: None)
    for at in rng.permutation(max(len(images), count))[:count] % len(images):
        image = images[at]
        frame = int(rng.integers(image.shape[0]))
        if image.is_scan:
            values = image.read(frame)
            windows = [
                None,
                (values.min(), values.max() + 1),
                *(map(preset_range, PRESETS) if values.min() < -800 else ()),
            ]
            picture = grey(replace(image, window=windows[rng.integers(len(windows))]), frame)
            top, left, bottom, right = (rng.uniform(0, 0.3, 4) ** 1.5 * np.tile(picture.shape, 2)).astype(int)
            picture = np.rot90(picture[top : -1 - bottom, left : -1 - right], rng.choice([0, 0, 1, 2]))
        else:
            picture = grey(image, frame)
        if picture.std() > 3:
            yield np.ascontiguousarray(fitted(picture, 448))


def _drawn(rng: np.random.Generator) -> Iterator[tuple[bool, np.ndarray]]:
    """Ultrasounds with other speckle than one hospital's, and sections of a body."""
    for _ in range(80):
        blur = (0, 0) if rng.random() < 0.4 else (rng.uniform(0.5, 2), rng.uniform(0.8, 3))
        echo = phantoms.tissue(rng, (320, 400))[0]
        bare = (
            (echo * (1 + rng.uniform(0.15, 0.45) * phantoms.speckle(rng, echo.shape, blur)))
            .clip(0, 255)
            .astype(np.uint8)
        )
        yield True, phantoms.screen(rng, blur)[0] if rng.random() < 0.6 else bare
        body = cv2.ellipse(
            np.zeros((400, 400), np.float32),
            ((200, 200), rng.uniform(250, 390, 2).tolist(), 0),
            rng.uniform(70, 150),
            -1,
        )
        for _ in range(rng.integers(2, 9)):
            cv2.ellipse(
                body,
                (rng.uniform(130, 270, 2).tolist(), rng.uniform(20, 130, 2).tolist(), rng.uniform(0, 180)),
                rng.uniform(0, 255),
                -1,
            )
        yield False, (body + rng.normal(0, rng.uniform(1, 8), body.shape) * (body > 0)).clip(0, 255).astype(np.uint8)


def main(ultrasounds: Path, *others: Path) -> None:
    gate, rng = Gate(), np.random.default_rng(0)
    cases = [
        (folder == ultrasounds, picture)
        for folder in (ultrasounds, *others)
        for picture in _pictures(folder, ULTRASOUNDS if folder == ultrasounds else EACH_OTHER_FOLDER, rng)
    ]
    cases += _drawn(rng)
    values = np.vstack([gate.features([one[scan_region(Image.from_array(one)).slices]], "cpu") for _, one in cases])
    spread = values.std(axis=0)
    model = LogisticRegression(C=0.03, class_weight="balanced", max_iter=1000).fit(
        values / spread, [kind for kind, _ in cases]
    )
    found = {"weights": model.coef_[0] / spread, "bias": model.intercept_}
    save_file({name: value.astype(np.float32) for name, value in found.items()}, REGRESSION)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
