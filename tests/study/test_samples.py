"""The stored samples of version 1, whole and damaged. They are drawn, and must never be written anew."""

import json
import os
import random
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from support import boxes_of, draw, opened, spot

from cystviewer import Box, CystViewerError, Finding, Image, Segment, load_model
from cystviewer.core import Question, Region
from cystviewer.models import Context
from cystviewer.models.shelf import shelve, shelved
from cystviewer.study import priorities
from cystviewer.study.aliases import aliases
from cystviewer.study.outlining import Outlining
from cystviewer.study.records import Calibration, Coverage, Mark, Ruler
from cystviewer.study.slides import summarise
from cystviewer.study.suggestions import failure, stored_result
from cystviewer.workflows.exporting import export
from cystviewer.workflows.reporting import write_measurements, write_sheet
from cystviewer.workflows.training import train

SAMPLES = Path(__file__).parents[1] / "samples"
KEY = "s1/f1.png"
ROUNDS = 600 if os.environ.get("CYSTVIEWER_LONG_TESTS") else 20


@pytest.fixture
def sample(tmp_path):
    return shutil.copytree(SAMPLES / "study-1", tmp_path / "study")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def block(shape, *sides):
    (mask := np.zeros(shape, bool))[tuple(slice(*side) for side in sides)] = True
    return mask


def test_the_sample_study_has_its_boxes_verdicts_signatures_and_calibrations(sample):
    before, review = contents(sample), opened(sample)
    study, first, second, third = review.study, *map(review.study.entries.get, (KEY, "s1/f2.png", "s2/f1.png"))
    assert (study.problems, study.readers, study.models) == ([], ["Ab", "李"], ["everything", "spots"])
    assert study.labels == ["egg", "Würmchen", "cyst", "disc", "long"]
    assert review.marks(first) == (
        Mark(spot(20, 30), "spots"),
        Mark(Box(61.5, 100, 82, 121, label="egg"), "spots", corrected=True),
        Mark(Box(150, 100, 190, 140, label="Würmchen")),
    )
    verdicts = [(one.box.x0, one.box.score, one.accepted) for one in review.file(first).verdicts]
    assert verdicts == [(20, 0.9, True), (120, 0.7, False), (60, 0.6, True)] and not review.queue("s1")
    assert [one.score for one in stored_result(first, "spots").candidates] == [0.3]
    assert [review.state(one) for one in (first, second, third)] == ["reviewed", "reviewed", "to do"]
    assert (failure(third), review.file(third).seen) == ("the lamp was off", (Region(0, 0, 50, 40),))
    summary = summarise(review, "s1")
    assert [one.result for one in summary.history] == ["unsatisfactory", "positive"]
    assert (summary.status, summary.patient, summary.signature.note) == ("positive", "Drawn patient", "two eggs")
    assert summary.coverage == summary.signature.coverage == Coverage(2, 2, 1, 2, 0)
    assert study.calibration(first) == Calibration("Drawn scope", "10x", 0.5)
    assert study.image(second).spacing_mm == (None, 0.000125, 0.000125)
    other = opened(sample, "李")
    assert boxes_of(other, KEY) == [spot(21, 31)] and other.blind_to_models and not review.blind_to_models
    assert contents(sample) == before


def test_the_sample_study_has_its_masks_findings_and_aliases(sample):
    review = opened(sample)
    study, (ct, volume) = (
        review.study,
        (Outlining(review, review.study.entries[k]) for k in ("ct/CT 2", "volume.nii.gz")),
    )
    (cyst,), hole = ct.segments(), block((3, 12, 14), (1, 2), (4, 5), (6, 8))
    assert np.array_equal(cyst.mask, block((3, 12, 14), (0, 2), (2, 7), (3, 13)) & ~hole)
    assert (cyst.label, cyst.findings, ct.rulers) == (
        "cyst",
        {"stage": Finding("CE2")},
        (Ruler((1, 2, 3), (1, 2, 12)),),
    )
    assert ct.findings() == {"wall": Finding(True), "count": Finding(2.5), "remark": Finding("thin wall")}
    assert study.questions[1] == Question("stage", "Stage", "choice", ("CE1", "CE2"), "segment")
    assert aliases(study, study.entries.values(), assign=False) == {ct.entry: "patient001_image0001"}
    disc, long = volume.segments()
    assert np.array_equal(long.mask, block((20, 12, 14), (14, 19), (1, 4), (9, 12))) and long.colour == "#123456"
    result = stored_result(volume.entry, "everything")
    assert (disc.suggested_by, disc.crop.sum(), review.mask_suggestions(volume.entry)) == ("everything", 30, [])
    assert np.array_equal(result.segments[0].mask, disc.mask) and result.measurements == [
        {"label": "disc", "voxels": 30}
    ]
    assert result.findings == {"stage": Finding("undetermined", {"A": 0.4, "B": 0.6})}
    assert summarise(review, "").coverage.scanned == 0


def test_the_sample_model_folder_gives_its_probabilities():
    model = load_model(SAMPLES / "signature-1")
    assert (model.plugin, model.card.title) == ("radiomics", "Radiomics signature for kind")
    (mask := np.zeros((8, 20, 20), bool))[1:7, 3:15, 3:13] = True
    for blur, kind, chance in ((0.5, "fine", 0.98999), (1.4, "coarse", 0.94704)):
        noise = ndimage.gaussian_filter(np.random.default_rng(50).normal(size=mask.shape), blur)
        image = Image.from_array((300 + 60 * noise / noise.std()).astype(np.int16), rgb=False, spacing_mm=(1, 1, 1))
        found = model.run(image, [Segment.from_mask("new", mask)]).findings["kind"]
        assert (found.value, found.probabilities[kind]) == (kind, pytest.approx(chance, abs=1e-4))


@pytest.mark.parametrize("change", [{"format": 2}, {"format": 2, "card": 1}])
def test_a_newer_model_folder_is_refused_and_never_overwritten(tmp_path, change):
    (folder := tmp_path / "newer").mkdir()
    (folder / "model.json").write_text(
        json.dumps(json.loads((SAMPLES / "signature-1/model.json").read_bytes()) | change)
    )
    before, reported = contents(tmp_path), []
    with pytest.raises(CystViewerError, match="newer CystViewer"):
        load_model(folder)
    with pytest.raises(CystViewerError, match="not empty"):
        train(load_model("everything"), SAMPLES / "study-1", folder, {}, Context())
    assert shelved(tmp_path, reported.append) == [] and "newer CystViewer" in str(*reported)
    assert contents(tmp_path) == before and shelve(SAMPLES / "signature-1", tmp_path, "newer").name == "newer (2)"


def work_on(review):
    for key in review.study.entries:
        draw(review, key, spot(2, 2, "new"))
    review.study.close()


def test_each_newer_file_is_reported_and_left_untouched(sample):
    files = list(sample.rglob("*.json"))
    for at, path in enumerate(files):
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": 2} | ({"more": 1} if at % 2 else {})))
    before, review = contents(sample), opened(sample)
    assert {one.path for one in review.study.problems if "newer CystViewer" in one.cause} == set(files)
    work_on(review)
    assert contents(sample).items() > before.items() and boxes_of(opened(sample), KEY) == [spot(2, 2, "new")]


def test_a_damaged_name_of_a_field_does_not_pass_for_an_empty_one(sample):
    (path,) = (one for one in sample.glob("*/readers/*/images/*.json") if b"rmchen" in one.read_bytes())
    path.write_bytes(path.read_bytes().replace(b'"marks"', b'"marjs"'))
    review = opened(sample)
    assert [one.path for one in review.study.problems] == [path] and len(boxes_of(review, KEY)) == 3


ODD = [
    None,
    True,
    -1,
    0,
    10**6,
    10**30,
    -0.5,
    1e308,
    float("nan"),
    "",
    "..",
    "x" * 300,
    "\0",
    "2020-01-01",
    [],
    {},
    [0] * 3,
]


def spoiled(content, rng):
    """Cut, with bytes changed or, if it is JSON, with one value taken out or replaced."""
    at, way = rng.randrange(len(content)), rng.randrange(8 if content.startswith(b"{") else 3)
    if way < 3:
        return content[:at] + [b"", bytes(len(content) - at), rng.randbytes(1) + content[at + 1 :]][way]
    holder, key = rng.choice(list(places_in(whole := json.loads(content))))
    if way == 3:
        del holder[key]
    else:
        holder[key] = rng.choice(ODD)
    return json.dumps(whole).encode()


def places_in(holder):
    for key in list(holder) if isinstance(holder, dict) else range(len(holder)) if isinstance(holder, list) else ():
        yield holder, key
        yield from places_in(holder[key])


def test_a_damaged_study_opens_and_is_used_without_a_crash_and_the_damaged_file_stays(tmp_path):
    for seed in range(ROUNDS):
        rng, study = random.Random(seed), shutil.copytree(SAMPLES / "study-1", tmp_path / "study")
        path = rng.choice(sorted(one for one in study.rglob("*") if one.suffix in (".json", ".npz")))
        path.write_bytes(content := spoiled(path.read_bytes(), rng))
        print(seed, path)
        review = opened(study)
        uses = [
            lambda review: export(review, "coco", tmp_path / "out.json"),
            lambda review: write_sheet([review], tmp_path / "sheet.html"),
            lambda review: write_measurements([review], tmp_path / "all.html", Context()),
            lambda review: [priorities.ranking(review, one) for one in (priorities.doubt, priorities.mistake)],
            work_on,
        ]
        for use in uses:
            with suppress(CystViewerError):
                use(review)
        if path.suffix == ".npz" or any(one.path == path for one in review.study.problems):
            assert path.read_bytes() == content
        assert spot(2, 2, "new") in boxes_of(opened(study), KEY)
        shutil.rmtree(study)


def test_a_damaged_model_folder_gives_a_result_or_a_plain_error(tmp_path):
    image = Image.from_array(np.random.default_rng(0).normal(300, 60, (6, 9, 9)), rgb=False, spacing_mm=(1, 1, 1))
    refused = 0
    for seed in range(ROUNDS):
        content = spoiled((SAMPLES / "signature-1/model.json").read_bytes(), random.Random(seed))
        (tmp_path / "model.json").write_bytes(content)
        try:
            (model := load_model(tmp_path)).card.sections()
            model.run(image, [Segment.from_mask("a", np.ones((6, 9, 9)))])
        except CystViewerError:
            refused += 1
        assert contents(tmp_path) == {tmp_path / "model.json": content}
    assert refused > ROUNDS / 4
