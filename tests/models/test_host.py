import subprocess
import sys

import numpy as np
import pytest
from toy_models import Faulty

from cystviewer import Box, Click, CystViewerError, Finding, Image, Segment, load_model
from cystviewer.core import Cancelled, UsageError
from cystviewer.models import Context, devices, loaded
from cystviewer.models.context import Stopwatch
from cystviewer.models.registry import list_models
from cystviewer.workflows.training import train

IMAGE = Image.from_array(np.full((40, 60), 200, np.uint8))


def test_a_plugin_that_does_not_load_is_listed_and_the_rest_work():
    listings = {one.name: one for one in list_models()}
    assert "no_such_module" in listings["broken"].error
    assert listings["spots"].model and listings["pinworm"].model


def test_masks_prompts_findings_measurements_and_images():
    given = Segment.from_mask("given", np.eye(40, 60))
    result = load_model("everything").run(
        IMAGE, [given], prompts=[Click(20, 15)], findings={"wall": Finding(True)}, radius="2"
    )
    assert result.segments[1].mask[0, 13:17, 18:22].all()
    assert result.measurements == [{"label": "given", "voxels": 40}, {"label": "disc", "voxels": 16}]
    assert result.findings["stage"].value == "B"
    assert result.images["scaled"].pixels.mean() == 200


def test_work_prepared_ahead_reaches_the_run():
    model = load_model("everything")
    assert "unprepared" in model.run(IMAGE).notes
    model.prepare(IMAGE)
    assert "prepared" in model.run(IMAGE).notes


def test_a_trained_folder_loads_and_is_never_overwritten(tmp_path):
    out = tmp_path / "mine"
    train(load_model("everything"), tmp_path, out, {"level": "0.5"}, Context())
    model = load_model(out)
    assert (model.name, model.card.version) == ("mine", "2")
    assert model.run(IMAGE).images["scaled"].pixels.mean() == 100
    assert "not a medical device" in (out / "report.html").read_text("utf-8")
    with pytest.raises(CystViewerError, match="not empty"):
        train(load_model("everything"), tmp_path, out, {}, Context())
    (out / "model.json").write_text('{"format": 2}')
    with pytest.raises(CystViewerError, match="newer"):
        load_model(out)


@pytest.mark.parametrize(
    ("settings", "text"), [({"radus": 1}, "no setting 'radus'.*radius"), ({"radius": 0}, "radius=0")]
)
def test_a_wrong_setting_is_named(settings, text):
    with pytest.raises(UsageError, match=text):
        load_model("everything").run(IMAGE, **settings)


@pytest.mark.parametrize("segments", [[np.eye(40, 60)], np.eye(40, 60), Segment.from_mask("a", np.eye(40, 60))])
def test_masks_in_another_form_are_a_wrong_call(segments):
    with pytest.raises(UsageError, match="list of Segments"):
        load_model("everything").run(IMAGE, segments)


def test_the_wrong_kind_of_image_is_refused():
    with pytest.raises(CystViewerError, match="is a CT image"):
        load_model("faulty").run(Image.from_array(np.zeros((9, 9)), modality="CT"))


@pytest.mark.parametrize(
    ("fault", "text"),
    [
        ("raise", "shapes do not"),
        ("exit", "SystemExit"),
        ("nan", "impossible"),
        ("nothing", "not a Result"),
        ("memory", "memory"),
    ],
)
def test_a_failure_is_a_plain_message_and_the_next_run_works(fault, text):
    model = load_model("faulty", "cpu")
    with pytest.raises(CystViewerError, match=f"faulty.*{text}"):
        model.run(IMAGE, fault=fault)
    assert model.run(IMAGE, fault="none").boxes == [Box(0, 0, 10, 10)]


def test_a_warning_becomes_a_note_every_time():
    model = load_model("faulty")
    assert [model.run(IMAGE, fault="warn").notes for _ in range(2)] == [["the lamp is dim"]] * 2


def test_out_of_gpu_memory_frees_it_and_tries_smaller_and_then_the_cpu(monkeypatch):
    monkeypatch.setattr(loaded, "resolve_device", lambda name: name)
    model = load_model("faulty", "cuda")
    assert "smaller" in model.run(IMAGE, fault="large").notes[0]
    Faulty.attempts.clear()
    assert "ran on the CPU" in model.run(IMAGE, fault="gpu").notes[1]
    model.run(IMAGE, fault="none")
    assert Faulty.attempts == [("cuda", 1, True), ("cuda", 0.25, True), ("cpu", 0.25, True), ("cuda", 1, True)]


@pytest.mark.parametrize(
    ("cuda", "mps", "device"), [(True, True, "cuda:0"), (False, True, "mps"), (False, False, "cpu")]
)
def test_auto_is_cuda_then_mps_then_the_cpu(monkeypatch, cuda, mps, device):
    import torch

    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(cuda))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert devices.resolve_device("auto") == device
    assert devices.is_out_of_memory(torch.OutOfMemoryError("CUDA out of memory"))
    with pytest.raises(UsageError, match="no device 'cuda:7'"):
        devices.resolve_device("cuda:7")


def test_progress_nests_and_cancels():
    seen = []
    context = Context(lambda done, text: seen.append((done, text)))
    context.part(0.5, 1, "2/2").progress(0.5)
    assert seen == [(0.75, "2/2")]
    context.stop.set()
    with pytest.raises(Cancelled):
        load_model("spots").run(IMAGE, context=context)


def test_time_left_leaves_out_the_warm_up(monkeypatch):
    watch, clock = Stopwatch(), [100.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    assert watch.time_left(0.1) == ""
    clock[0] += 2
    assert watch.time_left(0.2) == "16 s left"


@pytest.mark.parametrize("arguments", [["--help"], ["models"], ["models", "pinworm"]])
def test_help_and_models_load_neither_torch_nor_qt(arguments):
    code = (
        f"import sys\nfrom cystviewer.cli.main import main\ntry: main({arguments})\nexcept SystemExit as end:\n"
        "  sys.exit(end.code or ' '.join({'torch', 'napari', 'qtpy'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
