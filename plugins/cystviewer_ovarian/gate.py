"""Telling an ultrasound from a slide, a CT or an MRI that comes as a plain picture.

It is a logistic regression on the texture that DINOv2's first blocks see. Those blocks are never trained here, so one
gate serves every trained model. To fit it anew: python -m cystviewer_ovarian.gate ULTRASOUNDS OTHERS...
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from cystviewer.analysis.display import PRESETS, fitted, grey, preset_range
from cystviewer.analysis.regions import resized
from cystviewer.core import Image, Region
from cystviewer.formats.images import open_images
from cystviewer.learning.dino import Dino
from cystviewer.learning.weights import load_weights
from cystviewer_ovarian import phantoms
from cystviewer_ovarian.networks import FROZEN, MEAN, SD
from cystviewer_ovarian.segmenter import scan_region

SHIPPED = Path(__file__).with_name("weights")
SIDE = 168
ULTRASOUNDS, EACH_OTHER_FOLDER = 300, 90


class Gate:
    def __init__(self) -> None:
        self._dino = Dino(FROZEN).eval()
        load_weights(self._dino, SHIPPED / "network.safetensors", prefix="dino.")

    @torch.inference_mode()
    def features(self, picture: np.ndarray) -> np.ndarray:
        """Of a grey picture."""
        pixels = (torch.from_numpy(resized(picture, SIDE, SIDE)) / 255 - MEAN) / SD
        tokens = self._dino(pixels.expand(1, 3, SIDE, SIDE))[-1][0, 1:]
        return torch.cat([tokens.mean(0), tokens.std(0)]).numpy()

    def chance(self, picture: np.ndarray, region: Region) -> float:
        """That it is an ultrasound, going by its scan area and by all of it."""
        stored, area = load_file(SHIPPED / "gate.safetensors"), picture[region.slices]
        features = np.mean([self.features(one) for one in {one.shape: one for one in (picture, area)}.values()], axis=0)
        return float(1 / (1 + np.exp(-np.clip(features @ stored["weights"] + stored["bias"][0], -30, 30))))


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
    from sklearn.linear_model import LogisticRegression

    gate, rng = Gate(), np.random.default_rng(0)
    cases = [
        (folder == ultrasounds, picture)
        for folder in (ultrasounds, *others)
        for picture in _pictures(folder, ULTRASOUNDS if folder == ultrasounds else EACH_OTHER_FOLDER, rng)
    ]
    cases += _drawn(rng)
    values = np.array([gate.features(picture[scan_region(Image.from_array(picture)).slices]) for _, picture in cases])
    spread = values.std(axis=0)
    model = LogisticRegression(C=0.03, class_weight="balanced", max_iter=1000).fit(
        values / spread, [kind for kind, _ in cases]
    )
    found = {"weights": model.coef_[0] / spread, "bias": model.intercept_}
    save_file({name: value.astype(np.float32) for name, value in found.items()}, SHIPPED / "gate.safetensors")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
