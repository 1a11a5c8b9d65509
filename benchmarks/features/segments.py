"""Ten overlapping segments through a CT: out as DICOM SEG, back in, measured, and compared between two readers."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import cystviewer
from benchmarks import inputs
from benchmarks.common import Figures, cli, seconds
from benchmarks.feature import READER, peer
from benchmarks.features.studies import OnStudy

OTHER = "cd"


def tubes(slices: int, reader: str = READER) -> list[Any]:
    return [inputs.tube(slices, at, 3 * (reader == OTHER)) for at in range(inputs.TUBES)]


@inputs.written
def twice_read_ct(folder: Path, slices: int) -> None:
    inputs.ct.__wrapped__(folder, slices)
    for reader in (READER, OTHER):
        inputs.outlined(folder, lambda _, reader=reader: tubes(slices, reader), reader, reviewed=True)


@inputs.written
def seg_file(folder: Path, slices: int) -> None:
    cli("export", twice_read_ct(slices), "--format", "seg", "--reader", READER, "--out", folder / "out")
    next(folder.rglob("*.dcm")).rename(folder / "seg.dcm")


class OnSegments(OnStudy):
    sizes, unit = (10, 100), "10 segments on {} slices"

    def source(self) -> Path:
        return twice_read_ct(self.size)


class ExportSeg(OnSegments):
    name, title = "export-seg", "Export as DICOM SEG"

    def window(self) -> Figures:
        ui = self.opened()
        return ui.until_said("Exported", partial(ui.space.commands.exchange.export, "seg", self.scratch / "out"))

    def command(self) -> Figures:
        options = "--format", "seg", "--reader", READER, "--out", self.scratch / "out"
        figures, line = self.printed("export", self.fresh(), *options)
        assert line["segments"] == inputs.TUBES
        return figures


class ImportSeg(OnSegments):
    name, title = "import-seg", "Import that SEG"

    def source(self) -> Path:
        seg_file(self.size)
        return inputs.ct(self.size)

    @property
    def seg(self) -> Path:
        return seg_file(self.size) / "seg.dcm"

    def window(self) -> Figures:
        ui = self.opened()
        return ui.until_said("Imported", partial(ui.space.commands.exchange.import_files, [self.seg]))

    def command(self) -> Figures:
        figures, line = self.printed("import", self.fresh(), self.seg, "--reader", READER)
        assert line["segments"] == inputs.TUBES
        return figures

    def python(self) -> float:
        read = partial(cystviewer.open_segments, self.seg, cystviewer.open_image(self.source()))
        assert len(read()) == inputs.TUBES
        return seconds(read)

    @peer("highdicom")
    def highdicom(self) -> float:
        import highdicom

        def read() -> np.ndarray:
            return highdicom.seg.segread(self.seg).get_volume().array

        assert read().shape[-1] == inputs.TUBES
        return seconds(read)


class Measure(OnSegments):
    name, title = "measure", "Write the table of measurements"

    def written(self, figures: Figures) -> Figures:
        assert len((self.scratch / "table.csv").read_text().splitlines()) == inputs.TUBES + 1
        return figures

    def window(self) -> Figures:
        ui = self.opened()
        write = partial(ui.space.commands.exchange.measurements, self.scratch / "table.csv")
        return self.written(ui.until_said("Wrote", write))

    def command(self) -> Figures:
        return self.written(cli("report", self.fresh(), "--reader", READER, "--out", self.scratch / "table.csv"))

    @peer("SimpleITK's sizes and Feret diameters, on the crops", "window")
    def simpleitk(self) -> float:
        import SimpleITK

        (shapes := SimpleITK.LabelShapeStatisticsImageFilter()).ComputeFeretDiameterOn()
        crops = [SimpleITK.GetImageFromArray(one.view(np.uint8)) for tube in tubes(self.size) for one in tube.crop]
        return seconds(lambda: [shapes.Execute(one) for one in crops])


class Agreement(OnSegments):
    name, title = "agreement", "Compare two readers' outlines"

    def window(self) -> Figures:
        return self.compared(f"reader:{OTHER}")

    def command(self) -> Figures:
        figures, line = self.printed("score", self.fresh(), "--truth", READER, "--predicted", OTHER)
        assert 0.9 < line["dice"] < 1
        return figures

    @peer("SimpleITK's Dice and Hausdorff, on the crops", "window")
    def simpleitk(self) -> float:
        import SimpleITK

        from cystviewer.core.segment import around

        def compare(*pair: Any) -> None:
            extent = around(one.extent for one in pair)
            pictures = [SimpleITK.GetImageFromArray(one.read(extent).view(np.uint8)) for one in pair]
            SimpleITK.LabelOverlapMeasuresImageFilter().Execute(*pictures)
            SimpleITK.HausdorffDistanceImageFilter().Execute(*pictures)

        return sum(map(partial(seconds, compare), tubes(self.size), tubes(self.size, OTHER)))
