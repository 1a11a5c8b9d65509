"""Searching for the learning rate, batch size and epochs within a time budget."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from cystviewer.learning.resuming import digest, recalled, record
from cystviewer.learning.wild_horse import minimise
from cystviewer.models import Context, Section
from cystviewer_ovarian.fitting import Plan

HERD = 11
"""The smallest with three groups, which mating needs."""
MOST_TRIALS = 6 * HERD


Score = Callable[[Plan, Path, Context], float]


def _trial(score: Score, folder: Path, plan: Plan, context: Context) -> list[float]:
    """Its score and seconds."""
    start, name = time.monotonic(), f"trial-{digest(plan)}"
    value = score(plan, folder / f"{name}.safetensors", context)
    for finished in folder.glob(f"{name}*"):
        finished.unlink()
    return [value, time.monotonic() - start]


def tuned(plan: Plan, score: Score, minutes: float, folder: Path, context: Context) -> tuple[Plan, Section]:
    """The plan with the best score, which may be the one given. Each trial is recorded, so a stopped search goes on.

    The minutes are those of all trials together, so a cluster makes the same trials in less time.
    """
    known: dict[str, list[float]] = recalled(folder / "trials.json", {})
    trials: dict[Plan, list[float]] = {}

    def spent() -> float:
        return sum(seconds for _, seconds in trials.values()) / (60 * minutes)

    def tried(candidates: Sequence[Plan]) -> Iterator[float]:
        fresh = [one for one in dict.fromkeys(candidates) if repr(one) not in known]
        part = context.part(min(spent(), 1), min(spent(), 1), f"from trial {len(trials) + 1}")
        outcomes = part.each(partial(_trial, score, folder), fresh)
        for one in candidates:
            if repr(one) not in known:
                known[repr(one)] = next(outcomes)
                record(folder / "trials.json", known)
            trials[one] = known[repr(one)]
            yield -trials[one][0]

    def at(position: np.ndarray) -> Plan:
        rate, size, epochs = np.exp(position).tolist()
        return replace(plan, learning_rate=float(f"{rate:.2g}"), batch_size=round(size), epochs=float(f"{epochs:.2g}"))

    next(tried([plan]))
    ranges = [(plan.learning_rate / 10, plan.learning_rate * 10), (2, 32), (plan.epochs / 3, plan.epochs * 2)]
    if spent() < 1:
        bounds = [(math.log(low), math.log(high)) for low, high in ranges]
        minimise(
            lambda positions: tried(list(map(at, positions))),
            bounds,
            MOST_TRIALS,
            plan.seed,
            HERD,
            lambda: spent() >= 1,
        )
    best = max(trials, key=lambda one: trials[one][0])
    rows = [
        (number, f"{one.learning_rate:g}", one.batch_size, f"{one.epochs:g}", value, round(seconds))
        for number, (one, (value, seconds)) in enumerate(trials.items(), 1)
    ]
    text = f"The best of {len(trials)} trials was number {list(trials).index(best) + 1}. The first is the recipe."
    text += f" The horses move only after trial {HERD + 1}, so this was a random search." * (len(trials) <= HERD + 1)
    return best, Section(
        "Wild Horse search", text, [("Trial", "Learning rate", "Batch size", "Epochs", "Tuning Dice", "Seconds"), *rows]
    )
