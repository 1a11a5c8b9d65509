"""Old against new, for outlines and stages. tests/ui/test_teaching.py has the boxes."""

from dataclasses import replace

import cv2
import numpy as np
from support import opened

from cystviewer import Finding, Segment, load_model
from cystviewer.formats.dicom.writing import ct_files
from cystviewer.models import Context
from cystviewer.study.outlining import Outlining
from cystviewer.study.priorities import mistake
from cystviewer.workflows.improving import improve
from cystviewer.workflows.scan import scan
from cystviewer_echino.phantoms import scan as hydatid_ct
from cystviewer_ovarian.phantoms import screen


def test_the_segmenter_is_compared_on_patients_that_it_did_not_learn_from(tmp_path, monkeypatch):
    monkeypatch.setattr("cystviewer_ovarian.training.FEWEST_PICTURES", 1)
    drawn, model = [screen(np.random.default_rng(at)) for at in range(7)], load_model("ovarian")
    for at, (pixels, _) in enumerate(drawn):
        cv2.imwrite(tmp_path / f"{at}.png", pixels)
    review = opened(tmp_path)
    for entry, (_, mask) in zip(entries := list(review.study.entries.values()), drawn, strict=True):
        Outlining(review, entry).add([Segment.from_mask("lesion", np.roll(mask, 150 * (entry.key == "1.png"), 1))])
        review.set_reviewed(entry)
    outcome = improve(model, review, Context())
    summary = load_model(outcome.folder).card.summary
    assert outcome.held_out.startswith("2 images from 2 of your 7") and "learned from 3 images" in summary
    assert "Dice" in outcome.contest.sections[0].table[1][0] and len(outcome.contest.sections[1].pictures) == 4
    list(scan(review, entries[:2], model, {}, Context()))
    assert mistake(review, entries[1]).weight > 0.5 > mistake(review, entries[0]).weight


def test_a_stager_is_compared_without_being_told_the_answer(tmp_path):
    for at, stage in enumerate(stages := ["CE2", "CE5"] * 4):
        for number, content in enumerate(ct_files(hydatid_ct([(stage, 0, 0, 24 + at)], at, 2)[0], f"P{at}", "")):
            (tmp_path / f"{at} {number}").write_bytes(content)
    review = opened(tmp_path)
    for at, entry in enumerate(sorted(review.study.entries.values(), key=lambda one: one.patient)):
        (segment,) = hydatid_ct([(stages[at], 0, 0, 24 + at)], at, 2)[1]
        Outlining(review, entry).add([replace(segment, findings={"stage": Finding(stages[at])})])
    outcome = improve(load_model("echino"), review, Context())
    assert outcome.contest.sections[0].table[1][::2] == ("Right", 2)
    assert "from 6 close-ups" in load_model(outcome.folder).card.summary
