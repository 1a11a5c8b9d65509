"""The real window: going to the next field beside stock napari, and stalls during a scan."""

import statistics
import time
from pathlib import Path

from real_window import SCRATCH, open_study, painted, pause, until

# isort: split
import napari
import numpy as np
from common import seconds, show, write_fields
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication

from cystviewer.ui.window import App, make_window


def scan(app: App, reviewing: bool = False) -> tuple[float, float, float]:
    """Seconds for the scan, then the longest stall in ms during the announced warm-up and after it."""
    session, actions, beats = app.workspace.session, app.workspace.actions, []
    heart, keys = QTimer(interval=2), QTimer(interval=700, timeout=actions.accept.trigger)
    heart.timeout.connect(lambda: beats.append((time.perf_counter(), "Loading" in app.panel.status.message.text())))
    heart.start()
    if reviewing:
        keys.start()
    start = time.perf_counter()
    app.panel.models.scan_all.trigger()
    until(lambda: not session.model_task.busy)
    gaps, warming = np.diff([start, *(at for at, _ in beats)]) * 1000, np.array([True, *(flag for _, flag in beats)])
    return time.perf_counter() - start, gaps[warming[:-1]].max(), gaps[~warming[:-1]].max()


def next_field_ms(app: App, rest: float) -> float:
    session, times = app.workspace.session, []
    for _ in range(15):
        pause(rest)
        wanted = session.neighbour(1)
        next_field = app.workspace.actions.next_field.trigger
        times.append(painted(app.viewer, next_field, lambda wanted=wanted: session.shown.entry is wanted))
    return statistics.median(times)


def stock_ms(files: list[Path], canvas_size: tuple[int, int]) -> float:
    """File → Open alone, on a canvas of the same size. Removing the previous layer is not counted."""
    viewer, times = napari.Viewer(), []
    viewer.add_image(np.zeros((9, 9)))
    pause(0.3)
    viewer.window._qt_viewer.canvas.native.setFixedSize(*canvas_size[::-1])
    for path in files:
        viewer.layers.clear()
        viewer.window._qt_viewer.show_welcome_screen = False
        pause(0.3)
        times.append(painted(viewer, lambda path=path: viewer.open(path, plugin="napari"), lambda: len(viewer.layers)))
    viewer.close()
    return statistics.median(times[1:])


def main() -> None:
    root = Path(SCRATCH.name).resolve()
    app = make_window()
    app.workspace.window.showNormal()
    app.workspace.window.resize(1366, 740)
    app.workspace.session.set_reader("benchmark")
    for name, suffix, reviewing in (("JPEG", ".jpg", False), ("TIFF", ".tif", True)):
        write_fields(root / name, 100, suffix)
        open_study(app, root / name)
        pause(1)
        took, warming, later = scan(app, reviewing)
        also = ", accepting a box every 0.7 s" if reviewing else ""
        show(f"Scan all, 100 {name} fields, unknown scale{also}", took, "s")
        show("  longest stall", later, "ms", "" if reviewing else f"{warming:,.0f} ms during the announced warm-up")
        app.workspace.session.go(next(iter(app.workspace.session.review.study.entries.values())))
        ours, hurried = next_field_ms(app, 0.4), next_field_ms(app, 0)
        stock = stock_ms(sorted((root / name).glob(f"*/*{suffix}"))[:16], app.viewer.canvas.size)
        show(f"Next field, {name}, with its boxes", ours, "ms", f"{hurried:.0f} ms with no pause between fields")
        show("  opening it in stock napari", stock, "ms", f"{stock / ours:.1f}× ours")
    write_fields(root / "large", 5000, ".jpg", (320, 251))
    show("Opening 5,000 fields until the first shows", seconds(open_study, app, root / "large"), "s")
    app.viewer.close()
    QApplication.processEvents()


if __name__ == "__main__":
    main()
