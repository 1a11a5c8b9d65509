"""Drawn tape slides for the demo. No photograph goes into them."""

from collections.abc import Iterator

import cv2
import numpy as np

from cystviewer.core import Box, Image, Result
from cystviewer.models import DemoCase
from cystviewer_pinworm.settings import EGG_LENGTH_MM, LABEL
from cystviewer_pinworm.synthesis import drawing
from cystviewer_pinworm.synthesis.sprites import LENGTH, blurred, lay, noise, rotation

SEED = 1875
WIDTH, HEIGHT, EGG_PX = 1024, 768, 120
GRID = (6, 4)
"""Each object has a cell of this grid to itself."""
SLIDES = {
    "synthetic patient A/tape 1": (2, 0, 1, 5),
    "synthetic patient A/tape 2": (0, 1, 0, 0),
    "synthetic patient B/tape 1": (0, 0, 0, 0),
}
"""The number of eggs in each field."""


def demo_cases() -> Iterator[DemoCase]:
    rng = np.random.default_rng(SEED)
    for slide, counts in SLIDES.items():
        for number, eggs in enumerate(counts, 1):
            pixels, boxes = draw_field(rng, eggs)
            size = EGG_LENGTH_MM / EGG_PX
            yield DemoCase(
                f"{slide}/field {number}", Image.from_array(pixels, spacing_mm=(None, size, size)), Result(boxes)
            )


def draw_field(rng: np.random.Generator, eggs: int) -> tuple[np.ndarray, list[Box]]:
    """An RGB field with that many eggs among bubbles and debris, and their boxes."""
    field = cv2.resize(drawing.tape(rng, (HEIGHT // 2, WIDTH // 2)), (WIDTH, HEIGHT)) * 0.35
    cell, boxes = np.divide((WIDTH, HEIGHT), GRID), []
    for at, place in enumerate(rng.permutation(GRID[0] * GRID[1])[: eggs + 6]):
        centre = (np.array(np.unravel_index(place, GRID)) + rng.uniform(0.4, 0.6, 2)) * cell
        if at < eggs:
            boxes.append(lay_egg(rng, field, centre, EGG_PX * rng.uniform(0.93, 1.07)))
        else:
            sprite = drawing.ARTEFACTS[rng.integers(len(drawing.ARTEFACTS))](rng)
            lay(field, sprite, rotation(rng.uniform(0, 7)) * rng.uniform(0.4, 1.4), centre, 0.9, 0.7)
    light = np.exp(blurred(field, 0.7)) * (1 + 0.008 * noise(rng, field.shape, 1.5))
    pixels = (light[..., None] * np.array((205, 208, 200), np.float32)).clip(0, 255).astype(np.uint8)
    cv2.putText(pixels, "SYNTHETIC", (12, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (90, 90, 90), 1, cv2.LINE_AA)
    return pixels, boxes


def lay_egg(
    rng: np.random.Generator, field: np.ndarray, centre: np.ndarray, length: float, angle: float | None = None
) -> Box:
    sprite, matrix = (
        drawing.pinworm_egg(rng),
        rotation(rng.uniform(0, 7) if angle is None else angle) * length / LENGTH,
    )
    lay(field, sprite, matrix, centre, 1.2, 0.9)
    outline = (sprite.outline @ matrix.T + centre).round(1)
    return Box.around(outline, label=LABEL)
