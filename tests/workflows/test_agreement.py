import json

import numpy as np
import pytest
from scans import ball, noise, outline, write_series
from support import draw, opened, spot

from cystviewer import CystViewerError
from cystviewer.analysis.agreement import icc
from cystviewer.cli.main import main
from cystviewer.core import Question
from cystviewer.models import Context
from cystviewer.study.outlining import Outlining
from cystviewer.workflows.consensus import disputed, make_consensus
from cystviewer.workflows.exporting import export
from cystviewer.workflows.scoring import compare

SHAPE = (9, 40, 50)
STAGE, COUNT, REMARK = (
    Question("stage", "", "choice", ("A", "B")),
    Question("count", "", "number"),
    Question("remark", "", "note"),
)
READINGS = {
    "ab": [(6, "A", 1), (8, "B", 2), (5, "A", 5), (9, "B", 3)],
    "cd": [(6, "A", 1), (5, "A", 2), (5.5, "A", 4), (9, "B", 3)],
    "ef": [(7, "B", 9), (7, "B", 2)],
}
"""Each image's radius in mm, stage and count."""


def cyst(radius):
    return ball(SHAPE, (4, 20, 25), radius)


@pytest.fixture
def study(tmp_path):
    for at in range(5):
        write_series(tmp_path / f"study/{at}", noise(SHAPE, at), PatientID=str(at))
    for reader, readings in READINGS.items():
        review = opened(tmp_path / "study", reader)
        for entry, (radius, stage, count) in zip(review.study.entries.values(), readings, strict=False):
            own = outline(review, {"cyst": cyst(radius)}, entry)
            own.answer(STAGE, stage, own.outlines[0])
            own.answer(COUNT, float(count))
            own.answer(REMARK, f"by {reader}")
    return tmp_path / "study"


def command(capsys, *arguments):
    with pytest.raises(SystemExit, match="0"):
        main([*map(str, arguments), "--json"])
    return json.loads(capsys.readouterr().out)


def test_two_readers_get_every_figure_with_the_worst_case_first(study, capsys):
    found = command(capsys, "score", study, "--truth", "ab", "--predicted", "cd")
    sizes = np.array([[cyst(one[0]).sum() for one in READINGS[reader]] for reader in ("ab", "cd")]).T
    assert found["dice"] == pytest.approx(np.mean(2 * sizes.min(1) / sizes.sum(1))) and found["images"] == 4
    assert found["iou"] == pytest.approx(np.mean(sizes.min(1) / sizes.max(1))) and "ap" not in found
    assert found["kappa"] == {"stage": 0.5} and found["icc"]["volume_ml"] == pytest.approx(icc(sizes))
    assert found["icc"]["count"] == pytest.approx(icc(np.array([[1, 1], [2, 2], [5, 4], [3, 3]])))
    worst = found["cases"][0]
    assert (worst["image"], worst["findings"], worst["labels"][0]["unit"]) == ("1/CT 2", ["stage: B / A"], "mm")
    assert worst["labels"][0]["hd95"] == pytest.approx(3, abs=0.6)


def test_a_reader_is_compared_with_files_of_masks_with_or_without_the_images(study, tmp_path, capsys):
    want = command(capsys, "score", study, "--truth", "ab", "--predicted", "cd")["dice"]
    for reader in ("ab", "cd"):
        export(opened(study, reader), "coco", tmp_path / f"{reader}.json")
    export(opened(study, "cd"), "seg", tmp_path / "seg")
    for call in (
        (study, "ab", tmp_path / "seg"),
        (study, "ab", tmp_path / "cd.json"),
        (tmp_path / "ab.json", tmp_path / "cd.json"),
    ):
        assert command(capsys, "score", *call[:-2], "--truth", call[-2], "--predicted", call[-1])[
            "dice"
        ] == pytest.approx(want)


def test_a_lesion_that_one_reader_missed_counts_as_nothing_in_common(study):
    for reader, masks in (("gh", {"cyst": cyst(6)}), ("ij", {})):
        outline(opened(study, reader), masks)
    (case,) = compare(opened(study).study, "gh", "ij").agreement.cases
    assert (case.dice, case.labels[0].hd95) == (0, None)


def test_the_consensus_is_the_majority_waits_for_its_adjudicator_and_is_never_overwritten(study, capsys):
    assert command(capsys, "consensus", study, "--reader", "ab")["images"] == 4
    review = opened(study, "consensus by ab")
    owns = [Outlining(review, entry) for entry in review.study.entries.values()]
    assert [review.state(own.entry) for own in owns] == ["in progress"] * 4 + ["to do"]
    for own, radius, stage, count in zip(owns, (6, 7, 5), "ABA", (1, 2, 4.5), strict=False):
        (found,) = own.segments()
        assert np.array_equal(found.mask, cyst(radius)) and found.findings["stage"].value == stage
        assert {name: one.value for name, one in own.findings().items()} == {"count": count}
    assert np.array_equal(disputed(review.study, owns[1].entry).mask, cyst(8) & ~cyst(5))
    owns[1].take_from(Outlining(opened(study, "cd"), owns[1].entry))
    assert make_consensus(review.study, "ab", (), Context()).images == 0
    assert np.array_equal(owns[1].segments()[0].mask, cyst(5)) and owns[1].segments()[0].findings["stage"].value == "A"


def test_boxes_have_a_consensus_too_and_one_reader_has_none(folder):
    draw(opened(folder, "ab"), "s1/f1.png", spot(10, 10), spot(90, 90), reviewed=True)
    with pytest.raises(CystViewerError, match="two readers"):
        make_consensus(opened(folder).study, "ab", (), Context())
    draw(opened(folder, "cd"), "s1/f1.png", spot(12, 10), reviewed=True)
    make_consensus(opened(folder).study, "ab", (), Context())
    review = opened(folder, "consensus by ab")
    assert [mark.box for mark in review.marks(review.study.entries["s1/f1.png"])] == [spot(11, 10)]


def test_readers_who_each_used_one_label_of_their_own_still_have_a_consensus(study):
    for reader, label in (("gh", "mask"), ("ij", "lesion")):
        outline(opened(study, reader), {label: cyst(6)})
    tally = make_consensus(opened(study).study, "gh", ["gh", "ij"], Context())
    assert (tally.segments, tally.negatives) == (1, 0) and "taken to be the same" in tally.notes[0]
