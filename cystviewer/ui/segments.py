"""The segments of the image on screen: their masks, their measures, the selected one, and edits to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache
from qtpy.QtCore import QObject, Signal

from cystviewer.analysis.measuring import Measures, SliceMeasures, combined, slice_measures
from cystviewer.core import FileError, Segment
from cystviewer.core.segment import extent_of, size_of
from cystviewer.models import Context
from cystviewer.reports.measurements import derived
from cystviewer.study.entry import Entry
from cystviewer.study.outlining import Outlining
from cystviewer.study.pieces import Mask
from cystviewer.study.records import Outline
from cystviewer.study.review import MaskSuggestion
from cystviewer.study.suggestions import stored_mask
from cystviewer.ui.loading import Shown
from cystviewer.ui.screen import Style
from cystviewer.ui.session import Session
from cystviewer.ui.workers import Worker
from cystviewer.workflows.consensus import disputed, is_consensus

DISPUTED = "#ff5fd0"


class Extra(NamedTuple):
    """A mask that is not the reader's, with the words for it in the legend."""

    mask: Mask
    colour: str
    style: Style
    legend: str


@dataclass(frozen=True)
class Snapshot:
    """All in memory, so that drawing reads no file."""

    shown: Shown | None = None
    masks: dict[Outline, Mask] = field(default_factory=dict)
    suggested: dict[MaskSuggestion, Mask] = field(default_factory=dict)
    extras: Sequence[Extra] = ()


class Proposal(NamedTuple):
    """What a model outlined at the reader's prompt. It is hers alone, and is stored only once she accepts it."""

    model: str
    segment: Segment
    prompts: dict[tuple[int, int], tuple[Any, ...]]
    """By the axis and number of their slice."""


class Segments(QObject):
    changed = Signal()
    measured = Signal()
    inspected_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self._measurer = session, Worker(self, "measures")
        self.snapshot = Snapshot()
        self.measures: dict[str | MaskSuggestion, Measures | None] = {}
        """By the outline's id, or by the suggestion."""
        self.derived: dict[str, Any] = {}
        self.current: Outline | None = None
        """What the tools draw into. A new one is stored with its first voxels."""
        self.label = "lesion"
        self.proposals: dict[Entry, list[Proposal]] = {}
        """For each image: the latest last, and the earlier ones for undo."""
        self.comparison: Callable[[Entry], Sequence[Extra]] | None = None
        """Shown in place of the reader's own segments."""
        self.inspected: Sequence[Extra] = ()
        """What a model finds inside the selected one."""
        self._slabs: LRUCache[Any, list[SliceMeasures]] = LRUCache(2000)
        self._wholes: LRUCache[Any, Measures | None] = LRUCache(600)
        self._extras: tuple[object, Sequence[Extra]] = (None, ())
        session.unfinished = self._unfinished
        session.shown_changed.connect(self._begin)
        session.study_changed.connect(self._forget)
        session.work_changed.connect(self._work_changed)

    @property
    def own(self) -> Outlining | None:
        review, shown = self._session.review, self._session.shown
        return Outlining(review, shown.entry) if review and shown else None

    @property
    def proposal(self) -> Proposal | None:
        steps = self.proposals.get(self._session.shown.entry) if self._session.shown else None
        return steps[-1] if steps else None

    @property
    def waiting(self) -> bool:
        """For the reader's verdict."""
        return bool(self.proposal or self.snapshot.suggested)

    def _unfinished(self) -> Entry | None:
        return next((entry for entry, steps in self.proposals.items() if steps), None)

    def _forget(self) -> None:
        self.proposals.clear()
        self.comparison, self.label = None, "lesion"

    def _begin(self) -> None:
        self.snapshot, self.measures, self.derived, self._extras = Snapshot(self._session.shown), {}, {}, (None, ())
        self.select(next(iter(self.own.outlines), None) if self.own else None)
        if self._has_any():
            self.refresh()

    def _has_any(self) -> bool:
        """A slide's field has only boxes, and turning to it must cost no more than they do."""
        own, seen = self.own, self.snapshot
        if not own:
            return False
        stored = own.outlines or own.rulers or own.review.mask_suggestions(own.entry) or is_consensus(own.review.reader)
        return bool(stored or seen.masks or seen.suggested or self.comparison or self.current or own.entry.ref.is_scan)

    def _work_changed(self, entries: list[Entry]) -> None:
        if self._session.shown and self._session.shown.entry in entries and self._has_any():
            self.refresh()

    def select(self, outline: Outline | None) -> None:
        self.current = outline
        self.label = outline.label if outline else self.label
        self.changed.emit()

    def select_at(self, voxel: tuple[int, int, int]) -> None:
        """The smallest segment there, so that a cyst can be picked inside its organ."""
        there = [
            (one, mask) for one, mask in self.snapshot.masks.items() if mask.read(extent_of(voxel, (1, 1, 1))).any()
        ]
        if there:
            self.select(min(there, key=lambda pair: np.prod(size_of(pair[1].extent)))[0])

    def show_inspected(self, extras: Sequence[Extra]) -> None:
        if extras or self.inspected:
            self.inspected = extras
            self.inspected_changed.emit()

    def target(self) -> Outline:
        if not self.current:
            assert self.own
            self.select(self.own.new(self.label))
        assert self.current
        return self.current

    def refresh(self, then: Callable[[], object] = lambda: None) -> None:
        """After the edits that are waiting."""
        if (own := self.own) and (shown := self._session.shown):
            self._session.mask_task.submit(
                partial(self._read, own, shown), partial(self._take, then), self._session.report
            )

    def _read(self, own: Outlining, shown: Shown) -> Snapshot:
        masks, suggested = {}, {}
        for outline in own.outlines:
            try:
                masks[outline] = own.mask(outline)
            except FileError as error:
                masks[outline] = Mask(shown.image.shape[:3], {})
                self._session.mask_task.post(self._session.report, error)
        for one in own.review.mask_suggestions(own.entry):
            suggested[one] = stored_mask(own.entry, one.model, one.segment)
        if self._extras[0] != (key := (shown.entry, self.comparison)):
            self._extras = key, self.comparison(shown.entry) if self.comparison else _disputes(own)
        return Snapshot(shown, masks, suggested, self._extras[1])

    def _take(self, then: Callable[[], object], snapshot: Snapshot) -> None:
        then()
        if snapshot.shown is not self._session.shown:
            return
        before, self.snapshot = self.snapshot, snapshot
        known = {one.id: one for one in snapshot.masks}
        arrived = [one for one in snapshot.masks if one.id not in {old.id for old in before.masks}]
        if self.current and self.current.id in known:
            self.current = known[self.current.id]
        elif arrived:
            self.current = arrived[-1]
        elif self.current:  # its first stroke was undone, and the next one must not land in another lesion
            self.current = replace(self.current, suggested_by=None, corrected=False)
        self.label = self.current.label if self.current else self.label
        self.measures = {key: one for key, one in self.measures.items() if key in known or key in snapshot.suggested}
        self.changed.emit()
        own = [(one.id, snapshot.masks[one]) for one in sorted(snapshot.masks, key=lambda one: one != self.current)]
        self._measurer.submit(
            partial(self._measure, snapshot, [*own, *snapshot.suggested.items()]), failed=self._session.report
        )
        if snapshot.shown and self.own and (snapshot.masks or self.derived):
            work = partial(derived, self.own, snapshot.shown.image, self._session.models())
            self._measurer.submit(work, partial(self._take_derived, snapshot), self._session.report)

    def _take_derived(self, snapshot: Snapshot, figures: dict[str, Any]) -> None:
        if snapshot is self.snapshot and figures != self.derived:
            self.derived = figures
            self.measured.emit()

    def _measure(self, snapshot: Snapshot, masks: list[tuple[str | MaskSuggestion, Mask]]) -> None:
        """Each is shown as soon as it is done, and only the slabs that have changed are measured again."""
        assert snapshot.shown
        image, where = snapshot.shown.image, (snapshot.shown.entry.known, snapshot.shown.image.spacing_mm)
        for name, mask in masks:
            if (whole := (where, mask.names)) not in self._wholes:
                slices = []
                for slab, pieces in mask.pieces.items():
                    if snapshot is not self.snapshot:
                        return
                    if (key := (where, *(one.name for one in pieces))) not in self._slabs:
                        self._slabs[key] = slice_measures(mask.slab(slab).segment(), image)
                    slices += self._slabs[key]
                self._wholes[whole] = combined(slices, image)
            self._measurer.post(self._measured, snapshot, name, self._wholes[whole])

    def _measured(self, snapshot: Snapshot, name: str | MaskSuggestion, measures: Measures | None) -> None:
        if snapshot is self.snapshot and self.measures.get(name) is not measures:
            self.measures[name] = measures
            self.measured.emit()

    def edit(self, change: Callable[[Outlining], object], then: Callable[[], object] = lambda: None) -> None:
        """In the order given, off the Qt thread, on the image that is on screen now."""
        if own := self.own:
            self._session.mask_task.submit(partial(change, own), failed=self._session.refuse)
            self.refresh(then)

    def edit_slowly(self, title: str, change: Callable[[Outlining, Context], object]) -> None:
        """With progress, and a way to cancel."""
        if own := self.own:
            self._session.mask_task.start(title, partial(change, own), lambda _: None, self._session.refuse)

    def paint(
        self, make: Callable[[], Segment], erase: bool = False, then: Callable[[], object] = lambda: None
    ) -> None:
        self.accept_to_correct()
        if self.current or not erase:
            outline = self.target()
            self.edit(lambda own: own.paint(outline, make(), erase), then)
        else:
            then()

    def accept_to_correct(self) -> None:
        """Changing a suggestion accepts it."""
        if self.proposal or (self.snapshot.suggested and not self.current):
            self.judge(True)

    def judge(self, accepted: bool) -> None:
        """A proposal goes into the selected segment, and a scan's suggestion becomes a segment of its own."""
        assert self.own
        if proposal := self.proposal:
            steps, outline = self.proposals.pop(self.own.entry), self.target() if accepted else None
            if outline:
                self.edit(lambda own: own.paint(outline, steps[-1].segment, model=proposal.model))
        elif suggestion := next(iter(self.snapshot.suggested), None):
            made = self.own.new(suggestion.segment.label, suggested_by=suggestion.model) if accepted else None
            self.snapshot.suggested.pop(suggestion)
            self.edit(lambda own: own.judge(suggestion, made))
            if made:
                self.select(made)
        self.changed.emit()


def _disputes(own: Outlining) -> list[Extra]:
    found = disputed(own.review.study, own.entry) if is_consensus(own.review.reader) else None
    return [Extra(Mask.of(found), DISPUTED, "hatched", "hatched: the readers differ")] if found else []
