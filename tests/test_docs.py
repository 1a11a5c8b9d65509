import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest

from cystviewer import Box, Image
from cystviewer.cli.main import main
from cystviewer.models.loaded import LoadedModel

ROOT = Path(__file__).parents[1]


def test_the_scripting_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/scripting.md").read_text("utf-8"), re.DOTALL))
    for line in blocks["sh"].splitlines():
        with pytest.raises(SystemExit, match="0"):
            main(shlex.split(line)[1:])
    capsys.readouterr()
    exec(blocks["python"], {})
    assert capsys.readouterr().out.startswith("pinworm_egg ")


def test_the_example_plugin_finds_a_spot():
    model = runpy.run_path(str(ROOT / "resources/example_plugin/dark_spots.py"))["DarkSpots"]()
    pixels = np.full((30, 30), 200, np.uint8)
    pixels[5:9, 10:20] = 0
    assert LoadedModel("x", "x", model).run(Image.from_array(pixels)).boxes == [Box(10, 5, 20, 9, 0, "spot", 1)]
