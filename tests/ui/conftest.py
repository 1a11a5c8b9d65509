import os
import tempfile
from pathlib import Path

os.environ["NAPARI_CONFIG"] = str(Path(tempfile.mkdtemp()) / "napari.yaml")

import pytest
from driver import Driver
from toy_models import Spots

from cystviewer.ui.window import make_window


@pytest.fixture
def launch(qtbot):
    """Opens the real window on a study. Each is closed after the test."""
    drivers = []

    def start(folder, reader="ab", model="spots"):
        drivers.append(driver := Driver(qtbot, make_window()))
        driver.open(folder, reader, model)
        return driver

    yield start
    Spots.gate.set()
    for driver in drivers:
        driver.close()
