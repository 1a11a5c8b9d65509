from dataclasses import replace

import pytest
from hypothesis import given
from support import boxes, spot

from cystviewer import Box
from cystviewer.analysis.detection import Case, Counts, score
from cystviewer.analysis.overlap import box_iou


@given(boxes(high=30), boxes(high=30))
def test_iou_is_symmetric_bounded_and_within_a_frame(a, b):
    assert 0 <= box_iou([a], [b]) == box_iou([b], [a]) <= 1
    assert box_iou([a], [a]) == 1
    assert box_iou([a], [replace(a, frame=1)]) == 0


def scored(box, value):
    return replace(box, score=value)


def test_figures_of_a_case_worked_out_on_paper():
    scores = score(
        [
            # IoU 1, IoU 15/25, a second box on the first egg, and a candidate on the third
            Case(
                "a",
                [spot(0, 0), spot(50, 0), spot(100, 0)],
                [scored(spot(0, 0), 0.9), scored(spot(55, 0), 0.8), scored(spot(1, 0), 0.7), scored(spot(100, 0), 0.2)],
                0.5,
                "positive",
            ),
            Case("b", [spot(0, 0)], [], 0.5, "missed"),
            Case("c", [], [scored(spot(0, 0), 0.6)], 0.5, "alarm"),
            Case("d", [], [scored(spot(0, 0), 0.1)], 0.5, "clean"),
            Case("e", [], [], 0.5, "clean"),
            Case("f", [], [], 0.5, "unfinished"),
        ],
        partly_seen=["unfinished"],
    )
    assert scores.counts[0.5] == scores.counts[0.6] == Counts(matched=2, missed=2, false=2)
    assert scores.counts[0.7] == Counts(matched=1, missed=3, false=3)
    assert (scores.counts[0.7].precision, scores.counts[0.7].recall, scores.counts[0.7].f1) == (0.25, 0.25, 0.25)
    assert scores.mean_iou == pytest.approx(0.8)
    assert scores.false_per_field == pytest.approx(2 / 6)
    assert scores.false_by_slide == {"positive": 1, "missed": 0, "alarm": 1, "clean": 0, "unfinished": 0}
    assert (scores.slide_sensitivity, scores.slide_specificity) == (0.5, 0.5)
    assert scores.ap50 == pytest.approx((51 + 25 * 3 / 5) / 101)
    assert sorted(one.kind for one in scores.outcomes) == ["false"] * 2 + ["matched"] * 2 + ["missed"] * 2


def test_a_figure_with_nothing_to_divide_by_is_none():
    scores = score([Case("a", [], [])])
    assert scores.ap is scores.mean_iou is scores.counts[0.5].precision is scores.slide_sensitivity is None


def test_counts_have_no_limit_of_100_boxes():
    many = [Box(at * 10, 0, at * 10 + 5, 5) for at in range(150)]
    assert score([Case("a", many, many)]).counts[0.9] == Counts(150, 0, 0)
