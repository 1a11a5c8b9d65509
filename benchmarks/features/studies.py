"""Scoring, import, export and the report, on small fields with 4 true and 8 predicted boxes each."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks import inputs
from benchmarks.common import Figures, cli, program
from benchmarks.feature import READER, Feature, peer

COCO_EVAL = (
    "import sys; from pycocotools.coco import COCO; from pycocotools.cocoeval import COCOeval; t = COCO(sys.argv[1]); "
    "e = COCOeval(t, t.loadRes(sys.argv[2]), 'bbox'); e.evaluate(); e.accumulate(); e.summarize()"
)


class OnStudy(Feature):
    sizes, unit = (500, 5000), "{:,} small fields"

    def source(self) -> Path:
        return inputs.reviewed_fields(self.size)

    def file(self, name: str) -> Path:
        return inputs.coco_files(self.size) / f"{name}.json"

    def opened(self) -> Any:
        from benchmarks.real_window import window

        window().begin(self.fresh())
        return window()

    def compared(self, predicted: str) -> Figures:
        """In the window, with the reader's own work as the truth."""
        ui = self.opened()
        ui.panel.setCurrentWidget(results := ui.panel.results)
        ui.watch(lambda: None)
        results.truth.setCurrentIndex(results.truth.findData(f"reader:{READER}"))
        results.predicted.addItem("predicted", predicted)
        results.predicted.setCurrentText("predicted")
        return ui.watch(results.score.click, results.list.count)

    def printed(self, *arguments: object) -> tuple[Figures, dict[str, Any]]:
        return cli(*arguments, "--json", printed=self.scratch / "line"), json.loads((self.scratch / "line").read_text())


class Score(OnStudy):
    name, title = "score", "Score boxes: two COCO files, or in the window a reader and a file"

    def window(self) -> Figures:
        return self.compared(str(self.file("named")))

    def command(self) -> Figures:
        figures, line = self.printed("score", "--truth", self.file("truth"), "--predicted", self.file("found"))
        assert 0 < line["ap"] < 1
        return figures

    @peer("pycocotools", "command")
    def pycocotools(self) -> Figures:
        return program(sys.executable, "-c", COCO_EVAL, self.file("truth"), self.file("found"))


class Import(OnStudy):
    name, title = "import", "Import COCO"

    def source(self) -> Path:
        self.file("truth")
        return inputs.fields(self.size, ".jpg", inputs.SMALL)

    def window(self) -> Figures:
        ui = self.opened()
        return ui.until_said("Imported", partial(ui.space.commands.exchange.import_files, [self.file("truth")]))

    def command(self) -> Figures:
        figures, line = self.printed("import", self.fresh(), self.file("truth"), "--reader", READER)
        assert line["images"] == self.size
        return figures


class Export(OnStudy):
    name, title = "export", "Export as YOLO"

    def window(self) -> Figures:
        ui = self.opened()
        return ui.until_said("Exported", partial(ui.space.commands.exchange.export, "yolo", self.scratch / "set"))

    def command(self) -> Figures:
        figures, line = self.printed("export", self.fresh(), "--format", "yolo", "--out", self.scratch / "set")
        assert line["images"] == self.size
        return figures


class Report(OnStudy):
    name, title = "report", "Write the slides' report"

    def window(self) -> Figures:
        ui = self.opened()
        with patch("qtpy.QtGui.QDesktopServices.openUrl"):  # which would start a browser
            return ui.until_said("Wrote", partial(ui.space.commands.exchange.report, self.scratch / "page.html", None))

    def command(self) -> Figures:
        return cli("report", self.fresh(), "--out", self.scratch / "page.html")
