import io
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console
from support import opened, write_field

from cystviewer.cli.main import main
from cystviewer.cli.tables import fitted

FIGURE = "0.931 (0.901 to 0.956)"


@given(
    st.integers(60, 140), st.lists(st.sampled_from([FIGURE, "12345.678", "some words " * 9]), min_size=1, max_size=14)
)
def test_a_table_fits_and_keeps_each_figure_whole(width, cells):
    console = Console(file=io.StringIO(), width=500)
    console.print(*fitted([["Method", *["Weighted sensitivity"] * len(cells)], ["mobilenet", *cells]], width))
    text = console.file.getvalue()
    assert max(map(len, text.splitlines())) <= width
    assert [text.count(one) for one in (FIGURE, "12345.678")] == [cells.count(one) for one in (FIGURE, "12345.678")]
    assert text.count("mobilenet") == text.count("Method")


def test_a_note_stands_under_its_image(call, folder):
    lines = call("run", "faulty", folder / "s1", "--set", "fault=warn")[1].splitlines()
    assert lines[:3] == ["f1.png: 1 box", "  Note: the lamp is dim", "f2.png: 1 box"]


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_narrow_console_prints_any_name(tmp_path, monkeypatch, encoding):
    write_field(tmp_path / "卵巢 é.png")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(raw := io.BytesIO(), encoding, write_through=True))
    with pytest.raises(SystemExit, match="0"):
        main(["info", str(tmp_path)])
    assert raw.getvalue().startswith("卵巢 é.png".encode(encoding, "backslashreplace"))


def test_without_a_console_libraries_still_have_streams(folder, monkeypatch):
    """So it is under pythonw."""
    monkeypatch.setattr(sys, "stdout", None)
    monkeypatch.setattr(sys, "stderr", None)
    with pytest.raises(SystemExit, match="0"):
        main(["run", "spots", str(folder)])
    with sys.stdout, sys.stderr:
        assert sys.stdout.write("卵") and sys.stderr.write("卵")


def test_the_c_locale_reads_names_as_any_other_does(tmp_path):
    write_field((study := tmp_path / "卵巢 é") / "片 1/é.png")
    (tmp_path / "in.csv").write_text("image,label,x0,y0,x1,y1\n片 1/é.png,卵,20,30,40,50\n", "utf-8")
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    python = [sys.executable, "-X", "warn_default_encoding", "-m", "cystviewer"]
    for call in (
        ["import", study, tmp_path / "in.csv", "--reader", "李"],
        ["report", study, "--out", study / "報.html"],
    ):
        done = subprocess.run([*python, *call], env=plain, capture_output=True, check=True)
        assert not [line for line in done.stderr.splitlines() if b"site-packages" not in line and b"Warning" in line]
    review = opened(study, "李")
    assert [mark.box.label for mark in review.marks(review.study.entries["片 1/é.png"])] == ["卵"]
    assert "卵巢 é" in (study / "報.html").read_text("utf-8")
