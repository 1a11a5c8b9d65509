"""Features of real lesions, a cohort's table and a signature. Each peer has a Python of its own."""

import csv
import os
import shutil
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar

import cystviewer
from benchmarks import inputs
from benchmarks.common import Figures, cli, program, seconds
from benchmarks.feature import Feature, data, installed, loaded, peer
from benchmarks.radiomics_peer import Peer, Run, timed

LESIONS = {143: "breast1", 837: "lung1", 4137: "brain1"}
LESIONS |= {17_090: "STS_002", 58_608: "STS_010", 117_145: "STS_001", 490_336: "STS_013"}
"""By their voxels."""


def files_of(name: str) -> tuple[Path, ...]:
    """The image and the mask."""
    if name.startswith("STS"):
        return tuple(data(f"radiomics/cohort/{kind}/{name}.nii.gz") for kind in ("images", "masks"))
    return tuple(data(f"radiomics/cases/{name}_{kind}.nrrd") for kind in ("image", "label"))


@inputs.written
def outlined_study(folder: Path, first: str, count: int = 1) -> None:
    """One lesion, or the cohort's first ones."""
    masks = {image.name: mask for image, mask in map(files_of, patients(count) if count > 1 else [first])}
    for name in masks:
        shutil.copy(files_of(name.split(".")[0].removesuffix("_image"))[0], folder)
    inputs.outlined(folder, lambda entry: cystviewer.open_segments(masks[entry.path.name], entry.ref.open()))


def patients(count: int) -> list[str]:
    with data("radiomics/cohort/labels.csv").open() as file:
        return [row["id"] for row in csv.DictReader(file)][:count]


@cache
def started(name: str, folder: str) -> Peer:
    return Peer(name, str(installed(f"{folder}/bin/python")))


class Lesion(Feature):
    """Python and the peers have the image in memory, and so has the window, where the time is until the table fills."""

    name, title, sizes, unit = "radiomics", "107 features of a lesion", tuple(LESIONS), "{:,} voxels"
    preset: ClassVar[str] = "original"
    count: ClassVar[int] = 107
    more: ClassVar[dict[str, str]] = {}

    @property
    def files(self) -> tuple[Path, ...]:
        return files_of(LESIONS[self.size])

    def source(self) -> Path:
        loaded("radiomics").run(*self.read())  # which compiles, if that is still to do
        return outlined_study(LESIONS[self.size])

    def read(self) -> tuple[Any, list[Any]]:
        image = cystviewer.open_image(self.files[0])
        image.read()
        return image, cystviewer.open_segments(self.files[1], image)

    def shown(self) -> tuple[Any, Figures]:
        from benchmarks.real_window import until, window

        ui = window()
        ui.choose("gtf")
        ui.begin(self.fresh(outlined_study(LESIONS[self.size])), "gtf")
        until(lambda: ui.session.shown.stack.loaded.all() and ui.space.segments.measures)
        rows = ui.panel.inspector.figures.rows
        assert not rows.figures
        return ui, ui.watch(partial(ui.choose, "radiomics", parameters=self.preset), lambda: rows.figures)

    def window(self) -> float:
        if self.size == self.sizes[0]:
            self.shown()
        return self.shown()[1]["seconds"]

    def command(self) -> Figures:
        pairs = [f"--set={name}={value}" for name, value in ({"parameters": self.preset} | self.more).items()]
        return cli("run", "radiomics", shutil.copy(self.files[0], self.scratch), "--mask", self.files[1], *pairs)

    def python(self) -> Figures:
        def prepare() -> Run:
            return partial(loaded("radiomics").run, *self.read(), parameters=self.preset, **self.more)

        (row,) = prepare()().measurements
        assert row["diagnostics_voxels"] == self.size
        assert sum(not name.startswith("diagnostics") for name in row) >= self.count - 93 * 5
        return timed(prepare)

    def theirs(self, name: str, folder: str) -> Figures:
        job = dict(zip(("image", "mask"), self.files, strict=True))
        job["parameters"], other = data(f"radiomics/expected/{self.preset}.yaml"), started(name, folder)
        if self.size == self.sizes[0] or name == "pictologics":  # which compiles other code for a large lesion
            assert len(other.ask(**job)["features"]) >= 100
        return other.ask(**job, timed=True)

    @peer("PyRadiomics")
    def pyradiomics(self) -> Figures:
        return self.theirs("radiomics", "pyradiomics")

    @peer("flash-radiomics")
    def flash(self) -> Figures:
        return self.theirs("flash_radiomics", "flash-radiomics")

    @peer("pictologics")
    def pictologics(self) -> Figures:
        return self.theirs("pictologics", "pictologics")


class Filtered(Lesion):
    """Without the two largest lesions, on which each peer takes minutes."""

    name, title, sizes = "radiomics-filters", "1,316 features, with resampling and filters", tuple(LESIONS)[:-2]
    preset, count = "mri", 1316


class Map(Lesion):
    name, title, sizes = "radiomics-map", "A map of GLCM contrast", (4137, 58_608)
    more: ClassVar[dict[str, str]] = {"feature_map": "original_glcm_Contrast"}
    pyradiomics = flash = pictologics = None

    def window(self) -> float:
        for _ in range(2 if self.size == self.sizes[0] else 1):
            ui, name = self.shown()[0], self.more["feature_map"]
            ui.watch(lambda: None)
            figures = ui.watch(partial(ui.panel.inspector.run_wanted.emit, self.more), partial(_has_layer, ui, name))
        return figures["seconds"]


def _has_layer(ui: Any, name: str) -> bool:
    return ui.idle() and name in ui.viewer.layers and ui.viewer.layers[name].visible


class Cohort(Feature):
    name, title, sizes, unit = "cohort", "107 features of a cohort, from files to a table", (5, 49), "{} patients"

    def source(self) -> Path:
        outlined_study("breast1")
        return outlined_study("", self.size)

    def listed(self) -> Path:
        rows = ["Image,Mask", *("{},{}".format(*files_of(name)) for name in patients(self.size))]
        (path := self.scratch / "list.csv").write_text("\n".join(rows))
        return path

    def written(self, figures: Figures) -> Figures:
        assert len((self.scratch / "table.csv").read_text().splitlines()) == self.size + 1
        return figures

    def window(self) -> Figures:
        from benchmarks.real_window import window

        for folder, out in ((outlined_study("breast1"), "first.csv"), (self.source(), "table.csv")):
            (ui := window()).begin(self.fresh(folder), "radiomics")
            model = ui.panel.models.chooser.model
            figures = ui.until_said("Wrote", partial(ui.space.commands.exchange.table, self.scratch / out, model, {}))
        return self.written(figures)

    def command(self) -> Figures:
        return self.written(cli("run", "radiomics", self.listed(), "--out", self.scratch / "table.csv"))

    def python(self) -> float:
        def measure(names: list[str]) -> None:
            for image_path, mask_path in map(files_of, names):
                image = cystviewer.open_image(image_path)
                loaded("radiomics").run(image, cystviewer.open_segments(mask_path, image))

        measure(["breast1"])
        return seconds(measure, patients(self.size))

    @peer("PyRadiomics' batch mode with 2 jobs", "command")
    def pyradiomics(self) -> Figures:
        options = "-o", "table.csv", "-f", "csv", "--jobs", "2"
        return self.written(
            program(installed("pyradiomics/bin/pyradiomics"), self.listed(), *options, cwd=self.scratch)
        )


class Compile(Feature):
    name, title, unit = "compile", "The first radiomics command on a computer, which compiles", "143 voxels"

    def command(self) -> Figures:
        (image, mask), fresh = files_of("breast1"), os.environ | {"NUMBA_CACHE_DIR": str(self.scratch / "cache")}
        return cli("run", "radiomics", shutil.copy(image, self.scratch), "--mask", mask, env=fresh)


class Signature(Feature):
    name, title, sizes, unit = "signature", "A radiomics study, from table to report", (160, 1600), "{:,} × 2,000"

    def source(self) -> Path:
        return inputs.feature_table(self.size, 2000)

    def command(self) -> Figures:
        return cli("train", "radiomics", self.source() / "table.csv", "--out", self.scratch / "signature")
