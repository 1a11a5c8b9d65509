import json

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import draw, opened, scanned, spot

from cystviewer import CystViewerError
from cystviewer.analysis.detection import Counts
from cystviewer.workflows.scoring import compare


@given(st.integers(0, 10**6), st.integers(1, 12), st.booleans())
@example(1, 260, True)
def test_ap_equals_pycocotools(tmp_path, seed, most, as_list):
    """With crowds, tied scores, tied overlaps, empty images, unused labels and over 100 boxes in an image."""
    rng, truth, found = np.random.default_rng(seed), [], []
    ids = [int(at) for at in rng.permutation([1, 2, 10, 31])]
    for image in ids:
        for _ in range(rng.integers(1, most + 1) if image != 2 else 0):
            box = [*rng.integers(0, 30, 2).tolist(), *rng.integers(4, 25, 2).tolist()]
            where = {"image_id": image, "category_id": int(rng.choice([3, 7]))}
            crowd = int(bool(truth) and rng.random() < 0.1)
            truth.append(where | {"id": len(truth) + 1, "bbox": box, "area": box[2] * box[3], "iscrowd": crowd})
            for _ in range(rng.integers(not found, 4)):
                near = (box + rng.integers(-4, 5, 4) / 2).tolist()
                astray = {"image_id": int(rng.choice(ids)), "category_id": 9} if rng.random() < 0.1 else {}
                found.append(where | astray | {"bbox": near, "score": int(rng.integers(1, 9)) / 8})
    common = {
        "images": [{"id": at, "file_name": f"{at}.png"} for at in ids],
        "categories": [{"id": at, "name": f"kind {at}"} for at in (7, 3, 9)],
    }
    (true_path := tmp_path / "t.json").write_text(json.dumps(common | {"annotations": truth}))
    (found_path := tmp_path / "p.json").write_text(json.dumps(found if as_list else common | {"annotations": found}))
    ours = compare(None, str(true_path), str(found_path)).scores
    theirs = COCOeval(reference := COCO(true_path), reference.loadRes(found), "bbox")
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    assert [ours.ap, ours.ap50, ours.ap75] == pytest.approx(theirs.stats[:3], abs=1e-9)


def test_a_model_is_scored_on_reviewed_fields_alone_and_on_its_own_labels(folder):
    draw(review := opened(folder), "s1/f1.png", spot(20, 30), spot(60, 100), spot(0, 0, "worm"), reviewed=True)
    draw(review, "s2/f1.png", reviewed=True)
    scanned(review)
    compared = compare(review.study, "AB", "spots")
    assert compared.scores.counts[0.5] == Counts(matched=1, missed=1, false=2)
    assert compared.scores.false_by_slide == {"s1": 1, "s2": 1}
    assert "Left out 2 images not marked reviewed by ab." in compared.notes and "worm" in compared.notes[-1]
    assert compare(review.study, "ab", "spots", threshold=0.2).scores.counts[0.5].missed == 0


def test_boxes_accepted_unchanged_are_said_to_flatter_the_model(folder):
    scanned(review := opened(folder))
    review.judge(review.queue("s2"), accepted=True)
    draw(review, "s2/f1.png", reviewed=True)
    assert "flatters" in compare(review.study, "ab", "spots").notes[-1]


@pytest.mark.parametrize(("label", "matched"), [("EGG", 1), ("Pinworm_egg", 1), ("bubble", 0)])
def test_labels_of_a_file_meet_the_models(folder, tmp_path, label, matched):
    scanned(review := opened(folder))
    (path := tmp_path / "t.csv").write_text(f"image,label,x0,y0,x1,y1\nf2.png,{label},50,50,70,70\n")
    assert compare(review.study, str(path), "spots").scores.counts[0.5] == Counts(matched, 1 - matched, 1 - matched)


def test_nothing_in_common_is_an_error_and_not_a_score(folder):
    scanned(review := opened(folder))
    draw(review, "s1/f3.png", spot(1, 1))
    with pytest.raises(CystViewerError, match="No image is both marked reviewed by ab and scanned by spots"):
        compare(review.study, "ab", "spots")
