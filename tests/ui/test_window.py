import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from napari.utils.shortcuts import default_shortcuts
from PIL import Image as Pillow
from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
from qtpy.QtGui import QAction, QDesktopServices, QDragEnterEvent, QDropEvent, QKeySequence
from qtpy.QtWidgets import QApplication, QFileDialog, QInputDialog, QLabel, QWidget
from support import boxes_of, draw, opened, spot, write_field
from toy_models import Everything, Spots

from cystviewer.study.slides import summarise
from cystviewer.study.suggestions import latest_run
from cystviewer.ui.dialogs import CalibrationDialog, SignDialog

KEY = "s1/f1.png"


def corners(ui, key=KEY):
    return np.array([box.corners for box in boxes_of(ui.review, key)])


def near(*expected):
    return pytest.approx(np.array(expected, float), abs=1)


def test_open_scan_accept_reject_draw_undo_sign_close_and_reopen(launch, folder, tmp_path, monkeypatch):
    ui = launch(folder)
    ui.press("F5")
    gallery = ui.panel.gallery
    assert [gallery.list.item(at).text() for at in range(gallery.list.count())] == ["? 0.90", "? 0.80", "? 0.70"]
    ui.until(lambda: not gallery.list.item(2).icon().isNull())
    assert ui.texts() == ["? 0.90", "? 0.70"]
    ui.press("J")
    assert ui.session.entry.key == "s1/f2.png"
    ui.press("K", "Shift+K", "N")
    ui.drag((180, 40), (150, 10))
    ui.drag((10, 100), (40, 130))
    ui.press("Ctrl+Z", "Ctrl+Z", "Ctrl+Shift+Z")
    assert corners(ui) == near((20, 30, 40, 50), (150, 10, 180, 40))
    ui.press("U", "Q")
    dialog = ui.dialog(SignDialog)
    dialog.confirm.click()
    assert "Choose a result" in dialog.fault.text() and not dialog.results["no eggs seen"].isEnabled()
    dialog.results["positive"].click()
    dialog.confirm.click()
    ui.settle()
    assert ui.session.entry.slide == "s2" and ui.panel.status.banner.state.text() == "✓ Saved"
    drawn = boxes_of(ui.review, KEY)
    ui.close()

    ui = launch(folder)
    assert ui.session.entry.key == "s2/f1.png"
    assert boxes_of(ui.review, KEY) == drawn and ui.review.queue("s1") == []
    assert "signed positive · 2 boxes" in ui.panel.worklist.tree.topLevelItem(0).text(0)
    assert [ui.review.state(entry) for entry in ui.review.study.slides["s1"]] == ["reviewed", "in progress", "to do"]
    shown = []
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "day"), ""))
    monkeypatch.setattr(QDesktopServices, "openUrl", shown.append)
    for action in ui.space.commands.exchange.menus[2].actions()[:4:2]:
        action.trigger()
        ui.settle()
    assert "positive" in Path(shown[0].toLocalFile()).read_text("utf-8")
    assert len((tmp_path / "day.csv").read_text("utf-8").splitlines()) == 2


def test_a_scan_brings_up_the_best_suggestion_in_its_field(launch, folder):
    write_field(folder / "s1/f0.png")
    ui = launch(folder)
    ui.press("F5")
    ui.settle()
    assert ui.session.shown.entry is ui.session.selected[0] and ui.session.entry.key == KEY


def test_move_resize_label_and_delete(launch, folder):
    ui = launch(folder)
    ui.press("F5", "W")
    ui.drag((130, 90), (140, 110))
    assert corners(ui) == near((130, 100, 150, 120)) and ui.review.marks(ui.session.entry)[0].corrected
    ui.drag((150, 120), (230, 140))
    assert corners(ui) == near((130, 100, 200, 140))
    labels = ui.panel.annotate.labels
    labels.setCurrentText("adult worm")
    labels.activated.emit(labels.currentIndex())
    ui.settle()
    assert ui.texts() == ["adult worm", "? 0.90"]
    ui.click_item(ui.panel.annotate.objects, ui.panel.annotate.objects.topLevelItem(0))
    ui.press("3")  # napari's own key for deleting, easily hit by mistake
    assert boxes_of(ui.review, KEY) == []
    ui.press("Ctrl+Z")
    assert [box.label for box in boxes_of(opened(folder), KEY)] == ["adult_worm"]


def test_a_box_pasted_with_naparis_keys_is_saved(launch, folder):
    draw(opened(folder), KEY, spot(50, 50, "worm"))
    draw(opened(folder), "s1/f2.png", spot(1, 1))
    ui = launch(folder)
    ui.press("A", "Ctrl+C", "PgDown", "Ctrl+V")
    assert boxes_of(opened(folder), "s1/f2.png") == [spot(1, 1), spot(50, 50, "worm")]


def test_removing_our_layers_loses_nothing(launch, folder):
    draw(opened(folder), KEY, spot(5, 5, "worm"))
    ui = launch(folder)
    for _ in range(2):
        ui.viewer.layers.clear()
        ui.press("N")
        assert [layer.name for layer in ui.viewer.layers] == ["image", "boxes"] and len(ui.layer.data) == 1
        assert ui.viewer.screenshot(flash=False).any()
    ui.drag((100, 100), (130, 130))
    assert len(boxes_of(opened(folder), KEY)) == 2


def test_a_slow_model_while_the_user_pans_changes_image_draws_and_cancels(launch, folder):
    ui = launch(folder)
    Spots.gate.clear()
    ui.press("F6", "PgDown", wait=False)
    ui.until(lambda: ui.session.shown.entry.key == "s1/f2.png")
    ui.viewer.scene.camera.center = (60, 90)
    assert ui.panel.status.tasks[0].isVisible()

    def let_the_result_arrive():
        Spots.gate.set()
        ui.settle()

    ui.press("N", wait=False)
    ui.drag((100, 100), (130, 130), let_the_result_arrive)
    assert corners(ui, "s1/f2.png") == near((100, 100, 130, 130)) and len(ui.texts()) == 1
    Spots.gate.clear()
    ui.press("F5", wait=False)
    ui.panel.status.tasks[0].cancel.click()
    ui.settle()
    assert "cancelled" in ui.message
    assert [key for key, entry in ui.review.study.entries.items() if latest_run(entry, "spots")] == [KEY]
    ui.press("F5", wait=False)
    task = ui.session.model_task
    ui.close()
    task._thread.shutdown()  # returns only if closing has stopped the model


def test_reject_the_rest_spares_what_a_running_scan_has_just_found(launch, folder):
    ui = launch(folder)
    ui.press("PgDown", "F6")
    Spots.gate.clear()
    ui.press("F5", wait=False)
    Spots.gate.set()
    ui.session.model_task._thread.submit(int).result()  # the scan is stored, and the window has not heard of it
    ui.space.actions.reject_rest.trigger()
    assert [one.box.score for one in ui.review.queue("s1")] == [0.9, 0.7]


def test_a_failing_model_and_a_broken_file_are_plain_messages(launch, folder):
    (folder / "s1/f2.png").write_bytes(b"junk")
    ui = launch(folder, model="faulty")
    form = ui.panel.models.chooser.form
    ui.press("F6")
    assert "f1.png: The model faulty failed: RuntimeError: shapes do not match" in ui.session.problems[0]
    form.fields["fault"].setCurrentText("large")
    ui.press("F5")
    assert "Scanned 3 images, 1 failed" in ui.message and "smaller pieces" in ui.message
    ui.press("PgDown")
    assert "is not a DICOM" in ui.viewer.canvas.overlays.text.text and ui.texts() == []
    assert ui.panel.worklist.tree.currentItem().text(0) == "f2.png\n! cannot be opened"
    ui.panel.worklist.filter.setCurrentText("failed")
    assert ui.panel.worklist.total.text() == "1 of 4 fields on 2 slides"
    ui.panel.models.chooser.names.setCurrentText("broken (does not load)")
    assert "no_such_module" in ui.panel.models.chooser.summary.text() and not ui.panel.models.scan_all.isEnabled()


def test_a_study_opens_past_a_broken_first_file(launch, folder):
    (folder / "s1/a.png").write_bytes(b"junk")
    ui = launch(folder)
    ui.until(lambda: ui.session.shown)
    assert ui.session.entry.key == KEY and "a.png" in ui.session.problems[0]


def test_threshold_heatmap_filter_and_gallery_click(launch, folder, qtlog):
    ui = launch(folder)
    ui.press("F5", "H")
    ui.until(lambda: "heatmap" in ui.viewer.layers)
    heat = ui.viewer.layers["heatmap"]
    assert heat.get_value((39.5, 29.5), world=True) == pytest.approx(0.9, abs=0.01)
    Spots.gate.clear()
    ui.panel.gallery.slider.setValue(25)
    ui.settle()
    assert ui.panel.gallery.list.count() == 4 and len(ui.texts()) == 3
    ui.click_item(ui.panel.gallery.list, ui.panel.gallery.list.item(1))
    assert ui.session.entry.key == "s1/f2.png" and ui.session.selected[1].box.score == 0.8
    ui.panel.worklist.filter.setCurrentText("with open suggestions")
    ui.press("PgDown")
    assert ui.session.entry.key == "s2/f1.png"
    ui.until(lambda: not ui.panel.worklist.tree.currentItem().icon(0).isNull())
    assert not [one.message for one in qtlog.records if "QSortFilterProxyModel" in one.message]


def test_calibrating_by_a_drawn_line_and_using_it_again(launch, folder):
    ui = launch(folder)
    ui.space.actions.calibrate.trigger()
    ui.dialog(CalibrationDialog).beside.click()
    ui.drag((20, 70), (180, 70))
    dialog = ui.dialog(CalibrationDialog)
    for field, text in ((dialog.microscope, "Bench"), (dialog.objective, "40×"), (dialog.size, "40,0")):
        field.setText(text)
    dialog.confirm.click()
    ui.until(lambda: ui.session.shown.image.spacing_mm[2])
    assert ui.viewer.layers["image"].scale == pytest.approx([0.25, 0.25], rel=0.02)
    assert str(ui.layer.units[0]) == "micrometer" and ui.viewer.canvas.overlays.scale_bar.visible
    assert ui.layer.data == [] and not ui.review.can_undo
    ui.press("N")
    ui.drag((20, 20), (100, 60))
    assert ui.panel.annotate.objects.topLevelItem(0).text(1) == "20 × 10 µm"
    ui.space.actions.calibrate.trigger()
    assert ui.dialog(CalibrationDialog).known.itemText(1).startswith("Bench 40×")


def test_scores_are_drawn_and_a_click_goes_to_the_box(launch, folder):
    draw(truth := opened(folder, "cd"), KEY, spot(21, 30), reviewed=True)
    draw(truth, "s1/f3.png", spot(150, 100), reviewed=True)
    ui = launch(folder)
    ui.press("F5")
    results = ui.panel.results
    ui.panel.setCurrentWidget(results)
    results.score.click()
    ui.settle()
    assert "Recall\n0.500" in results.figures.toPlainText()
    assert {text for text in ui.viewer.layers["score"].features["text"] if text} == {"= matched, IoU 0.90", "× false"}
    results.tabs.setCurrentIndex(1)
    ui.click_item(results.list, results.list.findItems("missed", Qt.MatchFlag.MatchContains)[0])
    assert ui.session.shown.entry.key == "s1/f3.png"
    assert ui.viewer.scene.camera.center[-2:] == pytest.approx((109.5, 159.5))


def test_import_is_undoable_and_export_writes(launch, folder, tmp_path):
    ui = launch(folder)
    (path := tmp_path / "in.csv").write_text("image,label,x0,y0,x1,y1\ns1/f1.png,<b>,1,1,21,21\n")
    ui.space.commands.exchange.import_files([path])
    ui.settle()
    ui.space.commands.exchange.export("voc", tmp_path / "out")
    ui.settle()
    assert "Exported 1 box on 1 image" in ui.message and (tmp_path / "out/Annotations/s1/f1.xml").exists()
    ui.press("Ctrl+Z")
    assert ui.review.state(ui.session.entry) == "to do"


def test_each_kind_of_image_in_turn_and_boxes_on_a_frame(launch, tmp_path):
    stack = np.full((4, 150, 200), 60_000, np.uint16)
    stack[2, 50:70, 50:70] = 100
    tifffile.imwrite(tmp_path / "1.tif", stack, imagej=True, resolution=(2, 2), metadata={"unit": "um", "axes": "ZYX"})
    tifffile.imwrite(tmp_path / "2.tif", stack[:2], imagej=True, metadata={"axes": "CYX"})
    tifffile.imwrite(tmp_path / "3.tif", np.full((30, 40), 55, np.uint8), photometric="miniswhite")
    Pillow.new("RGB", (90, 60), (250, 240, 230)).save(tmp_path / "4.png")
    tifffile.imwrite(tmp_path / "5.tif", np.full((30, 40, 3), (4095, 3900, 3800), np.uint16))
    ui = launch(tmp_path)
    ui.press("F6", "H")
    assert ui.space.canvas.view.frame == 2 and len(ui.texts()) == 1
    ui.space.canvas.view.show_frame(1)
    ui.press("N")
    ui.drag((100, 100), (130, 130))
    assert [box.frame for box in boxes_of(ui.review, "1.tif")] == [1] and len(ui.texts()) == 1
    for colour in ((233, 233, 233), (200, 200, 200), (250, 240, 230), (255, 243, 237)):
        ui.press("PgDown")
        picture = ui.viewer.screenshot(flash=False)
        assert picture[len(picture) // 3, picture.shape[1] // 2, :3].tolist() == pytest.approx(colour, abs=2)


def test_large_fields_show_whole_after_a_zoom_and_sharp_in_one(launch, tmp_path):
    for at, (rows, cols) in enumerate([(1920, 2448), (1920, 2448), (3000, 4000)]):
        pixels = np.full((rows, cols, 3), 60 * at + 60, np.uint8)
        pixels[: rows // 4, : cols // 4 : 2] = 255
        tifffile.imwrite(tmp_path / f"{at}.tif", pixels)
    ui = launch(tmp_path)
    for at in (1, 2):
        ui.viewer.scene.camera.center, ui.viewer.scene.camera.zoom = (200, 200), 4
        ui.settle()
        assert np.ptp(ui.viewer.screenshot(flash=False)[100, :50, 0]) > 100
        ui.press("PgDown")
        _, rows, cols, _ = ui.session.shown.image.shape
        picture, corner = ui.viewer.screenshot(flash=False), ui.point(cols * 0.03, rows * 0.97)
        assert picture[corner.y(), corner.x(), 0] == 60 * at + 60


def test_any_models_form_masks_and_sections_appear(launch, folder):
    Everything.prepared.clear()
    ui = launch(folder, model="everything")
    ui.press("PgDown")
    ui.until(lambda: "f2.png" in Everything.prepared)
    fields = ui.panel.models.chooser.form.fields
    fields["radius"].setText("0")
    ui.press("F6")
    assert "radius=0" in ui.message
    fields["radius"].setText("5")
    fields["side"].setCurrentText("left")
    ui.press("F6")
    ui.until(lambda: ui.space.segments.waiting)
    assert [(one.style, one.mask.sum()) for one in ui.space.overlay.shades()] == [("suggested", 100)]
    ui.until(ui.panel.models.details.toPlainText)
    assert "1 <b>regions</b>" in ui.panel.models.details.toPlainText()
    assert latest_run(ui.session.entry, "everything").settings["side"] == "left"


def test_it_fits_a_laptop_its_keys_are_free_and_a_drop_opens(launch, folder, tmp_path):
    ui = launch(folder)
    ui.app.show_layer_panels(True)
    ui.settle()
    for theme in ("light", "dark"):
        ui.viewer.theme = theme
        assert ui.window.minimumSizeHint().width() <= 1366 and ui.window.minimumSizeHint().height() <= 700
    ours = [
        *ui.space.actions.all,
        *ui.space.masks.all,
        *ui.space.viewing.all,
        ui.panel.models.scan_all,
        ui.panel.models.scan_field,
    ]
    keys = [action.shortcut() for action in ours if not action.shortcut().isEmpty()]
    taken = [QKeySequence(str(key).replace("Page", "Pg")) for keys in default_shortcuts.values() for key in keys]
    taken += [key for action in ui.window.findChildren(QAction) if action not in ours for key in action.shortcuts()]
    assert QKeySequence("R") in taken and [key.toString() for key in keys if key in taken or keys.count(key) > 1] == []
    (mime := QMimeData()).setUrls([QUrl.fromLocalFile(str(write_field(tmp_path / "other/x.png").parent))])
    rest = (Qt.DropAction.CopyAction, mime, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    for event in (QDragEnterEvent(QPointF(9, 9).toPoint(), *rest), QDropEvent(QPointF(9, 9), *rest)):
        QApplication.sendEvent(ui.native, event)
    ui.settle()
    assert ui.session.entry.key == "x.png"


def test_names_that_look_like_markup_stay_text(launch, tmp_path, monkeypatch):
    name = "<b>&x"
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: (name, True))
    write_field(tmp_path / "study/f.png", [(20, 30, 0.9)])
    if os.name == "posix":  # Windows allows no such names
        write_field(tmp_path / f"study/{name}/{name}.png", [(20, 30, 0.9)])
    ui = launch(tmp_path / "study", name)
    ui.press("F5", "N")
    ui.drag((100, 100), (130, 130))
    ui.panel.annotate.labels.activated.emit(ui.panel.annotate.labels.count() - 1)
    ui.session.report(name)
    ui.press("Q")
    assert name in ui.texts() and ui.dialog(SignDialog).confirm.text() == "Sign as <b>&&x"
    labels = [one for one in ui.window.findChildren(QLabel) if name in one.text()]
    assert labels and {one.textFormat() for one in labels} == {Qt.TextFormat.PlainText}
    rows = ui.panel.worklist.tree.findItems("", Qt.MatchFlag.MatchContains | Qt.MatchFlag.MatchRecursive)
    cells = map(ui.panel.gallery.list.item, range(ui.panel.gallery.list.count()))
    tips = [one.toolTip() for one in (*ui.window.findChildren(QWidget), *cells)] + [one.toolTip(0) for one in rows]
    assert not any(name in one for one in tips) and sum("&lt;b&gt;&amp;x" in one for one in tips) >= 2
    ui.dialog(SignDialog).reject()


def test_another_reader_starts_from_her_own_work(launch, folder):
    ui = launch(folder)
    ui.press("F5", "Shift+J")
    ui.session.set_reader("cd")
    ui.settle()
    assert not ui.review.can_undo and summarise(ui.review, "s1").open_suggestions == 3
    assert summarise(opened(folder), "s1").counts == {"egg": 3}


def test_the_real_detector_on_real_fields(launch, data, tmp_path):
    shutil.copytree(data / "eggs/tape_fields", tmp_path / "tape", copy_function=shutil.copyfile)
    (tmp_path / "tape").chmod(0o755)
    ui = launch(tmp_path / "tape", model="pinworm")
    ui.press("F5", "Shift+J")
    assert 7 <= summarise(ui.review, "").counts["pinworm_egg"] <= 10
