"""An old and a new model against a reader's work on the same images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from cystviewer.analysis import detection
from cystviewer.analysis.agreement import dice
from cystviewer.analysis.display import fitted, shown
from cystviewer.core import Box, Image, Result, Segment, WrongImageError
from cystviewer.core.words import label_key
from cystviewer.models import Context, Example, Lesion, Section
from cystviewer.models.loaded import LoadedModel

SHOWN, SIDE = 3, 230
READER, MODEL = (60, 220, 90), (190, 120, 255)


@dataclass(frozen=True)
class Contest:
    errors: tuple[float, float]
    """The old model's and the new one's."""
    sections: list[Section]

    @property
    def verdict(self) -> str:
        old, new = self.errors
        if abs(old - new) <= 0.02 * old:
            return "The two do about equally well."
        return "The new model does better." if new < old else "The old model does better."


def hold(old: LoadedModel, new: LoadedModel, cases: Sequence[Any], context: Context) -> Contest:
    runs = [
        [
            _run(model, case, context.part((side + at / len(cases)) / 2, (side + (at + 1) / len(cases)) / 2))
            for at, case in enumerate(cases)
        ]
        for side, model in enumerate((old, new))
    ]
    judge: Any = {"boxes": _boxes, "segments": _segments, "findings": _findings}[new.model.finds]
    (before, old_errors), (after, new_errors) = (judge(new, cases, results) for results in runs)
    rows = [(name, before.get(name), after.get(name)) for name in before | after]
    sections = [Section("", table=[("", "Old", "New"), *rows])]
    changes = np.abs(np.subtract(old_errors, new_errors))
    differing = [at for at in np.argsort(-changes, kind="stable").tolist() if changes[at]]
    pictures = [
        (f"{side}: {cases[at].image.name}", _drawn(cases[at], results[at]))
        for at in [at for at in differing if isinstance(cases[at], Example) and not cases[at].image.is_slide][:SHOWN]
        for side, results in zip(("Old", "New"), runs, strict=True)
    ]
    if pictures:
        sections.append(Section("Where they differ most", "Yours is green, and the model's violet.", pictures=pictures))
    return Contest((sum(old_errors), sum(new_errors)), sections)


def _run(model: LoadedModel, case: Example | Lesion, context: Context) -> Result:
    """A lesion is given without the reader's answers. A refusal counts as finding nothing."""
    try:
        if isinstance(case, Example):
            return model.run(case.image, context=context)
        image, segment = case.load()
        return model.run(image, [replace(segment, findings={})], context=replace(context, subject=case.subject))
    except WrongImageError:
        return Result()


Judged = tuple[dict[str, Any], list[float]]
"""The figures by their titles, and each case's errors."""


def _boxes(new: LoadedModel, cases: Sequence[Example], results: Sequence[Result]) -> Judged:
    labels = set(map(label_key, new.model.labels))

    def kept(boxes: Sequence[Box]) -> list[Box]:
        return [replace(box, label=key) for box in boxes if (key := label_key(box.label)) in labels]

    each = [
        detection.score([detection.Case("", kept(case.truth.boxes), kept(result.boxes))]).counts[0.5]
        for case, result in zip(cases, results, strict=True)
    ]
    found, missed, false = (sum(getattr(one, name) for one in each) for name in ("matched", "missed", "false"))
    return {"Found": found, "Missed": missed, "False boxes": false}, [one.missed + one.false for one in each]


def _main(segments: Sequence[Segment], image: Image, label: str = "") -> Segment:
    """Those with that label, if there are any."""
    return Segment.joined(
        "", [one for one in segments if label_key(one.label) == label_key(label)] or segments, image.shape
    )


def _segments(new: LoadedModel, cases: Sequence[Example], results: Sequence[Result]) -> Judged:
    """Only the frames that the reader outlined count."""
    values, right = [], []
    for case, result in zip(cases, results, strict=True):
        true = _main(case.truth.segments, case.image, next(iter(new.model.labels), ""))
        frames = {one.origin[0] for one in true.frames()}
        own = [part for one in result.segments for part in one.frames() if part.origin[0] in frames or not frames]
        values.append(dice(true, Segment.joined("", own, case.image.shape)))
        right += [
            one.value == case.truth.findings[name].value
            for name, one in result.findings.items()
            if name in case.truth.findings
        ]
    figures = {
        "Overlap with your outlines (Dice; 1 is perfect)": float(np.mean(values)),
        "Outlines under a Dice of 0.5": sum(one < 0.5 for one in values),
    }
    return figures | ({"Findings that are right": sum(right)} if right else {}), [1 - one for one in values]


def _findings(new: LoadedModel, cases: Sequence[Lesion], results: Sequence[Result]) -> Judged:
    """No answer is half an error."""
    given = [
        next((one.value for one in result.findings.values() if one.value in one.probabilities), None)
        for result in results
    ]
    errors = [
        0.5 if one is None else float(one != new.model.answer_in(case.findings))
        for case, one in zip(cases, given, strict=True)
    ]
    return {"Right": errors.count(0), "Wrong": errors.count(1), "Undetermined": errors.count(0.5)}, errors


def _drawn(case: Example, result: Result) -> np.ndarray:
    places = [*(box.frame for box in case.truth.boxes), *(one.origin[0] for one in case.truth.segments), 0]
    picture = np.atleast_3d(fitted(shown(case.image, frame := places[0]), SIDE))
    picture = np.ascontiguousarray(picture.repeat(3 // picture.shape[2], axis=2))
    for found, colour, width in ((case.truth, READER, 3), (result, MODEL, 1)):
        for box in (one for one in found.boxes if one.frame == frame):
            x0, y0, x1, y1 = np.round(np.multiply(box.corners, len(picture) / case.image.shape[1])).astype(int).tolist()
            cv2.rectangle(picture, (x0, y0), (x1, y1), colour, width)
        for segment in found.segments:
            mask = (fitted(segment.on_frame(frame) * np.uint8(255), SIDE) > 127).view(np.uint8)
            contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
            cv2.drawContours(picture, contours, -1, colour, width)
    return picture
