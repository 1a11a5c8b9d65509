import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image as Pillow
from support import opened
from toy_models import Faulty, Spots

from cystviewer import Image, Result
from cystviewer.models import DemoCase


def test_run_names_a_bad_file_and_does_the_others(call, folder):
    (folder / "s1/a.jpg").write_bytes(b"")
    status, lines, err = call("run", "spots", folder, folder / "gone.png", "--set", "threshold=0.75", "--json")
    assert status == 1 and "a.jpg: is empty" in err and "gone.png: cannot be opened" in err
    assert ["error" in line for line in lines] == [True, False, False, False, False, True]
    assert lines[1]["image"] == str(folder / "s1/f1.png") and len(lines[1]["candidates"]) == 2
    assert lines[1]["boxes"] == [{"x0": 20, "y0": 30, "x1": 40, "y1": 50, "frame": 0, "label": "egg", "score": 0.9}]
    assert len(opened(folder).queue("s1")) == 2


def test_run_on_some_files_does_those_alone(call, folder):
    status, lines, _ = call("--json", "run", "spots", folder / "s1/f3.png", folder / "s1/f1.png", folder / "s2/f1.png")
    assert (status, [len(line["boxes"]) for line in lines]) == (0, [0, 2, 1])
    assert [one.box.score for one in opened(folder).queue("s1")] == [0.9, 0.7]


def test_what_a_model_prints_stays_out_of_the_json(call, folder):
    status, lines, err = call("run", "faulty", folder, "--set", "fault=print", "--json")
    assert (status, len(lines), err.count("chatter")) == (0, 4, 4)


def test_a_mask_and_findings_reach_the_model(call, folder, tmp_path):
    Pillow.fromarray(np.eye(150, 200, dtype=np.uint8)).save(mask := tmp_path / "cyst.png")
    arguments = ("run", "everything", folder / "s2", "--mask", mask, "--set", "wall=Yes")
    _, (line,), _ = call(*arguments, "--json")
    assert line["findings"]["stage"]["value"] == "B" and line["measurements"][0] == {"label": "cyst", "voxels": 150}
    assert "stage: B" in call(*arguments)[1]


def test_import_info_score_export_and_report(call, folder, tmp_path):
    notes = ("--annotations", tmp_path / "notes")
    (tmp_path / "in.csv").write_text("image,label,x0,y0,x1,y1\ns1/f1.png,egg,20,30,40,50\nf3.png,,,,,\n")
    assert call("import", folder, tmp_path / "in.csv", "--reader", "ab", *notes)[0] == 0
    assert [line["state"] for line in call("info", folder, "--json", *notes)[1]] == ["reviewed", "to do"] * 2
    assert "s1/f1.png  200 × 150  grey  not calibrated  reviewed" in call(*notes, "info", folder)[1]
    call("run", "spots", folder, *notes)
    _, (line,), _ = call("score", folder, "--truth", "ab", "--predicted", "spots", "--json", *notes)
    assert [line[key] for key in ("ap", "ap50", "ap75", "precision", "recall", "mean_iou")] == [1, 1, 1, 0.5, 1, 1]
    assert "left out 2 images" in call("export", folder, "--format", "coco", "--out", tmp_path / "o.json", *notes)[1]
    _, (line,), _ = call("score", "--truth", tmp_path / "o.json", "--predicted", tmp_path / "in.csv", "--json")
    assert line["ap"] == 1
    assert call("report", folder, "--out", tmp_path / "r.html", *notes)[0] == 0
    assert "egg: 1" in (tmp_path / "r.html").read_text("utf-8")
    assert not (folder / "cystviewer-annotations").exists()


def test_models_lists_and_describes(call):
    assert "no_such_module" in call("models")[1]
    _, (line,), _ = call("models", "everything", "--json")
    assert line["architectures"] == ["small", "large"] and line["settings"][2]["choices"] == ["left", "right"]
    assert "not a medical device" in call("models", "pinworm")[1]


def test_train_prints_its_metrics(call, folder, tmp_path):
    status, (line,), _ = call("train", "everything", folder, "--out", tmp_path / "m", "--json")
    assert (status, line["metrics"]) == (0, {"accuracy": 0.5})
    assert call("run", tmp_path / "m", folder)[0] == 0 and opened(folder).study.models == ["m"]


@pytest.mark.parametrize(
    "arguments",
    [
        "run nothing {}",
        "run spots {} --set threshold=2",
        "run spots {} --set threshold",
        "run spots {} --device tpu",
        "run spots {} --device cuda:99",
        "run everything {} --set organ=Spleen",
        "export {} --format pdf --out x",
        "export {} --format coco --out x --reader nobody",
        "score {} --truth nobody --predicted spots",
        "train spots {} --out x",
        "report {} --out x.pdf",
        "run gtf {} --out x.png",
        "scoer {}",
    ],
)
def test_a_wrong_call_is_status_two(call, folder, arguments):
    status, out, err = call(*(folder if part == "{}" else part for part in arguments.split()))
    assert (status, out) == (2, "") and "Error" in err and "Traceback" not in err


def test_the_demo_is_marked_synthetic_scored_and_repeatable(call, folder, tmp_path):
    status, (line, ovarian), err = call("demo", tmp_path / "demo", "--json")
    assert ovarian["model"] == "ovarian" and ovarian["dice"] > 0.85
    assert status == 0 and line["synthetic"] and line["recall"] >= 0.8 and "drawn by CystViewer" in err
    assert call("demo", tmp_path / "demo", "--json")[1] == [line, ovarian]
    assert call("demo", folder, "--json")[0] == 1


def test_the_demo_goes_on_past_a_failing_model_and_a_missing_qt(call, tmp_path, monkeypatch):
    case = DemoCase("field", Image.from_array(np.zeros((9, 9), np.uint8)), Result())
    monkeypatch.setattr("cystviewer.models.registry.model_names", lambda: ["spots", "faulty"])
    monkeypatch.setattr(Spots, "demo_cases", lambda self: 1 / 0)
    monkeypatch.setattr(Faulty, "demo_cases", lambda self: [case])
    monkeypatch.setattr("cystviewer.cli.window.find_spec", lambda name: None)
    monkeypatch.setattr("cystviewer.cli.window.has_display", lambda: True)
    status, out, err = call("demo", tmp_path)
    assert (status, out) == (0, "") and (tmp_path / "field.tif").exists()
    assert "spots failed: ZeroDivisionError" in err and "faulty failed" in err and "pip install PySide6" in err


@pytest.mark.parametrize("debug", ["", "1"])
def test_our_own_fault_is_one_line_unless_the_traceback_is_asked_for(debug):
    code = "import importlib.metadata as m; m.version = None; from cystviewer.cli.main import main; main()"
    variables = os.environ | {"CYSTVIEWER_DEBUG": debug}
    done = subprocess.run([sys.executable, "-c", code, "--version"], env=variables, capture_output=True, text=True)
    assert done.returncode == 1 and "TypeError" in done.stderr and ("Traceback" in done.stderr) == bool(debug)
