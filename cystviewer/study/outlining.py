"""One reader's segments, findings and rulers on one image. Each change is one step of undo."""

import math
import uuid
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from cystviewer.core import CystViewerError, FileError, Finding, Question, Segment
from cystviewer.core.words import label_key
from cystviewer.study.entry import Entry, author_key
from cystviewer.study.pieces import Mask, Packed, slabs_of
from cystviewer.study.records import Answer, Outline, Piece, ReaderFile, Ruler, SegmentVerdict
from cystviewer.study.review import Edit, MaskSuggestion, Review
from cystviewer.study.suggestions import stored_mask

COLOURS = ("#ffd21f", "#22c7ff", "#ff6b57", "#3fe07a", "#ff8ad8", "#ff9f1c", "#9db4ff", "#c6f23c", "#2ee6c9", "#e0b48a")
"""All stand out on grey, and none is the violet of a suggestion."""


class Outlining:
    def __init__(self, review: Review, entry: Entry) -> None:
        self.review, self.entry, self._study = review, entry, review.study

    @property
    def outlines(self) -> list[Outline]:
        """In the order of their making. What one window painted while another deleted its segment comes back."""
        if not (file := self.review.file(self.entry)):
            return []
        known = {one.id: one for one in file.outlines}
        orphans = {piece.outline for piece in file.pieces} - known.keys()
        found = [*known.values(), *(Outline(name, "recovered", COLOURS[-1]) for name in orphans)]
        return sorted(found, key=lambda one: (one.number, one.id))

    def find(self, name: str | None) -> Outline | None:
        return next((one for one in self.outlines if one.id == name), None)

    def mask(self, outline: Outline, slabs: Container[int] | None = None) -> Mask:
        """All of it, or some of its slabs."""
        try:
            return self._mask(outline, slabs)
        except FileError:  # another window may have painted on, and deleted the earlier pieces when it closed
            if not self.review.catch_up(self.entry):
                raise
            return self._mask(outline, slabs)

    def _mask(self, outline: Outline, wanted: Container[int] | None) -> Mask:
        document = self.entry.readers[author_key(self.review.reader)]
        pieces: dict[int, list[Packed]] = {}
        for piece in document.value.pieces:
            if piece.outline == outline.id and (wanted is None or piece.slab in wanted):
                pieces.setdefault(piece.slab, []).append(document.store.piece(document, piece.name))
        return Mask(self._study.shape(self.entry), pieces)

    def segment(self, outline: Outline) -> Segment:
        details: dict[str, Any] = {"colour": outline.colour, "suggested_by": outline.suggested_by}
        return replace(self.mask(outline).segment(outline.label), findings=self.findings(outline), **details)

    def segments(self) -> list[Segment]:
        """Those that are not empty."""
        return [segment for one in self.outlines if (segment := self.segment(one)).crop.size]

    def answers(self, outline: Outline | None = None) -> dict[str, Answer]:
        """About that segment, or else about the image."""
        file, about = self.review.file(self.entry), outline.id if outline else ""
        return {one.question: one for one in (file.answers if file else ()) if one.outline == about}

    def findings(self, outline: Outline | None = None) -> dict[str, Finding]:
        return {name: Finding(one.value) for name, one in self.answers(outline).items()}

    @property
    def rulers(self) -> tuple[Ruler, ...]:
        return file.rulers if (file := self.review.file(self.entry)) else ()

    def new(self, label: str, colour: str | None = None, suggested_by: str | None = None) -> Outline:
        """It is stored with the first change to it. A label has one colour throughout a study."""
        label = self._study.add_labels([label])[label]
        colour = colour or COLOURS[self._study.labels.index(label) % len(COLOURS)]
        number = max((one.number for one in self.outlines), default=0) + 1
        return Outline(uuid.uuid4().hex[:8], label, colour, number, suggested_by)

    def paint(self, outline: Outline, part: Segment, erase: bool = False, model: str | None = None) -> None:
        """Add voxels to a segment, or take them out. `model` names the one that suggested them."""
        parts = dict(slabs_of(part))
        if not (stored := self.find(outline.id)):
            if parts and not erase:
                self._apply(self.storing(replace(outline, suggested_by=model), part))
            return
        before, changed = self.mask(stored, parts), {}
        for slab, one in parts.items():
            old = before.slab(slab).segment()
            new = old.without(one) if erase else Segment.joined("", [old, one], old.shape)
            changed[slab] = [Packed.of(new)] if new.crop.size else []
        self._change(stored, before, changed, model)

    def reshape(self, outline: Outline, tool: Callable[[Segment], Segment]) -> None:
        before = self.mask(outline)
        if not before.pieces:
            raise CystViewerError(f"'{outline.label}' is empty. Draw it first.")
        after = Mask.of(tool(before.segment(outline.label)))
        self._change(outline, before, dict.fromkeys(before.pieces, ()) | dict(after.pieces), None)

    def _change(
        self, outline: Outline, before: Mask, pieces: Mapping[int, Sequence[Packed]], model: str | None
    ) -> None:
        changed = {slab: new for slab, new in pieces.items() if {one.name for one in new} != before.slab(slab).names}
        if changed:
            file = self.review.file(self.entry)
            own_work = not outline.suggested_by and bool(file and any(one.outline == outline.id for one in file.pieces))
            corrected = outline.corrected or (own_work if model else bool(outline.suggested_by))
            outline = replace(outline, suggested_by=outline.suggested_by or model, corrected=corrected)
            self._apply(self._setting(outline, changed))

    def _setting(self, outline: Outline, pieces: Mapping[int, Sequence[Packed]]) -> Edit:
        """The edit that stores the record, and puts these pieces in place of their slabs'."""
        document = self._study.document(self.entry, self.review.reader, ReaderFile)
        added = [
            Piece(outline.id, slab, document.store.pieces.add(document.name, one))
            for slab, some in pieces.items()
            for one in some
        ]

        def edit(file: ReaderFile) -> ReaderFile:
            kept = (one for one in file.pieces if one.outline != outline.id or one.slab not in pieces)
            outlines = [one for one in file.outlines if one.id != outline.id or one == outline]
            return replace(file, outlines=tuple(dict.fromkeys([*outlines, outline])), pieces=(*kept, *added))

        return edit

    def storing(self, outline: Outline, segment: Segment) -> Edit:
        return self._setting(outline, Mask.of(segment).pieces)

    def describe(self, outline: Outline, label: str | None = None, colour: str | None = None) -> None:
        """Store it, with another label or colour. A new label brings its own colour."""
        if label and label_key(label) != label_key(outline.label):
            model = self.new(label)
            outline = replace(outline, label=model.label, colour=model.colour)
        self._apply(self._setting(replace(outline, colour=colour or outline.colour), {}))

    def delete(self, outline: Outline) -> None:
        self._apply(
            lambda file: replace(
                file,
                outlines=tuple(one for one in file.outlines if one.id != outline.id),
                pieces=tuple(one for one in file.pieces if one.outline != outline.id),
                answers=tuple(one for one in file.answers if one.outline != outline.id),
            )
        )

    def adding(self, masks: Iterable[tuple[Segment, Mask]]) -> list[Edit]:
        """An edit for each that the reader does not have already. The segments give all but the voxels."""
        have = {(label_key(one.label), self.mask(one).names) for one in self.outlines}
        fresh = [(one, mask) for one, mask in masks if mask.pieces and (label_key(one.label), mask.names) not in have]
        edits = []
        for at, (one, mask) in enumerate(fresh):
            outline = self.new(one.label, one.colour, one.suggested_by)
            edits.append(self._with_findings(replace(outline, number=outline.number + at), mask, one.findings))
        return edits

    def _with_findings(self, outline: Outline, mask: Mask, findings: Mapping[str, Finding]) -> Edit:
        kinds = {bool: "yes/no", str: "choice"}
        steps = [
            self.answering(name, kinds.get(type(one.value), "number"), one.value, outline)
            for name, one in findings.items()
        ]
        steps.append(self._setting(outline, mask.pieces))
        return lambda file: reduce(lambda so_far, step: step(so_far), steps, file)

    def add(self, segments: Iterable[Segment]) -> int:
        """Returns how many were new."""
        self._apply(*(edits := self.adding((one, Mask.of(one)) for one in segments)))
        return len(edits)

    def take_from(self, other: "Outlining") -> None:
        """Another reader's segments, with their findings, in place of these."""
        theirs = other.outlines

        def cleared(file: ReaderFile) -> ReaderFile:
            answers = [one for one in file.answers if not one.outline]
            answers += [answer for one in theirs for answer in other.answers(one).values()]
            return replace(file, outlines=(), pieces=(), answers=tuple(answers))

        self._apply(cleared, *(self._setting(one, other.mask(one).pieces) for one in theirs))

    def judge(self, suggestion: MaskSuggestion, outline: Outline | None) -> None:
        """Accept it as that new segment of the reader's own, or with None reject it."""
        _, model, stored = suggestion
        verdict = SegmentVerdict(model, stored.label, stored.origin, stored.size, accepted=bool(outline))
        edits = [self._setting(outline, stored_mask(self.entry, model, stored).pieces)] if outline else []
        self._apply(*edits, lambda file: replace(file, segment_verdicts=(*file.segment_verdicts, verdict)))

    def answer(self, question: Question, value: str | bool | float | None, outline: Outline | None = None) -> None:
        self._apply(self.answering(question.name, question.kind, value, outline))

    def answering(self, name: str, kind: Any, value: str | bool | float | None, outline: Outline | None) -> Edit:
        """None or no text takes the answer away."""
        about = outline.id if outline else ""
        new = [Answer(name, kind, value, about)] if value is not None and value != "" else []

        def edit(file: ReaderFile) -> ReaderFile:
            others = [one for one in file.answers if (one.question, one.outline) != (name, about)]
            return file if set(file.answers) == {*others, *new} else replace(file, answers=(*others, *new))

        return edit

    def add_ruler(self, start: Sequence[float], end: Sequence[float]) -> None:
        if math.dist(start, end) >= 1:
            first, second = ((round(f, 3), round(r, 3), round(c, 3)) for f, r, c in (start, end))
            self._apply(lambda file: replace(file, rulers=tuple(dict.fromkeys([*file.rulers, Ruler(first, second)]))))

    def delete_ruler(self, ruler: Ruler) -> None:
        self._apply(lambda file: replace(file, rulers=tuple(one for one in file.rulers if one != ruler)))

    def _apply(self, *edits: Edit) -> None:
        self.review.apply((self.entry, edit) for edit in edits)
