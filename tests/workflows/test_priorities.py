import json
from dataclasses import replace

import looks
import numpy as np
import pytest
from support import draw, opened, scanned, spot, write_field

from cystviewer import Box
from cystviewer.cli.main import main
from cystviewer.study.priorities import doubt, mistake, ranking


def test_half_of_the_corrupted_labels_rank_in_the_top_tenth(tmp_path):
    """One field in twenty loses a box, gains one, or has one moved."""
    truth, rng = looks.write(tmp_path, "plain", 12, 10), np.random.default_rng(0)
    spoiled = rng.choice([key for key, boxes in truth.items() if boxes], 6, replace=False).tolist()
    for at, key in enumerate(spoiled):
        first, *rest = truth[key]
        moved = replace(first, x0=first.x0 + 0.6 * first.width, x1=first.x1 + 0.6 * first.width)
        truth[key] = [*rest, *[[], [moved], [first, Box(100, 95, 160, 145, label=first.label)]][at % 3]]
    review = opened(tmp_path)
    review.bring_in({review.study.entries[key]: boxes for key, boxes in truth.items()})
    scanned(review, "pinworm", egg_length_px=looks.EGG)
    top = [entry.key for entry in ranking(review, mistake)][:12]
    assert len(set(top) & set(spoiled)) >= 3


def test_doubt_is_nearness_to_the_threshold_and_each_mistake_has_its_reason(tmp_path, capsys):
    for name, darkness in {"sure": 0.98, "doubtful": 0.52, "faint": 0.3, "bare": 0.9, "extra": 0.9}.items():
        write_field(tmp_path / f"{name}.png", [(20, 30, darkness)])
    scanned(review := opened(tmp_path))
    label = review.suggestions(review.study.entries["sure.png"])[0].box.label
    review.bring_in({review.study.entries["bare.png"]: []})
    draw(review, "extra.png", spot(20, 30, label), spot(100, 100, label), reviewed=True)
    assert [one.key for one in ranking(review, doubt)] == ["doubtful.png", "faint.png", "sure.png"]
    with pytest.raises(SystemExit, match="0"):
        main(["info", str(tmp_path), "--sort", "mistakes", "--json"])
    reasons = [json.loads(line)["reason"] for line in capsys.readouterr().out.splitlines()]
    assert reasons == ["a box may be false", "a box may be missing"]
    review.set_blind_to_models(True)
    assert not ranking(review, mistake)
