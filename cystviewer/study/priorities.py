"""What to review next: where a model is in doubt, and where it disputes a reader's work."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from cystviewer.analysis.agreement import dice
from cystviewer.analysis.overlap import box_iou
from cystviewer.core import FileError, Segment
from cystviewer.core.result import confidence
from cystviewer.core.words import label_key
from cystviewer.study.entry import Entry
from cystviewer.study.outlining import Outlining
from cystviewer.study.records import Run
from cystviewer.study.review import Review
from cystviewer.study.suggestions import stored_segments

NEAR_IOU, GOOD_IOU = 0.2, 0.7
"""Under the first a box is of another object, and from the second it fits."""


class Priority(NamedTuple):
    weight: float
    """From 0 to 1."""
    reason: str


def doubt(review: Review, entry: Entry) -> Priority | None:
    """None for an image that is reviewed, or that no model has seen."""
    found = [one for _, run in review.runs(entry) for one in _doubts(run)]
    return max(found) if found and review.state(entry) != "reviewed" else None


def _doubts(run: Run) -> Iterator[Priority]:
    yield Priority(0, "no doubt")
    for score in map(confidence, run.boxes):
        room = 1 - run.threshold if score >= run.threshold else run.threshold
        yield Priority(1 - abs(score - run.threshold) / max(room, 1e-6), f"a box at {score:.2f}")
    for score in (one.score for one in run.segments if one.score is not None):
        yield Priority(1 - score, f"an outline at {score:.2f}")
    for name, finding in run.findings.items() if not run.segments else ():
        if finding.probabilities:
            yield Priority(1 - (top := max(finding.probabilities.values())), f"{name} at {top:.2f}")


def mistake(review: Review, entry: Entry) -> Priority | None:
    """How surely a model contradicts the reader. None where one of the two has said nothing."""
    if review.state(entry) == "to do" or not (runs := review.runs(entry)):
        return None
    found, own = [Priority(0, "no dispute")], Outlining(review, entry)
    for model, run in runs:
        found += _disputed_boxes(review, entry, run)
        with suppress(FileError):
            found += _disputed_outline(own, model, run)
        answers = own.findings() | (own.findings(own.outlines[0]) if len(own.outlines) == 1 else {})
        for name, finding in run.findings.items():
            if name in answers and (own_share := finding.probabilities.get(str(answers[name].value))) is not None:
                rival = max(finding.probabilities, key=finding.probabilities.__getitem__)
                found.append(Priority(finding.probabilities[rival] - own_share, f"{name} may be {rival}"))
    return max(found)


def _disputed_boxes(review: Review, entry: Entry, run: Run) -> Iterator[Priority]:
    known, boxes = set(map(label_key, run.labels)), [mark.box for mark in review.marks(entry)]
    overlaps = box_iou(boxes, run.boxes)
    for box, own in zip(boxes, overlaps, strict=True):
        if label_key(box.label) not in known or run.segments:
            continue
        near = [
            (confidence(one), fit, one.label)
            for one, fit in zip(run.boxes, own.tolist(), strict=True)
            if fit > NEAR_IOU
        ]
        support = [(score * min(1, fit / GOOD_IOU) ** 2, fit) for score, fit, label in near if label == box.label]
        backing, fit = max(support, default=(0, 1))
        rival = max((one for one in near if one[2] != box.label and one[1] > 0.5), default=None)
        backed = "no dispute" if backing >= run.threshold > 0 else "a box may be false"
        reason = "a box may not fit" if fit < 0.5 else backed
        yield Priority(1 - backing, f"a box may be {rival[2]}" if rival and rival[0] > backing else reason)
    judged = [one.box for one in file.verdicts if not one.accepted] if (file := review.file(entry)) else []
    for one, drawn, refused in zip(run.boxes, overlaps.T, box_iou(run.boxes, judged), strict=True):
        if not (drawn > NEAR_IOU).any() and (review.state(entry) == "reviewed" or (refused > 0.5).any()):
            yield Priority(confidence(one), "a box may be missing")


def _disputed_outline(own: Outlining, model: str, run: Run) -> Iterator[Priority]:
    if run.segments and (own.outlines or own.review.state(own.entry) == "reviewed"):
        drawn, shape = own.segments(), run.segments[0].shape
        frames = {part.origin[0] for one in drawn for part in one.frames()}
        for one in stored_segments(own.entry, model):
            there = Segment.joined("", [part for part in one.frames() if part.origin[0] in frames or not frames], shape)
            fit = max((dice(there, other) for other in drawn), default=0) if there.crop.size else 1
            yield Priority((1 - fit) * (1 if one.score is None else one.score), f"the outlines agree {fit:.2f}")


def ranking(review: Review, rank: Callable[[Review, Entry], Priority | None]) -> dict[Entry, Priority]:
    """The weightiest first."""
    found = [(entry, one) for entry in list(review.study.entries.values()) if (one := rank(review, entry))]
    return dict(sorted(found, key=lambda pair: -pair[1].weight))
