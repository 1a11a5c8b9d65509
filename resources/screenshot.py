"""Makes window.png from the demo. On Linux: xvfb-run -s "-screen 0 1366x768x24" python resources/screenshot.py"""

import os
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory() as scratch:
    os.environ |= {"CYSTVIEWER_HOME": scratch, "NAPARI_CONFIG": f"{scratch}/napari.yaml"}

    from qtpy.QtTest import QTest

    from cystviewer.models import Context
    from cystviewer.ui.window import make_window
    from cystviewer.workflows.demo import default_folder, make_demo

    make_demo(default_folder(), Context())
    space = make_window().workspace
    space.window.showNormal()
    space.window.resize(1366, 740)
    space.session.set_reader("ab")
    space.session.open(default_folder())
    while not space.session.shown:
        QTest.qWait(50)
    crowded = max(space.session.review.study.entries.values(), key=lambda one: len(space.session.review.items(one)))
    space.session.review.judge(space.session.review.suggestions(crowded)[:2], accepted=True)
    space.session.go(crowded)
    for _ in range(300):
        QTest.qWait(10)
    space.window.screen().grabWindow(space.window.winId()).save(str(Path(__file__).with_name("window.png")))
    space.viewer.close()
