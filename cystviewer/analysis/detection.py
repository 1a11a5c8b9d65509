"""Scoring predicted boxes against true ones."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cystviewer.analysis.overlap import areas, box_iou, corners, intersections
from cystviewer.core import Box
from cystviewer.core.result import confidence

AP_IOUS = np.linspace(0.5, 0.95, 10)
TABLE_IOUS = {0.5: 0, 0.6: 2, 0.7: 4, 0.8: 6, 0.9: 8}
"""Each with its place in `AP_IOUS`."""
RECALLS = np.linspace(0, 1, 101)
AP_BOXES = 100
"""As in COCO, AP counts an image's best 100 boxes of each label."""
_FALSE, _IGNORED = -1, -2


@dataclass(frozen=True)
class Case:
    """One image, as two sources see it."""

    name: str
    truth: Sequence[Box]
    predicted: Sequence[Box]
    threshold: float = 0.0
    """Weaker predictions count for AP and its curve alone."""
    slide: str = ""
    crowds: Sequence[Box] = ()


@dataclass(frozen=True)
class Outcome:
    """What became of one box at IoU 0.5."""

    image: str
    kind: Literal["matched", "missed", "false"]
    truth: Box | None
    predicted: Box | None
    iou: float | None = None

    @property
    def box(self) -> Box:
        box = self.predicted or self.truth
        assert box
        return box


@dataclass(frozen=True)
class Counts:
    matched: int
    missed: int
    false: int

    @property
    def precision(self) -> float | None:
        return ratio(self.matched, self.matched + self.false)

    @property
    def recall(self) -> float | None:
        return ratio(self.matched, self.matched + self.missed)

    @property
    def f1(self) -> float | None:
        return ratio(2 * self.matched, 2 * self.matched + self.missed + self.false)


@dataclass(frozen=True)
class Scores:
    """A figure with nothing to divide by is None."""

    counts: dict[float, Counts]
    ap: float | None
    ap50: float | None
    ap75: float | None
    curves: dict[str, np.ndarray]
    """For each label, the precision at each of `RECALLS`, at IoU 0.5."""
    outcomes: list[Outcome]
    false_by_field: dict[str, int]
    false_by_slide: dict[str, int]
    slide_sensitivity: float | None
    slide_specificity: float | None

    @property
    def mean_iou(self) -> float | None:
        """Over the matched boxes."""
        values = [outcome.iou for outcome in self.outcomes if outcome.iou is not None]
        return ratio(sum(values), len(values))

    @property
    def false_per_field(self) -> float | None:
        return ratio(self.counts[0.5].false, len(self.false_by_field))

    @property
    def false_per_slide(self) -> float | None:
        return ratio(self.counts[0.5].false, len(self.false_by_slide))


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def score(cases: Sequence[Case], partly_seen: Iterable[str] = ()) -> Scores:
    """Match as COCO does: within a label, the surest prediction takes the free true box that fits it best.

    A slide in `partly_seen` has fields that are not among the cases, so it cannot count as a true negative.
    """
    ranked: dict[str, list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)
    totals, outcomes = Counter[str](), []
    matched, false = np.zeros((2, len(AP_IOUS)), int)
    for case in cases:
        for label in dict.fromkeys(box.label for box in (*case.truth, *case.predicted)):
            truth, crowds, found = (
                [box for box in boxes if box.label == label] for boxes in (case.truth, case.crowds, case.predicted)
            )
            found.sort(key=confidence, reverse=True)
            overlaps, sureness = box_iou(found, truth), np.array([confidence(box) for box in found])
            partners = _match(overlaps, _share_inside(found, crowds))
            ranked[label].append((sureness[:AP_BOXES], partners[:, :AP_BOXES]))
            totals[label] += len(truth)
            partners = partners[:, sureness >= case.threshold]
            matched += (partners >= 0).sum(axis=1)
            false += (partners == _FALSE).sum(axis=1)
            outcomes += _outcomes(case.name, truth, found, partners[0], overlaps)
    precisions = {label: _precisions(ranked[label], total) for label, total in totals.items() if total}
    by_iou = np.mean(list(precisions.values()), axis=(0, 2)) if precisions else None
    false_in = Counter(outcome.image for outcome in outcomes if outcome.kind == "false")
    false_by_slide = Counter[str]()
    for case in cases:
        false_by_slide[case.slide] += false_in[case.name]
    positive = {case.slide for case in cases if case.truth or case.crowds}
    negative = set(false_by_slide) - positive - set(partly_seen)
    flagged = {case.slide for case in cases if any(confidence(box) >= case.threshold for box in case.predicted)}
    return Scores(
        counts={
            iou: Counts(int(matched[at]), totals.total() - int(matched[at]), int(false[at]))
            for iou, at in TABLE_IOUS.items()
        },
        ap=None if by_iou is None else float(by_iou.mean()),
        ap50=None if by_iou is None else float(by_iou[0]),
        ap75=None if by_iou is None else float(by_iou[5]),
        curves={label: values[0] for label, values in precisions.items()},
        outcomes=outcomes,
        false_by_field={case.name: false_in[case.name] for case in cases},
        false_by_slide=dict(false_by_slide),
        slide_sensitivity=ratio(len(positive & flagged), len(positive)),
        slide_specificity=ratio(len(negative - flagged), len(negative)),
    )


def _share_inside(found: list[Box], crowds: list[Box]) -> np.ndarray:
    boxes = corners(found)
    return intersections(boxes, corners(crowds)).max(axis=1, initial=0) / areas(boxes).clip(1e-300)


def _match(overlaps: np.ndarray, in_crowd: np.ndarray) -> np.ndarray:
    """(IoUs, predictions): the index of each one's true box, or `_FALSE` or `_IGNORED`."""
    partners = np.where(in_crowd >= AP_IOUS[:, None], _IGNORED, _FALSE)
    free = np.ones((len(AP_IOUS), overlaps.shape[1]), bool)
    levels = np.arange(len(AP_IOUS))
    for at in np.flatnonzero(overlaps.max(axis=1, initial=0) >= AP_IOUS[0]):
        offered = overlaps[at] * free
        best = overlaps.shape[1] - 1 - offered[:, ::-1].argmax(axis=1)  # the last of equals, as in COCO
        fits = offered[levels, best] >= AP_IOUS
        partners[fits, at] = best[fits]
        free[levels[fits], best[fits]] = False
    return partners


def _outcomes(
    image: str, truth: list[Box], found: list[Box], partners: np.ndarray, overlaps: np.ndarray
) -> list[Outcome]:
    taken = set(partners.tolist())
    return [
        Outcome(image, "false", None, found[at])
        if partner == _FALSE
        else Outcome(image, "matched", truth[partner], found[at], float(overlaps[at, partner]))
        for at, partner in enumerate(partners)
        if partner != _IGNORED
    ] + [Outcome(image, "missed", box, None) for at, box in enumerate(truth) if at not in taken]


def _precisions(images: list[tuple[np.ndarray, np.ndarray]], total: int) -> np.ndarray:
    """(IoUs, recalls): the best precision at that recall or beyond."""
    order = np.argsort(-np.concatenate([sureness for sureness, _ in images]), kind="stable")
    partners = np.concatenate([partners for _, partners in images], axis=1)[:, order]
    hits, misses = (partners >= 0).cumsum(axis=1), (partners == _FALSE).cumsum(axis=1)
    precision = np.pad(hits / (hits + misses).clip(1), ((0, 0), (0, 1)))
    envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    return np.array([best[np.searchsorted(row / total, RECALLS)] for best, row in zip(envelope, hits, strict=True)])
