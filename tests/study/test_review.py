from dataclasses import replace

import pytest
from support import boxes_of, draw, opened, scanned, spot, write_field

from cystviewer import Box, CystViewerError
from cystviewer.study.outlining import Outlining
from cystviewer.study.records import Calibration, Coverage
from cystviewer.study.slides import sign, summarise
from cystviewer.study.suggestions import stored_result


@pytest.fixture
def review(folder):
    scanned(review := opened(folder))
    return review


def scores(review, slide="s1"):
    return [one.box.score for one in review.queue(slide)]


def test_the_queue_is_best_first_and_follows_the_threshold_without_a_run(review):
    assert scores(review) == [0.9, 0.8, 0.7]
    review.thresholds["spots"] = 0.25
    assert scores(review) == [0.9, 0.8, 0.7, 0.3]


def test_judging_never_marks_a_field_reviewed(review):
    review.judge(review.queue("s1"), accepted=False)
    assert [review.state(entry) for entry in review.study.slides["s1"]] == ["in progress", "in progress", "to do"]


def test_a_field_with_open_suggestions_cannot_become_a_negative(review):
    with pytest.raises(CystViewerError, match="2 suggestions"):
        review.set_reviewed(review.study.entries["s1/f1.png"])


def test_a_raised_threshold_is_no_verdict(review):
    review.thresholds["spots"] = 1
    assert scores(review) == []
    with pytest.raises(CystViewerError, match="3 open suggestions"):
        sign(review, "s1", "no eggs seen")
    with pytest.raises(CystViewerError, match="2 suggestions"):
        review.set_reviewed(review.study.entries["s1/f1.png"])


def test_a_second_run_keeps_corrections_and_piles_nothing_up(review, folder):
    best, second, _ = review.queue("s1")
    review.edit(best.entry, {best: spot(32, 40)}, [spot(150, 10)])
    review.judge([second], accepted=False)
    again = opened(folder)
    scanned(again, shift=2)
    assert boxes_of(again, "s1/f1.png") == [spot(32, 40), spot(150, 10)]
    assert [(mark.suggested_by, mark.corrected) for mark in again.marks(again.study.entries["s1/f1.png"])] == [
        ("spots", True),
        (None, False),
    ]
    assert [one.box for one in again.queue("s1")] == [replace(spot(122, 80), score=0.7)]
    assert scores(opened(folder, "cd")) == [0.9, 0.8, 0.7]


def test_an_accepted_box_that_is_deleted_is_not_suggested_again(review):
    best = review.queue("s1")[0]
    review.judge([best], accepted=True)
    review.edit(best.entry, dict.fromkeys(review.marks(best.entry)))
    assert scores(review) == [0.8, 0.7]


def test_reject_the_rest_is_one_step_to_undo(review):
    review.judge(review.queue("s1"), accepted=False)
    review.undo()
    assert scores(review) == [0.9, 0.8, 0.7] and not review.can_undo
    review.redo()
    assert scores(review) == []


def test_a_signature_records_coverage_and_an_edit_or_new_field_reopens_it(review, folder):
    (folder / "s1/f4.png").write_bytes(b"")
    scanned(review := opened(folder))
    review.note_viewed(review.study.entries["s1/f1.png"])
    review.judge(review.queue("s1")[:1], accepted=True)
    sign(review, "s1", "positive", patient="P1")
    signed = summarise(opened(folder, "AB"), "s1")
    assert (signed.status, signed.patient, signed.counts) == ("positive", "P1", {"egg": 1})
    assert signed.signature.coverage == Coverage(fields=4, scanned=3, viewed=1, reviewed=0, failed=1)
    assert summarise(opened(folder, "cd"), "s1").status == "not signed"
    draw(review, "s1/f3.png", spot(5, 5))
    assert summarise(review, "s1").status == "reopened"
    sign(review, "s1", "positive")
    write_field(folder / "s1/f5.png")
    reopened = summarise(opened(folder), "s1")
    assert (reopened.status, [one.boxes for one in reopened.history]) == ("reopened", [1, 2])


def test_only_a_search_for_boxes_scans_a_slide(folder):
    (ran,) = scanned(review := opened(folder / "s2"), "everything")
    assert ran.result
    for one in review.mask_suggestions(entry := review.study.entries["f1.png"]):
        Outlining(review, entry).judge(one, None)
    with pytest.raises(CystViewerError, match="No field of this slide was scanned"):
        sign(review, "", "no eggs seen")
    scanned(review, threshold=0.9)
    sign(review, "", "no eggs seen")
    assert summarise(opened(folder / "s2"), "").signature.coverage == Coverage(1, 1, 0, 0, 0)


def test_a_result_that_the_boxes_contradict_is_refused(review, tmp_path):
    for result, cause in (("positive", "at least one box"), ("no eggs seen", "3 open suggestions")):
        with pytest.raises(CystViewerError, match=cause):
            sign(review, "s1", result)
    review.judge(review.queue("s1"), accepted=True)
    with pytest.raises(CystViewerError, match="3 eggs"):
        sign(review, "s1", "no eggs seen")
    with pytest.raises(CystViewerError, match="scanned or viewed"):
        sign(opened(write_field(tmp_path / "new/a.png").parent), "", "no eggs seen")


def test_a_signature_follows_a_renamed_slide(review, folder):
    sign(review, "s2", "unsatisfactory")
    (folder / "s2").rename(folder / "renamed")
    assert summarise(opened(folder), "renamed").status == "unsatisfactory"


def test_a_fields_calibration_comes_before_the_studys(folder):
    study = opened(folder).study
    study.calibrate(Calibration("Bench", "40×", 0.25))
    study.calibrate(Calibration("Bench", "10×", 1), study.entries["s2/f1.png"])
    study = opened(folder).study
    assert [study.image(entry).spacing_mm[1] for entry in study.entries.values()] == [0.00025] * 3 + [0.001]


def test_every_part_of_a_result_is_stored_and_the_cache_can_go(folder):
    draw(review := opened(folder), "s1/f2.png", Box(1, 1, 9, 9), reviewed=True)
    scanned(review, "everything")
    entry = opened(folder).study.entries["s1/f1.png"]
    result = stored_result(entry, "everything")
    assert result.segments[0].mask[0, 7:13, 7:13].all() and result.segments[0].mask.sum() == 36
    assert result.measurements == [{"label": "disc", "voxels": 36}]
    assert result.findings["stage"].probabilities == {"A": 0.4, "B": 0.6}
    assert result.images["scaled"].shape == (1, 150, 200, 1) and "1 examples" in result.notes
    for path in folder.glob("cystviewer-annotations/cache/**/*.npz"):
        path.unlink()
    assert stored_result(entry, "everything").images == {}
