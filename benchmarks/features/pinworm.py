"""The egg detector: on one field in memory, on a study, and on a whole slide."""

import os
import sys
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import cystviewer
from benchmarks import inputs
from benchmarks.common import Figures, median_seconds, seconds
from benchmarks.feature import Feature, installed, loaded, peer
from benchmarks.features.running import ModelRun


class KnownField(Feature):
    """From an array to boxes and a heatmap. Every call gets a field that it has not seen."""

    name, title = "field-known", "Find eggs in one array, known scale"
    unit = "2448×1920"
    settings: ClassVar[dict[str, Any]] = {"egg_length_px": inputs.EGG}

    def run(self, pixels: Any, **more: Any) -> Any:
        return loaded("pinworm").run(cystviewer.Image.from_array(pixels), **self.settings, **more)

    def python(self) -> Figures:
        def on(count: int, eggs: int) -> float:
            return median_seconds(self.run, inputs.drawn_fields(count, 10 + eggs, eggs))

        assert self.run(next(inputs.drawn_fields(1))).boxes
        return {"seconds": on(28, 1), "with no egg, ms": on(8, 0) * 1000, "with ten eggs or more, ms": on(8, 16) * 1000}

    @peer("YOLO11n's bare network at 640×640")
    def yolo(self) -> float:
        """Fused, in the faster of the two memory layouts. Its weights do not affect its time."""
        sys.path.append(str(installed("peers")))
        os.environ |= {"YOLO_OFFLINE": "1", "YOLO_CONFIG_DIR": str(self.scratch)}
        import torch
        from ultralytics.nn.tasks import DetectionModel

        times = []
        for layout in (torch.contiguous_format, torch.channels_last):
            network = DetectionModel("yolo11n.yaml", verbose=False).fuse(verbose=False).eval().to(memory_format=layout)
            with torch.inference_mode():
                batches = (torch.rand(1, 3, 640, 640).to(memory_format=layout) for _ in range(18))
                times.append(median_seconds(network, batches))
        return min(times)

    @peer("The paper's 1,344 windows, once")
    def paper(self) -> float:
        first, second = inputs.drawn_fields(2, 15)
        self.run(first)
        return seconds(self.run, second, method="windows")


class UnknownField(KnownField):
    name, title = "field-unknown", "The same, unknown scale"
    settings: ClassVar[dict[str, Any]] = {}
    yolo = paper = None


class Known(ModelRun):
    name, title, sizes, unit = "pinworm-known", "Scan a study, known scale", (20, 200), "{} JPEGs of 2448×1920"
    model = "pinworm"
    settings: ClassVar[dict[str, Any]] = {"egg_length_px": inputs.EGG}

    def practice(self) -> Path:
        return inputs.fields(2)

    def made(self) -> Path:
        return inputs.fields(self.size)

    def check(self, results: list[dict[str, Any]]) -> None:
        assert sum(bool(one["boxes"]) for one in results) >= 0.8 * self.count


class Unknown(Known):
    name, title, sizes = "pinworm-unknown", "The same, unknown scale", (10, 100)
    settings: ClassVar[dict[str, Any]] = {}


class Reviewing(Unknown):
    name, title, sizes = "pinworm-reviewing", "The same while a box is accepted every 0.7 s", (40,)
    command = python = None

    def window(self) -> Figures:
        from qtpy.QtCore import QTimer

        ui, _ = self.warm_window()
        (keys := QTimer(interval=700, timeout=ui.space.actions.accept.trigger)).start()
        figures = ui.watch(ui.panel.models.scan_all.trigger, lambda: not ui.session.model_task.busy)
        keys.stop()
        assert any(map(ui.session.review.marks, ui.session.review.study.entries.values()))
        return figures


class Small(Known):
    name, title, sizes, unit = "pinworm-small", "Scan a long study", (500, 5000), "{:,} small fields"
    settings: ClassVar[dict[str, Any]] = {"egg_length_px": inputs.EGG * inputs.SMALL[0] / inputs.FIELD[0]}
    window = python = None

    def made(self) -> Path:
        return inputs.fields(self.size, ".jpg", inputs.SMALL)


class Cluster(Unknown):
    name, title = "cluster", "Scan at unknown scale on two workers of this computer; the memory is the caller's"
    window = python = None

    def command(self) -> Figures:
        """The workers are running, and have the model from the second size on."""
        return super().command("--scheduler", _two_workers().scheduler_address)


@cache
def _two_workers() -> Any:
    from distributed import LocalCluster

    ports = {"worker_dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, **ports)


class Watch(Unknown):
    name, title, sizes = (
        "watch",
        "From fields arriving in a watched folder until all are scanned, with 1.5 s of quiet",
        (2, 20),
    )
    command = python = None

    def window(self) -> Figures:
        from cystviewer.study.suggestions import latest_run

        (ui, _), camera = self.warm_window(), self.scratch / "camera"
        camera.mkdir()
        ui.space.commands.watch.start(camera)

        def scanned() -> bool:
            entries = (study := ui.session.review.study).entries.values()
            return study.path == camera and sum(bool(latest_run(one, self.model)) for one in entries) == self.size

        figures = ui.watch(lambda: [os.link(one, camera / one.name) for one in self.made().rglob("*.jpg")], scanned)
        ui.space.commands.watch.start(None)
        return figures


class Slide(ModelRun):
    name, title, sizes, unit = "slide", "Scan a whole slide", (15_800, 50_000), "{0:,}×{0:,}"
    model, count, pyramid = "pinworm", 1, True

    def practice(self) -> Path:
        return inputs.fields(2)

    def made(self) -> Path:
        return inputs.slide(self.size, self.pyramid)

    def check(self, results: list[dict[str, Any]]) -> None:
        from slides import places

        assert len(results[0]["boxes"]) == len(places(self.size))

    def window(self) -> Figures:
        from benchmarks.real_window import window

        figures, ui = super().window(), window()
        opening, camera = ui.open(self.fresh()), ui.viewer.scene.camera

        def jump(step: int) -> None:
            camera.center = (1000 + 400 * step,) * 2
            ui.space.window.grab()

        camera.zoom = 2
        jumping = median_seconds(jump, range(12))
        return figures | {"opening it, ms": opening * 1000, "a jump at full size, ms": jumping * 1000}


class FlatSlide(Slide):
    name, title, pyramid = "slide-flat", "The same without a pyramid", False
    window = python = None
