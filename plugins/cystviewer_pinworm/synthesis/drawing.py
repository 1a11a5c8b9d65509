"""Drawn eggs, and the things on a tape slide that are mistaken for them."""

from collections.abc import Callable

import cv2
import numpy as np

from cystviewer_pinworm.synthesis.sprites import CENTRE, LENGTH, SIDE, Sprite, blurred, depth_in, depth_of, noise, ramp

Rng = np.random.Generator
SQUARE = (SIDE, SIDE)
_Y, _X = np.mgrid[:SIDE, :SIDE].astype(np.float32) - CENTRE
_TURN = np.linspace(0, 2 * np.pi, 72, endpoint=False)


def _band(distance: np.ndarray, at: float | np.ndarray, width: float | np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * np.minimum(((distance - at) / width) ** 2, 50))


def _oval(rng: Rng, aspect: float, lumps: float = 0, taper: float = 0, flat: float = 1) -> np.ndarray:
    """`flat` under 1 flattens one side, and `taper` narrows one end."""
    x, y = np.cos(_TURN), np.sin(_TURN)
    y = np.sign(y) * np.abs(y) ** rng.uniform(0.9, 1.2) * (1 + taper * x) * np.where(y > 0, flat, 1)
    waves = sum(rng.normal(0, lumps / k) * np.cos(k * _TURN + rng.uniform(0, 7)) for k in range(2, 8))
    points = np.column_stack([x, y]) * np.clip(1 + waves, 0.3, None).reshape(-1, 1)
    points -= (points.max(0) + points.min(0)) / 2
    return points / np.ptp(points, axis=0) * (LENGTH, LENGTH * aspect)


def _thin_edge(rng: Rng, depth: np.ndarray) -> np.ndarray:
    """A step in refractive index: a dark line with a bright fringe on one side."""
    width = rng.uniform(0.6, 1.4)
    fringe = _band(depth, width * rng.choice([-1.2, 3.2]), width * 1.2) * rng.uniform(0, 0.5)
    return (fringe - _band(depth, width, width)) * (1 + rng.uniform(0, 0.35) * noise(rng, depth.shape, 25))


def _air_edge(rng: Rng, depth: np.ndarray, width: float) -> np.ndarray:
    """A boundary with air, which bends light out of the objective: a broad dark rim."""
    widths = width * np.exp(rng.uniform(0, 0.4) * noise(rng, depth.shape, 45))
    rim = ramp(depth, -0.8, 0.8) * (1 - ramp(depth / widths, rng.uniform(0.1, 0.8), 1.2))
    glint = _band(depth, widths * rng.uniform(0.7, 1.6), rng.uniform(0.8, 2)) * rng.uniform(0, 0.45)
    return glint - rim + _band(depth, -2, 1.5) * rng.uniform(0, 0.15)


def _grains(rng: Rng, low: float = 1.2, high: float = 3.5) -> np.ndarray:
    return noise(rng, SQUARE, rng.uniform(low, high))


def _sprite(light: np.ndarray, depth: np.ndarray, outline: np.ndarray) -> Sprite:
    return Sprite(light.astype(np.float16), ramp(depth, -1, 1).astype(np.float16), outline)


def pinworm_egg(rng: Rng) -> Sprite:
    """A smooth shell, flat on one side, round a folded larva or a granular embryo.

    Glue can make the contents all but invisible, and air can be trapped against the shell.
    """
    outline = _oval(rng, rng.uniform(0.42, 0.58), 0.012, rng.uniform(0, 0.2), rng.uniform(0.5, 0.95))
    depth, shell, clear = depth_in(outline), rng.uniform(2.8, 5.5), rng.random() < 0.4
    if rng.random() < (0.3 if clear else 0.45):
        light = _air_edge(rng, depth, rng.uniform(1.5, 4 if clear else 8)) * rng.uniform(0.4, 1.3)
    else:
        light = _thin_edge(rng, depth) * rng.uniform(0.25, 0.7)
    light += _thin_edge(rng, depth - shell) * (rng.uniform(0, 0.2) if clear else rng.uniform(0.08, 0.4))
    light += _contents(rng, depth, shell) * (rng.uniform(0, 0.35) if clear else 1)
    light += ramp(depth, 0, 2) * (rng.uniform(-0.2, 0.1) + _Y * rng.normal(0, 0.003)) * (0.4 if clear else 1)
    if rng.random() < 0.45:  # the curved side acts as a lens
        width = rng.uniform(1.5, 4)
        lens = _band(depth, shell, 1.4) * rng.uniform(0.2, 0.9) - _band(depth, shell + 1.6 * width, width)
        light += lens * ramp(_Y * rng.choice([1, 1, 1, -1]), rng.uniform(0, 35), -8) * rng.uniform(0.08, 0.5)
    if rng.random() < 0.25:
        size = rng.uniform(0.12, 0.8)
        pocket = _oval(rng, 1 - 0.65 * size, 0.15 * size) * size + rng.normal(0, (9, 3))
        inside = np.minimum(depth_in(pocket), depth - 2)
        light += _air_edge(rng, inside, rng.uniform(1.5, 5)) * rng.uniform(0.3, 1)
    return _sprite(light, depth, outline)


def _contents(rng: Rng, depth: np.ndarray, shell: float) -> np.ndarray:
    if rng.random() < 0.75:
        body = depth - shell - rng.uniform(0.5, 4) + noise(rng, SQUARE, 22) * rng.uniform(0, 1.5)
        fold = _Y - rng.normal(0, 3) - _X * rng.normal(0, 0.1) - _X**2 * rng.normal(0, 0.003)
        crease = _thin_edge(rng, fold / rng.uniform(1, 2)) * _band(_X, rng.normal(0, 10), rng.uniform(16, 40))
        texture = crease * rng.uniform(0.1, 0.45) * rng.choice([1, 1, -0.6])
        texture += noise(rng, SQUARE, rng.uniform(3, 8), 4) * rng.uniform(0.01, 0.07)
        texture += _grains(rng) * rng.uniform(0.015, 0.1)
    else:
        inner = _oval(rng, rng.uniform(0.38, 0.52), 0.07) * rng.uniform(0.55, 0.8) + (rng.normal(0, 4), 0)
        body = np.minimum(depth_in(inner), depth - shell - 1)
        texture = _grains(rng, 1.2, 2.6) * rng.uniform(0.04, 0.15)
    return (texture - rng.uniform(-0.02, 0.22)) * ramp(body, -1, 2) + _thin_edge(rng, body) * rng.uniform(0.03, 0.25)


def bubble(rng: Rng) -> Sprite:
    """Round, or squeezed by the tape into any shape, and empty. One with a fine rim is never egg-shaped."""
    aspect = rng.uniform(0.85, 1) if rng.random() < 0.25 else rng.uniform(0.25, 0.9)
    rim = np.exp(rng.uniform(0.7, 3.2)) if rng.random() < 0.7 else 0
    could_pass = 0.33 < aspect < 0.68 and rim < 9
    lumps = rng.uniform(0.2, 0.45) if could_pass else np.exp(rng.uniform(-4, -1.2))
    outline = _oval(rng, aspect, lumps, rng.uniform(0, 0.4))
    depth = depth_in(outline)
    if rim:
        light = _air_edge(rng, depth, rim) * rng.uniform(0.4, 1.9)
    else:
        light = _thin_edge(rng, depth) * rng.uniform(0.15, 0.8)
    if rng.random() < 0.3:
        light += _thin_edge(rng, depth - rng.uniform(4, 18)) * rng.uniform(0.05, 0.3)
    if rng.random() < 0.35:
        light += specks(rng, SQUARE, int(rng.integers(3, 30))) * ramp(depth, 0, 3) * 0.6
    light += ramp(depth, 0, 2) * (rng.uniform(-0.25, 0.12) + noise(rng, SQUARE, 25) * rng.uniform(0, 0.04))
    return _sprite(light, depth, outline)


def flake(rng: Rng) -> Sprite:
    """A skin scale, a crystal or a plant cell: angular, creased and grainy."""
    angles = (np.arange(corners := rng.integers(4, 10)) + rng.uniform(-0.4, 0.4, corners)) * 2 * np.pi / corners
    outline = np.column_stack([np.cos(angles), np.sin(angles) * rng.uniform(0.3, 1)]) * LENGTH / 2
    depth = blurred(depth_in(outline), rng.uniform(0.5, 4)) + _grains(rng, 5, 14) * rng.uniform(0, 2)
    edge = _air_edge(rng, depth, rng.uniform(2, 6)) if rng.random() < 0.4 else _thin_edge(rng, depth)
    creases = _band(noise(rng, SQUARE, rng.uniform(10, 30), rng.uniform(1, 4)), 0, rng.uniform(0.05, 0.15))
    inside = _grains(rng, 1.2, 6) * rng.uniform(0.01, 0.15) - creases * rng.uniform(0, 0.4)
    light = edge * rng.uniform(0.1, 0.9) + (inside - rng.uniform(0, 0.3)) * ramp(depth, 0, 2)
    return _sprite(light, depth, outline)


def debris(rng: Rng) -> Sprite:
    outline = _oval(rng, rng.uniform(0.35, 1), rng.uniform(0.05, 0.4))
    depth = depth_in(outline) + _grains(rng, 3, 12) * rng.uniform(1, 7)
    body = _grains(rng, 1.5, 8) * rng.uniform(0.05, 0.35) - np.exp(rng.uniform(-2.5, 0.6))
    light = body * ramp(depth, -1, rng.uniform(1, 10)) + _thin_edge(rng, depth) * rng.uniform(0, 0.5)
    return _sprite(light, depth, outline)


def foreign_body(rng: Rng) -> Sprite:
    """Smooth and oval, but no pinworm egg: a starch grain, a spore, or another parasite's egg."""
    kind = rng.integers(4)
    aspect = rng.uniform(0.7, 1) if kind == 0 else rng.uniform(0.45, 0.8)
    outline = _oval(rng, aspect, 0.03, rng.uniform(0, 0.25))
    depth = depth_in(outline)
    light = _thin_edge(rng, depth) * rng.uniform(0.2, 0.8)
    if kind == 0:  # round, with a double wall
        light += _thin_edge(rng, depth - rng.uniform(3, 12)) * rng.uniform(0.1, 0.6)
        inside = _grains(rng) * rng.uniform(0.02, 0.15) * ramp(depth, 6, 14) - rng.uniform(0, 0.5)
    elif kind == 1:  # growth rings round an off-centre point
        rings = np.hypot((_X - rng.normal(0, 15)) * aspect, _Y) / rng.uniform(0.8, 2.5)
        inside = np.sin(rings) * rng.uniform(0.04, 0.12) - rng.uniform(0.1, 0.8)
    elif kind == 2:  # a thin shell, filled to the wall with yolk cells
        inside = np.abs(_grains(rng, 3, 9)) * rng.uniform(0.08, 0.3) - rng.uniform(0.2, 0.9)
    else:  # cross walls
        walls = _band(np.sin(_X / rng.uniform(4, 12) + rng.uniform(0, 3)), 0, 0.15)
        inside = _grains(rng) * 0.04 - walls * rng.uniform(0.2, 0.6) - rng.uniform(0, 0.6)
    return _sprite(light + inside * ramp(depth, 0, 2), depth, outline)


def specks(rng: Rng, shape: tuple[int, int], count: int) -> np.ndarray:
    plane = np.zeros(shape, np.float32)
    for _ in range(count):
        centre = rng.uniform(0, shape[1]), rng.uniform(0, shape[0])
        size = np.exp(rng.uniform(0, 2.2)) * rng.uniform(0.5, 1, 2)
        cv2.ellipse(plane, (centre, size, rng.uniform(0, 180)), -rng.uniform(0.1, 0.9), int(rng.choice([-1, 1])))
    return blurred(plane, 0.7) * 1.3 - blurred(plane, 2) * rng.uniform(0.3, 1)


def fibre(rng: Rng, shape: tuple[int, int]) -> np.ndarray:
    """A hair, a cotton fibre or a scratch, as a plane of that shape."""
    heading = rng.uniform(0, 7) + np.cumsum(rng.normal(rng.normal(0, 0.03), 0.06, rng.integers(10, 70)))
    path = np.cumsum(np.column_stack([np.cos(heading), np.sin(heading)]) * 8, axis=0)
    path += rng.uniform(0, shape[::-1]) - path[len(path) // 2]
    mask = np.zeros(shape, np.uint8)
    cv2.polylines(mask, [path.astype(np.int32)], False, 1, int(np.exp(rng.uniform(0.5, 3.6))))
    depth = depth_of(mask) + noise(rng, shape, 20) * rng.uniform(0, 1.5)
    body = (noise(rng, shape, 3) * rng.uniform(0, 0.15) - rng.uniform(0, 0.8)) * ramp(depth, 0, 2)
    return (_air_edge(rng, depth, rng.uniform(1, 4)) + body) * rng.uniform(0.15, 0.9)


def tape(rng: Rng, shape: tuple[int, int]) -> np.ndarray:
    """Adhesive tape: pockets of air in the glue, its grain, fibres and dust."""
    plane = noise(rng, shape, rng.uniform(2, 10), rng.uniform(1, 3)) * np.exp(rng.uniform(-6, -3))
    for _ in range(rng.choice(3, p=[0.25, 0.5, 0.25])):
        grain = np.exp(rng.uniform(2.3, 4.8))
        glue = noise(rng, shape, grain, rng.uniform(1, 2.2)) + noise(rng, shape, grain / 3) * rng.uniform(0, 0.4)
        depth = depth_of(glue > rng.uniform(0, 1.7))
        edge = _air_edge(rng, depth, rng.uniform(1.5, 9)) if rng.random() < 0.55 else _thin_edge(rng, depth)
        inside = noise(rng, shape, rng.uniform(2, 7)) * np.exp(rng.uniform(-5.5, -2.5)) - rng.uniform(-0.05, 0.2)
        layer = edge * np.exp(rng.uniform(-2.3, 0.2)) + inside * ramp(depth, 0, 2)
        plane += blurred(layer, np.exp(rng.uniform(-1, 1.2)))
    for _ in range(rng.poisson(1)):
        plane += fibre(rng, shape)
    return (plane + specks(rng, shape, int(np.exp(rng.uniform(1, 6))))).astype(np.float32)


ARTEFACTS: tuple[Callable[[Rng], Sprite], ...] = (bubble, bubble, bubble, flake, flake, debris, foreign_body)
