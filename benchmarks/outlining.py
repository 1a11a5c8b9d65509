"""A long CT with ten segments in the real window: memory, the first slice, strokes, undo and stalls. Linux only."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from real_window import SCRATCH, painted, pause, until

# isort: split
import numpy as np
from common import show
from ct import write_ct
from qtpy.QtCore import QPoint, Qt, QTimer
from qtpy.QtTest import QTest

from cystviewer import Segment
from cystviewer.study.outlining import Outlining
from cystviewer.study.review import Review
from cystviewer.study.study import Study
from cystviewer.ui.window import App, make_window


def memory(key: str) -> float:
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(key))
    return int(line.split()[1]) / 1024


def prepare(folder: Path, slices: int) -> None:
    """Ten overlapping tubes, 140 pixels across, that each run through every slice."""
    review = Review(Study(write_ct(folder, slices)), "ab")
    own, (ys, xs) = Outlining(review, *review.study.entries.values()), np.ogrid[-80:80, -80:80]
    for at in range(10):
        tube = np.array([np.hypot(ys, xs - 9 * np.sin(frame / 30 + at)) < 70 for frame in range(slices)])
        own.paint(
            own.new(f"organ {at}"), Segment.at("", tube, (0, 110 + 130 * (at % 2), 50 + 28 * at), (slices, 512, 512))
        )


def settled(app: App, act: Callable[[], object]) -> tuple[float, float]:
    """Milliseconds until the screen has the edit, and until the disk has."""
    segments, session, start = app.workspace.segments, app.workspace.session, time.perf_counter()
    before, times = segments.snapshot, {}

    def look() -> bool:
        if not times and segments.snapshot is not before:
            app.workspace.overlay.repaint()
            times["shown"] = time.perf_counter() - start
        return bool(times) and not session.review.study.autosave.unsaved

    act()
    until(look)
    return times["shown"] * 1000, (time.perf_counter() - start) * 1000


def longest_stall(app: App, act: Callable[[], object]) -> tuple[float, float]:
    heart, beats = QTimer(interval=2), [time.perf_counter()]
    heart.timeout.connect(lambda: beats.append(time.perf_counter()))
    heart.start()
    act()
    until(lambda: not app.workspace.session.mask_task.busy)
    length = time.perf_counter() - beats[0]
    pause(1)
    return length, np.diff(beats).max() * 1000


def measure(folder: Path) -> None:
    app = make_window()
    space, left = app.workspace, Qt.MouseButton.LeftButton
    session, view, canvas = space.session, space.canvas.view, space.overlay.parent()
    space.window.resize(1366, 740)
    session.set_reader("ab")
    pause(1.5)
    empty, start = memory("VmRSS"), time.perf_counter()
    first = painted(app.viewer, lambda: session.open(folder), lambda: session.shown)
    stack = session.shown.stack
    read, name = stack.loaded.mean(), f"{len(stack.loaded):,} slices:"
    until(stack.loaded.all)
    show(
        f"{name} first slice on screen",
        first,
        "ms",
        f"with {read:.0%} read; all after {time.perf_counter() - start:.1f} s",
    )
    until(lambda: len(space.segments.measures) == 10)
    show(f"{name} all ten segments measured after", time.perf_counter() - start, "s")
    space.masks.choose(list(space.masks.tools)[1])
    strokes, undos = [], []
    for at in range(15):
        points = [QPoint(520 + 6 * step, 120 + 3 * at) for step in range(10)]
        QTest.mousePress(canvas, left, pos=points[0])
        for point in points:
            QTest.mouseMove(canvas, point)
        pause(0.3)
        strokes.append(settled(app, lambda end=points[-1]: QTest.mouseRelease(canvas, left, pos=end)))
        pause(0.3)
        undos.append(settled(app, space.actions.undo.trigger))
    for title, times in (("a stroke", strokes), ("its undo", undos)):
        on_screen, on_disk = np.median(times, axis=0)
        show(f"{name} {title} on screen", on_screen, "ms", f"on disk {on_disk:.1f} ms")
    for plane in ("coronal", "axial"):
        view.set_plane(plane)
        pause(0.5)
        times = [painted(app.viewer, lambda: view.set_index(view.index + 1), lambda: True) for _ in range(20)]
        show(f"{name} next {plane} slice", statistics.median(times), "ms")
    size, grown = stack.voxels.nbytes / 2**20, memory("VmHWM") - empty
    show(f"{name} peak memory beyond the empty app", grown, "MiB", f"{grown / size:.2f}× its {size:.0f} MiB")
    space.masks.choose(list(space.masks.tools)[5])
    space.masks.options.reach = 150
    tools = {"grow 150 mm": lambda: QTest.mouseClick(canvas, left, pos=canvas.rect().center() - QPoint(100, 0))}
    for title, act in (tools | {one.text().lower(): one.trigger for one in space.masks.tidy}).items():
        length, stall = longest_stall(app, act)
        show(f"{name} {title}", length, "s", f"longest stall {stall:.0f} ms")
    show(f"{name} peak memory with those tools too", memory("VmHWM") - empty, "MiB")
    app.viewer.close()


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(Path(sys.argv[1]))
    for count in () if sys.argv[1:] else (100, 1000):
        prepare(place := Path(SCRATCH.name, str(count)), count)
        subprocess.run([sys.executable, __file__, place], check=True)  # a process of its own, for its memory
