import csv
import threading
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Pillow
from scipy import stats
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier

from cystviewer import CystViewerError, Image, load_model
from cystviewer.core import Cancelled
from cystviewer.models import Context
from cystviewer.workflows.examples import with_data
from cystviewer.workflows.training import compare_methods, train
from cystviewer_echino import inca, phantoms, scoring
from cystviewer_echino.data import Cases, read_cases
from cystviewer_echino.fitting.bench import Method, Split
from cystviewer_echino.fitting.fitter import Fitter
from cystviewer_echino.networks import Trunk
from cystviewer_echino.settings import TEN, TrainingSettings
from cystviewer_echino.validation import splits, validate
from cystviewer_echino.views import view

SMALL = {"side": 96, "pretrained": False, "learning_rate": 0.003}


@cache
def picture(stage, seed):
    """The cyst is in the image's right half."""
    image, _ = phantoms.scan([(stage, -20 + seed % 3 * 5, 55 + seed % 4 * 3, 38 + seed % 5)], seed, 1, 2.4)
    return ((image.pixels[0, ..., 0] + 40).clip(0, 220) * 1.15).astype(np.uint8)


def write(folder, count, names=("1", "5"), pattern="{name}/image {at}.png"):
    for name, stage in zip(names, ("CE1", "CE5"), strict=True):
        for at in range(count):
            (path := folder / pattern.format(name=name, at=at, half=at // 2)).parent.mkdir(parents=True, exist_ok=True)
            Pillow.fromarray(picture(stage, at)).save(path)
    return folder


def cases_in(path, **settings):
    return read_cases(path, with_data(Context(), path, None, None), TrainingSettings(**settings), "")


def test_the_weighted_score_is_the_papers(data):
    rows = list(csv.DictReader((data / "staging/paper_results.csv").read_text().splitlines()))
    for name in ("CT", "US", "MRI"):
        own = [row for row in rows if row["dataset"] == name]
        scores = scoring.weighted_scores([{key: float(row[key]) for key in scoring.WEIGHTS} for row in own])
        assert scores == pytest.approx([float(row["score_recomputed"]) for row in own], abs=6e-5)


@given(st.integers(0, 1000))
def test_the_nine_metrics_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    truth, shares = np.append([0, 1, 2], rng.integers(3, size=20)), rng.dirichlet([1, 1, 1], 23)
    found, named = scoring.nine_metrics(shares, truth), shares.argmax(1)
    macro = metrics.precision_recall_fscore_support(truth, named, average="macro", zero_division=0)[:3]
    assert [found[name] for name in ("precision", "recall", "f1")] == pytest.approx(macro)
    assert found["weighted_f1"] == pytest.approx(metrics.f1_score(truth, named, average="weighted"))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(truth, shares, multi_class="ovr"))
    assert found["loss"] == pytest.approx(metrics.log_loss(truth, shares))
    assert found["specificity"] == pytest.approx(np.mean([np.mean(named[truth != at] != at) for at in range(3)]))


def test_paired_tests_with_holms_correction():
    folds = {"a": [0.9, 0.8, 0.85, 0.7], "b": [0.6, 0.65, 0.5, 0.55], "c": [0.9, 0.8, 0.85, 0.7]}
    first, same, _ = scoring.paired_tests(folds)
    assert first[3] == pytest.approx(stats.ttest_rel(folds["a"], folds["b"]).pvalue) and first[4] == 2 * first[3]
    assert same[2:] == (0, None, None) and scoring.anova([[1, 1], [0.5, 0.5]]) is None


def test_the_sweep_equals_a_fit_for_each_count_and_inca_finds_the_telling_features():
    rng = np.random.default_rng(0)
    truth, features = rng.choice([0, 1, 3], 300), rng.normal(size=(300, 400))
    features[:, 100:110] += 1.2 * rng.normal(size=(4, 10))[truth]
    each = [
        KNeighborsClassifier(1).fit(features[:200, :at], truth[:200]).score(features[200:, :at], truth[200:])
        for at in range(95, 126)
    ]
    assert inca.sweep(features[:200, :125], truth[:200], features[200:, :125], truth[200:], 95).tolist() == each
    found = inca.select(features / features.std(0), truth, np.arange(300), 0, lambda _: None)
    assert len(set(found.chosen[:12]) & set(range(100, 110))) >= 7
    assert len(found.chosen) == found.counts[found.accuracies.argmax()] and found.counts[0] == 250


def test_class_folders_a_table_and_patients_in_file_names(tmp_path):
    plain = cases_in(write(tmp_path / "CT scans", 6))
    assert (plain.classes, plain.patients, plain.modality, bool(plain.caveat)) == (["1", "5"], 12, "CT", True)
    assert cases_in(tmp_path / "CT scans", scheme="who", three=True).classes == ["active", "inactive"]
    for at, pattern in enumerate(("train/{name}/{name}p{half}_{at}.png", "{name}/{name} {half}/{at}.png")):
        found = cases_in(write(tmp_path / str(at), 10, pattern=pattern))
        assert (found.classes, found.patients, found.caveat) == (["1", "5"], 10, "")
        assert all(
            not set(found.groups[one.training]) & set(found.groups[one.test]) for one in splits(found, "both", 0)
        )
    rows = ["Stages", "File;STAGE;Patient", "1/image 0.png;CE1;a", "", "1/image 1.png;ce1;a", "5\\image 0.png;CE5;b"]
    (table := tmp_path / "CT scans/list.csv").write_text("\n".join([*rows, "5/image 0.png;CE5;c"]))
    assert (cases_in(table).classes, cases_in(table).patients) == (["CE1", "CE5"], 2)
    with pytest.raises(CystViewerError, match="a folder for each class"):
        cases_in(tmp_path / "CT scans/1")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stager")
    outcome = train(load_model("echino", "cpu"), write(folder / "ct", 5), folder / "out", {"scheme": "who"}, Context())
    return load_model(folder / "out", "cpu"), outcome


def test_the_default_trains_and_stages_a_picture_with_saliency_on_the_cyst(trained):
    model, outcome = trained
    assert outcome.metrics["accuracy"] == outcome.metrics["auc"] == 1 and "too high" in outcome.card.limits[0]
    result = model.run(Image.from_array(picture("CE5", 21)))
    assert result.findings["stage"].value == "CE5" and result.measurements[0]["gharbi"] == "V"
    heat = result.images["heatmap"]
    place = np.unravel_index(heat.pixels[0, ..., 0].argmax(), heat.shape[1:3]) * np.array(heat.scale) + heat.offset
    assert np.hypot(*((place - 72) * 2.4 - (-20, 58))) < 55
    strange = model.run(Image.from_array(np.random.default_rng(0).integers(0, 255, (99, 99), np.uint8))).findings[
        "stage"
    ]
    assert strange.value == "undetermined" and set(strange.probabilities) == {"CE1", "CE5"}


def test_it_runs_on_a_slice_an_outline_and_a_series(trained):
    model, frames = trained[0], [np.zeros((144, 144), np.uint8), picture("CE1", 20), picture("CE5", 20)]
    stack = Image.from_array(np.array(frames), rgb=False)

    def stage(image=stack, segments=(), **more):
        return model.run(image, segments, **more).findings["stage"].value

    assert [stage(slice=1), stage(slice=2), stage(on_screen=2)] == ["undetermined", "CE1", "CE5"]
    assert stage(segments=phantoms.scan([("CE1", 0, 0, 9)], slices=3, pixel_mm=2.4)[1]) == "CE1"
    assert stage(Image.from_array(np.array([frames[0], frames[0], frames[2]]), rgb=False)) == "CE5"
    with pytest.raises(CystViewerError, match="learned from CT"):
        stage(Image.from_array(frames[1], modality="US"))


@pytest.mark.parametrize("name", TEN)
def test_each_of_the_ten_trains(name, tmp_path, monkeypatch):
    monkeypatch.setattr("cystviewer.learning.loop._store", lambda *_: None)  # up to 1.4 GB
    pictures = np.array([view(Image.from_array(picture(one, 0)), 0)[0] for one in ("CE1", "CE2", "CE5")])
    cases = Cases(pictures, np.array([0, 0, 1]), np.arange(3), ["a", "b"], "US", False)
    fitter, everyone = Fitter(cases, TrainingSettings(**SMALL | {"epochs": 2}), tmp_path), np.arange(3)
    fitted = fitter.fit(Method(name), Split("a", everyone, everyone[:0], everyone[:1]), Context(wanted_device="cpu"))
    moved = {
        key.split(".")[0] for key, one in fitted.stager.named_parameters() if one.grad is not None and one.grad.any()
    }
    assert moved == ({"head"} if name == "mobilenet" else {"head", "trunks"})
    assert fitted.logits.shape == (1, 2) and np.isfinite(fitted.curves["Loss: training"][1]).all()


def test_the_second_papers_backbones_have_its_widths():
    assert [Trunk(name, 96).width for name in TrainingSettings().backbones.split(",")[1:]] == [512, 768]


def test_comparing_resumes_ranks_and_writes_the_winner(tmp_path):
    sets, model = [write(tmp_path / name, 6) for name in ("ct", "mri")], load_model("echino", "cpu")
    settings, stop, seen = SMALL | {"methods": "fnn, CNN", "epochs": 4}, threading.Event(), []

    def watch(_, text):
        seen.append(text)
        if text == "cnn, fold3" and seen.count(text) == 2:
            stop.set()

    with pytest.raises(Cancelled):
        compare_methods(model, sets, tmp_path / "out", settings, Context(watch, stop=stop))
    stop.clear()
    seen.clear()
    seen += ["cnn, fold3"] * 2
    compared = compare_methods(model, sets, tmp_path / "out", settings, Context(watch, stop=stop))
    assert seen.index("cnn, fold4") < seen.index("fnn, fold1")  # which is then of the second data set
    best, worst = compared.rows
    assert best["score"] == pytest.approx((best["CT score"] + best["MR score"]) / 2) and best["score"] >= worst["score"]
    page = (tmp_path / "out/report.html").read_text()
    assert all(words in page for words in ("ANOVA", "Specificity", "Loss against Epoch", "1 - specificity"))
    result = load_model(tmp_path / "out/winner CT").run(Image.from_array(picture("CE5", 21)))
    assert set(result.findings["stage"].probabilities) == {"1", "5"} and result.images["heatmap"].pixels.max() > 0.9


@pytest.mark.parametrize("more", [{"classifier": "mlp"}, {"fine_tune": True, "epochs": 1}])
def test_vit_dfg_with_other_backbones(more, tmp_path):
    settings = {"method": "vit-dfg", "backbones": "mobilenetv4_conv_small.e2400_r224_in1k,plain-cnn", "side": 96}
    settings |= {"validation": "hold-out"} | more
    outcome = train(load_model("echino", "cpu"), write(tmp_path / "a", 7), tmp_path / "out", settings, Context())
    assert outcome.values["count"] >= 250 and "INCA" in outcome.sections[0].plots[-1].x_label
    shares = load_model(tmp_path / "out").run(Image.from_array(picture("CE5", 3))).findings["stage"].probabilities
    assert shares["5"] > 0.5
    with pytest.raises(CystViewerError, match="no backbone"):
        train(load_model("echino"), tmp_path / "a", tmp_path / "b", settings | {"backbones": "hf-hub:a/b"}, Context())


def test_with_labels_shuffled_among_patients_pipelines_score_at_chance(tmp_path):
    """Each patient's pictures are alike, so any leak would score near 1."""
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(30), 2)
    faces = np.kron(rng.integers(30, 220, (30, 7, 7)), np.ones((32, 32)))[groups]
    pictures = (faces + rng.normal(0, 3, faces.shape)).astype(np.uint8)
    cases = Cases(pictures, rng.permutation(np.arange(30) % 3)[groups], groups, list("abc"), "CT", False)
    methods = [Method("fnn"), *(Method("vit-dfg", ("plain-cnn",), one) for one in ("1nn", "mlp"))]
    fitter = Fitter(cases, TrainingSettings(**SMALL | {"epochs": 5}), tmp_path)
    for found in validate(fitter, methods, Context(wanted_device="cpu")):
        assert found.metrics["accuracy"] < 0.55
