"""Starting, opening a study, and getting an image on screen or into an array."""

import statistics
import sys
import time
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

import cystviewer
from benchmarks import inputs
from benchmarks.common import Figures, cli, median_seconds, middle, program, seconds
from benchmarks.feature import READER, Feature, peer


class Start(Feature):
    name, title = "start", "Start: the empty window; `models`; importing and loading a model"

    def until_ready(self, *arguments: str) -> Figures:
        """The median of three, after a first that fills napari's caches."""

        def launch() -> Figures:
            start, printed = time.time(), self.scratch / "printed"
            figures = program(sys.executable, "-m", "benchmarks.until_ready", *arguments, printed=printed)
            return figures | {"seconds": float(printed.read_text().split()[-1]) - start}

        return middle([launch() for _ in range(4)][1:])

    def window(self) -> Figures:
        return self.until_ready("cystviewer", "--reader", READER)

    def command(self) -> Figures:
        helped = middle(cli("--help") for _ in range(3))
        return middle(cli("models") for _ in range(3)) | {"`--help`, ms": helped["seconds"] * 1000}

    def python(self) -> Figures:
        code = "import cystviewer; cystviewer.open_image, cystviewer.load_model('pinworm')"
        return middle(program(sys.executable, "-c", code) for _ in range(3))

    @peer("napari", "window")
    def napari(self) -> Figures:
        return self.until_ready("napari")


class Demo(Feature):
    name, title = "demo", "Write the demo and score its models"

    def command(self) -> Figures:
        return cli("demo", self.scratch / "demo", "--no-window")


class Opening(Feature):
    """The window has shown an image before."""

    @property
    def count(self) -> int:
        return self.size

    def made(self) -> Path:
        raise NotImplementedError

    def source(self) -> Path:
        inputs.ct(10)
        return self.made()

    def warm_window(self) -> object:
        from benchmarks.real_window import window

        window().begin(self.fresh(inputs.ct(10)))
        return window()

    def window(self) -> float:
        took = (ui := self.warm_window()).open(self.fresh())
        assert len(ui.session.review.study.entries) == self.count
        return took

    def command(self) -> Figures:
        figures = cli("info", self.fresh(), "--json", printed=(lines := self.scratch / "lines"))
        assert len(lines.read_text().splitlines()) == self.count
        return figures

    def python(self) -> Figures:
        def bytes_read() -> int:
            return int(Path("/proc/self/io").read_text().split()[1])

        cystviewer.open_images(inputs.ct(10))
        before, start = bytes_read(), time.perf_counter()
        assert len(cystviewer.open_images(self.made())) == self.count
        took = time.perf_counter() - start
        return {"seconds": took, "read of each file, KiB": (bytes_read() - before) / self.size / 1024}


class OpenFields(Opening):
    name, title, sizes, unit = "open", "Open or list a reviewed study", (500, 5000), "{:,} small fields"

    def made(self) -> Path:
        return inputs.reviewed_fields(self.size)


class ListDicom(Opening):
    name, title, sizes, unit = "list", "Open or list a DICOM export", (2000, 20_000), "{:,} files"

    @property
    def count(self) -> int:
        return self.size // 200

    def made(self) -> Path:
        return inputs.ct(200, "ExplicitVRLittleEndian", 128, self.count)

    @peer("SimpleITK, for the series' UIDs alone")
    def simpleitk(self) -> float:
        from SimpleITK import ImageSeriesReader

        return seconds(lambda: [ImageSeriesReader.GetGDCMSeriesIDs(str(one)) for one in self.made().iterdir()])


class NextJpeg(Feature):
    name, title, sizes = "next-jpeg", "Next JPEG field with its boxes, until painted; in Python, its pixels", (1, 10)
    suffix: ClassVar[str] = ".jpg"

    @property
    def input(self) -> str:
        return "{}×{}".format(*inputs.tenfold(inputs.FIELD, self.size))

    @property
    def turns(self) -> int:
        return 12 if self.size == 1 else 2

    def source(self) -> Path:
        count = 2 * self.turns + 1 if self.size == 1 else self.turns + 1
        return inputs.scanned_fields(count, self.suffix, inputs.tenfold(inputs.FIELD, self.size))

    def files(self) -> list[Path]:
        return sorted(self.source().glob(f"slide */*{self.suffix}"))[: self.turns + 1]

    def window(self) -> Figures:
        from benchmarks.real_window import painted, pause, window

        (ui := window()).begin(self.fresh(), "pinworm")
        ui.go(ui.session.order[0])

        def step(rest: float) -> float:
            pause(rest)
            wanted = ui.session.neighbour(1)
            return painted(ui.viewer, ui.space.actions.next_field.trigger, lambda: ui.session.shown.entry is wanted)

        figures = {"seconds": statistics.median(step(0.4) for _ in range(self.turns))}
        if self.size == 1:
            figures["with no pause between fields, ms"] = 1000 * statistics.median(step(0) for _ in range(self.turns))
        return figures

    def python(self) -> float:
        return median_seconds(lambda path: cystviewer.open_image(path).pixels, self.files(), 1)

    @peer("napari", "window")
    def napari(self) -> float:
        """File → Open alone, on a canvas of our window's size. Removing the previous layer is not counted."""
        import napari

        from benchmarks.real_window import CANVAS, painted, pause

        viewer, times = napari.Viewer(), []
        viewer.add_image(np.zeros((9, 9)))
        pause(0.3)
        viewer.window._qt_viewer.canvas.native.setFixedSize(*CANVAS)
        for path in self.files():
            viewer.layers.clear()
            viewer.window._qt_viewer.show_welcome_screen = False
            pause(0.3)
            times.append(painted(viewer, partial(viewer.open, path, plugin="napari"), lambda: len(viewer.layers)))
        viewer.close()
        return statistics.median(times[1:])


class NextTiff(NextJpeg):
    name, title, suffix = "next-tiff", "The same in TIFF", ".tif"


class Ct(Opening):
    name, title, sizes, unit = "ct", "Load a CT of 512×512", (30, 300), "{} slices"
    syntax: ClassVar[str] = "ExplicitVRLittleEndian"
    turns: ClassVar[int] = 3
    command = None

    def made(self) -> Path:
        return inputs.ct(self.size, self.syntax)

    def source(self) -> Path:
        inputs.ct(10, self.syntax)
        return super().source()

    def window(self) -> Figures:
        from benchmarks.real_window import until

        ui, folder = self.warm_window(), self.fresh()
        start, first = time.perf_counter(), ui.open(folder)
        read = (stack := ui.session.shown.stack).loaded.mean()
        until(stack.loaded.all)
        return {"seconds": time.perf_counter() - start, "first slice, ms": first * 1000, "read by then, %": 100 * read}

    def timed(self, load: object) -> float:
        """After a shorter CT."""
        assert np.median(load(inputs.ct(10, self.syntax))[:, 250:260, 150:160]).round(-1) == 60
        return median_seconds(load, [self.made()] * self.turns, 0)

    def python(self) -> float:
        return self.timed(lambda folder: cystviewer.open_image(folder).pixels)

    @peer("SimpleITK")
    def simpleitk(self) -> float:
        import SimpleITK

        def load(folder: Path) -> np.ndarray:
            """Without a copy into NumPy."""
            self.held = None
            self.held = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder / "0")))
            return SimpleITK.GetArrayViewFromImage(self.held)

        return self.timed(load)


class CtJpeg(Ct):
    name, title, syntax = "ct-jpeg", "The same in JPEG lossless", "JPEGLosslessSV1"


class CtJpeg2000(Ct):
    name, title, syntax, turns = "ct-jpeg2000", "The same in JPEG 2000", "JPEG2000Lossless", 1
