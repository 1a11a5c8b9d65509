"""One reader's work on a study, with undo."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cystviewer.analysis.overlap import box_iou
from cystviewer.core import Box, CystViewerError, UsageError
from cystviewer.core.result import confidence
from cystviewer.core.segment import extent_of, shared_extent, size_of
from cystviewer.core.words import counted
from cystviewer.study.entry import Entry, author_key
from cystviewer.study.preferences import default_reader
from cystviewer.study.records import Mark, ReaderFile, Run, SegmentVerdict, State, StoredSegment, Verdict, merged
from cystviewer.study.store import Document
from cystviewer.study.study import Study

SAME_OBJECT_IOU = 0.5
T = TypeVar("T")
Edit = Callable[[ReaderFile], ReaderFile]


class Suggestion(NamedTuple):
    entry: Entry
    model: str
    box: Box


class MaskSuggestion(NamedTuple):
    entry: Entry
    model: str
    segment: StoredSegment


class _Change(NamedTuple):
    entry: Entry
    document: Document[ReaderFile]
    before: ReaderFile
    after: ReaderFile


class Review:
    def __init__(self, study: Study, reader: str) -> None:
        if not author_key(reader):
            raise UsageError("The reader needs a name.")
        self.study, self.reader, self._key = study, reader.strip(), author_key(reader)
        self.thresholds: dict[str, float] = {}
        """By model: the reader's threshold, in place of each run's own."""
        self.model = ""
        """The one that she has chosen."""
        self.on_change: Callable[[list[Entry]], None] = lambda entries: None
        self._memo: dict[Entry, tuple[object, dict[object, Any]]] = {}
        self._undo: list[list[_Change]] = []
        self._redo: list[list[_Change]] = []

    def file(self, entry: Entry) -> ReaderFile | None:
        document = entry.readers.get(self._key)
        return document.value if document else None

    def recall(self, work: Callable[["Review", Entry], T], entry: Entry) -> T:
        """`work(self, entry)`, done again only when the image's records or the reader's choices have changed.

        The window asks about every field of a slide after each edit.
        """
        runs = [one.value for one in [*entry.models.values()]]
        basis = self.file(entry), runs, entry.error, self.blind_to_models, self.model, self.thresholds.copy()
        if not (known := self._memo.get(entry)) or known[0] != basis:
            known = self._memo[entry] = basis, {}
        if work not in known[1]:
            known[1][work] = work(self, entry)
        return known[1][work]

    def state(self, entry: Entry) -> State:
        return file.state if (file := self.file(entry)) else "to do"

    def marks(self, entry: Entry) -> tuple[Mark, ...]:
        return file.marks if (file := self.file(entry)) else ()

    @property
    def blind_to_models(self) -> bool:
        return self._key in self.study.home.settings.value.blind_to_models

    def set_blind_to_models(self, blind: bool) -> None:
        """It holds for this reader in this study, until she ends it."""
        others = [name for name in self.study.home.settings.value.blind_to_models if name != self._key]
        names = (*others, *[self._key] * blind)
        self.study.autosave.change(self.study.home.settings, lambda file: replace(file, blind_to_models=names))

    def runs(self, entry: Entry) -> list[tuple[str, Run]]:
        """Each model's latest, unless the reader is blind to them.

        An old and an improved model would suggest each egg twice, so of one plugin the chosen or the last counts.
        """
        files = [] if self.blind_to_models else [document.value for document in list(entry.models.values())]
        runs = [(file.author, file.run) for file in files if file.run]
        if len(runs) > 1:
            runs.sort(key=lambda pair: (pair[0] == self.model, pair[1].time))
        return list({run.plugin or author: (author, run) for author, run in runs}.values())

    def mask_suggestions(self, entry: Entry) -> list[MaskSuggestion]:
        """The models' segments that the reader has not judged, in this run or in one that gave much the same extent."""
        verdicts = file.segment_verdicts if (file := self.file(entry)) else ()
        return [
            MaskSuggestion(entry, model, one)
            for model, run in self.runs(entry)
            for one in run.segments
            if not any(
                (verdict.model, verdict.label) == (model, one.label) and _alike(verdict, one) for verdict in verdicts
            )
        ]

    def suggestions(self, entry: Entry) -> list[Suggestion]:
        """Those over the threshold that the reader has neither judged nor drawn, in this run or any other."""
        return list(self.recall(Review._over_threshold, entry))

    def _over_threshold(self, entry: Entry) -> list[Suggestion]:
        return self._open(entry, self.thresholds.get)

    def outstanding(self, entry: Entry) -> int:
        """How many are open, with those that a raised threshold hides: hiding an egg is no verdict on it."""
        return self.recall(Review._outstanding, entry)

    def _outstanding(self, entry: Entry) -> int:
        boxes = self._open(entry, lambda model, own: min(own, self.thresholds.get(model, own)))
        return len(boxes) + len(self.mask_suggestions(entry))

    def _open(self, entry: Entry, threshold: Callable[[str, float], float]) -> list[Suggestion]:
        found = [
            Suggestion(entry, model, box)
            for model, run in self.runs(entry)
            for box in run.boxes
            if confidence(box) >= threshold(model, run.threshold)
        ]
        if not found or not (mine := self.file(entry)) or not (mine.marks or mine.verdicts):
            return found
        boxes, judged = [one.box for one in found], [verdict.box for verdict in mine.verdicts]
        same_label = np.equal.outer(*(np.array([box.label for box in group], object) for group in (boxes, judged)))
        overlap = np.hstack([box_iou(boxes, judged) * same_label, box_iou(boxes, [mark.box for mark in mine.marks])])
        return [one for one, best in zip(found, overlap.max(axis=1), strict=True) if best < SAME_OBJECT_IOU]

    def items(self, entry: Entry) -> list[Mark | Suggestion]:
        return [*self.marks(entry), *self.suggestions(entry)]

    def queue(self, slide: str) -> list[Suggestion]:
        """The slide's open suggestions, best first."""
        found = [one for entry in self.study.slides[slide] for one in self.suggestions(entry)]
        return sorted(found, key=lambda one: confidence(one.box), reverse=True)

    def judge(self, suggestions: Iterable[Suggestion], accepted: bool) -> None:
        """This never marks a field reviewed: the reader has not looked for what the model missed."""
        by_entry: dict[Entry, list[Suggestion]] = {}
        for one in suggestions:
            by_entry.setdefault(one.entry, []).append(one)
        self.apply(
            (entry, _changing({one: one.box if accepted else None for one in group}))
            for entry, group in by_entry.items()
        )

    def edit(self, entry: Entry, changes: dict[Mark | Suggestion, Box | None], drawn: Sequence[Box] = ()) -> None:
        """As one step: move, resize or relabel some boxes, delete those set to None, and add `drawn`.

        Changing a suggestion accepts it, and deleting one rejects it.
        """
        size = self.study.size(entry)
        spelling = self.study.add_labels(box.label for box in (*changes.values(), *drawn) if box)

        def tidy(box: Box) -> Box | None:
            return replace(box, label=spelling[box.label]).clipped(*size)

        # A box that is dragged wholly off the image stays where it was.
        tidied = {old: new and (tidy(new) or old.box) for old, new in changes.items()}
        self.apply([(entry, _changing(tidied, [inside for box in drawn if (inside := tidy(box))]))])

    def set_reviewed(self, entry: Entry, reviewed: bool = True) -> None:
        """A reviewed image is ground truth: with no boxes, a negative."""
        if reviewed and (waiting := self.outstanding(entry)):
            raise CystViewerError(f"First accept or reject the {counted(waiting, 'suggestion')} on {entry.name}.")
        if reviewed:
            self.study.size(entry)  # refuses an image that cannot be opened
        self.apply([(entry, lambda file: replace(file, reviewed=reviewed))])

    def bring_in(self, boxes: dict[Entry, list[Box]], besides: Iterable[tuple[Entry, Edit]] = ()) -> int:
        """Add imported boxes to the reader's own, and mark their images reviewed. Returns how many were new.

        `besides` are further edits in the same step.
        """

        def adding(new: list[Box]) -> Edit:
            def edit(file: ReaderFile) -> ReaderFile:
                own = [mark.box for mark in file.marks]
                fresh = [
                    box
                    for box, overlaps in zip(new, box_iou(new, own), strict=True)
                    if not any(own[at].label == box.label for at in np.flatnonzero(overlaps > 0.9))
                ]
                return replace(_changing({}, fresh)(file), reviewed=True)

            return edit

        before = sum(len(self.marks(entry)) for entry in boxes)
        self.apply([*besides, *((entry, adding(new)) for entry, new in boxes.items())])
        return sum(len(self.marks(entry)) for entry in boxes) - before

    def catch_up(self, entry: Entry) -> bool:
        """Take in what she has saved on that image in another window, and say whether there was any."""
        document = self.study.document(entry, self.reader, ReaderFile)
        if document in self.study.autosave.waiting or not document.store.has_changed(document):
            return False
        return self.study.autosave.take_in(document)

    def note_viewed(self, entry: Entry) -> None:
        document = self.study.document(entry, self.reader, ReaderFile)
        self.study.autosave.change(document, lambda file: replace(file, viewed=True))

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo)

    def undo(self) -> list[Entry]:
        """Returns the images that changed."""
        return self._reverse(self._undo, self._redo)

    def redo(self) -> list[Entry]:
        return self._reverse(self._redo, self._undo)

    def apply(self, edits: Iterable[tuple[Entry, Edit]]) -> None:
        """As one step of undo."""
        step = []
        for entry, edit in edits:
            document = self.study.document(entry, self.reader, ReaderFile)
            before, after = self.study.autosave.change(document, edit)
            if after != before:
                step.append(_Change(entry, document, before, after))
        if step:
            self._undo.append(step)
            self._redo.clear()
        self.on_change(list(dict.fromkeys(change.entry for change in step)))

    def _reverse(self, source: list[list[_Change]], target: list[list[_Change]]) -> list[Entry]:
        if not source:
            return []
        step = source.pop()
        for _, document, before, after in reversed(step):
            self.study.autosave.change(document, partial(merged, after, before))
        target.append([change._replace(before=change.after, after=change.before) for change in reversed(step)])
        self.on_change(entries := list(dict.fromkeys(change.entry for change in step)))
        return entries


def review_by(study: Study, reader: str | None) -> Review:
    """The named reader's work. Without a name there must be no doubt whose is meant."""
    readers = study.readers
    if reader is None and len(readers) > 1:
        raise UsageError(f"This study has several readers ({', '.join(readers)}); choose one with --reader.")
    if reader is not None and author_key(reader) not in map(author_key, readers):
        raise UsageError(f"'{reader}' has no work in this study. Its readers: {', '.join(readers) or 'none'}.")
    return Review(study, reader or next(iter(readers), None) or default_reader())


def _alike(a: SegmentVerdict, b: StoredSegment) -> bool:
    shared = math.prod(size_of(shared_extent(extent_of(a.origin, a.size), extent_of(b.origin, b.size))))
    return shared >= SAME_OBJECT_IOU * (math.prod(a.size) + math.prod(b.size) - shared)


def _changing(changes: dict[Mark | Suggestion, Box | None], drawn: Sequence[Box] = ()) -> Edit:
    def edit(file: ReaderFile) -> ReaderFile:
        marks: dict[object, Mark] = {mark: mark for mark in file.marks}
        verdicts = list(file.verdicts)
        for old, new in changes.items():
            if isinstance(old, Suggestion):
                verdicts.append(Verdict(old.box, old.model, accepted=new is not None))
            model = old.model if isinstance(old, Suggestion) else old.suggested_by
            if new is None:
                marks.pop(old, None)
            elif new != old.box or isinstance(old, Suggestion):
                moved = new.corners != old.box.corners or (isinstance(old, Mark) and old.corrected)
                marks[old] = Mark(replace(new, score=None), model, corrected=moved and model is not None)
        kept = [*marks.values(), *(Mark(replace(box, score=None)) for box in drawn)]
        return replace(file, marks=tuple(dict.fromkeys(kept)), verdicts=tuple(dict.fromkeys(verdicts)))

    return edit
