"""Training scenes that are cut from a reader's fields."""

from collections.abc import Sequence

import cv2
import numpy as np

from cystviewer.analysis.overlap import areas, oval_lengths
from cystviewer.analysis.regions import resized
from cystviewer_pinworm.dense import KNOWN_LENGTH
from cystviewer_pinworm.fields import Field
from cystviewer_pinworm.network import TRAINED_LENGTHS
from cystviewer_pinworm.sightings import Scene
from cystviewer_pinworm.synthesis.scenes import log_uniform

AT_OBJECT, AT_DECOY = 0.5, 0.3
TOO_CLOSE = 190
"""A part of an egg that is seen at this length is no egg."""


class Cutter:
    """With `any_size` it shows objects at all the sizes of a search, and else near their usual one."""

    def __init__(self, fields: Sequence[Field], any_size: bool) -> None:
        self._complete, self._any_size = [one for one in fields if one.complete], any_size
        self._decoys = [(one, box) for one in fields for box in one.decoys]
        self._objects: dict[int, list[tuple[Field, np.ndarray]]] = {}
        for one in fields:
            for box, kind in zip(one.boxes, one.kinds.tolist(), strict=True):
                self._objects.setdefault(kind, []).append((one, box))

    def _aim(self, rng: np.random.Generator) -> tuple[Field, np.ndarray | None]:
        """Each label gets an equal share, however rare it is."""
        kinds, draw = list(self._objects.values()), rng.random()
        if draw > AT_OBJECT + AT_DECOY * bool(self._decoys) and self._complete:
            return self._complete[rng.integers(len(self._complete))], None
        choices = kinds[rng.integers(len(kinds))] if kinds and (draw < AT_OBJECT or not self._decoys) else self._decoys
        return choices[rng.integers(len(choices))]

    def scene(self, rng: np.random.Generator, side: int) -> Scene:
        return self._cut(rng, side, *self._aim(rng))

    def veiled(self, rng: np.random.Generator, drawn: Scene) -> Scene:
        """A drawn scene as it would look through a part of a bright field that has no egg: with its dirt and grain."""
        side = len(drawn.picture)
        for _ in range(6 if self._complete else 0):
            field = self._complete[rng.integers(len(self._complete))]
            cut = self._cut(rng, side, field, None, log_uniform(rng, *TRAINED_LENGTHS) / field.length)
            if not (len(cut.eggs) or len(cut.slivers)) and (light := np.percentile(cut.picture[::4, ::4], 70)) > 70:
                veil = np.pad(cut.picture, [(0, side - one) for one in cut.picture.shape], "reflect") / np.float32(
                    light
                )
                return drawn._replace(picture=(drawn.picture * veil).clip(0, 255).astype(np.uint8))
        return drawn

    def _cut(self, rng: np.random.Generator, side: int, field: Field, box: np.ndarray | None, zoom: float = 0) -> Scene:
        full, scale = np.array(field.picture.shape[1::-1]), KNOWN_LENGTH / field.length * log_uniform(rng, 0.78, 1.28)
        if self._any_size and box is not None:
            scale = log_uniform(rng, *TRAINED_LENGTHS) / oval_lengths(box[None])[0]
        elif self._any_size:
            scale = log_uniform(rng, 20, 260) / field.length
        scales = min(zoom or scale, 3) * np.exp(rng.normal(0, 0.06, 2))
        size = np.minimum(np.round(side / scales), full).clip(1).astype(int)
        centre = rng.uniform(0, full) if box is None else (box[:2] + box[2:]) / 2 + rng.uniform(-0.4, 0.4, 2) * size
        x, y = corner = np.clip(np.round(centre - size / 2), 0, full - size).astype(int)
        shown = np.round(size * scales).clip(1, side).astype(int)
        picture = resized(field.picture[y : y + size[1], x : x + size[0]], *shown.tolist())
        boxes = (np.vstack([field.boxes, field.decoys]) - np.tile(corner, 2)) * np.tile(shown / size, 2)
        length, cut = oval_lengths(boxes), boxes.clip(0, np.tile(shown, 2))
        seen, is_object = areas(cut) / areas(boxes).clip(1e-9), np.arange(len(boxes)) < len(field.boxes)
        fits = (
            (length > 0.85 * TRAINED_LENGTHS[0]) & (length < 1.2 * TRAINED_LENGTHS[1]) if self._any_size else seen > 0
        )
        picture, cut = _turned(rng, picture, cut)
        whole = is_object & fits & (seen > 0.55)
        doubtful = is_object & ~whole & (seen > 0.2) & ((length < TOO_CLOSE) | (not self._any_size))
        kinds = field.kinds[whole[is_object]]
        return Scene(
            _lit(rng, picture), cut[whole], cut[doubtful], cut[~is_object & (seen > 0.5)], kinds, field.complete
        )


def quarter_turn(picture: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.rot90(picture), boxes[:, [1, 2, 3, 0]] * (1, -1, 1, -1) + (0, picture.shape[1]) * 2


def _turned(rng: np.random.Generator, picture: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One of the eight ways that keep a box tight."""
    for _ in range(rng.integers(4)):
        picture, boxes = quarter_turn(picture, boxes)
    return (picture.swapaxes(0, 1), boxes[:, [1, 0, 3, 2]]) if rng.random() < 0.5 else (picture, boxes)


def _lit(rng: np.random.Generator, picture: np.ndarray) -> np.ndarray:
    """Another lamp, stain, focus and camera."""
    values = (np.ascontiguousarray(picture) / np.float32(255)) ** log_uniform(rng, 0.7, 1.4)
    if picture.ndim == 3:
        grey = values.mean(axis=2, keepdims=True)
        values = (grey + (values - grey) * log_uniform(rng, 0.7, 1.4)) * rng.uniform(0.93, 1.07, 3).astype(np.float32)
    if rng.random() < 0.3:
        values = cv2.GaussianBlur(values, (0, 0), rng.uniform(0.4, 1.1))
    noise = rng.standard_normal(values.shape, np.float32) * log_uniform(rng, 0.2, 2.5)
    return (values * rng.uniform(170, 265) + noise).clip(0, 255).astype(np.uint8)
