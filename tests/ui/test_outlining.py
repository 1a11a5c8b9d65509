"""The radiologist's work, in the real window."""

import csv
import threading

import highdicom
import numpy as np
import pytest
from pydicom import uid
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog, QLabel, QMessageBox
from scans import AXIAL, ball, belly, noise, outline, positions, write_series, write_ultrasound
from support import boxes_of, opened

from cystviewer import Segment, open_image
from cystviewer.analysis import mask_tools
from cystviewer.analysis.agreement import dice
from cystviewer.formats.dicom.pixels import DicomSource
from cystviewer.learning import weights
from cystviewer.study.outlining import Outlining
from cystviewer.ui import prompting
from cystviewer.ui.dialogs import Choice
from cystviewer.ui.exchange import PreviewDialog
from cystviewer.ui.findings_panel import QuestionDialog
from cystviewer.workflows.exporting import export

VALUES, CYST = belly()
RIGHT = Qt.MouseButton.RightButton


@pytest.fixture
def ct(tmp_path):
    return write_series(tmp_path / "pacs/a", VALUES, syntax=uid.JPEGLosslessSV1).parent


@pytest.fixture
def no_sam(monkeypatch):
    for module in (prompting, weights):
        monkeypatch.setattr(module, "downloaded", lambda name: None)


def saved(folder, reader="ab", key="a/CT 2"):
    """As it is on the disk."""
    review = opened(folder, reader)
    return Outlining(review, review.study.entries[key])


def mask(folder):
    return Segment.joined("", saved(folder).segments(), VALUES.shape).mask


def decline(ui):
    ui.press("G")
    dialog = ui.dialog(Choice)
    assert "156 MB" in "".join(one.text() for one in dialog.findChildren(QLabel))
    dialog.beside.click()
    ui.settle()


def test_open_outline_correct_interpolate_measure_export_and_reopen(launch, ct, tmp_path, no_sam, monkeypatch):
    ui = launch(ct)
    view = ui.space.canvas.view
    assert ui.panel.currentWidget() is ui.panel.masks and view.index == 10
    decline(ui)
    for frame in (10, 5, 15):
        ui.wheel(frame - view.index)
        box = Segment.from_mask("", CYST[frame]).box
        ui.drag((box.x0 - 2, box.y0 - 1), (box.x1 + 1, box.y1 + 2))
    assert not mask(ct).any() and ui.space.overlay.shades()[0].style == "suggested"
    ui.press("U")
    assert "First accept" in ui.message
    monkeypatch.setattr(QMessageBox, "warning", lambda *_: QMessageBox.StandardButton.Cancel)
    assert not ui.window.close() and ui.space.segments.proposal
    ui.press("J", "Shift+B")
    assert np.flatnonzero(mask(ct).any(axis=(1, 2))).tolist() == [5, 10, 15]
    ui.drag((70, 44), (70, 22))
    assert mask(ct)[15, 24, 70] and np.subtract(*ui.colour_at(70.5, 28)[::2]) > 20
    ui.press("Shift+E")
    ui.drag((70, 31), (70, 15))
    assert not mask(ct)[15, 24, 70]
    ui.press("Shift+I", "Shift+R")
    assert dice(saved(ct).segments()[0], Segment.from_mask("", CYST)) > 0.93
    ui.drag((20, 20), (70, 20))
    figures = dict(line.split(": ") for line in ui.panel.masks.figures.text().splitlines())
    assert float(figures["Size"].split()[0]) == pytest.approx(30, abs=1.2) and figures["Mean ± SD"].endswith("HU")
    assert float(figures["Volume"].split()[0]) == pytest.approx(mask(ct).sum() * 1.2 / 1000, abs=0.06)

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "out"), ""))
    ui.space.commands.exchange.menus[1].actions()[0].trigger()
    ui.dialog(Choice).confirm.click()
    ui.until(lambda: "Exported 1 segment" in ui.message)
    seg = highdicom.seg.segread(next((tmp_path / "out").glob("*.dcm")))
    assert seg.pixel_array.sum() == mask(ct).sum() and seg.SegmentSequence[0].SegmentAlgorithmName == "outline"
    ui.space.commands.exchange.measurements(tmp_path / "m.csv")
    ui.settle()
    segment, ruler = csv.DictReader((tmp_path / "m.csv").read_text("utf-8-sig").splitlines())
    assert segment["made"] == "outline, corrected" and float(ruler["length_mm"]) == pytest.approx(30, abs=0.3)
    ui.close()
    ui = launch(ct)
    assert (
        np.array_equal(ui.space.overlay.shades()[0].mask, mask(ct)[10])
        and ui.review.state(ui.session.entry) == "reviewed"
    )


def test_clicks_correct_a_proposal_undo_takes_them_back_and_following_fills_the_cyst(launch, ct, no_sam):
    decline(ui := launch(ct))
    ui.drag((43, 24), (97, 65))
    ui.click((50, 44), RIGHT)
    assert not ui.space.segments.proposal.segment.mask[10, 44, 50]
    ui.press("Ctrl+Z")
    assert ui.space.segments.proposal.segment.mask[10, 44, 50]
    ui.press("K")
    assert not ui.space.segments.waiting and not saved(ct).outlines
    ui.click((70, 44))
    ui.press("Shift+F", "Shift+B")
    ui.click((70, 44))  # painting accepts it
    assert dice(saved(ct).segments()[0], Segment.from_mask("", CYST)) > 0.9
    ui.space.commands.blind.trigger()
    ui.settle()
    assert not ui.space.masks.follow.isEnabled() and "blind to models" in ui.panel.status.reader.text()


def test_each_tool_draws_where_it_is_used_and_is_undone(launch, ct):
    ui, states = launch(ct), [mask(ct)]

    def changed():
        states.append(mask(ct))
        return states[-1] ^ states[-2]

    ui.press("Shift+O")
    for corner in ((20, 30), (30, 30), (30, 50), (20, 50)):
        ui.click(corner)
    ui.press("Return")
    assert Segment.from_mask("", changed()).extent == np.s_[10:11, 30:50, 20:30]
    ui.press("Shift+E")
    ui.panel.masks.options.size.setValue(2)
    ui.click((25, 40))
    hole = changed()
    ui.space.masks.tidy[0].trigger()
    ui.settle()
    assert hole.any() and np.array_equal(changed(), hole)
    ui.press("Shift+T")
    ui.panel.masks.options.size.setValue(14)
    ui.drag((80, 44), (105, 44))
    assert (painted := changed())[10, 44, 90] and (painted & ~CYST).sum() < 8
    ui.press("Shift+G")
    ui.panel.masks.options.size.setValue(40)
    ui.click((60, 44))
    assert changed().any() and states[-1][CYST].mean() > 0.97
    for action in ui.space.masks.tidy[1:]:
        action.trigger()
        ui.settle()
        assert changed().any()
    assert dice(Segment.from_mask("", states[-1]), Segment.from_mask("", CYST)) > 0.98
    for state in states[-2::-1]:
        ui.press("Ctrl+Z")
        assert np.array_equal(mask(ct), state)
    ui.press("Ctrl+Shift+Z")
    assert np.array_equal(mask(ct), states[1])
    ui.press("Shift+N", "Shift+B")
    for keys in (["Ctrl+Z"], []):  # after an undo, the new segment is still the one in hand
        ui.click((100, 60))
        ui.press(*keys)
    assert [one.mask[10, 60, 100] for one in saved(ct).segments()] == [False, True]


@pytest.mark.parametrize(("axes", "shear"), [(AXIAL, 0), ((-1, 0, 0, 0, -1, 0), 0.3)])
def test_drawing_in_any_plane_and_after_swapping_the_axes_lands_on_the_voxels_shown(launch, tmp_path, axes, shear):
    values = np.full(VALUES.shape, -500, np.int16)
    values[4:7, 20:29, 90:101] = 777
    ui = launch(write_series(tmp_path / "a", values, axes, places=positions(21, axes, shear=shear)).parent)
    view = ui.space.canvas.view
    ui.press("Shift+B")
    ui.panel.masks.options.size.setValue(1)
    for key, swap in (("8", False), ("9", False), ("0", False), ("9", True), ("8", False)):
        ui.press(key)
        if swap:
            ui.viewer.dims.transpose()
        view.go_to((5, 24, 95))
        ui.settle()
        at = view.plane.to_view((5, 24, 95))[:0:-1] + 0.5
        assert ui.colour_at(*at) == (255, 255, 255)
        ui.click(at)
        assert mask(tmp_path)[5, 24, 95] and (values[mask(tmp_path)] == 777).all()
        assert ui.space.overlay.value_text() == "777 HU"
        ui.press("Ctrl+Z")
    ui.viewer.dims.transpose()
    ui.press("N")
    corners = view.plane.to_view([(5, 19.5, 89.5), (5, 28.5, 100.5)])[:, :0:-1] + 0.5
    ui.drag(*corners)
    (box,) = boxes_of(opened(tmp_path), "a/CT 2")
    assert box.frame == 5 and box.corners == pytest.approx((90, 20, 101, 29), abs=0.4)


def test_windows_by_file_key_and_drag_and_a_clip_plays(launch, ct):
    write_ultrasound(ct / "us", 6)
    ui = launch(ct)
    layer, view = ui.space.canvas.image_layer, ui.space.canvas.view
    assert list(layer.contrast_limits) == [-125, 225] and view.plane.letters == tuple("APRL")
    ui.press("Ctrl+3", "Right")
    assert list(layer.contrast_limits) == [-1350, 150] and view.index == 11
    ui.drag((40, 40), (80, 40), button=RIGHT)
    assert np.ptp(layer.contrast_limits) > 2000 and np.mean(layer.contrast_limits) == pytest.approx(-600)
    zoom = ui.viewer.scene.camera.zoom
    ui.wheel(1, Qt.KeyboardModifier.ControlModifier)
    assert ui.viewer.scene.camera.zoom > zoom and view.index == 11
    ui.press("Ctrl+9")
    assert list(layer.contrast_limits) == [-125, 225]
    ui.press("PgDown")
    seen = []
    view.slice_changed.connect(lambda: seen.append(view.index))
    ui.press("Shift+C", wait=False)
    ui.until(lambda: len(seen) > 6)
    ui.press("Shift+C")
    assert seen[:7] == [1, 2, 3, 4, 5, 0, 1] and np.array_equal(
        layer.data, open_image(ct / "us").pixels[view.index, ..., 0]
    )


def test_the_first_slice_shows_before_the_rest_and_a_slow_tool_blocks_nothing(launch, ct, monkeypatch):
    gate, read, grow = threading.Event(), DicomSource.read, mask_tools.grow
    write_series(ct / "b", noise((40, 21, 27)), SeriesNumber=3)
    ui = launch(ct)
    monkeypatch.setattr("cystviewer.ui.tools.grow", lambda *given: gate.wait(30) and grow(*given))
    monkeypatch.setattr(
        DicomSource,
        "read",
        lambda self, frames, *rest: (frames.stop - frames.start == 1 or gate.wait(30)) and read(self, frames, *rest),
    )
    ui.press("Shift+G")
    QTest.mouseClick(ui.native, Qt.MouseButton.LeftButton, pos=ui.point(70, 44))
    ui.press("PgDown", wait=False)
    ui.until(lambda: ui.session.shown.entry.key == "b/CT 3")
    assert (
        np.array_equal(ui.space.canvas.image_layer.data, noise((40, 21, 27))[20])
        and ui.session.shown.stack.loaded.sum() == 1
    )
    gate.set()
    ui.settle()
    ui.until(ui.session.shown.stack.loaded.all)
    assert mask(ct)[10, 44, 70] and not saved(ct, key="b/CT 3").outlines


def test_a_second_series_shows_beside_the_first_and_takes_its_outline(launch, ct):
    write_series(ct / "b", VALUES[::2, ::2, ::2], spacing=(1.6, 1.2), places=positions(11, gap=5), SeriesNumber=3)
    outline(opened(ct), {"cyst": CYST}, reviewed=False)
    ui = launch(ct)
    ui.panel.bar.beside.setCurrentIndex(1)
    ui.panel.bar.beside.activated.emit(1)
    ui.settle()
    side = ui.space.side
    for key in "89":
        ui.press(key)
        assert np.median(np.abs(side.cut.values - ui.space.canvas.view.pixels())) < 12
    ui.press("8")
    assert side.width() == pytest.approx(ui.native.width(), abs=12)
    side.copy_there.click()
    ui.settle()
    assert (
        np.array_equal(saved(ct, key="b/CT 3").segments()[0].mask, CYST[::2, ::2, ::2])
        and side.cut.shades[0].mask[44, 70]
    )
    side.swap.click()
    ui.settle()
    assert (ui.session.entry.key, side.entry.key) == ("b/CT 3", "a/CT 2")


def test_a_seg_beside_its_image_is_offered_and_shown_only_once_taken(launch, ct, tmp_path):
    outline(review := opened(ct, "cd"), {"cyst": CYST})
    export(review, "seg", tmp_path / "out")
    next((tmp_path / "out").glob("*.dcm")).rename(ct / "a/SEG1")
    ui = launch(ct / "a/I4")
    ui.until(ui.panel.offer.isVisible)
    assert "SEG1" in ui.panel.offer.text.text() and not ui.space.overlay.shades()
    ui.panel.offer.take.click()
    ui.until(lambda: "Imported 1 segment" in ui.message)
    ui.settle()
    assert np.array_equal(mask(ct), CYST) and not ui.panel.offer.isVisible()


def test_findings_are_declared_answered_and_kept_with_their_own_image(launch, ct):
    write_series(ct / "b", VALUES, SeriesNumber=3)
    outline(opened(ct), {"cyst": CYST}, reviewed=False)
    ui = launch(ct)
    ui.panel.setCurrentWidget(panel := ui.panel.findings)
    for name, kind, about in (
        ("Stage", "choice", "segment"),
        ("Remark", "note", "image"),
        ("Count", "number", "image"),
    ):
        panel.add.click()
        dialog = ui.dialog(QuestionDialog)
        dialog.name.setText(name)
        dialog.kind.setCurrentText(kind)
        dialog.choices.setText("CE1, CE2")
        dialog.about.setCurrentText(about)
        dialog.confirm.click()
    ui.settle()
    for name, answer in (("Stage", "CE2"), ("wall", "yes")):
        panel.fields[name].buttons[answer].click()
    QTest.keyClicks(panel.fields["Count"], "2,5")
    QTest.keyClicks(panel.fields["Remark"], "thick wall")
    ui.space.actions.next_field.trigger()
    ui.settle()
    own = saved(ct)
    assert {name: one.value for name, one in own.findings().items()} == {
        "wall": True,
        "Count": 2.5,
        "Remark": "thick wall",
    }
    assert own.segments()[0].findings["Stage"].value == "CE2" and not saved(ct, key="b/CT 3").findings()
    assert panel.fields["Remark"].text() == "" and "Stage" not in panel.fields


def test_two_readers_are_compared_and_their_consensus_is_adjudicated(launch, ct):
    outline(opened(ct), {"cyst": CYST})
    ui = launch(ct)
    outline(opened(ct, "cd"), {"cyst": (other := ball(CYST.shape, (10, 44, 78), 15))})
    ui.panel.setCurrentWidget(results := ui.panel.results)
    ui.settle()
    results.predicted.setCurrentIndex(results.predicted.findData("reader:cd"))
    results.score.click()
    ui.settle()
    assert results.list.item(0).text().startswith("Dice 0.77") and "HD95" in results.figures.toPlainText()
    results.list.setCurrentRow(0)
    ui.settle()
    frame = ui.space.canvas.view.index
    assert np.array_equal(
        [one.mask for one in ui.space.overlay.shades()],
        np.array([CYST & other, CYST & ~other, other & ~CYST])[:, frame],
    )
    ui.space.commands.consensus.trigger()
    ui.until(lambda: ui.review.reader == "consensus by ab")
    ui.settle()
    assert np.array_equal(
        [one.mask for one in ui.space.overlay.shades()], np.array([CYST ^ other, CYST & other])[:, frame]
    )
    ui.press("U")
    assert saved(ct, "consensus by ab").review.state(ui.session.entry) == "reviewed" and np.array_equal(mask(ct), CYST)


def test_an_ultrasound_is_previewed_before_a_training_export(launch, tmp_path):
    write_ultrasound(tmp_path / "study/us")
    outline(opened(tmp_path / "study"), {"cyst": ball((1, 243, 321), (0, 140, 160), 12)})
    ui = launch(tmp_path / "study")
    ui.space.commands.exchange.export("nnunet", tmp_path / "out")
    dialog = ui.dialog(PreviewDialog)
    assert dialog.pictures.count() == 1 and not (tmp_path / "out").exists()
    dialog.confirm.click()
    ui.until((tmp_path / "out/dataset.json").exists)
