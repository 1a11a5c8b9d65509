"""A consensus of readers by majority, which one reader then adjudicates."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from cystviewer.analysis.agreement import shared_voxels, voted
from cystviewer.analysis.overlap import box_iou, corners
from cystviewer.core import Box, CystViewerError, FileError, Segment
from cystviewer.core.words import label_key
from cystviewer.models import Context
from cystviewer.study.entry import Entry
from cystviewer.study.outlining import Outlining
from cystviewer.study.records import Answer, Mark, Outline
from cystviewer.study.review import SAME_OBJECT_IOU, Edit, Review
from cystviewer.study.study import Study
from cystviewer.workflows.agreement import by_label
from cystviewer.workflows.tally import Tally

PREFIX = "consensus by "


def is_consensus(reader: str) -> bool:
    return reader.casefold().startswith(PREFIX)


def consensus_reader(adjudicator: str) -> str:
    return adjudicator if is_consensus(adjudicator) else PREFIX + adjudicator.strip()


def voters(study: Study, entry: Entry, readers: Sequence[str] = ()) -> list[Outlining]:
    """Those of the readers, or else of all, who have marked the image reviewed."""
    names = readers or [one.value.author for one in list(entry.readers.values()) if not is_consensus(one.value.author)]
    reviews = (Review(study, name) for name in names)
    return [Outlining(review, entry) for review in reviews if review.state(entry) == "reviewed"]


def disputed(study: Study, entry: Entry) -> Segment | None:
    """The voxels that some readers gave a label, and others did not."""
    shape = study.shape(entry)
    labelled = [by_label(own.segments(), shape) for own in voters(study, entry)]
    parts = []
    for label in {label for each in labelled for label in each}:
        drawn = [each[label] for each in labelled if label in each]
        parts.append(Segment.joined("", drawn, shape).without(voted(drawn, len(labelled))))
    return whole if (whole := Segment.joined("", parts, shape)).crop.size else None


def make_consensus(study: Study, adjudicator: str, readers: Sequence[str], context: Context) -> Tally:
    """For each image that two readers have reviewed, and whose consensus is not begun. It is left in progress."""
    review, tally = Review(study, consensus_reader(adjudicator)), Tally()
    read_twice = {entry: found for entry in study.entries.values() if len(found := voters(study, entry, readers)) > 1}
    if not read_twice:
        raise CystViewerError("A consensus needs an image that two readers have marked reviewed.")
    for at, (entry, group) in enumerate(read_twice.items()):
        context.progress(at / len(read_twice), f"{at + 1}/{len(read_twice)}")
        if review.state(entry) != "to do":
            tally.note("A consensus that was begun before is kept as it is.")
            continue
        try:
            boxes, lesions = _agreed_boxes(group), list(_agreed_segments(group, tally))
            own = Outlining(review, entry)
            edits: list[Edit] = [partial(replace, marks=tuple(map(Mark, boxes)))]
            edits += _agreed_answers(own, None, [one.answers() for one in group], len(group))
            for number, (segment, answers) in enumerate(lesions, 1):
                outline = replace(own.new(segment.label, segment.colour, segment.suggested_by), number=number)
                edits += [own.storing(outline, segment), *_agreed_answers(own, outline, answers, len(group))]
            review.apply((entry, edit) for edit in edits)
            tally.count(boxes, lesions)
        except FileError as error:
            tally.problems.append(error)
    return tally


def _agreed_segments(group: list[Outlining], tally: Tally) -> Iterator[tuple[Segment, list[dict[str, Answer]]]]:
    """Segments of one label that overlap are one lesion. Each comes with its readers' answers about it."""
    lesions: list[list[tuple[Outlining, Outline, Segment]]] = []
    if common := _common_label(group):
        tally.note("Where each reader used one label of her own, they were taken to be the same.")
    for own in group:
        for outline in own.outlines:
            segment = replace(own.segment(outline), label=common or outline.label)
            touching = [
                lesion
                for lesion in lesions
                if any(
                    label_key(one.label) == label_key(segment.label) and shared_voxels(one, segment)
                    for _, _, one in lesion
                )
            ]
            lesions = [lesion for lesion in lesions if not any(lesion is one for one in touching)]
            lesions.append([*(member for lesion in touching for member in lesion), (own, outline, segment)])
    for lesion in lesions:
        first = lesion[0][2]
        votes = [Segment.joined("", (one for who, _, one in lesion if who is own), first.shape) for own in group]
        if (agreed := voted(votes, len(group) // 2 + 1)).crop.size:
            helper = next((one.suggested_by for _, _, one in lesion if one.suggested_by), None)
            answers = {own: own.answers(outline) for own, outline, _ in lesion}
            yield replace(agreed, label=first.label, colour=first.colour, suggested_by=helper), list(answers.values())


def _common_label(group: list[Outlining]) -> str | None:
    """The first reader's, where each has used a single label that no other has."""
    labels = [names for own in group if (names := {label_key(one.label) for one in own.outlines})]
    if len(labels) > 1 and len(set().union(*labels)) == len(labels) == sum(map(len, labels)):
        return next(own.outlines[0].label for own in group if own.outlines)
    return None


def _agreed_boxes(group: list[Outlining]) -> list[Box]:
    """The mean of those that most readers drew."""
    clusters: list[dict[Outlining, Box]] = []
    for own in group:
        for box in (mark.box for mark in own.review.marks(own.entry)):
            free = [one for one in clusters if own not in one and next(iter(one.values())).label == box.label]
            fits = box_iou([box], [next(iter(one.values())) for one in free])[0]
            if len(fits) and fits.max() >= SAME_OBJECT_IOU:
                free[int(fits.argmax())][own] = box
            else:
                clusters.append({own: box})
    agreed = [list(one.values()) for one in clusters if len(one) > len(group) / 2]
    return [Box.around(np.mean(corners(boxes), axis=0), boxes[0].frame, boxes[0].label) for boxes in agreed]


def _agreed_answers(
    own: Outlining, outline: Outline | None, given: list[dict[str, Answer]], count: int
) -> Iterator[Edit]:
    """The answer of most readers, or the median of their numbers. A tie is left for the adjudicator."""
    values: dict[tuple[str, str], list[Any]] = defaultdict(list)
    for answer in (one for answers in given for one in answers.values() if one.kind != "note"):
        values[answer.question, answer.kind].append(answer.value)
    for (name, kind), some in values.items():
        value, votes = (median(some), len(some)) if kind == "number" else Counter(some).most_common(1)[0]
        if votes > count / 2:
            yield own.answering(name, kind, value, outline)
