"""Features beside a segment, their map, and the study's table, in the real window."""

import csv

import numpy as np
import pytest
from support import opened

from cystviewer import load_model
from cystviewer.formats.dicom.writing import ct_files
from cystviewer.study.outlining import Outlining
from cystviewer_echino import phantoms

VOLUME, CONTRAST = "original_shape_VoxelVolume", "original_glcm_Contrast"


def test_the_table_follows_edits_and_gives_a_rim_a_map_and_a_file(launch, tmp_path):
    image, segments = phantoms.scan([("CE3b", -20, 0, 30)])
    (folder := tmp_path / "study").mkdir()
    for at, content in enumerate(ct_files(image, "Roe^Jane", "")):
        (folder / str(at)).write_bytes(content)
    Outlining(review := opened(folder), *review.study.entries.values()).add(segments)
    ui = launch(folder, model="radiomics")
    figures = ui.panel.inspector.figures

    def listed():
        return {name: value for name, value, _ in figures.rows.figures}

    ui.until(lambda: len(listed()) == 107)
    before = listed()[VOLUME]
    assert before == pytest.approx(segments[0].crop.sum() * 3 * 0.81)
    ui.press("Shift+E")
    ui.drag((192, 170), (192, 100))
    ui.until(lambda: listed()[VOLUME] < before)
    (edited,) = ui.space.segments.own.segments()
    expected = load_model("radiomics").run(ui.session.shown.image, [edited]).measurements[0]
    assert listed() == {name: value for name, value in expected.items() if name.startswith("original")}

    (rim := ui.panel.models.chooser.form.fields["rim_mm"]).setText("4")
    rim.editingFinished.emit()
    ui.until(lambda: f"rim: {VOLUME}" in listed())
    figures.search.setText("GLCM contrast")
    assert {CONTRAST, f"rim: {CONTRAST}"} <= set(listed()) and len(listed()) < 8
    figures.view.setCurrentIndex(figures.rows.index(list(listed()).index(CONTRAST), 0))
    assert "neighbour" in figures.meaning.text()
    rim.setText("")
    figures.map.click()
    ui.until(lambda: CONTRAST in ui.viewer.layers)
    drawn = np.isfinite(ui.viewer.layers[CONTRAST].data)
    assert np.array_equal(drawn, edited.on_frame(ui.space.canvas.view.frame))
    assert ui.space.canvas.view.maps == [CONTRAST]
    ui.drag((192, 170), (192, 240))
    ui.until(lambda: CONTRAST not in ui.viewer.layers and not ui.space.canvas.view.maps)
    ui.press("Ctrl+Z")
    ui.settle()

    ui.space.commands.exchange.table(tmp_path / "t.csv", ui.panel.models.chooser.model, {})
    ui.until(lambda: "Wrote 1 row" in ui.message)
    (row,) = csv.DictReader((text := (tmp_path / "t.csv").read_text("utf-8-sig")).splitlines())
    assert (float(row[VOLUME]), row["finding: stage"]) == (expected[VOLUME], "CE3b") and "Roe" not in text
