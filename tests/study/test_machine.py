"""Any order of edits, undo, model runs, outages, a second window and reopening, against plain sets and dicts."""

import os
import shutil
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import tifffile
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from support import opened

from cystviewer import Box, CystViewerError, Result, Segment, load_model
from cystviewer.core import Question
from cystviewer.study.outlining import Outlining
from cystviewer.study.slides import sign, summarise
from cystviewer.study.suggestions import store_result

SHAPE, KEYS, LABELS = (20, 12, 20), ("s/a.tif", "s/b.tif"), ("cyst", "wall")
keys, labels = st.sampled_from(KEYS), st.sampled_from(LABELS)
places = st.sampled_from([(x, 2, x + 6, 8) for x in (0, 1, 4, 10, 11)])
blocks = st.tuples(
    st.sampled_from([(0, 2), (14, 18), (0, 20)]), st.sampled_from([(0, 5), (3, 12)]), st.sampled_from([(1, 9), (7, 20)])
)


def same_object(a, b):
    """All places have the same rows, so the IoU is that of their columns."""
    return (min(a[2], b[2]) - max(a[0], b[0])) / (max(a[2], b[2]) - min(a[0], b[0])) >= 0.5


@dataclass(frozen=True)
class Work:
    """A reader's, on one image."""

    boxes: frozenset = frozenset()
    """Each is its corners, the model that suggested it, and whether it was moved since."""
    verdicts: frozenset = frozenset()
    voxels: dict = field(default_factory=dict)
    wall: bool | None = None
    reviewed: bool = False


class Reading(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.folder, self.away, self.model = self.root / "study", None, load_model("spots")
        (self.folder / "s").mkdir(parents=True)
        for at, key in enumerate(KEYS):
            tifffile.imwrite(self.folder / key, np.full(SHAPE, at, np.uint8))
        self.work, self.runs = dict.fromkeys(KEYS, Work()), dict.fromkeys(KEYS, ())
        self.signed, self.signatures = None, 0
        self.open()

    def teardown(self):
        shutil.rmtree(self.root)

    def open(self):
        self.review, self.done, self.undone = opened(self.folder), [], []
        self.entries = self.review.study.entries
        for entry in self.entries.values():
            self.review.study.image(entry)

    def expect(self, key, **changes):
        if (after := self.work | {key: replace(self.work[key], **changes)}) != self.work:
            self.work, self.done, self.undone = after, [*self.done, self.work], []

    def open_in(self, key):
        seen = [one[0] for one in (*self.work[key].boxes, *self.work[key].verdicts)]
        return {one for one in self.runs[key] if not any(same_object(one[0], other) for other in seen)}

    def corners(self):
        return sorted((key, one[0]) for key in KEYS for one in self.work[key].boxes)

    @rule(key=keys, place=places)
    def draw(self, key, place):
        self.review.edit(self.entries[key], {}, [Box(*place, label="egg")])
        self.expect(key, boxes=self.work[key].boxes | {(place, None, False)})

    @precondition(lambda self: self.corners())
    @rule(data=st.data(), place=st.none() | places)
    def move_or_delete(self, data, place):
        choices = sorted(((key, one) for key in KEYS for one in self.work[key].boxes), key=str)
        key, old = data.draw(st.sampled_from(choices))
        (mark,) = (one for one in self.review.marks(self.entries[key]) if plain(one) == old)
        self.review.edit(self.entries[key], {mark: place and Box(*place, label="egg")})
        if place != old[0]:
            self.expect(key, boxes=self.work[key].boxes - {old} | ({(place, old[1], bool(old[1]))} if place else set()))

    @rule(key=keys, found=st.dictionaries(places, st.sampled_from([0.6, 0.9, 0.2]), min_size=1, max_size=3))
    def run_the_model(self, key, found):
        boxes = [Box(*place, label="egg", score=score) for place, score in found.items()]
        store_result(self.review.study, self.entries[key], self.model, {}, Result.from_scored(boxes, 0.5))
        self.runs[key] = [one for one in found.items() if one[1] >= 0.5]

    @precondition(lambda self: any(map(self.open_in, KEYS)))
    @rule(data=st.data(), accepted=st.booleans())
    def judge(self, data, accepted):
        key, (place, score) = data.draw(st.sampled_from(sorted((k, one) for k in KEYS for one in self.open_in(k))))
        self.review.judge(
            [one for one in self.review.suggestions(self.entries[key]) if one.box.corners == place], accepted
        )
        boxes = self.work[key].boxes | ({(place, "spots", False)} if accepted else set())
        self.expect(key, boxes=boxes, verdicts=self.work[key].verdicts | {(place, score, accepted)})

    @precondition(lambda self: any(map(self.open_in, KEYS)))
    @rule(data=st.data(), place=places)
    def correct_a_suggestion(self, data, place):
        key, (old, score) = data.draw(st.sampled_from(sorted((k, one) for k in KEYS for one in self.open_in(k))))
        (suggestion,) = (one for one in self.review.suggestions(self.entries[key]) if one.box.corners == old)
        self.review.edit(self.entries[key], {suggestion: Box(*place, label="egg")})
        work = self.work[key]
        self.expect(
            key, boxes=work.boxes | {(place, "spots", place != old)}, verdicts=work.verdicts | {(old, score, True)}
        )

    @rule(key=keys, label=labels, block=blocks, erase=st.sampled_from([False, False, True]))
    def paint(self, key, label, block, erase):
        own, mask, before = Outlining(self.review, self.entries[key]), np.zeros(SHAPE, bool), self.work[key].voxels
        mask[tuple(slice(*side) for side in block)] = True
        made = next((one for one in own.outlines if one.label == label), None) or own.new(label)
        own.paint(made, Segment.from_mask("", mask), erase)
        if label in before or not erase:
            old, stroke = before.get(label, set()), voxels(mask)
            self.expect(key, voxels=before | {label: old - stroke if erase else old | stroke})

    @precondition(lambda self: any(one.voxels for one in self.work.values()))
    @rule(key=keys, label=labels)
    def delete_a_segment(self, key, label):
        for one in (own := Outlining(self.review, self.entries[key])).outlines:
            if one.label == label:
                own.delete(one)
        self.expect(key, voxels={name: some for name, some in self.work[key].voxels.items() if name != label})

    @rule(key=keys, wall=st.sampled_from([True, False, None]))
    def answer(self, key, wall):
        Outlining(self.review, self.entries[key]).answer(Question("wall", "", "yes/no"), wall)
        self.expect(key, wall=wall)

    @rule(key=keys, reviewed=st.booleans())
    def mark(self, key, reviewed):
        try:
            self.review.set_reviewed(self.entries[key], reviewed)
        except CystViewerError:
            assert reviewed and self.open_in(key)
        else:
            assert not (reviewed and self.open_in(key))
            self.expect(key, reviewed=reviewed)

    @rule()
    def sign_the_slide(self):
        sign(self.review, "s", "positive" if self.corners() else "unsatisfactory")
        self.signed, self.signatures = self.corners(), self.signatures + 1

    @precondition(lambda self: self.done)
    @rule(steps=st.integers(1, 3))
    def undo(self, steps):
        for _ in self.done[:steps]:
            self.review.undo()
            self.work, self.undone = self.done.pop(), [*self.undone, self.work]

    @precondition(lambda self: self.undone)
    @rule()
    def redo(self):
        self.review.redo()
        self.work, self.done = self.undone.pop(), [*self.done, self.work]

    @rule()
    def the_share_goes_or_returns(self):
        if self.away:
            self.away.rename(self.folder)
        self.away = None if self.away else self.folder.rename(self.root / "away")

    @rule()
    def save(self):
        assert self.review.study.autosave.retry() and (self.away or not self.review.study.autosave.waiting)
        if not self.away:
            shutil.rmtree(self.review.study.home.store.spare, ignore_errors=True)

    @rule(key=keys, label=labels, block=blocks)
    def paint_through_an_outage(self, key, label, block):
        if not self.away:
            self.the_share_goes_or_returns()
        self.paint(key, label, block, False)
        self.the_share_goes_or_returns()
        self.save()

    @precondition(lambda self: self.corners() and not self.away)
    @rule(data=st.data(), place=st.none() | places)
    def edit_in_a_window_that_missed_anothers_edit(self, data, place):
        stale = self.review, self.entries
        self.open()
        for key in KEYS:
            self.answer(key, not self.work[key].wall)
        self.review, self.entries = stale
        self.move_or_delete(data, place)
        self.open()

    @rule(closing=st.booleans())
    def reopen(self, closing):
        assert not closing or self.review.study.close()
        if self.away:
            self.the_share_goes_or_returns()
        self.open()

    @invariant()
    def the_window_and_the_disk_hold_what_is_expected(self):
        assert (self.review.can_undo, self.review.can_redo) == (bool(self.done), bool(self.undone))
        assert self.folder.exists() != bool(self.away)
        for review in [self.review] if self.away else [self.review, opened(self.folder)]:
            assert not review.study.problems
            for key, entry in review.study.entries.items():
                assert work_of(Outlining(review, entry)) == self.work[key]
                assert {(one.box.corners, one.box.score) for one in review.suggestions(entry)} == self.open_in(key)
                begun = replace(self.work[key], reviewed=False) != Work()
                state = "reviewed" if self.work[key].reviewed else "in progress" if begun else "to do"
                assert review.state(entry) == state
            summary = summarise(review, "s")
            assert (len(summary.history), bool(summary.signature)) == (self.signatures, self.signed == self.corners())
            assert (summary.eggs, summary.open_suggestions) == (
                len(self.corners()),
                sum(len(self.open_in(k)) for k in KEYS),
            )


def plain(mark):
    return mark.box.corners, mark.suggested_by, mark.corrected


def voxels(mask):
    return set(np.flatnonzero(mask).tolist())


def work_of(own):
    if not (file := own.review.file(own.entry)):
        return Work()
    return Work(
        frozenset(map(plain, file.marks)),
        frozenset((one.box.corners, one.box.score, one.accepted) for one in file.verdicts),
        {one.label: voxels(own.segment(one).mask) for one in own.outlines},
        wall.value if (wall := own.findings().get("wall")) else None,
        file.reviewed,
    )


TestReading = Reading.TestCase
TestReading.settings = settings(
    max_examples=500 if os.environ.get("CYSTVIEWER_LONG_TESTS") else 25, stateful_step_count=30
)
