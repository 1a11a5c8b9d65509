"""Improving a model, a watched folder and a whole slide, in the real window."""

import shutil

import looks
import numpy as np
import pytest
from PIL import Image as Pillow
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDropEvent
from qtpy.QtTest import QTest
from slides import write_slide
from support import opened, write_field
from toy_models import Spots

from cystviewer.study.preferences import model_shelf
from cystviewer.study.suggestions import latest_run
from cystviewer.study.viewing import seen_map


def test_one_button_halves_the_errors_on_a_new_look(launch, tmp_path, monkeypatch):
    monkeypatch.setenv("CYSTVIEWER_HOME", str(tmp_path / "home"))
    truth = looks.write(tmp_path / "study", look := "egg-like artefact")
    monkeypatch.setattr("cystviewer_pinworm.teaching.MOST_STEPS", 90)
    ui = launch(tmp_path / "study", model="pinworm")
    panel, teaching, old = ui.panel.models, ui.panel.models.teaching, ui.panel.models.chooser.model
    ui.panel.setCurrentWidget(panel)
    panel.improve.click()
    ui.until(lambda: "at least 6 reviewed images" in teaching.text.text())
    ui.press("F5")
    looks.review_as(ui.review, truth)
    panel.improve.click()
    ui.until(lambda: len(teaching.curve.values) > 3)
    teaching.task.cancel()
    ui.until(teaching.resume.isVisible)
    done = len(teaching.curve.values)
    teaching.resume.click()
    ui.until(lambda: len(teaching.curve.values))
    assert len(teaching.curve.values) > done
    ui.qtbot.waitUntil(teaching.use.isVisible, timeout=600_000)
    assert "from 1 of your 5 slides" in teaching.text.text()
    teaching.use.click()
    new = panel.chooser.model
    assert new is not old and old in panel.chooser.loaded()
    before, after = (sum(looks.errors(one, look, 25)[1:]) for one in (old, new))
    assert after <= before / 2

    shutil.move(new.model.folder, gift := tmp_path / "from a colleague")
    ui.close()
    ui = launch(tmp_path / "study", "cd", None)
    (dropped := QMimeData()).setUrls([QUrl.fromLocalFile(gift)])
    keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    ui.app.eventFilter(ui.window, QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, dropped, *keys))
    assert ui.session.model == gift.name and (model_shelf() / gift.name / "dense.safetensors").exists()
    ui.press("F5")
    assert {one.model for slide in ui.review.study.slides for one in ui.review.queue(slide)} == {gift.name}


def test_a_slowly_written_field_joins_the_list_and_is_scanned_once(launch, tmp_path, monkeypatch):
    write_field(tmp_path / "study/s1/f1.png")
    content, runs, run = write_field(tmp_path / "f.png", [(20, 30, 0.9)]).read_bytes(), [], Spots.run
    monkeypatch.setattr(Spots, "run", lambda self, job: runs.append(job.image.name) or run(self, job))
    monkeypatch.setattr("cystviewer.workflows.watching.QUIET_SECONDS", 0.1)
    ui = launch(tmp_path / "study")
    ui.space.commands.watch.start(tmp_path / "study")
    (tmp_path / "study/s2").mkdir()
    (tmp_path / "study/s2/new.png").write_bytes(content[: len(content) // 2])
    ui.qtbot.wait(2500)
    assert list(ui.review.study.entries) == ["s1/f1.png"]
    (tmp_path / "study/s2/new.png").write_bytes(content)
    ui.until(lambda: (entry := ui.review.study.entries.get("s2/new.png")) and latest_run(entry, "spots"))
    ui.qtbot.wait(2200)
    assert runs == ["new.png"] and ui.panel.worklist.total.text() == "2 fields on 2 slides"
    ui.panel.worklist.order.setCurrentText("most doubtful first")
    ui.until(lambda: ui.session.entry.name == "new.png")
    row = ui.panel.worklist.tree.topLevelItem
    ui.until(lambda: [row(at).text(0).split("\n")[0] for at in (0, 1)] == ["new.png · s2", "f1.png · s1"])

    def brightness():
        return not row(0).icon(0).isNull() and row(0).icon(0).pixmap(40).toImage().pixelColor(30, 20).value()

    ui.until(lambda: brightness() > 200)
    Pillow.new("RGB", (200, 150), (150, 150, 150)).save(tmp_path / "study/s2/new.png")
    ui.until(lambda: brightness() == 150)


def test_a_watch_scans_although_the_first_file_is_broken(launch, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("cystviewer.workflows.watching.QUIET_SECONDS", 0.1)
    ui = launch(folder)
    write_field(tmp_path / "camera/b.png", [(20, 30, 0.9)])
    (tmp_path / "camera/a.png").write_bytes(b"junk")
    ui.space.commands.watch.start(tmp_path / "camera")
    ui.until(lambda: (entry := ui.review.study.entries.get("b.png")) and entry.models)
    assert ui.session.entry.key == "b.png"


def test_a_whole_slide_shows_by_the_screenful_and_remembers_what_was_seen(launch, tmp_path):
    truth = write_slide(tmp_path / "a.tif", 9000)
    ui = launch(tmp_path, model="pinworm")
    overview, layer = ui.space.overview, ui.space.canvas.image_layer
    ui.until(lambda: not overview.dwell.isActive())
    assert overview.isVisible() and overview.share == 0 and layer.data_level > 0
    ui.press("F5")
    assert len(ui.review.queue("a.tif")) == len(truth)
    ui.viewer.reset_view()
    ui.until(lambda: min(ui.layer.edge_width) * ui.layer.scale[0] * ui.viewer.scene.camera.zoom > 1)
    ui.press("J")
    assert ui.viewer.scene.camera.center[-1] == pytest.approx(
        ui.session.selected[1].box.centre[0] * layer.scale[1], abs=1
    )
    QTest.mouseClick(overview, Qt.MouseButton.LeftButton, pos=QPoint(58, 58))
    ui.viewer.scene.camera.zoom = 1 / layer.scale[0]
    ui.until(lambda: not overview.dwell.isActive())
    x, y = truth[0].centre
    assert layer.data_level == 0 and np.ptp([ui.colour_at(x + step, y)[1] for step in range(-20, 20, 3)]) > 15
    ui.session.save_now()
    seen = seen_map(again := opened(tmp_path), entry := again.study.entries["a.tif"], again.study.image(entry))
    assert seen[round(y / 9000 * 512), round(x / 9000 * 512)] and seen.mean() < 0.02 and not again.file(entry).viewed
