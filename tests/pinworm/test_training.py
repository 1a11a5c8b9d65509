import json

import numpy as np
import pytest
from PIL import Image as Pillow
from support import write_field

from cystviewer import CystViewerError, Image, load_model
from cystviewer.models import Context
from cystviewer.workflows.training import train
from cystviewer_pinworm import collection, network, training
from cystviewer_pinworm.synthesis import drawing
from cystviewer_pinworm.synthesis.scenes import Composer, Photos
from cystviewer_pinworm.synthesis.sprites import CENTRE, CutOut, lay, rotation


def test_test_files_shape_nothing_and_a_photo_stays_on_one_side(data):
    sides = [[*side.eggs, *side.other_eggs, *side.negatives] for side in collection.split(data / "eggs")]
    assert len(sides[0]) + len(sides[1]) == 24 + 66 + 252 + 50 - 22
    for path in sides[0] + sides[1]:
        assert "buckelew" not in path.name and path.parent.name not in ("tape_fields", "artefact")
    for names in (("t037", "t045"), ("t089", "t093"), ("t287", "t291", "t295", "t299")):
        assert len({data / f"eggs/pinworm_crops/atlast_{name}.jpg" in sides[0] for name in names}) == 1


@pytest.mark.parametrize("angle", [0, 0.7, 2.2])
def test_a_cut_out_lands_where_its_outline_says(angle):
    turn = np.linspace(0, 2 * np.pi, 40)
    outline = np.column_stack([80 * np.cos(turn), 40 * np.sin(turn)]) @ rotation(0.4).T + (120, 100)
    rows, cols = np.mgrid[:220, :250] + 0.5
    x, y = np.moveaxis(np.dstack([cols - 120, rows - 100]) @ rotation(0.4), 2, 0)
    photo = np.where((x / 80) ** 2 + (y / 40) ** 2 < 1, 60, 200).astype(np.uint8)
    sprite, field = CutOut(photo, outline).sprite(np.random.default_rng(0)), np.zeros((150, 150), np.float32)
    lay(field, sprite, matrix := rotation(angle) * 0.6, centre := np.array([70.0, 80.0]), 1, 1)
    rows, cols = np.nonzero(field < field.min() / 2)
    placed = sprite.outline @ matrix.T + centre
    assert [cols.min(), rows.min(), cols.max() + 1, rows.max() + 1] == pytest.approx(
        [*placed.min(0), *placed.max(0)], abs=1
    )


def test_scenes_are_seeded_and_each_egg_has_its_cells():
    composer, eggs = Composer(Photos([], [], []), seed=0, variety=3), 0
    for seed in range(20):
        scene, again = (composer.scene(np.random.default_rng(seed), 192, (30, 90)) for _ in range(2))
        assert np.array_equal(scene.picture, again.picture)
        target = network.targets(192, scene)
        assert len(np.unique(target[target[..., 0] > 0][:, 3:], axis=0)) == len(scene.eggs)
        eggs += len(scene.eggs)
    assert eggs > 20


def test_a_short_run_on_own_crops_writes_a_model_that_loads(tmp_path, monkeypatch):
    import timm

    monkeypatch.setattr(
        training, "pretrained_weights", lambda *_: timm.create_model("mobilenetv4_conv_small").state_dict()
    )
    rng, outlines, root = np.random.default_rng(0), {}, tmp_path / "data"
    write_field(root / "negative_fields/a.png", [(20, 20, 0.5)])
    with pytest.raises(CystViewerError, match="no boxes to learn from"):
        train(load_model("pinworm"), root, tmp_path / "out", {}, Context())
    (root / "pinworm_crops").mkdir()
    for name in (f"pinworm_crops/{at}.png" for at in range(14)):
        egg = drawing.pinworm_egg(rng)
        Pillow.fromarray((np.exp(egg.light) * 150).clip(0, 255).astype(np.uint8)).save(root / name)
        outlines[name] = (egg.outline + CENTRE).ravel().tolist()
    (root / "outlines.json").write_text(json.dumps(outlines))
    trained = train(load_model("pinworm"), root, tmp_path / "out", {"steps": 3, "window_steps": 1}, Context())
    result = load_model(tmp_path / "out").run(Image.from_array(np.zeros((99, 99), np.uint8)))
    assert result.threshold == trained.metrics["threshold"] and "--set steps=3" in trained.card.command
    assert trained.card.figures == ()
