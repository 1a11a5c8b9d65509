"""A model on every image of a study, from the files on."""

import json
from pathlib import Path
from typing import Any, ClassVar

import cystviewer
from benchmarks.common import STALL, Figures, cli, seconds
from benchmarks.feature import READER, Feature, loaded


class ModelRun(Feature):
    """The window and the command also store the results. The window and Python have run the model before."""

    model: ClassVar[str]
    settings: ClassVar[dict[str, Any]] = {}

    @property
    def count(self) -> int:
        return self.size

    def practice(self) -> Path:
        """Other images, to warm up on."""
        raise NotImplementedError

    def made(self) -> Path:
        raise NotImplementedError

    def source(self) -> Path:
        self.practice()
        return self.made()

    def segments(self, folder: Path) -> list[Any]:
        """Those of each image."""
        return []

    def check(self, results: list[dict[str, Any]]) -> None:
        """Of the command's lines."""
        assert len(results) == self.count

    def warm_window(self) -> tuple[Any, Figures]:
        from benchmarks.real_window import window

        ui, first = window(), {}
        if self.size == self.sizes[0]:
            ui.begin(self.fresh(self.practice()), self.model, **self.settings)
            first["longest stall in the launch's first scan, ms"] = ui.watch(ui.panel.models.scan_all.trigger)[STALL]
        ui.begin(self.fresh(), self.model, **self.settings)
        return ui, first

    def window(self) -> Figures:
        ui, first = self.warm_window()
        return ui.until_said(f"Scanned {self.count:,} image", ui.panel.models.scan_all.trigger) | first

    def command(self, *more: str) -> Figures:
        pairs, lines = [f"--set={name}={value}" for name, value in self.settings.items()], self.scratch / "lines"
        reader = ["--reader", READER] if self.segments(self.made()) else []
        figures = cli(
            "run", self.model, self.fresh(), *pairs, *reader, *more, "--device", "cpu", "--json", printed=lines
        )
        self.check([json.loads(line) for line in lines.read_text().splitlines()])
        return figures

    def python(self) -> float:
        def run(folder: Path, segments: list[Any]) -> None:
            images = cystviewer.open_images(folder)
            while images:  # an image keeps its pixels
                loaded(self.model).run(images.pop(), segments, **self.settings)

        run(self.practice(), segments := self.segments(self.made()))
        return seconds(run, self.made(), segments)
