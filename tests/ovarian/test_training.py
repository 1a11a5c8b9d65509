import csv
import json
import threading

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scans import outline
from support import opened

from cystviewer import CystViewerError, load_model, open_image
from cystviewer.cli.main import main
from cystviewer.core import Cancelled, Question
from cystviewer.learning.splits import three_ways
from cystviewer.models import Context
from cystviewer.workflows.examples import with_data
from cystviewer.workflows.training import compare_methods, train
from cystviewer_ovarian import phantoms, tuning
from cystviewer_ovarian.fitting import Plan

QUICK = {"recipe": "scratch", "epochs": 1, "batch_size": 2}


@pytest.fixture
def table(tmp_path):
    """Ten drawn cases of five patients, laid out as MMOTU is."""
    rng, rows = np.random.default_rng(0), [("id", "label_name", "block", "fold")]
    for at in range(10):
        for folder, pixels in zip(("images", "masks"), phantoms.screen(rng), strict=True):
            (tmp_path / "set" / folder).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(
                tmp_path / f"set/{folder}/{at}.png", pixels[::2, ::2] * np.uint8(255 if folder == "masks" else 1)
            )
        rows.append((at, ["simple_cyst", "<b>new</b>"][at % 2], at // 2, 1 + (at > 7)))
    with (tmp_path / "set/labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return tmp_path / "set"


@given(st.lists(st.tuples(st.integers(0, 12), st.sampled_from([None, "1", "2", "10"])), min_size=1), st.integers(0, 9))
def test_no_patient_is_on_two_sides(cases, seed):
    groups, folds = [str(group) for group, _ in cases], [fold for _, fold in cases]
    try:
        sides = three_ways(groups, folds, seed)
    except CystViewerError:
        assert len(set(groups)) < 3 or len(set(folds) - {None}) > 1
        return
    assert len(set(zip(groups, sides, strict=True))) == len(set(groups)) and len(set(sides)) == 3
    if "10" in folds and len(set(folds) - {None}) > 1:
        assert all(side == "test" for side, fold in zip(sides, folds, strict=True) if fold == "10")


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_examples_and_a_bad_row_is_told(table):
    def listed(path):
        return [
            (one.image.name, one.group, one.truth.findings, one.truth.segments[0].crop.sum())
            for one in with_data(Context(on_note=notes.append), path, None, None).examples()
        ]

    notes, rows = [], [f"images\\{at}.png;{['simple_cyst', '<b>new</b>'][at % 2]};{at // 2}" for at in range(10)]
    (table / "own.csv").write_text(
        "\r\n".join(["My cases;;", "File;Label;Patient", *rows, ";;", "gone.png;x;1"]), "utf-8-sig"
    )
    assert listed(table / "own.csv") == listed(table) and len(listed(table)) == 10
    assert len(notes) == 1 and "line 14" in notes[0] and "gone.png" in notes[0]


def test_the_default_recipe_adapts_the_model_to_a_readers_study(table, tmp_path, capsys):
    review = opened(table / "images")
    for at, entry in enumerate(review.study.entries.values()):
        own = outline(review, {"lesion": cv2.imread(table / "masks" / entry.name, 0) > 0}, entry, reviewed=at < 6)
        own.answer(Question("type", "", "note"), ["teratoma", "follicle"][at % 2])
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "train",
                "ovarian",
                str(table / "images"),
                "--out",
                str(tmp_path / "m"),
                "--set",
                "epochs=1",
                "--set",
                "batch_size=2",
                "--json",
            ]
        )
    metrics, model = json.loads(capsys.readouterr().out)["metrics"], load_model(tmp_path / "m")
    assert metrics["dice"] > 0.8 and "accuracy" in metrics and "from 4 images" in model.card.summary
    assert set(model.run(open_image(table / "images/9.png")).findings["type"].probabilities) == {"teratoma", "follicle"}
    assert model.model.questions[1].choices == ("follicle", "teratoma") and "data:image/jpeg" not in (
        tmp_path / "m/report.html"
    ).read_text("utf-8")


def test_a_stopped_run_resumes_to_the_same_weights(table, tmp_path):
    stop, model = threading.Event(), load_model("ovarian", "cpu")
    with pytest.raises(Cancelled):
        train(model, table, tmp_path / "a", QUICK, Context(lambda _, text: text == "fitting" and stop.set(), stop=stop))
    assert (tmp_path / "a/checkpoints/network.safetensors").exists()
    first, second = (train(model, table, tmp_path / name, QUICK, Context()) for name in "ab")
    assert first.card.version == second.card.version and not first.card.data


def test_tuning_ends_with_its_time_and_trains_the_best_plan(table, tmp_path):
    trained = train(
        load_model("ovarian"), table, tmp_path / "m", QUICK | {"tune": True, "tune_minutes": 1e-6}, Context()
    )
    assert len(trained.sections[0].table) == 2 and "random search" in trained.sections[0].text


def test_a_search_finds_the_better_plan_and_resumes_without_repeating_a_trial(tmp_path):
    tried, plan = [], Plan("scratch", 0.001, 8, 10, 0)

    def score(one, checkpoint, context):
        tried.append(one)
        if len(tried) == 20:
            raise Cancelled
        return -abs(np.log(one.learning_rate / 0.004)) - abs(np.log(one.batch_size / 4))

    with pytest.raises(Cancelled):
        tuning.tuned(plan, score, 9, tmp_path, Context())
    best, section = tuning.tuned(plan, score, 9, tmp_path, Context())
    assert best.learning_rate == pytest.approx(0.004, rel=0.3) and best.batch_size in (3, 4, 5)
    assert len(tried) == len(set(tried)) + 1 == len(section.table)


def test_every_method_is_ranked_with_and_without_gtf(table, tmp_path):
    compared = compare_methods(load_model("ovarian"), [table], tmp_path / "c", {"epochs": 1}, Context())
    rows = list(csv.DictReader((tmp_path / "c/ranking.csv").read_text("utf-8-sig").splitlines()))
    assert len({(row["method"], row["gtf"]) for row in rows}) == 16 == len(compared.rows)
    scores = {(row["method"], row["gtf"]): row["dice"] for row in compared.rows}
    assert list(scores.values()) == sorted(scores.values(), reverse=True)
    assert min(scores["This model", True], scores["k-means", True], scores["Watershed", True]) > 0.8
    assert all(row["f1"] == pytest.approx(2 * row["pooled_iou"] / (1 + row["pooled_iou"])) for row in compared.rows)
    with pytest.raises(CystViewerError, match="no method 'sam'"):
        compare_methods(load_model("ovarian"), [table], tmp_path / "d", {"methods": "sam"}, Context())
