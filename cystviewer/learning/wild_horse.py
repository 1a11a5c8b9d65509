"""The Wild Horse Optimizer (Naruei and Keynia, 2022)."""

import itertools
import math
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import NamedTuple

import numpy as np

STALLION_SHARE, MATING = 0.2, 0.13


class Best(NamedTuple):
    position: np.ndarray
    value: float
    evaluations: int


def minimise(
    objective: Callable[[np.ndarray], Iterable[float]],
    bounds: Sequence[tuple[float, float]],
    evaluations: int,
    seed: int,
    herd: int = 15,
    stop: Callable[[], bool] = lambda: False,
) -> Best:
    """The best of that many positions within the bounds, or of fewer once `stop` says so.

    `objective` gets several positions that do not depend on each other, so that they can be tried side by side.
    The same seed and values give the same positions in the same order.
    """
    low, high = np.array(bounds, float).T
    moves = _moves(np.random.default_rng(seed), len(bounds), herd, max(1, math.ceil(evaluations / herd) - 1))
    best, places = Best(low, math.inf, 0), next(moves)
    while True:
        positions, values = low + (places[: evaluations - best.evaluations] + 1) / 2 * (high - low), []
        for position, value in zip(positions, objective(positions), strict=True):
            count = best.evaluations + 1
            best = Best(position, value, count) if value < best.value else best._replace(evaluations=count)
            if stop() or count == evaluations:
                return best
            values.append(value if math.isfinite(value) else math.inf)
        places = moves.send(np.array(values))


def _moves(rng: np.random.Generator, size: int, herd: int, iterations: int) -> Generator[np.ndarray, np.ndarray, None]:
    """Yields places from -1 to 1, a group at a time, and is sent their values. A group's first is its stallion."""
    places = rng.uniform(-1, 1, (herd, size))
    values = yield places
    count = math.ceil(STALLION_SHARE * herd)
    groups = [list(range(first, herd, count)) for first in range(count)]
    water_hole, deepest = places[values.argmin()].copy(), values.min()

    def stride(tdr: float) -> np.ndarray:
        """2Z cos(2πRZ). Early on most parts of Z are drawn separately, and later they share one number."""
        z = np.where(rng.random(size) < tdr, rng.random(size), rng.random())
        return 2 * z * np.cos(2 * np.pi * rng.uniform(-2, 2, size) * z)

    for iteration in itertools.count():
        tdr = max(0, 1 - iteration / iterations)
        for stallion, *foals in groups:
            others = [group[1:] for group in groups if group[0] != stallion and group[1:]]
            for foal in foals:
                if rng.random() < MATING and len(others) > 1:
                    parents = [max(others[at], key=values.__getitem__) for at in rng.permutation(len(others))[:2]]
                    places[foal] = places[parents].mean(axis=0)
                else:
                    places[foal] = (stride(tdr) * (places[stallion] - places[foal]) + places[stallion]).clip(-1, 1)
            tried = (stride(tdr) * (water_hole - places[stallion]) + rng.choice([-1, 1]) * water_hole).clip(-1, 1)
            found = yield np.vstack([places[foals], tried])
            values[foals], value = found[:-1], found[-1]
            if value < values[stallion]:
                places[stallion], values[stallion] = tried, value
            leader = min([stallion, *foals], key=values.__getitem__)
            places[[stallion, leader]], values[[stallion, leader]] = (
                places[[leader, stallion]],
                values[[leader, stallion]],
            )
        if values.min() < deepest:
            water_hole, deepest = places[values.argmin()].copy(), values.min()
