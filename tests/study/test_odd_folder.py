import os
import shutil
import sys

import pytest
from support import draw, opened, spot, write_field

from cystviewer import load_model, open_image
from cystviewer.cli.main import main
from cystviewer.study.preferences import Preferences


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_folder_whose_name_is_not_utf8_is_remembered_reported_and_holds_a_model(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    shutil.copytree(write_field(tmp_path / "plain/s1/f1.png").parents[1], folder)
    Preferences(recent=[folder], spare_folders={folder: tmp_path}).save()
    assert (Preferences.load().recent, Preferences.load().spare_folders) == ([folder], {folder: tmp_path})

    draw(review := opened(folder), "s1/f1.png", spot(5, 5), reviewed=True)
    review.study.close()
    with pytest.raises(SystemExit, match="0"):
        main(["report", str(folder), "--out", str(tmp_path / "r.html")])
    assert "caf?" in (tmp_path / "r.html").read_text("utf-8")

    model = load_model(shutil.copytree(load_model("pinworm").model.folder, folder / "model"), "cpu")
    assert "heatmap" in model.run(open_image(folder / "s1/f1.png")).images
