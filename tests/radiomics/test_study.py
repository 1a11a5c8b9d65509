"""From a cohort to a signature."""

import csv
import gzip
import json
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from support import opened

from cystviewer import CystViewerError, Finding, Image, Segment, load_model, open_image
from cystviewer.formats import cells
from cystviewer.models import Context
from cystviewer.study.outlining import Outlining
from cystviewer.workflows import batch
from cystviewer.workflows.cases import study_cases
from cystviewer.workflows.examples import with_data
from cystviewer.workflows.training import Whose, compare_methods, train
from cystviewer_radiomics.settings import StudySettings
from cystviewer_radiomics.study import fitting
from cystviewer_radiomics.study.classifiers import fit_rule
from cystviewer_radiomics.study.clinical import groups_section
from cystviewer_radiomics.study.cohort import Cohort, cohort_of
from cystviewer_radiomics.study.report import net_benefit
from cystviewer_radiomics.study.screening import STEPS, differences, screen
from cystviewer_radiomics.study.sources import read_columns
from cystviewer_radiomics.study.validation import validate

ONCE = StudySettings(repeats=1)
TRUTH = np.arange(30) % 3 == 0
VALUES = (np.random.default_rng(0).normal(size=(30, 4)) * [1, 900, 1e-6, 3] + TRUTH[:, None] * [2, 0, 0, 0]).round(9)
HEADER = ["ID", "f1", "f2", "f3", "GLCM_ID", "Target"]
ROWS = [[f"P{at}", *row, int(one)] for at, (row, one) in enumerate(zip(VALUES.tolist(), TRUTH, strict=True))]


def read(path, notes=None, **settings):
    chosen, note = StudySettings(**settings), ([] if notes is None else notes).append
    return cohort_of(read_columns(path, chosen, with_data(Context(), path, None, None)), chosen, note)


def saved(path, header=HEADER, rows=ROWS, above=(), separator=",", cell=str):
    lines = [*above, *(separator.join(map(cell, row)) for row in (header, *rows))]
    path.write_text("\r\n".join(lines), "utf-8-sig")
    return path


def made(values, truth, groups=None, **more):
    groups = np.arange(len(truth)) if groups is None else groups
    return Cohort([f"f{at}" for at in range(values.shape[1])], values, truth.astype(int), groups, **more)


def test_a_table_as_spreadsheets_save_it_is_the_clean_table(tmp_path):
    def german(one):
        return f"{one:,}".translate(str.maketrans(",.", ".,")) if isinstance(one, float) else str(one)

    worded = [[*row[:-1], ["No", "YES ", "no", "yes"][row[-1] + at % 2 * 2]] for at, row in enumerate(ROWS)]
    book = openpyxl.Workbook()
    book.active.append(["Notes", "on the cohort"])
    sheet = book.create_sheet()
    for row in (["Cohort of 2026"], [], HEADER, *ROWS[:9], [], *ROWS[9:]):
        sheet.append([None, *row])
    book.save(tmp_path / "a.XLSX")
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(saved(tmp_path / "clean.csv").read_bytes()))
    for path in (
        tmp_path / "a.XLSX",
        tmp_path / "b.csv.gz",
        saved(tmp_path / "c.csv", above=["Cohort, final, of 2026;;;", ";;;"], separator=";", cell=german),
        saved(
            tmp_path / "d.tsv", [one.lower() for one in HEADER], [*worded[:3], [""] * 6, *worded[3:]], separator="\t"
        ),
    ):
        found = read(path)
        assert found.values == pytest.approx(VALUES, rel=1e-12) and np.array_equal(found.truth, TRUTH)
        assert (found.patients, found.caveat) == (30, "")


@given(st.lists(st.floats(-1e7, 1e7).map(lambda one: round(one, 4)), max_size=8), st.booleans(), st.booleans())
def test_numbers_come_back_in_either_spelling(values, comma, grouped):
    texts = [f"{one:,}" if grouped else str(one) for one in (0.5, *values)]
    texts = [one.translate(str.maketrans(",.", ".,")) for one in texts] if comma else texts
    assert cells.ungrouped("1\xa0281,85") == "1281,85"
    assert cells.numbers(texts, cells.decimal_mark(texts))[0].tolist() == [0.5, *values]


def test_missing_cells_are_filled_and_odd_ones_are_named(tmp_path):
    rows, notes = [list(row) for row in ROWS], []
    rows[0][1], rows[1][1], rows[2][2], rows[3][5], rows[4][1:5] = "", "#DIV/0!", "NA", "", [""] * 4
    found = read(saved(tmp_path / "a.csv", rows=rows), notes)
    assert (found.values.shape, np.isnan(found.values).sum(), len(notes)) == ((28, 4), 3, 2)
    assert validate(found, ONCE, Context()).nested["best"].values["auc"] > 0.7
    rows[5][2] = "12 mm"
    for header, own, cause in (
        (HEADER, rows, "line 7, column f2: '12 mm' is not a number"),
        (HEADER, [[row[0], 1, '"1,250"', 2, 3, row[5]] for row in ROWS], "thousands or decimals"),
        ([*HEADER[:5], "dead", "relapse"], [[*row, row[5]] for row in ROWS], "it could be dead or relapse"),
        (HEADER, [[*row[:5], at % 3] for at, row in enumerate(ROWS)], "positive=NAME"),
        (HEADER, ROWS[:9], "has 3 patients of the class '1'"),
    ):
        with pytest.raises(CystViewerError, match=cause):
            read(saved(tmp_path / "b.csv", header, own))
    with pytest.raises(CystViewerError, match=r"no column or finding 'grade'.*Target"):
        read(saved(tmp_path / "c.csv"), label="grade")


def test_identifiers_and_clinical_columns_are_no_features(tmp_path):
    order = np.argsort(TRUTH, kind="stable").argsort()
    more = {
        "": range(30),
        "Unnamed: 0": range(30),
        "PatientID": np.arange(30) // 2 * 977 % 1000,
        "accession_no": TRUTH * 5000 + order * 7,
        "slot": order + 100,
        "Age (years)": 40 + order / 2,
        "Sex": ["f", "M", "F", "m", "f"] * 6,
        "Hospital": np.where(TRUTH, "North", "South"),
        "diagnostics_voxels": order * 3.5,
    }
    rows = [[*extra, *row] for *extra, row in zip(*more.values(), ROWS, strict=True)]
    found = read(saved(tmp_path / "a.csv", [*more, *HEADER], rows))
    assert (found.names, list(found.clinical), found.patients) == (HEADER[1:5], ["Age (years)", "Sex", "Hospital"], 15)
    section, warning = groups_section(found)
    assert "'Hospital'" in warning and [row[3] for row in section.table if row[0] == "Sex: f"] == ["Fisher"]
    named = ["ID", "original_glcm_Id", "original_shape_Flatness", "wavelet-LLL_glcm_MCC", "months", "Target"]
    assert read(saved(tmp_path / "b.csv", named)).names == named[1:4]


def test_two_outlines_under_two_names_stay_on_one_side_and_two_sheets_are_refused(tmp_path):
    rng = np.random.default_rng(0)
    values = np.tile(rng.normal(size=(20, 40)), (2, 1)) + rng.normal(0, 0.2, (40, 40))
    rows = [[f"P{at % 20}" + "_R2" * (at >= 20), *row, at % 2] for at, row in enumerate(values.tolist())]
    groups = read(saved(tmp_path / "a.csv", ["ID", *(f"f{at}" for at in range(40)), "y"], rows)).groups
    assert groups.tolist() == [*range(20)] * 2
    book = openpyxl.Workbook()
    for sheet in map(book.create_sheet, ("Reader 1", "Reader 2")):
        for row in (HEADER, *ROWS):
            sheet.append(row)
    book.save(tmp_path / "b.xlsx")
    with pytest.raises(CystViewerError, match="'Reader 1' and 'Reader 2'"):
        read(tmp_path / "b.xlsx")


def test_each_filter_drops_what_it_should():
    rng, truth = np.random.default_rng(1), np.arange(60) % 2
    good, shaky, noise = rng.normal(size=(3, 60)) + [[2.5], [2.5], [0]] * truth
    values = np.column_stack([np.ones(60), noise, good + rng.normal(0, 0.2, 60), shaky, good])
    repeats = values + rng.normal(size=(60, 5)) * [0, 0.1, 0.1, 3, 0.1]
    repeats[30:] = np.nan
    found = screen(made(values, truth, repeats=repeats), np.arange(60), ONCE)
    assert found.counts == dict(zip(STEPS, (5, 4, 3, 2, 1), strict=True)) and found.columns[0] in (2, 4)
    first, second = np.column_stack([good, np.exp(2 * good)]).reshape(30, 2, 2).transpose(1, 0, 2)
    wanted = stats.ttest_ind(first[:, 0], second[:, 0], equal_var=False), stats.mannwhitneyu(first[:, 1], second[:, 1])
    assert differences(first, second)[0] == pytest.approx([one.pvalue for one in wanted], rel=1e-6, abs=0)


def test_the_stored_rules_are_scikit_learns_classifiers():
    known, asked, truth = VALUES / VALUES.std(0), np.random.default_rng(2).normal(size=(20, 4)), TRUTH.astype(int)
    bayes = GaussianNB(var_smoothing=0.1).fit(known, truth).predict_log_proba(asked) @ [-1, 1] + np.log(2)
    for name, value, wanted in (
        ("svc", 3, SVC(C=3, gamma=1 / 8, tol=1e-6).fit(known, truth).decision_function(asked)),
        ("lda", 0.4, LinearDiscriminantAnalysis("lsqr", 0.4).fit(known, truth).decision_function(asked)),
        ("knn", 5, KNeighborsClassifier(5).fit(known, truth).predict_proba(asked) @ [-1, 1]),
        ("bayes", 0.1, np.arcsinh(bayes)),
    ):
        assert fit_rule(name, value, known, truth).scores(asked) == pytest.approx(wanted)
    assert net_benefit(np.array([0.9, 0.6, 0.3, 0.1]), np.array([1, 0, 1, 0]), np.array([0.2])) == [(2 - 0.25) / 4]


def test_nothing_of_a_test_lesion_reaches_the_fit_and_class_names_change_nothing():
    cohort, rows = made(VALUES, TRUTH, repeats=VALUES * 1.01), np.arange(24)
    other = made(np.r_[VALUES[:24], -9 * VALUES[24:]], np.r_[TRUTH[:24], ~TRUTH[24:]], repeats=VALUES * 1.01)
    first, second, flipped = (
        fitting.fit(one, rows, ONCE, 0).probabilities(VALUES)
        for one in (cohort, other, replace(cohort, truth=1 - TRUTH))
    )
    for name, wanted in first.items():
        assert np.array_equal(second[name], wanted) and 1 - flipped[name] == pytest.approx(wanted, abs=1e-3)


def test_noise_scores_at_chance_though_each_patient_has_three_like_lesions():
    areas = []
    for seed in range(5):
        rng, groups = np.random.default_rng(seed), np.arange(120) // 3
        values = rng.normal(size=(40, 200))[groups] + rng.normal(0, 0.1, (120, 200))
        areas.append(validate(made(values, groups % 3 == 0, groups), ONCE, Context()).nested["best"].values["auc"])
    assert 0.38 < np.mean(areas) < 0.6


@pytest.mark.parametrize(("name", "median"), [("LGG-1p19qDeletion", 0.76), ("Arita2018", 0.71)])
def test_real_tables_reach_the_published_median(data, name, median):
    cohort = read(data / f"radiomics/tables/{name}.csv.gz")
    assert validate(cohort, StudySettings(), Context()).nested["best"].values["auc"] >= median


def lesion(seed, coarse):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(8, 20, 20)), 1.4 if coarse else 0.5)
    mask = np.zeros(noise.shape, np.uint8)
    mask[1:7, 3 : 13 + seed % 4, 3 : 13 + seed % 5] = 1
    return (300 + 60 * noise / noise.std()).astype(np.int16), mask


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    for at in range(14):
        sitk.WriteImage(sitk.GetImageFromArray(lesion(at, at % 2)[0]), folder / f"Roe {at}.nrrd")
    for reader in ("ab", "cd"):
        for at, entry in enumerate((review := opened(folder, reader)).study.entries.values()):
            mask = lesion(at + 7 * (reader == "cd"), 0)[1] > 0
            findings = {"kind": Finding(["fine", "coarse"][at % 2])} if reader == "ab" else {}
            Outlining(review, entry).add([replace(Segment.from_mask("lesion", mask), findings=findings)])
    return folder


def test_a_study_and_its_table_give_one_signature_that_runs_on_a_new_lesion(study, tmp_path):
    model, settings = load_model("radiomics"), {"repeats": 1, "positive": "coarse"}
    trained = train(model, study, tmp_path / "model", settings | {"parameters": "ultrasound"}, Context(), Whose("ab"))
    cases = study_cases([opened(study, one) for one in ("cd", "ab")], model)
    list(batch.tabulate(cases, model, {"parameters": "ultrasound"}, tmp_path / "t.csv", Context()))
    compared = compare_methods(model, [tmp_path / "t.csv"], tmp_path / "five", settings, Context())
    assert trained.metrics["auc"] > 0.9 and compared.models["winner"].values == trained.values
    assert len(list(csv.DictReader((tmp_path / "five/ranking.csv").read_text().splitlines()))) == 5
    counts = dict(next(one for one in trained.sections if one.title == "Choosing the features").table)
    assert counts[STEPS[2]] < counts[STEPS[1]]
    assert {one.name for one in (tmp_path / "model").iterdir()} == {"model.json", "report.html"}
    assert json.loads(text := (tmp_path / "model/model.json").read_text()) and "Roe" not in text
    assert (tmp_path / "model/report.html").read_text().count("<img") == 9
    signature = load_model(tmp_path / "model")

    def answer(values, mask, spacing=(1, 1, 1)):
        image = Image.from_array(values, rgb=False, spacing_mm=spacing)
        return signature.run(image, [Segment.from_mask("new", mask > 0)]).findings["kind"].value

    assert [answer(*lesion(50, coarse)) for coarse in (0, 1)] == ["fine", "coarse"]
    assert answer(np.indices((8, 20, 20)).sum(0) % 2 * 30000, lesion(0, 0)[1]) == "undetermined"
    with pytest.raises(CystViewerError, match="learned from images in mm"):
        answer(*lesion(50, 0), (None, None, None))


def test_a_list_is_measured_and_a_table_without_a_record_does_not_run_on_images(study, tmp_path):
    for at in range(14):
        sitk.WriteImage(sitk.GetImageFromArray(lesion(at, 0)[1]), tmp_path / f"{at}.nrrd")
    rows = [[study / f"Roe {at}.nrrd", f"{at}.nrrd", at % 2] for at in range(15)]
    found = read(saved(tmp_path / "list.csv", ["Image", "Mask", "coarse"], rows))
    assert (found.values.shape, found.label) == ((14, 107), "coarse")
    table = saved(tmp_path / "t.csv", [*found.names, "y"], np.c_[found.values, found.truth].tolist())
    train(load_model("radiomics"), table, tmp_path / "model", {"repeats": 1}, Context())
    with pytest.raises(CystViewerError, match="parameters=PRESET"):
        load_model(tmp_path / "model").run(open_image(rows[0][0]), [Segment.from_mask("a", lesion(0, 0)[1] > 0)])
