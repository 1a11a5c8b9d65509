"""What goes into and out of a study: imports, exports and reports."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, QSize, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QListWidget, QListWidgetItem, QMenu, QWidget

from cystviewer.core.words import counted
from cystviewer.models import Context, Section
from cystviewer.models.loaded import LoadedModel
from cystviewer.study.entry import Entry
from cystviewer.study.outlining import Outlining
from cystviewer.study.records import now
from cystviewer.study.review import Review
from cystviewer.ui.dialogs import Choice, Form
from cystviewer.ui.pictures import icon
from cystviewer.ui.session import Session
from cystviewer.ui.widgets import label, show_sections
from cystviewer.workflows import batch, exporting, reporting
from cystviewer.workflows.cases import study_cases
from cystviewer.workflows.importing import Incoming, bring_in, prepare_import
from cystviewer.workflows.tally import Tally
from cystviewer.workflows.targets import check_target

_EXPORTS = {
    "seg": ("DICOM SEG", ""),
    "nifti": ("NIfTI", ""),
    "nrrd": ("NRRD for 3D Slicer", ""),
    "masks": ("PNG masks", ""),
    "nnunet": ("nnU-Net set", ""),
    "coco": ("COCO", ".json"),
    "yolo": ("YOLO", ""),
    "voc": ("Pascal VOC", ""),
    "crops": ("crops of objects and artefacts", ""),
    "csv": ("CSV", ".csv"),
}


class Exchange(QObject):
    def __init__(self, window: QWidget, session: Session, menu: QMenu) -> None:
        super().__init__(session)
        self._window, self._session = window, session
        imports, exports, reports = self.menus = [
            menu.addMenu(one) for one in ("Import", "Export reviewed images", "Report")
        ]
        imports.addAction("Masks for this image (SEG, RTSTRUCT, NIfTI, NRRD, PNG)…", self._choose_masks)
        imports.addAction(
            "A file for any images (also COCO, CSV, YOLO's data.yaml)…", partial(self._choose_import, False)
        )
        imports.addAction("A folder (also YOLO, Pascal VOC, labelme, nnU-Net)…", partial(self._choose_import, True))
        for name, (title, _) in _EXPORTS.items():
            exports.addAction(f"As {title}…", partial(self._choose_export, name))
        for title, suffix in (("page to print", ".html"), ("table (CSV)", ".csv")):
            reports.addAction(f"Slides signed today: {title}…", partial(self._choose_report, suffix, True))
            reports.addAction(f"All slides: {title}…", partial(self._choose_report, suffix, False))
        reports.addSeparator()
        for title, suffix in (("page to print", ".html"), ("table (CSV)", ".csv")):
            reports.addAction(f"My measurements and findings: {title}…", partial(self._choose_measurements, suffix))
        reports.addSeparator()
        for title, everyone in (("this patient", False), ("each patient", True)):
            reports.addAction(f"Staging of {title}…", partial(self._choose_staging, everyone))
        session.study_changed.connect(self._update)
        self._update()

    def _update(self) -> None:
        for menu in self.menus:
            menu.menuAction().setEnabled(bool(self._session.review))

    def _choose_masks(self) -> None:
        entry, start = self._session.entry, str(self._session.opened.study.root)
        if files := QFileDialog.getOpenFileNames(self._window, "Import masks for this image", start)[0]:
            self.import_files(list(map(Path, files)), entry)

    def _choose_import(self, folder: bool) -> None:
        start = str(self._session.opened.study.root.parent)
        if folder:
            path = QFileDialog.getExistingDirectory(self._window, "Import", start)
        else:
            path = QFileDialog.getOpenFileName(self._window, "Import", start)[0]
        if path:
            self.import_files([Path(path)])

    def import_files(self, paths: Sequence[Path], only: Entry | None = None) -> None:
        review = self._session.opened

        def prepared(incoming: Incoming) -> None:
            self._session.mask_task.submit(
                partial(bring_in, review, incoming), partial(self._tell, "Imported"), self._session.refuse
            )

        self._session.file_task.start(
            "Importing", partial(prepare_import, review.study, paths, only.key if only else None), prepared
        )

    def _tell(self, verb: str, tally: Tally) -> None:
        for problem in tally.problems:
            self._session.report(problem)
        if tally.images or not tally.problems:
            problems = [f"{counted(len(tally.problems), 'problem')}."] if tally.problems else []
            self._session.say(" ".join([f"{verb} {tally}.", *problems]))
        if tally.notes:
            text = "\n".join([f"{verb} {tally}.", *tally.notes])
            show_sections(self._window, verb, [Section("", text)]).resize(560, 240)

    def _choose_target(self, title: str, ending: str, suffix: str) -> Path | None:
        """A folder of DICOM is often named after its patient, so the proposed name leaves it out."""
        study = self._session.opened.study
        named = "" if any(entry.ref.series for entry in study.entries.values()) else f"{study.root.name} "
        proposed = study.root.parent / f"{named}{ending}{suffix}"
        name = QFileDialog.getSaveFileName(self._window, title, str(proposed), f"*{suffix}" if suffix else "")[0]
        return Path(name if name.lower().endswith(suffix) else name + suffix) if name else None

    def _choose_export(self, format_name: str) -> None:
        title, suffix = _EXPORTS[format_name]
        if out := self._choose_target(f"Export as {title}" + ("" if suffix else ": name a new folder"), title, suffix):
            self.export(format_name, out)

    def export(self, format_name: str, out: Path) -> None:
        """The outlined image on screen is what a reader most often means, so she is asked if it is not yet reviewed."""
        review, entry, task = self._session.opened, self._session.entry, self._session.file_task

        def write() -> None:
            task.start(
                "Exporting", partial(exporting.export, review, format_name, out), partial(self._tell, "Exported")
            )

        def previewed(pictures: list[tuple[str, np.ndarray]]) -> None:
            PreviewDialog(self._window, pictures, write) if pictures else write()

        def begin(mark: bool) -> None:
            with self._session.guarded():
                if mark and entry:
                    review.set_reviewed(entry)
                task.start("Preparing", partial(exporting.previews, review, format_name), previewed)

        self._session.save_now()
        if entry and review.state(entry) == "in progress" and Outlining(review, entry).outlines:
            text = f"Only reviewed images are exported, and {entry.title} is not marked so. Have you finished it?"
            Choice(self._window, "Export this image too?", text, "Mark it reviewed", "Leave it out", begin)
        else:
            begin(False)

    def _choose_report(self, suffix: str, today: bool) -> None:
        day = now().date()
        if out := self._choose_target("Save the report", f"results {day}", suffix):
            self.report(out, day if today else None)

    def _choose_measurements(self, suffix: str) -> None:
        if out := self._choose_target("Save the measurements", f"measurements {now().date()}", suffix):
            self.measurements(out)

    def _choose_staging(self, everyone: bool) -> None:
        if out := self._choose_target("Save the report", f"staging {now().date()}", ".html"):
            self.staging(out, None if everyone else self._session.entry)

    def choose_table(self, model: LoadedModel, settings: dict[str, Any]) -> None:
        if out := self._choose_target("Save the table", f"{model.plugin} {now().date()}", ".csv"):
            self.table(out, model, settings)

    def table(self, out: Path, model: LoadedModel, settings: dict[str, Any]) -> None:
        """Of this reader alone. The same name again goes on with a table that was cancelled."""
        review = self._session.opened

        def write(context: Context) -> tuple[int, list[str]]:
            check_target(review.study, out)
            rows, errors = 0, list[str]()
            for one in batch.tabulate(study_cases([review], model), model, settings, out, context, replacing=True):
                rows, errors = rows + len(one.rows), errors + one.errors
            return rows, errors

        def done(outcome: tuple[int, list[str]]) -> None:
            rows, errors = outcome
            for error in errors:
                self._session.report(error)
            self._session.say(f"Wrote {counted(rows, 'row')} to {out}." + f" {len(errors)} failed." * bool(errors))

        self._session.save_now()
        self._session.model_task.start("Measuring", write, done)

    def staging(self, out: Path, entry: Entry | None) -> None:
        self._session.save_now()
        self._write(out, partial(reporting.write_staging, self._session.opened, out, entry))

    def measurements(self, out: Path) -> None:
        """Of this reader alone, who may be blind to the others."""
        self._write(out, partial(reporting.write_measurements, [self._session.opened], out))

    def report(self, out: Path, day: date | None) -> None:
        """Of every reader's slides."""
        mine = self._session.opened

        def write(_: Context) -> str:
            return reporting.write_sheet(
                [Review(mine.study, name) for name in mine.study.readers or [mine.reader]], out, day
            )

        self._write(out, write)

    def _write(self, out: Path, work: Callable[[Context], str]) -> None:
        """A page opens in the browser, which prints it."""

        def done(what: str) -> None:
            self._session.say(f"Wrote {what} to {out}.")
            if out.suffix == ".html":
                QDesktopServices.openUrl(QUrl.fromLocalFile(str(out)))

        self._session.file_task.start("Writing the report", work, done)


class PreviewDialog(Form):
    def __init__(self, parent: QWidget, pictures: list[tuple[str, np.ndarray]], write: Callable[[], None]) -> None:
        super().__init__(parent, "Check for names", "No name shows: export")
        self._write, self.pictures = write, QListWidget(viewMode=QListWidget.ViewMode.IconMode)
        self.pictures.setMovement(QListWidget.Movement.Static)
        self.pictures.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.pictures.setIconSize(QSize(420, 420))
        for title, pixels in pictures:
            self.pictures.addItem(QListWidgetItem(icon(pixels), title))
        self.resize(940, 600)
        advice = (
            "These will be passed on as they show here. If one shows a name, cancel and take its reviewed mark away."
        )
        self.lay_out(label(advice, wrap=True), self.pictures)

    def apply(self) -> None:
        self._write()
