import itertools
import json

import numpy as np
import pytest
from PIL import Image as Pillow
from typer.testing import CliRunner

from cystviewer import CystViewerError, Image, load_model
from cystviewer.cli.main import app
from cystviewer_echino import phantoms
from cystviewer_echino.stages import STAGES, class_name, size_class, stage_from_signs

NAMES = ("content", "daughters", "membrane", "wall", "calcified")
TABLE = {
    "f00n.": "CL",
    "f00y.": "CE1",
    "f10..": "CE2",
    "f01..": "CE3a",
    "s1...": "CE3b",
    "s00.n": "CE4",
    "s00.y": "CE5",
}
"""Content, daughters, membrane, wall and calcification. A dot is any answer, or none."""
VALUES = {"f": "fluid", "s": "solid", "1": True, "0": False, "y": True, "n": False}


def expected(code):
    if code == "f00ny":  # a calcified wall that is not visible
        return "undetermined"
    rows = [stage for row, stage in TABLE.items() if all(a in (".", b) for a, b in zip(row, code, strict=True))]
    return rows[0] if rows else "undetermined"


def test_every_combination_of_signs_with_any_of_them_missing():
    codes = list(map("".join, itertools.product("fs?", "10?", "10?", "yn?", "yn?")))
    for code in codes:
        signs = {name: VALUES[letter] for name, letter in zip(NAMES, code, strict=True) if letter != "?"}
        found = stage_from_signs(signs)
        assert found.value == expected(code), code
        assert list(found.probabilities) == list(STAGES) and sum(found.probabilities.values()) == pytest.approx(1)
        assert ("?" in found.reason) == (found.value == "undetermined"), code
    assert len(codes) == 243 and set(map(expected, codes)) == {*STAGES, "undetermined"}


@pytest.mark.parametrize(
    ("signs", "words"),
    [
        ({"calcified": True}, "fluid or solid"),
        ({"content": "solid", "daughters": False, "membrane": False}, "calcified?"),
        ({"content": "fluid", "daughters": False, "membrane": False, "calcified": True}, "wall visible?"),
        ({"content": "fluid", "daughters": True, "membrane": True}, "contradict"),
    ],
)
def test_the_open_question_is_named(signs, words):
    assert words in stage_from_signs(signs).reason


def test_gharbi_activity_and_size_from_python():
    image, rows = Image.from_array(np.zeros((40, 40), np.uint8)), {}
    for stage, signs in phantoms._SIGNS.items():
        (row,) = load_model("echino").run(image, diameter_mm=70, **dict(zip(NAMES, signs, strict=True))).measurements
        rows[row["stage"]] = row["gharbi"], row["activity"]
        assert (row["stage"], row["size_class"]) == (stage, "medium")
    assert list(rows.values()) == [
        (None, None),
        ("I", "active"),
        ("III", "active"),
        ("II", "transitional"),
        ("III", "transitional"),
        ("IV", "inactive"),
        ("V", "inactive"),
    ]
    assert [size_class(one) for one in (49.9, 50, 100, 100.1, None)] == ["small", "medium", "medium", "large", None]


def test_from_the_command_line(tmp_path):
    Pillow.new("L", (40, 40)).save(tmp_path / "a.png")
    call = ["run", "echino", str(tmp_path / "a.png"), "--json", "--set", "content=Solid", "--set"]
    line = json.loads(CliRunner().invoke(app, [*call, "daughters=yes"]).stdout)
    assert line["findings"]["stage"]["value"] == "CE3b" and line["measurements"][0]["size_class"] is None
    assert CliRunner().invoke(app, [*call, "daughters=maybe"]).exit_code == 2


def test_each_modality_has_its_words_and_each_stage_its_drawing():
    model, pixels = load_model("echino").model, np.zeros((4, 4))
    forms = [model.questions_for(Image.from_array(pixels, modality=one)) for one in ("US", "CT", "MR", None)]
    assert len({form[3].text for form in forms}) == 4 and len({tuple(one.name for one in form) for form in forms}) == 1
    assert len({model.drawing("stage", one).tobytes() for one in STAGES}) == 7


def test_numbers_get_stage_names_only_by_a_scheme():
    def named(scheme, three):
        return [class_name(one, scheme, three) for one in "12345"]

    assert named(None, False) == list("12345") and named("who", False) == ["CE1", "CE2", "CE3", "CE4", "CE5"]
    assert named("who", True) == ["active", "active", "transitional", "inactive", "inactive"]
    assert named("gharbi", True) == ["Gharbi I", *["Gharbi II-III"] * 2, *["Gharbi IV-V"] * 2]
    assert (class_name("ce3A", None, True), class_name("CE2", "gharbi", False)) == ("transitional", "Gharbi III")
    for label, scheme in (("3", None), ("glioma", "who")):
        with pytest.raises(CystViewerError, match="scheme"):
            class_name(label, scheme, True)
