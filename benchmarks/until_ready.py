"""Runs a module as `python -m` would, and prints the time at which its window was drawn and had come to rest."""

import os
import runpy
import sys
import time

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QMainWindow

STALL, REST = 0.05, 0.4
"""In seconds. Work that is put off until after the first frame counts too, if it holds up the window."""


def watched(app: QApplication) -> None:
    ready = last = time.time()

    def look() -> None:
        nonlocal ready, last
        windows = [one for one in app.topLevelWidgets() if isinstance(one, QMainWindow) and one.isVisible()]
        now = time.time()
        if now - last > STALL or not any(one.windowHandle().isExposed() for one in windows):
            ready = now
        if (last := now) - ready > REST:
            print(f"\n{ready}", flush=True)
            os._exit(0)

    QTimer(app, interval=5, timeout=look).start()
    begin()


if __name__ == "__main__":
    begin, QApplication.exec = QApplication.exec, watched
    sys.argv = sys.argv[1:]
    runpy.run_module(sys.argv[0], run_name="__main__")
