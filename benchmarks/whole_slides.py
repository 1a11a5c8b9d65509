"""Time and memory of `run pinworm` on drawn whole slides, and the window on the largest.

PYTHONPATH=tests python benchmarks/whole_slides.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import median_ms, seconds, show
from slides import tally, write_slide

from cystviewer import Box

TAPED = 0.2


def scanning(folder: Path) -> None:
    for side, pyramid in ((12_500, True), (25_000, True), (50_000, True), (50_000, False)):
        (path := folder / f"{side} {pyramid}/slide.tif").parent.mkdir()
        truth, start = write_slide(path, side, pyramid, TAPED), time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "cystviewer", "run", "pinworm", path, "--json"], stdout=subprocess.PIPE
        )
        boxes, usage = [Box(**one) for one in json.loads(process.stdout.read())["boxes"]], os.wait4(process.pid, 0)[2]
        note = f"{usage.ru_maxrss / 1024:.0f} MiB; found, missed, false: {tally(truth, boxes)}"
        show(f"{side:,} × {side:,}, {'pyramid' if pyramid else 'flat'}", time.perf_counter() - start, "s", note)


def window(folder: Path) -> None:
    from qtpy.QtWidgets import QApplication

    from cystviewer.ui.window import make_window

    app = make_window()
    session, camera = app.workspace.session, app.viewer.scene.camera
    session.set_reader("benchmark")

    def opened(path: Path) -> None:
        session.open(path)
        while not (session.shown and session.shown.entry.path.parent == path):
            QApplication.processEvents()
            time.sleep(0.002)
        app.workspace.window.grab()

    def jump(step: int) -> None:
        camera.center = (1000 + 400 * step,) * 2
        app.workspace.window.grab()

    opened(folder / "12500 True")
    show("Opening 50,000 × 50,000 in the window", seconds(opened, folder / "50000 True") * 1000, "ms")
    camera.zoom = 2
    show("A jump to another screenful at full size", median_ms(jump, range(20)), "ms")
    app.viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["CYSTVIEWER_HOME"]:
        scanning(scratch := Path(os.environ["CYSTVIEWER_HOME"]).resolve())
        window(scratch)
