"""Teaching the detector from boxes, and the paper's study of crops."""

import threading
from dataclasses import replace

import cv2
import looks
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import draw, opened, scanned

from cystviewer import Box, CystViewerError, Image, load_model
from cystviewer.analysis.detection import Case, score
from cystviewer.core import Cancelled
from cystviewer.learning.splits import set_aside
from cystviewer.models import Context
from cystviewer.workflows.examples import with_data
from cystviewer.workflows.exporting import export
from cystviewer.workflows.training import compare_methods, train
from cystviewer_pinworm import network, windows
from cystviewer_pinworm.crops import Cutter
from cystviewer_pinworm.fields import Field
from cystviewer_pinworm.settings import ARCHITECTURES


def shapes(seed):
    """Red and blue discs of one grey, and small squares."""
    rng, boxes = np.random.default_rng(seed), []
    pixels = rng.normal(210, 3, (150, 200, 3)).astype(np.uint8)
    for (x, y), kind in zip(
        np.array([(40, 40), (150, 40), (50, 110), (150, 110)]) + rng.integers(-9, 9, (4, 2)),
        rng.permutation(4),
        strict=True,
    ):
        if kind < 2:
            cv2.circle(pixels, (int(x), int(y)), 22, [(190, 60, 60), (60, 105, 170)][kind], -1)
            boxes.append(Box(x - 22, y - 22, x + 23, y + 23, label=["red cell", "blue cell"][kind]))
        elif kind == 2:
            pixels[y - 12 : y + 12, x - 12 : x + 12] = 80
    return pixels, boxes


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("cells") / "study").mkdir()
    for at in range(10):
        cv2.imwrite(folder / f"{at}.png", shapes(at)[0][..., ::-1])
    review = opened(folder)
    for at in range(10):
        draw(review, f"{at}.png", *shapes(at)[1], reviewed=True)
    return review


def test_it_learns_a_users_own_classes_by_their_colour_and_resumes(cells, tmp_path):
    stop, losses, settings = threading.Event(), [], {"steps": 70}

    def watch(name, values):
        losses.append(len(values))
        if len(losses) == 5:
            stop.set()

    with pytest.raises(Cancelled):
        train(load_model("pinworm"), cells.study.path, tmp_path / "m", settings, Context(stop=stop, on_curve=watch))
    trained = train(load_model("pinworm"), cells.study.path, tmp_path / "m", settings, Context(on_curve=watch))
    assert losses == list(range(1, 71)) and trained.metrics["ap50"] > 0.9
    model, fields = load_model(tmp_path / "m"), [shapes(at) for at in range(50, 56)]
    for zoom, settings in ((1, {}), (2, {"egg_length_px": 114})):
        found = [
            model.run(Image.from_array(cv2.resize(pixels, None, fx=zoom, fy=zoom)), **settings).boxes
            for pixels, _ in fields
        ]
        truth = [[Box.around(np.multiply(box.corners, zoom), label=box.label) for box in boxes] for _, boxes in fields]
        assert score([Case("", *pair) for pair in zip(truth, found, strict=True)]).counts[0.5].f1 > 0.9
    with pytest.raises(CystViewerError, match="no sliding window"):
        model.run(Image.from_array(fields[0][0]), method="windows")


@pytest.mark.parametrize(("kind", "inside"), [("coco", ""), ("voc", ""), ("yolo", ""), ("yolo", "data.yaml")])
def test_a_set_in_each_format_gives_the_studys_boxes(cells, tmp_path, kind, inside):
    export(cells, kind, out := cells.study.path / "set.json" if kind == "coco" else tmp_path / "set")
    if kind == "voc":
        (out / "ImageSets/Main/Test.txt").write_text("3\r\n4\r\n")
    if kind == "yolo":
        (out / "autosplit_val.txt").write_text("./images/3.png\n./images/4.png\n")
        (out / "data.yaml").write_text((out / "data.yaml").read_text().replace("val: images", "val: autosplit_val.txt"))
    found = {one.image.name[0]: one for one in with_data(Context(), out / inside, None, None).examples()}
    assert len(found) == 10 and [name for name, one in found.items() if one.fold] == ["3", "4"] * (kind != "coco")
    for name, one in found.items():
        assert score([Case("", shapes(int(name))[1], one.truth.boxes)]).counts[0.9].f1 == 1


@given(st.integers(0, 10_000), st.booleans())
def test_a_cut_scenes_boxes_stay_on_their_objects(seed, any_size):
    picture, box = np.full((170, 260), 220, np.uint8), np.array([[150.0, 40, 210, 75]])
    picture[40:75, 150:210] = 20
    field = Field(picture, box, np.array([0]), np.zeros((0, 4)), True, 62, None, "", None)
    scene = Cutter([field], any_size).scene(np.random.default_rng(seed), 160)
    for one in scene.eggs:
        x, y, width, height = cv2.boundingRect((scene.picture < scene.picture.max() * 0.45).view(np.uint8))
        assert np.abs(one - (x, y, x + width, y + height)).max() < 3.5


def test_an_unreviewed_field_teaches_its_verdicts_and_nothing_else(tmp_path):
    truth = looks.write(tmp_path, "egg-like artefact", 1, 2)
    scanned(review := opened(tmp_path), "pinworm")
    first, second, *_ = review.suggestions(review.study.entries[next(iter(truth))])
    review.judge([first, second], False)
    draw(review, first.entry.key, replace(second.box, x0=second.box.x0 + 9))
    context = with_data(Context(), tmp_path, None, None)
    (judged,) = context.judged()
    assert (list(context.examples()), judged.rejected, judged.complete) == ([], [first.box], False)
    field = Field(
        np.zeros((300, 300), np.uint8),
        np.zeros((0, 4)),
        np.zeros(0, int),
        np.array([[90.0, 90, 150, 130]]),
        False,
        60,
        None,
        "",
        None,
    )
    wanted = network.targets(160, Cutter([field], True).scene(np.random.default_rng(0), 160))
    assert 0 < wanted[..., 1].sum() == wanted[..., 2].sum() < 20


@given(st.lists(st.tuples(st.integers(0, 8), st.booleans()), min_size=2, max_size=30))
def test_setting_aside_keeps_groups_whole_and_leaves_some_on_each_side(rows):
    groups, telling = [str(one) for one, _ in rows], [one for _, one in rows]
    aside = set_aside(groups, telling, 0.25, 0)
    assert 0 < sum(aside.rows) < len(rows)
    if len(set(groups)) >= 4:
        assert aside.rows == [one in aside.groups for one in groups]


def test_crops_are_exported_and_compared_and_the_winner_slides(tmp_path):
    truth = looks.write(tmp_path / "study", "egg-like artefact", 5, 2)
    scanned(review := opened(tmp_path / "study"), "pinworm")
    looks.review_as(review, truth)
    export(review, "crops", tmp_path / "crops")
    eggs, others = (list((tmp_path / "crops" / name).glob("slide*/*.png")) for name in ("pinworm_egg", "artefact"))
    assert len(eggs) == sum(map(len, truth.values())) and len(others) > 2 * len(truth)
    assert cv2.imread(eggs[0]).shape == (370, 370, 3)
    settings = {"methods": "mobilenet", "epochs": 0.8, "pretrained": False}
    compared = compare_methods(load_model("pinworm"), [tmp_path / "crops"], tmp_path / "out", settings, Context())
    (_, found, missed), (_, false, clear) = compared.sections[-1].table[1:]
    assert (found + missed, false + clear) == (len(eggs), len(others))
    assert compared.rows[0]["accuracy"] == pytest.approx((found + clear) / (len(eggs) + len(others)))
    image = Image.from_array(looks.field("heavy dust", 1)[0][:150, :200])
    own, shipped = (
        load_model(one).run(image, method="windows", egg_length_px=120) for one in (tmp_path / "out/winner", "pinworm")
    )
    assert not np.array_equal(own.images["heatmap"].pixels, shipped.images["heatmap"].pixels)


@pytest.mark.parametrize("name", sorted(set(ARCHITECTURES.values())))
def test_each_of_the_papers_networks_takes_a_step(name):
    net = windows.classifier(name).train()
    crops = np.stack([windows.standardised(looks.field("heavy dust", at)[0]) for at in (0, 1)])
    windows.window_loss(net, "cpu", (crops, np.array([0, 1]))).backward()
    assert next(net.parameters()).grad.any()


def test_timm_has_published_weights_for_each():
    import timm

    assert all(timm.models.get_pretrained_cfg(one).hf_hub_id for one in set(ARCHITECTURES.values()) - {windows.CNN})
