"""On CUDA each network runs there, in batches and in half precision, and gives the CPU's results.

docs/gpu.md states these tolerances.
"""

import csv
from contextlib import contextmanager

import cv2
import looks
import numpy as np
import pytest
import torch
from support import draw, opened
from torch import nn

from cystviewer import Box, Click, CystViewerError, Image, load_model, open_image, open_images
from cystviewer.analysis.agreement import dice
from cystviewer.analysis.overlap import box_iou
from cystviewer.models import Context
from cystviewer.workflows.scan import scan
from cystviewer.workflows.training import compare_methods, train
from cystviewer_echino import phantoms as cysts
from cystviewer_echino.settings import TEN
from cystviewer_ovarian import phantoms as ultrasounds
from cystviewer_pinworm.synthesis.demo import draw_field

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
SCORE, IOU, DICE, PROBABILITY = 0.05, 0.9, 0.98, 0.02


@contextmanager
def layers():
    """The device, type and batch size of each convolution's output."""
    seen = []

    def note(module, _, out):
        if isinstance(module, nn.Conv2d):
            seen.append((out.device.type, out.dtype, len(out)))

    with nn.modules.module.register_module_forward_hook(note):
        yield seen


def both(name, images, batch=1, half=True, **settings):
    cpu, cuda = load_model(name, "cpu"), load_model(name, "cuda")
    wanted, _ = [cpu.run(one, **settings) for one in images], cuda.run(images[0], **settings)
    cuda._cache.clear()
    with layers() as seen:
        found = [cuda.run(one, **settings) for one in images]
    assert {device for device, _, _ in seen} == {"cuda"} and max(size for _, _, size in seen) >= batch
    assert (torch.float16 in {kind for _, kind, _ in seen}) == half
    return list(zip(wanted, found, strict=True))


def same_boxes(pairs):
    """A box at the threshold may be a suggestion on one device and a candidate on the other."""
    assert any(cpu.boxes for cpu, _ in pairs)
    for first, second in [*pairs, *(pair[::-1] for pair in pairs)]:
        others = [*second.boxes, *second.candidates]
        for box, overlaps in zip(first.boxes, box_iou(first.boxes, others), strict=True):
            assert overlaps.max() >= IOU and others[overlaps.argmax()].score == pytest.approx(box.score, abs=SCORE)


def same_outlines(pairs):
    for cpu, cuda in pairs:
        assert dice(cpu.segments[0], cuda.segments[0]) >= DICE
        for name, finding in cpu.findings.items():
            assert cuda.findings[name].probabilities == pytest.approx(finding.probabilities, abs=PROBABILITY)


@pytest.mark.parametrize(("settings", "batch"), [({}, 4), ({"egg_length_px": looks.EGG}, 1)])
def test_the_detector(settings, batch):
    images = [Image.from_array(looks.field("plain", seed)[0]) for seed in range(8)]
    same_boxes(both("pinworm", images, batch, **settings))


def test_the_detector_on_real_fields(data):
    same_boxes(both("pinworm", open_images(data / "eggs/tape_fields")))


def test_the_sliding_window():
    image = Image.from_array(draw_field(np.random.default_rng(1), 5)[0][:500, :500])
    ((cpu, cuda),) = both("pinworm", [image], 256, method="windows", egg_length_px=120)
    assert cpu.images["heatmap"].pixels.max() > 0.5
    assert cuda.images["heatmap"].pixels == pytest.approx(cpu.images["heatmap"].pixels, abs=PROBABILITY + 1e-6)


def test_the_ovarian_segmenter_on_frames_and_a_clip():
    rng = np.random.default_rng(3)
    frames = [ultrasounds.screen(rng)[0] for _ in range(20)]
    images = [*map(Image.from_array, frames[:3]), Image.from_array(np.array(frames), modality="US")]
    same_outlines(both("ovarian", images, 32))


def test_the_ovarian_segmenter_on_real_images(data):
    with (data / "ovarian/labels.csv").open(encoding="utf-8") as file:
        names = [row["id"] for row in csv.DictReader(file) if row["fold"] == "4"][::8]
    same_outlines(both("ovarian", [open_image(data / f"ovarian/images/{name}.jpg") for name in names]))


@pytest.mark.parametrize("kind", [np.uint8, np.int16])
def test_gtf_is_within_one_grey_level(kind):
    rng, scale = np.random.default_rng(0), 1 if kind is np.uint8 else 12
    clip = Image.from_array(np.array([ultrasounds.screen(rng)[0].astype(kind) * scale for _ in range(9)]))
    torch.cuda.reset_peak_memory_stats()
    cpu, cuda = (load_model("gtf", one).run(clip).images["denoised"].pixels.astype(int) for one in ("cpu", "cuda"))
    assert np.abs(cpu - cuda).max() <= 1 < np.abs(cpu - clip.pixels).max()
    assert 2e8 < torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() < 1.5e9


@pytest.mark.parametrize("prompt", [Box(45, 60, 125, 140, 3), Click(85, 100, 3)])
def test_sam(prompt):
    image, _ = cysts.scan([("CE1", -20, -40, 30)], slices=7, pixel_mm=1.6)
    try:
        same_outlines(both("outline", [image], method="sam", prompts=[prompt], slices=2))
    except CystViewerError as error:
        if "cannot be downloaded" not in str(error):
            raise
        pytest.skip(str(error))


def cyst(stage, seed):
    image, _ = cysts.scan([(stage, -20 + seed % 3 * 5, 55 + seed % 4 * 3, 38 + seed % 5)], seed, 1, 2.4)
    return ((image.pixels[0, ..., 0] + 40).clip(0, 220) * 1.15).astype(np.uint8)


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stages")
    for stage in ("CE1", "CE5"):
        (folder / stage).mkdir()
        for at in range(7):
            cv2.imwrite(folder / f"{stage}/{at}.png", cyst(stage, at))
    return folder


SMALL = {"side": 96, "pretrained": False, "learning_rate": 0.001, "epochs": 4, "validation": "hold-out"}
DFG = {"method": "vit-dfg", "backbones": "mobilenetv4_conv_small.e2400_r224_in1k,plain-cnn", "side": 96}


@pytest.mark.parametrize(
    "settings", [{}, SMALL | {"method": "cnn"}, DFG | {"classifier": "mlp"}, DFG | {"fine_tune": True, "epochs": 2}]
)
def test_a_stager_trains_there_and_stages_a_series(stages, tmp_path, settings):
    train(load_model("echino", "cuda"), stages, tmp_path / "m", settings, Context())
    series = Image.from_array(np.array([cyst("CE5", at) for at in range(20, 28)]), rgb=False)
    ((cpu, cuda),) = both(tmp_path / "m", [series], 8, half=not settings, scope="series")
    assert cuda.findings["stage"].probabilities == pytest.approx(cpu.findings["stage"].probabilities, abs=PROBABILITY)
    assert settings or cuda.findings["stage"].value == "CE5"


def test_the_ten_stagers_train_there(stages, tmp_path):
    settings = SMALL | {"methods": ",".join(TEN), "epochs": 1}
    with layers() as seen:
        rows = compare_methods(load_model("echino", "cuda"), [stages], tmp_path / "c", settings, Context()).rows
    assert len(rows) == 10 and np.isfinite([row["loss"] for row in rows]).all()
    assert {device for device, _, size in seen if size > 1} == {"cuda"}


def test_the_detector_learns_there_and_scans_a_study(tmp_path):
    truth = looks.write(tmp_path / "study", "dark field")
    review = opened(tmp_path / "study")
    for key, boxes in truth.items():
        draw(review, key, *boxes, reviewed=True)
    with layers() as seen:
        train(load_model("pinworm", "cuda"), tmp_path / "study", tmp_path / "m", {"steps": 250}, Context())
    assert {device for device, _, _ in seen} == {"cuda"}
    before, after = (sum(looks.errors(load_model(one), "dark field", 20)[1:]) for one in ("pinworm", tmp_path / "m"))
    assert after < before / 2
    entries = list(review.study.entries.values())
    cpu, cuda = (scan(review, entries, load_model(tmp_path / "m", one), {}, Context()) for one in ("cpu", "cuda"))
    same_boxes([(first.result, second.result) for first, second in zip(cpu, cuda, strict=True)])


def test_the_ovarian_segmenter_learns_there(tmp_path):
    rng, rows = np.random.default_rng(0), ["file,label,patient"]
    for at in range(12):
        for folder, pixels in zip(("images", "masks"), ultrasounds.screen(rng), strict=True):
            (tmp_path / "set" / folder).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(tmp_path / f"set/{folder}/{at}.png", pixels * np.uint8(255 if folder == "masks" else 1))
        rows.append(f"images/{at}.png,{'ab'[at % 2]},{at}")
    (tmp_path / "set/labels.csv").write_text("\n".join(rows), "utf-8")
    trained = train(load_model("ovarian", "cuda"), tmp_path / "set", tmp_path / "m", {"epochs": 20}, Context())
    assert trained.metrics["dice"] > 0.93


def test_with_its_memory_really_taken_a_run_ends_on_the_cpu():
    model, image = load_model("pinworm", "cuda"), Image.from_array(np.tile(looks.field("plain", 1)[0], (3, 3)))
    wanted = model.run(image, egg_length_px=looks.EGG)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        found = model.run(image, egg_length_px=looks.EGG)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "ran on the CPU" in found.notes[-1] and not model.run(image, egg_length_px=looks.EGG).notes
    same_boxes([(wanted, found)])
