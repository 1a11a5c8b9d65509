"""Outlining from a box, and the mask tools on a long CT."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

import cystviewer
from benchmarks import inputs
from benchmarks.common import STALL, Figures, memory, seconds
from benchmarks.feature import Feature, peer
from benchmarks.features.running import ModelRun

BOX = (220, 160, 420, 320)


class Outline(ModelRun):
    name, title, sizes, unit = "outline", "Outline from a box, by SAM", (1, 10), "{} of 640×480"
    model = "outline"
    settings: ClassVar[dict[str, Any]] = {"method": "sam", "box": ",".join(map(str, BOX))}

    def practice(self) -> Path:
        return inputs.ultrasounds(2)

    def made(self) -> Path:
        return inputs.ultrasounds(self.size)

    def window(self) -> Figures:
        """From a box that is drawn as soon as its image shows. A click on the encoded image follows."""
        from benchmarks.real_window import window

        ui = window()
        session, prompting, proposals = ui.session, ui.space.masks.prompting, ui.space.segments.proposals

        def answered(prompt: Any) -> Figures:
            figures = ui.watch(lambda: prompting.add(prompt), lambda: not prompting.asked)
            assert proposals
            return figures

        def through(folder: Path) -> Figures:
            ui.begin(self.fresh(folder))
            boxes = []
            for entry in session.review.study.entries.values():
                ui.go(entry)
                boxes.append(answered(cystviewer.Box(*BOX))["seconds"])
                click = answered(cystviewer.Click(320, 240, 0, True))["seconds"]
                proposals.clear()
            return {"seconds": sum(boxes), "a further click, ms": click * 1000}

        if self.size == self.sizes[0]:
            through(self.practice())
        return through(self.made())


class Walker(Outline):
    name, title = "outline-classical", "The same by the random walker"
    settings: ClassVar[dict[str, Any]] = Outline.settings | {"method": "classical"}
    window = None


class Masks(Feature):
    """The segment is one of ten overlapping tubes that each run through every slice."""

    name, sizes, unit, apart = "masks", (100, 1000), "{:,} slices", True
    title = "Fill a segment's holes, keep its largest part and smooth it"

    def source(self) -> Path:
        return inputs.outlined_ct(self.size)

    def window(self) -> Figures:
        from qtpy.QtCore import QPoint, Qt
        from qtpy.QtTest import QTest

        from benchmarks.real_window import painted, pause, until, window

        ui, left = window(), Qt.MouseButton.LeftButton
        space, session, folder = ui.space, ui.session, self.fresh()
        view, canvas, masks = space.canvas.view, space.overlay.parent(), space.masks
        tools = {action.text(): tool for tool, action in masks.tools.items()}
        empty, first = memory("VmRSS"), ui.open(folder)
        until(lambda: session.shown.stack.loaded.all() and len(space.segments.measures) == inputs.TUBES)

        def settled(act: Callable[[], object]) -> float:
            pause(0.25)
            before, start = space.segments.snapshot, time.perf_counter()
            act()
            until(lambda: space.segments.snapshot is not before)
            space.overlay.repaint()
            if session.review.study.autosave.unsaved:
                until(lambda: not session.review.study.autosave.unsaved)
            return time.perf_counter() - start

        masks.choose(tools["Brush"])
        edits = []
        for at in range(9):
            points = [QPoint(canvas.width() * 2 // 3 + 6 * step, 120 + 3 * at) for step in range(10)]
            QTest.mousePress(canvas, left, pos=points[0])
            for point in points:
                QTest.mouseMove(canvas, point)
            stroke = settled(lambda end=points[-1]: QTest.mouseRelease(canvas, left, pos=end))
            edits.append((stroke, settled(space.actions.undo.trigger)))
        stroke, undo = np.median(edits, axis=0) * 1000
        figures = {"the launch's first image, ms": first * 1000}
        figures |= {"a stroke shown and saved, ms": stroke, "its undo shown and saved, ms": undo}
        for plane in ("coronal", "axial"):
            view.set_plane(plane)
            pause(0.3)
            times = [painted(ui.viewer, lambda: view.set_index(view.index + 1), lambda: True) for _ in range(10)]
            figures[f"next {plane} slice, ms"] = np.median(times) * 1000
        size = session.shown.stack.voxels.nbytes / 2**20
        figures["memory beyond the empty app, × the CT"] = (memory() - empty) / size
        tidied = [ui.watch(one.trigger) for one in masks.tidy]
        masks.choose(tools["Grow"])
        masks.options.reach = 150
        grown = ui.watch(lambda: QTest.mouseClick(canvas, left, pos=canvas.rect().center() - QPoint(100, 0)))
        return figures | {
            "seconds": sum(one["seconds"] for one in tidied),
            "growing by 150 mm, ms": grown["seconds"] * 1000,
            "longest stall in those tools, ms": max(one[STALL] for one in [*tidied, grown]),
            "memory after them, × the CT": (memory() - empty) / size,
        }

    def python(self) -> float:
        from cystviewer.analysis import mask_tools

        def tidy(segment: Any) -> None:
            mask_tools.smooth(mask_tools.keep_largest(mask_tools.fill_holes(segment)), image)

        image = cystviewer.open_image(self.source())
        tidy(inputs.tube(5))
        return seconds(tidy, inputs.tube(self.size))

    @peer("SciPy, on the same crop")
    def scipy(self) -> float:
        from scipy import ndimage

        def tidy(mask: np.ndarray) -> np.ndarray:
            parts = ndimage.label([ndimage.binary_fill_holes(one) for one in mask])[0]
            largest = parts == np.bincount(parts.ravel())[1:].argmax() + 1
            return ndimage.gaussian_filter(largest.astype(np.float32), (1.05, 1.5, 1.5), truncate=2.5) > 0.5

        return seconds(tidy, inputs.tube(self.size).crop)
