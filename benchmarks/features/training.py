"""Training: a short run for what comes before and after the steps, and two whole runs on real images."""

import shutil
from pathlib import Path
from unittest.mock import patch

from benchmarks import inputs
from benchmarks.common import Figures, cli
from benchmarks.feature import Feature, data

STEPS = 20


class Improve(Feature):
    name, sizes, unit = "train", (20, 200), "{} fields of 640×480"
    title = f"Train the detector for {STEPS} steps; in the window, old against new too"

    def source(self) -> Path:
        return inputs.lessons(self.size)

    def window(self) -> Figures:
        from benchmarks.real_window import window

        (ui := window()).begin(self.fresh(), "pinworm")
        models = ui.panel.models
        ui.watch(models.scan_field.trigger)
        with patch("cystviewer_pinworm.teaching.MOST_STEPS", STEPS):
            figures = ui.watch(models.improve.click, lambda: not models.teaching.task.busy)
        assert models.teaching.outcome, models.teaching.text.text()
        models.teaching.keep.click()
        return figures

    def command(self) -> Figures:
        return cli("train", "pinworm", self.fresh(), "--out", self.scratch / "model", f"--set=steps={STEPS}")


@inputs.written
def blood_smears(folder: Path, count: int | None) -> None:
    """BCCD's first training images, with their boxes."""
    root = data("eggs/bccd")
    for name in (root / "ImageSets/Main/train.txt").read_text().split()[:count]:
        for file in (f"JPEGImages/{name}.jpg", f"Annotations/{name}.xml"):
            shutil.copy(root / file, folder)


class Bccd(Feature):
    name, title, sizes, unit = "train-bccd", "Train the detector on white cells", (50,), "{} images"
    on_request = True

    def source(self) -> Path:
        return blood_smears(self.size)

    def command(self) -> Figures:
        return cli("train", "pinworm", self.fresh(), "--out", self.scratch / "model", "--set=labels=WBC")


class Stager(Feature):
    name, title, unit = "train-stager", "Train and validate the default stager", "Brain MRI"
    on_request = True

    def command(self) -> Figures:
        return cli("train", "echino", data("staging/brain_mri/labels.csv"), "--out", self.scratch / "model")
