"""The shipped weights, on drawn fields and on the real test sets."""

import cv2
import numpy as np
import pytest

from cystviewer import CystViewerError, Image, load_model
from cystviewer.analysis.detection import Case, Counts, score
from cystviewer.models import Context
from cystviewer_pinworm import dense, evaluation
from cystviewer_pinworm.synthesis.demo import draw_field, lay_egg
from cystviewer_pinworm.synthesis.scenes import eyepiece


@pytest.fixture(scope="module")
def model():
    return load_model("pinworm", "cpu")


def field(shape, eggs, length, seed=0):
    """Bare glass with an egg at each (x, y, angle)."""
    rng, light = np.random.default_rng(seed), np.zeros(shape, np.float32)
    boxes = [lay_egg(rng, light, np.array([x, y], float), length, angle) for x, y, angle in eggs]
    pixels = (np.exp(light) * 190 + rng.normal(0, 1.5, shape)).clip(0, 255).astype(np.uint8)
    return pixels, [box.clipped(*shape[::-1]) for box in boxes]


def counts(truth, result, iou=0.7):
    return score([Case("", truth, result.boxes)]).counts[iou]


@pytest.mark.parametrize("share", [1 / 32, 1 / 20, 1 / 11, 1 / 6, 1 / 4, 1 / 2, 2 / 3])
def test_an_unknown_scale(model, share):
    pixels, truth = field((1000, 1280), [(600, 480, 0.5)], 1280 * share)
    result = model.run(Image.from_array(pixels))
    assert counts(truth, result) == Counts(1, 0, 0)
    heat = result.images["heatmap"]
    peak = (np.array(np.unravel_index(heat.pixels.argmax(), heat.shape)[1:3]) + 0.5) * heat.scale + heat.offset
    assert truth[0].y0 < peak[0] < truth[0].y1 and truth[0].x0 < peak[1] < truth[0].x1


def test_an_egg_on_a_seam_one_on_a_corner_and_two_that_touch(model, monkeypatch):
    monkeypatch.setattr(dense, "TILE", 256)
    seam = 256 * 88 / dense.KNOWN_LENGTH
    pixels, truth = field((900, 900), [(seam, 200, 0), (seam, seam, 1), (200, 700, 0), (205, 743, 0)], 88)
    assert counts(truth, model.run(Image.from_array(pixels), egg_length_px=88)) == Counts(4, 0, 0)


def test_dozens_of_touching_eggs(model):
    places = [(150 + 88 * col + 40 * (row % 2), 150 + 46 * row, 0.1) for row in range(8) for col in range(6)]
    pixels, truth = field((700, 900), places, 90)
    found = counts(truth, model.run(Image.from_array(pixels)), 0.5)
    assert found.matched >= 44 and found.false == 0


def test_eggs_cut_by_the_edge_blur_and_a_black_surround(model):
    pixels, truth = field((800, 800), [(400, 22, 1.3), (780, 400, 0.2), (300, 450, 2)], 130)
    pixels = cv2.GaussianBlur(pixels * eyepiece(pixels.shape, 450, 350, 440, 6), (0, 0), 2).astype(np.uint8)
    assert counts(truth, model.run(Image.from_array(pixels))) == Counts(3, 0, 0)


def test_one_picture_gives_one_result_in_any_form(model):
    pixels = cv2.cvtColor(draw_field(np.random.default_rng(1), 3)[0], cv2.COLOR_RGB2GRAY)
    expected = model.run(Image.from_array(pixels)).boxes
    forms = [
        Image.from_array(np.dstack([pixels] * 3)),
        Image.from_array(pixels * np.uint16(257)),
        Image.from_array(255 - pixels, inverted=True),
    ]
    assert expected and all(model.run(image).boxes == expected for image in forms)
    stack = model.run(Image.from_array(np.stack([np.zeros_like(pixels), pixels])))
    assert [box.corners for box in stack.boxes] == [box.corners for box in expected]
    assert {box.frame for box in stack.boxes} == {1} and stack.images["heatmap"].shape[0] == 2


def test_a_calibration_rules_out_other_sizes_unless_it_is_absurd(model):
    pixels, truth = field((600, 800), [(400, 300, 0.5)], 110)

    def run(um_per_pixel):
        return model.run(Image.from_array(pixels, spacing_mm=(None, um_per_pixel / 1000, um_per_pixel / 1000)))

    assert counts(truth, run(0.5)) == counts(truth, run(100)) == Counts(1, 0, 0)
    assert run(0.2).boxes == [] and "every usual size" in run(100).notes[0]


@pytest.mark.parametrize("shape", [(1, 1), (5, 900), (700, 3), (64, 64), (480, 640)])
@pytest.mark.parametrize("value", [0, 255])
def test_blank_and_tiny_images_give_no_box(model, shape, value):
    assert model.run(Image.from_array(np.full(shape, value, np.uint8))).boxes == []


def test_a_ct_is_refused(model):
    with pytest.raises(CystViewerError, match="CT"):
        model.run(Image.from_array(np.zeros((64, 64), np.int16), modality="CT"))


def test_the_sliding_window_finds_an_egg_with_the_papers_steps(model):
    pixels, truth = field((670, 820), [(430, 330, 0.8)], 370)
    result = model.run(Image.from_array(pixels), method="windows", egg_length_px=370)
    heat = result.images["heatmap"]
    assert (heat.shape, heat.scale, heat.offset, result.threshold) == ((1, 7, 10, 1), (50, 50), (160, 160), 0.8)
    assert counts(truth, result, 0.5) == Counts(1, 0, 0)


def test_the_real_test_sets_meet_the_targets_and_the_card(model, data):
    measured = evaluation.measure(model.model._detector, data / "eggs", Context(), with_windows=False)
    assert len(measured) == 7
    for name, scores in measured.items():
        assert scores.false_per_field <= 0.25, name
        if name.startswith("Tape fields"):
            assert scores.counts[0.5].recall >= 0.9 and scores.mean_iou >= 0.85, name
    for row, stated in zip(evaluation.figures_section(measured).table, model.card.figures[0].table, strict=False):
        assert list(row) == pytest.approx(list(stated), abs=0.005)
