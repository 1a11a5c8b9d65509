"""Small training fields, composed from photographs and drawings."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import skimage.data

from cystviewer.analysis.regions import resized
from cystviewer_pinworm.sightings import Scene
from cystviewer_pinworm.synthesis import drawing
from cystviewer_pinworm.synthesis.drawing import Rng
from cystviewer_pinworm.synthesis.sprites import LENGTH, CutOut, Sprite, blurred, lay, log_light, noise, ramp, rotation

_TEXTURES = ("brick", "grass", "gravel", "text", "page", "moon")
"""Public-domain pictures that are installed with scikit-image."""


@dataclass(frozen=True)
class Photos:
    eggs: Sequence[CutOut]
    other_eggs: Sequence[CutOut]
    backgrounds: Sequence[np.ndarray]
    """Grey fields with no pinworm egg."""


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


class Composer:
    """Makes scenes. Drawing is slow, so a stock of `variety` eggs, and more artefacts, is drawn once."""

    def __init__(self, photos: Photos, seed: int, variety: int, drawn_share: float = 0.36) -> None:
        rng = np.random.default_rng(seed)
        self.photos, self._drawn_share = photos, drawn_share
        self.lures: Sequence[CutOut] = ()
        """Photographed things that a network took for eggs, to be used as artefacts."""
        self._eggs = [drawing.pinworm_egg(rng) for _ in range(variety)]
        self._artefacts = [draw(rng) for draw in drawing.ARTEFACTS for _ in range(variety // 3 + 1)]
        self._tapes = [drawing.tape(rng, (448, 448)) for _ in range(variety // 3 + 1)]
        self._fields = [_pyramid(grey) for grey in photos.backgrounds]
        self._textures = [_pyramid(getattr(skimage.data, name)()) for name in _TEXTURES]

    def scene(self, rng: Rng, side: int, lengths: tuple[float, float]) -> Scene:
        """A square with any number of eggs, whose length is in that range."""
        field, length = self._background(rng, side), log_uniform(rng, *lengths)
        if rng.random() < 0.1:  # a part of an egg, seen too close, is no egg
            self._put(rng, field, self._egg(rng), log_uniform(rng, 190, 420), rng.uniform(0, side, 2))
        decoys = []
        for _ in range(rng.poisson(2.5)):
            size = length * log_uniform(rng, 0.45, 2)
            decoys.append(self._put(rng, field, self._artefact(rng), size, rng.uniform(0, side, 2)))
        eggs: list[np.ndarray] = []
        taken: list[np.ndarray] = []
        crowded = rng.random() < 0.15
        count = rng.integers(3, 16) if crowded else rng.choice(4, p=[0.15, 0.35, 0.3, 0.2])
        heading, look = rng.uniform(0, 7), self._egg(rng)
        for is_egg in rng.permutation([True] * count + [False] * rng.poisson(1.6)):
            sprite = self._other_egg(rng) if not is_egg else look if crowded and rng.random() < 0.5 else None
            sprite = sprite or self._egg(rng)
            size = length * (rng.uniform(0.9, 1.1) if is_egg else log_uniform(rng, 0.7, 1.5))
            angle = rng.normal(heading, 0.4) if crowded and rng.random() < 0.6 else rng.uniform(0, 7)
            matrix = _pose(rng, size, angle)
            centre = _free_place(rng, sprite.outline @ matrix.T, taken, side, crowded)
            if centre is not None:
                taken.append(_lay(rng, field, sprite, matrix, centre, gently=crowded))
                (eggs if is_egg else decoys).append(taken[-1])
        return self._finish(rng, field, eggs, decoys, length)

    def window(self, rng: Rng, side: int, centred_egg: bool) -> np.ndarray:
        """What one position of a sliding window sees: an egg that fills it, or anything else."""
        field, centre = self._background(rng, side), side / 2 + rng.normal(0, side * 0.045, 2)
        size = side * rng.uniform(0.82, 1.1)
        if rng.random() < 0.4:
            self._put(rng, field, self._artefact(rng), size * rng.uniform(0.3, 1.5), rng.uniform(0, side, 2))
        kind = 0 if centred_egg else rng.integers(1, 5)
        if kind == 1:
            centre += rotation(rng.uniform(0, 7))[0] * side * rng.uniform(0.33, 0.8)
        if kind < 4:
            self._put(rng, field, (self._egg, self._egg, self._artefact, self._other_egg)[kind](rng), size, centre)
        return photograph(rng, field, size)

    def _finish(
        self, rng: Rng, field: np.ndarray, eggs: list[np.ndarray], decoys: list[np.ndarray], length: float
    ) -> Scene:
        side = len(field)
        for _ in range(rng.poisson(0.5)):
            self._put(rng, field, self._artefact(rng), length * rng.uniform(0.1, 0.4), rng.uniform(0, side, 2))
        if rng.random() < 0.25:
            field += _window_of(rng, self._tapes[rng.integers(len(self._tapes))], side) * rng.uniform(0.1, 0.5)
        if rng.random() < 0.06:
            _write_on(rng, field)
        lit = np.ones_like(field)
        if rng.random() < 0.12:
            radius = side * log_uniform(rng, 0.45, 4)
            x, y = side / 2 + rotation(rng.uniform(0, 7))[0] * max(0, radius - side * rng.uniform(0.1, 0.6))
            lit = eyepiece(field.shape, x, y, radius, log_uniform(rng, 1, 12))
            field += (lit - 1) * rng.uniform(2, 4)
        whole, slivers = [], []
        for outline in eggs:
            mask = np.zeros(field.shape, np.uint8)
            cv2.fillPoly(mask, [((outline - 0.5) * 16).round().astype(np.int32)], 1, shift=4)
            mask &= lit > 0.5
            seen = mask.sum() / cv2.contourArea(outline.astype(np.float32))
            x, y, width, height = cv2.boundingRect(mask)
            box = _extent(outline).clip((x - 0.5, y - 0.5) * 2, (x + width + 0.5, y + height + 0.5) * 2)
            if seen > 0.55:
                whole.append(box.clip(0, side))
            elif seen > 0.2:
                slivers.append(box)
        found, cut, others = (np.reshape(one, (-1, 4)) for one in (whole, slivers, [_extent(one) for one in decoys]))
        return Scene(photograph(rng, field, length), found, cut, others)

    def _egg(self, rng: Rng) -> Sprite:
        eggs = self.photos.eggs
        if not eggs or rng.random() < self._drawn_share:
            return self._eggs[rng.integers(len(self._eggs))]
        shell, filling = (eggs[int(at)] for at in rng.integers(len(eggs), size=2))
        sprite = shell.sprite(rng, filling if rng.random() < 0.35 else None)
        # Most sources stretched their crops to a square, so the width is set anew.
        return _squeezed(sprite, rng.uniform(0.42, 0.63) / sprite.aspect)

    def _other_egg(self, rng: Rng) -> Sprite:
        others = self.photos.other_eggs
        if not others:
            return self._artefact(rng)
        sprite = others[int(rng.integers(len(others)))].sprite(rng)
        return _squeezed(sprite, rng.uniform(max(0.68, min(1, 0.45 / sprite.aspect)), 1.03))

    def _artefact(self, rng: Rng) -> Sprite:
        if self.lures and rng.random() < 0.3:  # the first are the most deceptive
            return self.lures[int(rng.random() ** 2.5 * len(self.lures))].sprite(rng)
        return self._artefacts[rng.integers(len(self._artefacts))]

    def _put(self, rng: Rng, field: np.ndarray, sprite: Sprite, size: float, centre: np.ndarray) -> np.ndarray:
        return _lay(rng, field, sprite, _pose(rng, size, rng.uniform(0, 7)), centre)

    def _background(self, rng: Rng, side: int) -> np.ndarray:
        kind = rng.random()
        if kind < 0.5:
            return _window_of(rng, self._tapes[rng.integers(len(self._tapes))], side) * log_uniform(rng, 0.4, 1.3)
        if kind < 0.55:
            return np.zeros((side, side), np.float32)
        pyramids = self._fields if kind < 0.95 and self._fields else self._textures
        levels = pyramids[rng.integers(len(pyramids))]
        for _ in range(4):  # look again rather than take the black surround
            field = _window_of(rng, levels[rng.integers(len(levels))], side)
            if (middle := np.median(field[::4, ::4])) > -0.7:
                break
        return (field - middle) * log_uniform(rng, 0.4, 1.3)


def _pyramid(grey: np.ndarray) -> list[np.ndarray]:
    levels = [log_light(resized(grey, grey.shape[1] // k, grey.shape[0] // k)) for k in (1, 2, 3)]
    return [level - np.float32(np.percentile(level, 80)) for level in levels]


def _window_of(rng: Rng, plane: np.ndarray, side: int) -> np.ndarray:
    """A random square of the plane, turned and zoomed."""
    matrix = rotation(rng.uniform(0, 7)) * log_uniform(rng, 0.55, 1.3) * (1, rng.choice([-1, 1]))
    middle = rng.uniform(0.22, 0.78, 2) * plane.shape[::-1]
    affine = np.column_stack([matrix, middle - matrix @ (side / 2, side / 2)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(plane, affine, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT)


def _squeezed(sprite: Sprite, factor: float) -> Sprite:
    side = len(sprite.light)
    matrix = np.array([[1, 0, 0], [0, factor, (side - 1) / 2 * (1 - factor)]])
    light, cover = (cv2.warpAffine(plane, matrix, (side, side)) for plane in (sprite.light, sprite.cover))
    return Sprite(light, cover, sprite.outline * (1, factor))


def _pose(rng: Rng, length: float, angle: float) -> np.ndarray:
    shear = np.array([[1, rng.normal(0, 0.1)], [0, rng.choice([-1, 1])]])
    return rotation(angle) @ shear * (length / LENGTH)


def _lay(
    rng: Rng, field: np.ndarray, sprite: Sprite, matrix: np.ndarray, centre: np.ndarray, gently: bool = False
) -> np.ndarray:
    """Lay it on, and return its outline there. `gently` spares the neighbours that it would hide."""
    if gently:
        core = (sprite.cover > 0.99).astype(np.float32)
        sprite = Sprite(sprite.light, core, sprite.outline)
    strength = float(np.abs(sprite.light[56:104:2, 32:128:2]).mean(dtype=np.float32))
    contrast = log_uniform(rng, 0.7, 1.6) * float(np.clip(0.15 / (strength + 1e-3), 0.6, 4)) ** rng.uniform(0.3, 1)
    lay(field, sprite, matrix, centre, contrast, rng.uniform(0.1, 0.5) if gently else rng.uniform(0.7, 1))
    return sprite.outline @ matrix.T + centre


def _free_place(rng: Rng, outline: np.ndarray, taken: list[np.ndarray], side: int, touching: bool) -> np.ndarray | None:
    """A centre at which the outline at most brushes those already there."""
    hull = cv2.convexHull(outline.astype(np.float32))[:, 0]
    others = [cv2.convexHull(other.astype(np.float32)) for other in taken]
    length, allowed = np.ptp(outline, axis=0).max(), 0.06 * cv2.contourArea(hull)
    for _ in range(12):
        centre = rng.uniform(0, side, 2)
        if touching and taken:
            offset = rotation(rng.uniform(0, 7))[0] * length * rng.uniform(0.45, 1)
            centre = taken[rng.integers(len(taken))].mean(0) + offset
        here = (hull + centre).astype(np.float32)
        if all(cv2.intersectConvexConvex(here, other)[0] < allowed for other in others):
            return centre
    return None


def _extent(outline: np.ndarray) -> np.ndarray:
    return np.concatenate([outline.min(0), outline.max(0)])


def _write_on(rng: Rng, field: np.ndarray) -> None:
    """A caption and a scale bar, as cameras burn them in."""
    ink = np.zeros(field.shape, np.uint8)
    x, y = (int(at) for at in rng.uniform(0, len(field), 2) * (0.6, 1))
    text = "".join(rng.choice(list("0000OQD689um x"), 6))
    cv2.putText(ink, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, log_uniform(rng, 0.4, 2.5), 255, 2, cv2.LINE_AA)
    cv2.line(ink, (x, y + 8), (x + 80, y + 8), 255, 3)
    field += (rng.choice([-2.5, 0.4]) - field) * (ink / np.float32(255))


def eyepiece(shape: tuple[int, ...], x: float, y: float, radius: float, softness: float) -> np.ndarray:
    """1 inside the lit circle of a phone photo, 0 in its black surround."""
    rows, cols = np.ogrid[: shape[0], : shape[1]]
    return ramp(np.hypot(cols - x, rows - y).astype(np.float32), radius + softness, radius - softness)


def photograph(rng: Rng, field: np.ndarray, egg_length: float) -> np.ndarray:
    """The 8-bit picture that some camera takes of the field, with its focus, lighting, noise and JPEG."""
    field = field * log_uniform(rng, 0.5, 1.4) + noise(rng, field.shape, len(field) / 1.5) * rng.uniform(0, 0.1)
    grey = np.exp(field.clip(-6, 1)) * rng.uniform(70, 245)
    focus = rng.random()
    if focus < 0.4:
        grey = blurred(grey, log_uniform(rng, 0.4, max(0.6, egg_length / 36)))
    if 0.3 < focus < 0.6:  # phones sharpen
        grey += (grey - blurred(grey, rng.uniform(0.8, 2.5))) * rng.uniform(0.3, 1.5)
    if focus > 0.95:  # a moving stage
        streak = cv2.line(np.zeros((5, 5), np.float32), (0, shift := int(rng.integers(5))), (4, 4 - shift), 1)
        grey = cv2.filter2D(grey, -1, streak / streak.sum())
    grey += noise(rng, grey.shape, rng.uniform(1, 2)) * log_uniform(rng, 0.3, 4)
    grey = grey.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.3:
        _, data = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 95))])
        grey = cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)
    return grey
