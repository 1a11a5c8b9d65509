import csv
import json
import threading

import numpy as np
import pytest
from scans import belly, outline, write_series
from support import opened

from cystviewer import Image, load_model
from cystviewer.cli.main import main
from cystviewer.core import Cancelled, Geometry
from cystviewer.formats.volumes import nifti_bytes
from cystviewer.models import Context
from cystviewer.workflows.batch import tabulate
from cystviewer.workflows.cases import listed_cases

VALUES, CYST = belly((9, 30, 30), (4, 15, 15), 6)
MEAN = "original_firstorder_Mean"
LIST = "ID,Image,Mask,Label,Shift (mm),Remark\n"
LIST += "007,a.nii.gz,masks/m.nii.gz,2,-1.50,=1+1\n008,b.nii.gz,masks\\m.nii.gz,,0,\n"


def write(path, array):
    path.parent.mkdir(exist_ok=True)
    geometry = Geometry.from_affine(np.diag([2.5, 0.8, 0.6, 1])[[2, 1, 0, 3]], len(array))
    path.write_bytes(nifti_bytes(array, Image.from_array(array, geometry=geometry)))


@pytest.fixture
def cohort(tmp_path):
    write(tmp_path / "a.nii.gz", VALUES - 200)
    write(tmp_path / "b.nii.gz", VALUES)
    write(tmp_path / "masks/m.nii.gz", (CYST * (1 + (np.arange(30) > 15))).astype(np.uint8))
    (tmp_path / "list.csv").write_text(LIST)
    return tmp_path


@pytest.fixture
def call(capsys, tmp_path):
    """Gives the exit status, which images were measured, the table, and standard error."""

    def run(source, *more, out=tmp_path / "table.csv", model="radiomics"):
        with pytest.raises(SystemExit) as end:
            main(list(map(str, ["run", model, source, "--out", out, "--json", *more])))
        printed, err = capsys.readouterr()
        rows = list(csv.DictReader(out.read_text("utf-8-sig").splitlines())) if out.exists() else []
        return end.value.code, ["measurements" in json.loads(line) for line in printed.splitlines()], rows, err

    return run


def test_a_list_gives_a_row_for_each_segment_with_its_own_columns(call, cohort):
    status, _, rows, _ = call(cohort / "list.csv")
    assert status == 0 and list(rows[0])[:6] == LIST.partition("\n")[0].split(",")
    assert [(row["ID"], row["diagnostics_label"]) for row in rows] == [
        *(("007", "segment 2"), ("008", "segment"), ("008", "segment 2"))
    ]
    assert (rows[0]["Shift (mm)"], rows[0]["Remark"]) == ("-1.50", "'=1+1")
    assert float(rows[0][MEAN]) == pytest.approx(VALUES[..., 16:][CYST[..., 16:]].mean() - 200)


def test_a_spreadsheets_list_gives_the_same_and_a_class_column_is_no_mask_value(call, cohort):
    (cohort / "other.csv").write_text("My cohort;;\n;;\nimage; mask ;label\n\nb.nii.gz;masks/m.nii.gz;2\n", "utf-8-sig")
    rows = call(cohort / "other.csv", out=cohort / "other table.csv")[2]
    assert [row[MEAN] for row in rows] == [row[MEAN] for row in call(cohort / "list.csv")[2][1:]]


def test_bad_rows_are_named_and_tried_again(call, cohort):
    write(cohort / "empty.nii.gz", np.zeros(CYST.shape, np.uint8))
    bad = ["1,c.nii.gz,masks/m.nii.gz", "2,a.nii.gz,empty.nii.gz", "3,a.nii.gz,", "4,a.nii.gz,masks/m.nii.gz,9"]
    (cohort / "list.csv").write_text(LIST + "\n".join(bad))
    status, measured, rows, err = call(cohort / "list.csv")
    assert (status, measured) == (1, [True] * 2 + [False] * 4)
    for row, cause in zip(
        rows[3:], ("c.nii.gz: cannot be", "mask is empty", "line 6: it names no mask", "label 9"), strict=True
    ):
        assert cause in row["error"] and cause in err and not row[MEAN]
    write(cohort / "c.nii.gz", VALUES)
    assert call(cohort / "list.csv")[:2] == (1, [False, False, True, False, False, False])


def test_a_stopped_run_resumes_and_a_changed_file_is_measured_again(call, cohort):
    model, stop = load_model("radiomics"), threading.Event()
    with pytest.raises(Cancelled):
        for _ in tabulate(
            listed_cases(cohort / "list.csv", model), model, {}, cohort / "table.csv", Context(stop=stop)
        ):
            stop.set()
    _, measured, rows, _ = call(cohort / "list.csv")
    assert measured == [False, True] and rows == call(cohort / "list.csv", out=cohort / "fresh.csv")[2]
    write(cohort / "a.nii.gz", VALUES)
    _, measured, rows, _ = call(cohort / "list.csv")
    assert measured == [True, False] and rows[0][MEAN] == rows[2][MEAN]


def test_other_settings_other_images_and_anyones_own_file_are_never_overwritten(call, cohort):
    (file := cohort / "p.yaml").write_text("setting: {binWidth: 5}")
    source, table, setting = cohort / "list.csv", cohort / "table.csv", ("--set", f"parameters={file}")
    rows = call(source, *setting)[2]
    (cohort / "other.csv").write_text("Image,Mask\n./a.nii.gz,masks/m.nii.gz")
    assert "other images" in call(cohort / "other.csv", *setting)[3]
    assert "not a table from an earlier run" in call(source, out=source)[3] and source.read_text() == LIST
    file.write_text("setting: {binWidth: 6}")
    status, _, kept, err = call(source, *setting)
    assert (status, kept) == (1, rows) and "other settings" in err
    table.write_bytes(table.read_bytes().replace(b"007", b"7"))
    assert "was changed" in call(source, *setting)[3]
    assert (
        call(source, out=cohort / "a.xlsx")[0] == call(source, "--set", "parameters=pet", out=cohort / "b.csv")[0] == 2
    )


def test_a_studys_table_has_aliases_and_follows_edits(call, tmp_path):
    study = tmp_path / "study"
    for name in ("ROE", "POE"):
        write_series(study / name, VALUES, PatientID=name, PatientName=f"{name}^JANE")
    assert "no segments" in call(study)[3]
    for reader in ("ab", "cd"):
        outline(review := opened(study, reader), {"cyst": CYST, "dot": np.pad([[[True]]], [(0, 8), (0, 29), (0, 29)])})
        review.study.close()
    status, _, rows, _ = call(study)
    assert status == 1 and "OE" not in (tmp_path / "table.csv").read_text("utf-8-sig")
    assert [(row["patient"], row["reader"], bool(row["error"])) for row in rows] == [
        ("patient001", reader, failed) for reader in ("ab", "cd") for failed in (False, True)
    ]
    assert float(rows[0][MEAN]) == pytest.approx(VALUES[CYST].mean())
    only = ("--reader", "ab", "--set", "label=cyst")
    assert [call(study, *only, out=tmp_path / "ab.csv")[1] for _ in range(2)] == [[True], [False]]
    outline(review := opened(study), {"node": CYST})
    review.study.close()
    assert call(study, *only, out=tmp_path / "ab.csv")[1] == [True]


def test_any_model_makes_a_table(call, folder):
    status, _, rows, _ = call(folder, model="spots")
    assert status == 0 and [(row["image"], row["boxes"]) for row in rows[:3]] == [
        *(("s1/f1.png", "2"), ("s1/f2.png", "1"), ("s1/f3.png", "0"))
    ]
