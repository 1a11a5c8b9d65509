"""Comparing two sources of boxes, masks and findings."""

import math
from dataclasses import dataclass, replace

from cystviewer.analysis.detection import Case, Scores, score
from cystviewer.core import Box, CystViewerError, FileError
from cystviewer.core.result import confidence
from cystviewer.core.words import counted, label_key
from cystviewer.formats.boxes.sets import BoxedImage
from cystviewer.models import Context
from cystviewer.reports.agreement import Agreement
from cystviewer.study.review import Review
from cystviewer.study.study import Study
from cystviewer.workflows.agreement import agree
from cystviewer.workflows.sources import Source, align_files, open_source


@dataclass(frozen=True)
class Comparison:
    scores: Scores | None
    """None where there are masks or findings to compare, and no boxes."""
    agreement: Agreement | None
    sides: tuple[Source, Source]
    notes: list[str]
    problems: list[FileError]


def compare(
    study: Study | None, truth: str, predicted: str, threshold: float | None = None, context: Context | None = None
) -> Comparison:
    """On the images for which both have an answer. An image that a predicted file of boxes omits has none.

    `reader:NAME` and `model:NAME` settle a name that could be either.
    """
    true = open_source(study, truth, None)
    found = open_source(study, predicted, true.boxes)
    if study is None:
        align_files(true, found)
    if found.kind == "file":
        if not found.images.keys() & true.images.keys() and found.images:
            raise CystViewerError(f"{truth} and {predicted} have no image in common.")
        if any(image.boxes for image in found.images.values()) or not found.segments:
            found.images = {key: BoxedImage(key) for key in true.images} | found.images
    keys = [key for key in true.images if key in found.images]
    if not keys:
        raise CystViewerError(f"No image is both {_DONE[true.kind]} {true.name} and {_DONE[found.kind]} {found.name}.")
    notes = [f"Scored {counted(len(keys), 'image')}."]
    if left_out := len(true.images) - len(keys):
        notes.append(f"Left out {counted(left_out, 'image')} not {_DONE[found.kind]} {found.name}.")
    if left_out := len(found.images) - len(keys):
        notes.append(f"Left out {counted(left_out, 'image')} not {_DONE[true.kind]} {true.name}.")
    problems = [*true.boxes.problems, *found.boxes.problems]
    agreement = agree(study, true, found, keys, notes, problems, context or Context())
    boxed = [any(source.images[key].boxes for key in keys) for source in (true, found)]
    if agreement and not all(boxed) and (not any(boxed) or (true.segments and found.segments)):
        return Comparison(None, agreement, (true, found), notes, problems)
    true_label, found_label = _shared_labels(true, found, notes)

    def slide(key: str) -> str:
        return (
            study.slide_title(study.entries[key].slide) if study else key.replace("\\", "/").rpartition("/")[0] or "."
        )

    cases = [
        Case(
            key,
            _relabelled(
                [box for box in true.images[key].boxes if confidence(box) >= true.thresholds.get(key, 0)], true_label
            ),
            _relabelled(found.images[key].boxes, found_label),
            found.thresholds.get(key, -math.inf) if threshold is None else threshold,
            slide(key),
            _relabelled(true.images[key].crowds, true_label),
        )
        for key in keys
    ]
    if used := sorted({case.threshold for case in cases} - {-math.inf}):
        notes.insert(1, f"Predictions count from a score of {' or '.join(f'{one:g}' for one in used[:3])}.")
    if study and true.kind == "reader" and found.kind == "model":
        notes += _own_boxes_note(Review(study, true.name), keys, found.name)
    unscored = (study.entries.keys() if study else true.images.keys()) - set(keys)
    return Comparison(score(cases, map(slide, unscored)), agreement, (true, found), notes, problems)


_DONE = {"reader": "marked reviewed by", "model": "scanned by", "file": "listed in"}


def _shared_labels(true: Source, found: Source, notes: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """For each source, the name under which each of its labels is scored. One that is absent is not scored."""
    spelling = {label_key(label): label for label in (*found.labels, *true.labels)}
    ours, theirs = ({label: spelling[label_key(label)] for label in source.labels} for source in (true, found))
    if ours and theirs and not set(ours.values()) & set(theirs.values()):
        words = [set(label_key(label).split()) for label in (*ours, *theirs)]
        if len(words) == 2 and (words[0] < words[1] or words[1] < words[0]):
            theirs = dict.fromkeys(theirs, *ours.values())
            notes.append(f"'{true.labels[0]}' and '{found.labels[0]}' are taken to be the same label.")
        else:
            notes.append(f"No label is shared: {', '.join(ours)} against {', '.join(theirs)}.")
    elif found.kind == "model" and found.boxes.labels:
        if foreign := [label for label, name in ours.items() if name not in theirs.values()]:
            notes.append(f"Not scored, as {found.name} does not look for them: {', '.join(foreign)}.")
        ours = {label: name for label, name in ours.items() if label not in foreign}
    return ours, theirs


def _relabelled(boxes: list[Box], names: dict[str, str]) -> list[Box]:
    return [
        box if names[box.label] == box.label else replace(box, label=names[box.label])
        for box in boxes
        if box.label in names
    ]


def _own_boxes_note(review: Review, keys: list[str], model: str) -> list[str]:
    marks = [mark for key in keys for mark in review.marks(review.study.entries[key])]
    own = sum(mark.suggested_by == model and not mark.corrected for mark in marks)
    return [f"{own} of the true boxes are this model's own, accepted unchanged, which flatters its IoU."] if own else []
