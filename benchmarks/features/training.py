"""Training and comparing: short runs for what comes before and after the steps, and two whole runs on real images."""

import shutil
from pathlib import Path
from typing import ClassVar
from unittest.mock import patch

import numpy as np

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
def typed_cysts(folder: Path, count: int) -> None:
    """Ultrasounds with masks and types, two of each patient."""
    import cv2

    from cystviewer_ovarian import phantoms

    rng, rows = np.random.default_rng(count), ["id,label,patient"]
    for at in range(count):
        image, mask = phantoms.screen(rng)
        for kind, pixels in (("images", image), ("masks", mask * np.uint8(255))):
            (folder / kind).mkdir(exist_ok=True)
            cv2.imwrite(folder / kind / f"{at}.png", pixels)
        rows.append(f"{at},{('simple_cyst', 'teratoma')[at % 2]},{at // 2}")
    (folder / "labels.csv").write_text("\n".join(rows))


@inputs.written
def crops(folder: Path, fields: int) -> None:
    cli("export", inputs.lessons(fields), "--format", "crops", "--out", folder / "crops")


@inputs.written
def brain_slices(folder: Path, count: int) -> None:
    """A list of so many, from all classes."""
    root = data("staging/brain_mri")
    header, *rows = (root / "labels.csv").read_text().splitlines()
    chosen = np.linspace(0, len(rows) - 1, count).astype(int)
    (folder / "labels.csv").write_text("\n".join([header, *(f"{root}/{rows[at]}" for at in chosen)]))


class Learning(Feature):
    call: ClassVar[str]

    def command(self) -> Figures:
        return cli(*self.call.split(), self.source(), "--out", self.scratch / "out")


class TrainOvarian(Learning):
    name, title, sizes, unit = "train-ovarian", "Train the ovarian model for one epoch", (12, 120), "{} of 640×480"
    call = "train ovarian --set=epochs=1"

    def source(self) -> Path:
        return typed_cysts(self.size)


class CompareOvarian(TrainOvarian):
    name, title = "compare-ovarian", "Compare all its methods, at one epoch"
    call = "compare ovarian --set=epochs=1"


class ComparePinworm(Learning):
    name, title = "compare-pinworm", "Cross-validate the paper's egg CNN, at one epoch"
    sizes, unit = (20, 200), "Crops of {} fields"
    call = "compare pinworm --set=methods=cnn --set=epochs=1"

    def source(self) -> Path:
        return crops(self.size) / "crops"


class CompareStagers(Learning):
    name, title = "compare-echino", "Cross-validate the paper's staging CNN, at one epoch"
    sizes, unit = (100, 1000), "{:,} slices of brain MRI"
    call = "compare echino --set=methods=cnn --set=epochs=1"

    def source(self) -> Path:
        return brain_slices(self.size) / "labels.csv"


class CompareSignatures(Learning):
    name, title, sizes, unit = "compare-radiomics", "Compare all classifiers of a signature", (80, 800), "{} × 200"
    call = "compare radiomics"

    def source(self) -> Path:
        return inputs.feature_table(self.size, 200) / "table.csv"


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
