"""Inputs and timing that the benchmarks share."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile

from cystviewer_pinworm.synthesis.demo import EGG_PX, WIDTH, draw_field

SIZE = (2448, 1920)
"""The paper's field, in which an egg is 370 px long."""
EGG = 370


def fields(count: int, seed: int = 0, eggs: int = 1, size: tuple[int, int] = SIZE) -> Iterator[np.ndarray]:
    """Drawn RGB fields with camera noise, no two alike. Those that lose an egg at the margin are drawn again."""
    rng, zoom = np.random.default_rng(seed), EGG / EGG_PX * size[0] / SIZE[0]
    width, height = (round(side / zoom) for side in size)
    assert width <= WIDTH
    grain = rng.integers(0, 6, (size[1], size[0], 3), np.uint8)
    while count:
        pixels, boxes = draw_field(rng, eggs)
        if sum(box.x1 < width and box.y1 < height for box in boxes) >= min(eggs, 10):
            count -= 1
            yield cv2.add(cv2.resize(pixels[:height, :width], size, interpolation=cv2.INTER_CUBIC), grain)


def write_fields(folder: Path, count: int, suffix: str, size: tuple[int, int] = SIZE, per_slide: int = 200) -> None:
    """Twenty different fields in turn, each copy with a mark of its own."""
    stock = list(fields(min(count, 20), seed=1, size=size))
    for at in range(count):
        pixels, path = stock[at % len(stock)], folder / f"slide {at // per_slide}" / f"field {at}{suffix}"
        pixels[:8, :16] = np.unpackbits(np.array([at], ">u2").view(np.uint8))[:, None] * 255
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, pixels) if suffix == ".tif" else cv2.imwrite(str(path), pixels[..., ::-1])


def seconds(call: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def median_ms(call: Callable[[Any], Any], inputs: Iterable[Any], warm_up: int = 3) -> float:
    return statistics.median([seconds(call, one) for one in inputs][warm_up:]) * 1000


def show(name: str, value: float, unit: str, note: str = "") -> None:
    print(f"{name:<62}{value:>10,.1f} {unit:<3} {note}", flush=True)
