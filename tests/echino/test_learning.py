"""Learning as the reader labels, and the patient's report."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from PIL import Image as Pillow
from support import opened

from cystviewer import Finding, Image, load_model
from cystviewer.formats.dicom.writing import ct_files
from cystviewer.models import Context, Lesion, Subject
from cystviewer.study.lesions import lent
from cystviewer.study.outlining import Outlining
from cystviewer.workflows import batch
from cystviewer.workflows.cases import study_cases
from cystviewer.workflows.reporting import write_report
from cystviewer_echino import history, learner, patches, phantoms
from cystviewer_echino.ridge import Ridge

KINDS = ("CE1", "CE2", "CE5")


@cache
def drawn(stage, seed):
    image, (segment,) = phantoms.scan([(stage, -20, seed * 7 % 50, 22 + seed % 9)], seed, slices=1)
    return image, replace(segment, findings={})


def lesion(stage, seed, patient=None, label=None, **findings):
    answers = {name: Finding(value) for name, value in ({"stage": label or stage} | findings).items()}
    subject = Subject(patient or f"{stage} {seed}", str(seed))
    return Lesion(f"{stage} {seed}", "cyst", answers, subject, str(seed), "CT", "ab", lambda: drawn(stage, seed))


@pytest.fixture(scope="module")
def suggest():
    memory = {}

    def call(lesions, image, segment, patient="new"):
        context = Context(lesions=lambda: lesions, subject=Subject(patient, ""), cache=memory, wanted_device="cpu")
        return learner.suggest(image, segment, context)

    return call


STAGED = [lesion(stage, seed) for stage in KINDS for seed in range(4)]


def test_it_suggests_with_similar_cases_and_its_accuracy(suggest):
    for stage in KINDS:
        found = suggest(STAGED, *drawn(stage, 11))
        assert found.finding.value == stage and found.finding.probabilities[stage] > 0.6
        assert [one[1] for one in found.similar] == [stage] * 3 and found.similar[0][2].shape == (96, 96)
        assert (found.figures["right"], found.figures["cases"]) == (12, 12)


def test_it_waits_for_enough_patients_and_never_counts_the_same_one(suggest):
    one_patient = [lesion(stage, seed, "A") for stage in KINDS for seed in range(4)]
    assert "CE1 has 1" in suggest(one_patient, *drawn("CE1", 11)).finding.reason
    twin = lesion("CE2", 11, "B", label="CE5")
    found = suggest([*STAGED, twin], *drawn("CE2", 11), patient="B")
    assert found.finding.value == "CE2" and twin not in [one[0] for one in found.similar]
    rare = suggest([*STAGED, lesion("CE3a", 1)], *drawn("CE3a", 10)).finding
    assert rare.value == "undetermined" and "CE3a has 1" in rare.reason


def test_it_abstains_on_what_is_unlike_its_cases(suggest):
    image, segment = drawn("CE1", 11)
    stripes = replace(image, source=Image.from_array(np.indices((384, 384))[0] // 4 % 2 * 200.0).source)
    found = suggest(STAGED, stripes, segment)
    assert (found.finding.value, found.similar) == ("undetermined", []) and "unlike" in found.finding.reason


def test_leaving_a_patient_out_equals_fitting_without_her_and_is_at_chance_on_noise():
    rng, scores = np.random.default_rng(0), []
    for _ in range(20):
        groups = np.repeat(np.arange(12), 3)
        truth, features = rng.permutation(np.arange(12) % 3)[groups], rng.normal(size=(12, 500))[groups]
        features = features + rng.normal(0, 0.3, features.shape)
        ridge = Ridge.fit([features], truth, 3, groups)
        scores.append(np.mean(ridge.left_out.argmax(1) == truth))
    assert np.mean(scores) < 0.36
    other = truth.copy()
    other[:3] = (truth[:3] + 1) % 3
    changed = Ridge.fit([features], other, 3, groups).left_out[:3]
    assert np.allclose(changed / changed.sum(), ridge.left_out[:3] / ridge.left_out[:3].sum(), atol=1e-6)


def test_features_are_cached_in_the_study_and_unreviewed_images_count(tmp_path, monkeypatch):
    for at in range(7):
        image, _ = drawn(KINDS[at % 2], at)
        Pillow.fromarray(image.pixels[0, ..., 0].clip(0, 255).astype(np.uint8)).save(tmp_path / f"{at}.png")
    review = opened(tmp_path)
    for at, entry in enumerate(review.study.entries.values()):
        Outlining(review, entry).add([replace(drawn(KINDS[at % 2], at)[1], findings={"stage": Finding(KINDS[at % 2])})])
    looks, look = [], patches.look
    monkeypatch.setattr(patches, "look", lambda *given, **more: looks.append(1) or look(*given, **more))
    for expected in (7, 8):
        again = opened(tmp_path)
        entry = again.study.entries["6.png"]
        context = lent(Context(), again, entry)
        result = load_model("echino").run(again.study.image(entry), Outlining(again, entry).segments(), context=context)
        assert (result.findings["stage"].value, len(looks)) == ("CE1", expected)


def test_a_table_has_each_cysts_own_stage_and_the_recorded_one_counts(tmp_path):
    image, (first, second) = phantoms.scan([("CE2", 0, -60, 30), ("CE5", 0, 60, 20)], slices=3, pixel_mm=2)
    for at, content in enumerate(ct_files(image, "A", "")):
        (tmp_path / str(at)).write_bytes(content)
    other = replace(second, findings=second.findings | {"stage": Finding("CE4")})
    Outlining(review := opened(tmp_path), *review.study.entries.values()).add([first, other])
    model = load_model("echino")
    (done,) = batch.tabulate(study_cases([review], model), model, {}, None, Context())
    assert [(row["stage"], row["models_stage"]) for row in done.rows] == [("CE2", "CE2"), ("CE4", "CE5")]
    assert "stage: CE2" not in done.rows[1]


def test_a_cyst_is_followed_by_its_name_or_its_place_and_never_guessed():
    def followed(*rows):
        lesions = [lesion("CE1", exam, "A", **findings) for exam, findings in rows]
        return sorted([lesions.index(one) for one in some] for some in history.histories(lesions))

    named, placed = {"cyst_name": "a", "liver_segment": "VII"}, {"liver_segment": "VII"}
    assert followed((1, named), (2, {"cyst_name": " A"}), (3, placed), (3, {"organ": "lung"})) == [[0, 1, 2], [3]]
    assert followed((1, named), (2, placed), (2, placed | {"organ": "liver"})) == [[0], [1], [2]]


def test_the_report_sets_examinations_side_by_side_without_the_name(tmp_path):
    for day, stage, radius in (("20250301", "CE3a", 22), ("20240115", "CE1", 30)):
        image, _ = phantoms.scan([(stage, 0, 0, radius)], pixel_mm=2)
        (folder := tmp_path / "study" / day).mkdir(parents=True)
        for at, content in enumerate(ct_files(image, "Roe^Jane", "", day)):
            (folder / str(at)).write_bytes(content)
    review = opened(tmp_path / "study")
    for entry, stage, radius in zip(review.study.entries.values(), ("CE1", "CE3a"), (30, 22), strict=True):
        (segment,) = phantoms.scan([(stage, 0, 0, radius)], pixel_mm=2)[1]
        more = {"organ": "liver", "liver_segment": "VII"} if stage == "CE1" else {"stage": "CE4"}
        findings = segment.findings | {name: Finding(one) for name, one in (more | {"cyst_name": "<b>"}).items()}
        Outlining(review, entry).add([replace(segment, findings=findings)])
    write_report([review], tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    for words in (
        "Hydatid cyst staging: patient001",
        "Cyst &lt;b&gt;, liver, segment VII",
        "<th>2024-01-15 CT</th><th>2025-03-01 CT</th>",
        "<td>Stage</td><td>CE1</td><td>CE4</td>",
        "<td>Size class</td><td>medium</td><td>small</td>",
        "but the signs give CE3a",
    ):
        assert words in page
    assert "Roe J" not in page
