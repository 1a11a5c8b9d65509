"""From a DICOM ultrasound to an exported outline, in the real window."""

import cv2
import numpy as np
import SimpleITK as sitk
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from scans import write_ultrasound
from support import opened

from cystviewer import Image, Segment
from cystviewer.analysis.agreement import dice
from cystviewer.formats.dicom.writing import ultrasound_bytes
from cystviewer.study.outlining import Outlining
from cystviewer_ovarian import phantoms

SCREEN, CYST = phantoms.screen(np.random.default_rng(50))


def write(folder):
    folder.mkdir(exist_ok=True)
    (folder / "cyst").write_bytes(ultrasound_bytes(Image.from_array(SCREEN, spacing_mm=(None, 0.2, 0.2)), "A", ""))
    return folder


def figures(ui):
    return dict(line.split(": ") for line in ui.panel.masks.figures.text().splitlines())


def test_one_button_outlines_it_and_the_reader_accepts_corrects_and_exports(launch, tmp_path):
    ui = launch(folder := write(tmp_path / "study"), model=None)
    box = ui.panel.masks.suggestion
    assert box.run.isVisible() and box.run.text().startswith("Ovarian")
    box.run.click()
    ui.until(lambda: ui.space.segments.waiting)
    ui.settle()
    assert box.text.text().startswith("Likely type: ") and figures(ui)["Size"].endswith("mm")
    ui.press("J")
    before, (x, y) = figures(ui)["Area"], Segment.from_mask("", CYST).box.centre
    ui.press("Shift+E")
    ui.drag((x, y), (x, y - 150))
    assert figures(ui)["Area"] < before or len(figures(ui)["Area"]) < len(before)
    ui.press("Shift+N")
    ui.space.masks.relabel("ovary")
    ui.press("Shift+O")
    for corner in ((130, 90), (510, 90), (510, 390), (130, 390)):
        ui.click(corner)
    ui.press("Return")
    ui.panel.setCurrentWidget(ui.panel.findings)
    QTest.mouseClick(ui.panel.findings.fields["side"].buttons["left"], Qt.MouseButton.LeftButton)
    ui.panel.setCurrentWidget(ui.panel.masks)
    ui.press("U")
    own = Outlining(review := opened(folder), review.study.entries["cyst"])
    lesion, ovary = own.segments()
    assert (
        figures(ui)["Ovary to cyst"] == f"{ovary.crop.sum() / lesion.crop.sum():.2f}" and figures(ui)["Side"] == "left"
    )
    assert (own.outlines[0].suggested_by, own.outlines[0].corrected) == ("ovarian", True)
    ui.space.commands.exchange.export("nifti", tmp_path / "out")
    ui.until(lambda: "Exported 2 segments" in ui.message)
    exported = sitk.GetArrayFromImage(sitk.ReadImage(next(tmp_path.glob("out/patient001_*/lesion.nii.gz")))) > 0
    assert np.array_equal(exported, lesion.mask) and not exported[0, int(y), int(x)]
    assert dice(lesion, Segment.from_mask("", CYST)) > 0.85


def test_confidence_sorts_the_worklist(launch, tmp_path):
    write_ultrasound(write(tmp_path) / "nothing")
    ui = launch(tmp_path, model=None)
    ui.press("F5")
    for order, keys in (("most doubtful first", ["nothing", "cyst"]), ("surest first", ["cyst", "nothing"])):
        ui.panel.worklist.order.setCurrentText(order)
        ui.settle()
        assert [entry.key for entry in ui.session.order] == keys
    ui.panel.worklist.order.setCurrentText("by name")
    assert ui.panel.worklist.tree.topLevelItem(0).text(0) == "A"


def test_a_jpeg_ultrasound_opens_for_outlining_and_gtf_shows_before_and_after(launch, tmp_path):
    cv2.imwrite(tmp_path / "a.jpg", SCREEN)
    ui = launch(tmp_path, model=None)
    assert ui.session.model == "ovarian" and ui.panel.currentWidget() is ui.panel.masks
    ui.panel.models.chooser.names.setCurrentText("gtf")
    ui.press("F6")
    ui.until(lambda: "denoised" in ui.viewer.layers)
    original, layer = ui.space.canvas.image_layer.data, ui.viewer.layers["denoised"]
    assert np.array_equal(layer.data[:, :320], original[:, :320])
    assert (
        np.abs(np.diff(layer.data[300:380, 330:400].astype(int), axis=0)).mean()
        < np.abs(np.diff(original[300:380, 330:400].astype(int), axis=0)).mean() / 2
    )
    ui.panel.models.wipe.setValue(100)
    assert np.array_equal(layer.data, original)
