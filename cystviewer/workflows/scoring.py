"""Comparing two sources of boxes, each a reader, a model or an annotation file."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from cystviewer.analysis.detection import Case, Scores, score
from cystviewer.core import Box, CystViewerError, FileError, UsageError
from cystviewer.core.result import confidence
from cystviewer.formats.boxes.names import NameIndex
from cystviewer.formats.boxes.reading import read_boxes
from cystviewer.formats.boxes.sets import BoxedImage, BoxSet
from cystviewer.models.card import MANIFEST
from cystviewer.models.registry import load_model
from cystviewer.study.entry import author_key
from cystviewer.study.review import Review, counted
from cystviewer.study.study import Study, label_key
from cystviewer.study.suggestions import latest_run
from cystviewer.workflows.importing import place


@dataclass
class _Source:
    kind: Literal["reader", "model", "file"]
    name: str
    images: dict[str, BoxedImage]
    """Those it has an answer for, by the study's keys if there is a study."""
    boxes: BoxSet = field(default_factory=BoxSet)
    thresholds: dict[str, float] = field(default_factory=dict)

    @property
    def labels(self) -> list[str]:
        return BoxSet(list(self.images.values()), self.boxes.labels).all_labels()


@dataclass(frozen=True)
class Comparison:
    scores: Scores
    notes: list[str]
    problems: list[FileError]


def compare(study: Study | None, truth: str, predicted: str, threshold: float | None = None) -> Comparison:
    """On the images for which both have an answer. An image that a predicted file omits has no boxes.

    `reader:NAME` and `model:NAME` settle a name that could be either.
    """
    true = _source(study, truth, None)
    found = _source(study, predicted, true.boxes)
    if study is None:
        _align_files(true, found)
    if found.kind == "file":
        if not found.images.keys() & true.images.keys() and found.images:
            raise CystViewerError(f"{truth} and {predicted} have no image in common.")
        found.images = {key: BoxedImage(key) for key in true.images} | found.images
    keys = [key for key in true.images if key in found.images]
    if not keys:
        raise CystViewerError(f"No image is both {_DONE[true.kind]} {true.name} and {_DONE[found.kind]} {found.name}.")
    notes = [f"Scored {counted(len(keys), 'image')}."]
    if left_out := len(true.images) - len(keys):
        notes.append(f"Left out {counted(left_out, 'image')} not {_DONE[found.kind]} {found.name}.")
    if left_out := len(found.images) - len(keys):
        notes.append(f"Left out {counted(left_out, 'image')} not {_DONE[true.kind]} {true.name}.")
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
    return Comparison(score(cases, map(slide, unscored)), notes, [*true.boxes.problems, *found.boxes.problems])


_DONE = {"reader": "marked reviewed by", "model": "scanned by", "file": "listed in"}


def _source(study: Study | None, name: str, numbered_like: BoxSet | None) -> _Source:
    if study and (Path(name) / MANIFEST).is_file():
        name = f"model:{load_model(Path(name)).name}"
    authors = {"reader": study.readers, "model": study.models} if study else {}
    fits = [
        (kind, author)
        for kind, names in authors.items()
        for author in names
        if author_key(name) in (author_key(author), author_key(f"{kind}:{author}"))
    ]
    if len(fits) > 1:
        raise UsageError(f"'{name}' is a reader and a model; write reader:{name} or model:{name}.")
    if study and fits:
        return (_from_reader if fits[0][0] == "reader" else _from_model)(study, fits[0][1])
    path = Path(name)
    if not path.suffix and not path.exists():
        known = "; ".join(f"{kind}s: {', '.join(names) or 'none'}" for kind, names in authors.items())
        raise UsageError(
            f"'{name}' is no file, and " + (f"is not in this study ({known})." if study else "no study is named.")
        )
    boxes = read_boxes(path, numbered_like)
    if study:
        images = {entry.key: image for entry, image in place(boxes, study, path).items()}
    elif any(image.relative for image in boxes.images):
        raise UsageError(f"{name} gives fractions of each image's size, so name the study that holds the images.")
    elif len(images := {image.name: image for image in boxes.images}) < len(boxes.images):
        raise FileError(path, "lists two images under one name")
    return _Source("file", name, images, boxes)


def _from_reader(study: Study, reader: str) -> _Source:
    review = Review(study, reader)
    reviewed = [entry for entry in study.entries.values() if review.state(entry) == "reviewed"]
    return _Source("reader", reader, {e.key: BoxedImage(e.key, [m.box for m in review.marks(e)]) for e in reviewed})


def _from_model(study: Study, model: str) -> _Source:
    runs = {key: run for key, entry in study.entries.items() if (run := latest_run(entry, model))}
    return _Source(
        "model",
        model,
        {key: BoxedImage(key, list(run.boxes)) for key, run in runs.items()},
        BoxSet(labels=list(dict.fromkeys(label for run in runs.values() for label in run.labels))),
        {key: run.threshold for key, run in runs.items()},
    )


def _align_files(true: _Source, found: _Source) -> None:
    """Without a study, give the predicted file's images the names that the true one uses."""
    index, aligned = NameIndex(true.images), {}
    for name, image in found.images.items():
        try:
            key = index.find(name)[0]
        except LookupError:
            key = name
        aligned[name if key in found.images else key] = image
    found.images = aligned


def _shared_labels(true: _Source, found: _Source, notes: list[str]) -> tuple[dict[str, str], dict[str, str]]:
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
