"""CystViewer inside someone else's napari."""

import json
import subprocess
import sys

import napari
import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from scans import noise, outline, positions, shapes, write_series
from support import opened, scanned, write_field

from cystviewer import Result
from cystviewer.ui.layer_data import image_of
from cystviewer.workflows.exporting import export


@pytest.fixture
def viewer(qtbot):
    yield (viewer := napari.Viewer())
    viewer.close()
    qtbot.wait(20)


def test_reader_sample_and_writer(viewer, tmp_path):
    turned = {"resolution": (20_000, 20_000), "resolutionunit": "CENTIMETER", "extratags": [(274, "H", 1, 6)]}
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((30, 50), np.uint8), **turned)
    (image,) = viewer.open(tmp_path, plugin="cystviewer")
    assert (image.data.shape, tuple(image.scale), str(image.units[0])) == ((50, 30), (0.5, 0.5), "micrometer")
    viewer.add_shapes([np.array([[4.75, 1.75], [9.75, 99]])], units=image.units)
    viewer.layers.save(str(tmp_path / "b.json"), plugin="cystviewer")
    saved = json.loads((tmp_path / "b.json").read_bytes())
    assert saved["images"] == [{"id": 1, "file_name": "a.tif", "width": 30, "height": 50}]
    assert saved["annotations"][0]["bbox"] == [4, 10, 26, 10]
    viewer.layers.clear()
    picture, truth = viewer.open_sample("cystviewer", "synthetic")
    assert "synthetic" in picture.name and len(truth.data) == 2


def test_a_large_folder_opens_as_a_study_whose_suggestions_are_never_written_as_truth(viewer, qtbot, tmp_path):
    for at in range(13):
        write_field(tmp_path / f"study/{at}.png", [] if at else [(20, 20, 0.9), (90, 90, 0.8)])
    scanned(review := opened(tmp_path / "study"))
    review.judge(review.suggestions(review.study.entries["0.png"])[:1], accepted=True)
    _, panel = viewer.window.add_plugin_dock_widget("cystviewer", "Review a study")
    panel.workspace.session.set_reader("ab")
    viewer.add_image(np.zeros((500, 500)), name="theirs")
    viewer.open(tmp_path / "study", plugin="cystviewer")
    qtbot.waitUntil(lambda: "boxes" in viewer.layers, timeout=20_000)
    assert [(one.name, one.visible) for one in viewer.layers] == [("theirs", False), ("image", True), ("boxes", True)]
    assert panel.workspace.window.minimumSizeHint().height() <= 740
    assert {"Worklist", "Gallery"} < set(viewer.window.dock_widgets) and len(viewer.layers["boxes"].data) == 2
    viewer.layers["boxes"].save(str(tmp_path / "b.csv"), plugin="cystviewer")
    assert (tmp_path / "b.csv").read_text("utf-8").splitlines()[1:] == ["0.png,egg,20.0,20.0,40.0,40.0,0,200,150,"]


def test_the_panels_can_be_closed_and_opened_again(viewer, qtbot, folder):
    dock, panel = viewer.window.add_plugin_dock_widget("cystviewer", "Review a study")
    session = panel.workspace.session
    session.set_reader("ab")
    session.open(folder)
    qtbot.waitUntil(lambda: bool(session.shown), timeout=20_000)
    viewer.window.remove_dock_widget(dock)
    del dock, panel
    qtbot.wait(50)
    _, panel = viewer.window.add_plugin_dock_widget("cystviewer", "Review a study")
    session.go(session.neighbour(1))
    qtbot.waitUntil(lambda: panel.annotate.title.text().startswith("f2.png"), timeout=20_000)
    qtbot.waitUntil(panel.worklist.isVisible)
    assert panel.worklist.tree.topLevelItemCount() == 2
    assert [action.text() for action in panel.workspace.window.actions()].count("Scan all") == 1


def test_a_model_runs_on_any_layer_and_lands_on_it(viewer, qtbot):
    _, panel = viewer.window.add_plugin_dock_widget("cystviewer", "Run a model on a layer")
    pixels = np.full((100, 120), 255, np.uint8)
    pixels[30:50, 60:80] = 0
    source = viewer.add_image(pixels, name="theirs", scale=(2, 2), translate=(500, -40), rotate=30)
    panel.chooser.names.setCurrentText("spots")
    panel.run.click()
    qtbot.waitUntil(lambda: len(viewer.layers) == 3, timeout=20_000)
    _, heat, boxes = viewer.layers
    centre = source.data_to_world((39.5, 69.5))
    assert boxes.data_to_world(boxes.data[0].mean(axis=0)) == pytest.approx(centre)
    assert heat.world_to_data(centre) == pytest.approx((3.5, 6.5))


def test_a_labels_layer_is_measured_and_shapes_are_prompts(viewer, qtbot, monkeypatch):
    _, panel = viewer.window.add_plugin_dock_widget("cystviewer", "Run a model on a layer")
    viewer.add_image(np.zeros((3, 9, 9)), name="another")
    grid = {"scale": (2, 0.5, 0.5), "translate": (4, 10, 20)}
    viewer.add_image(np.random.default_rng(0).normal(size=(3, 40, 50)), name="theirs", **grid)
    (labels := np.zeros((3, 40, 50), np.uint8))[1:, 10:20, 10:30] = 7
    viewer.add_labels(labels, **grid)
    viewer.add_shapes([[(6, 14.75, 24.75), (6, 19.75, 34.75)]], shape_type="line")
    jobs = []
    for name in ("radiomics", "outline"):
        panel.chooser.names.setCurrentText(name)
        monkeypatch.setattr(panel.chooser.model.model, "run", lambda job: jobs.append(job) or Result())
        panel.run.click()
        qtbot.waitUntil(lambda: not panel.task.busy, timeout=20_000)
    (segment,), (box,) = jobs[0].segments, jobs[1].prompts
    assert jobs[0].image.name == "theirs" and segment.label == "label 7" and np.array_equal(segment.mask, labels > 0)
    assert (box.frame, box.corners) == (1, (10, 10, 30, 20))


def test_a_plugin_may_import_timm_after_the_viewer_has_opened():
    code = (
        "import napari; viewer = napari.Viewer(); viewer.screenshot(flash=False)\n"
        "viewer.window.add_plugin_dock_widget('cystviewer', 'Run a model on a layer')\n"
        "import timm; viewer.close(); print('alive')"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "alive\n"


def test_a_tilted_ct_opens_upright_in_millimetres_with_its_seg_as_hidden_labels(tmp_path):
    folder = write_series(tmp_path / "ct", noise(), places=positions(6, shear=0.32))
    outline(review := opened(folder), {"corner": (corner := shapes((6, 21, 27))["corner"])})
    export(review, "seg", tmp_path / "out")
    next((tmp_path / "out").glob("*.dcm")).rename(folder / "seg.dcm")
    image, labels = ViewerModel().open(folder, plugin="cystviewer")
    assert image.data.shape == labels.data.shape == (6, 26, 27) and list(image.contrast_limits) == [-125, 225]
    assert image.scale == pytest.approx((2.5, 0.8, 0.6)) and image_of(image).modality == "CT" and not labels.visible
    assert np.array_equal(image.data[labels.data > 0], noise()[corner])
