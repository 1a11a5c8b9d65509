"""Opening a study, and what goes into and out of one."""

from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path

from qtpy.QtCore import QObject, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QMenu, QWidget

from cystviewer.core import Box
from cystviewer.formats.images import SUFFIXES
from cystviewer.models import Context
from cystviewer.study.entry import Entry
from cystviewer.study.preferences import Preferences
from cystviewer.study.records import now
from cystviewer.study.review import Review, counted
from cystviewer.ui.session import Session
from cystviewer.workflows import demo, exporting
from cystviewer.workflows.importing import Tally, prepare_import

ANNOTATION_FILES = "Annotations (*.json *.csv *.tsv *.xml *.txt *.yaml *.yml)"
_EXPORTS = {"coco": ("COCO", ".json"), "yolo": ("YOLO", ""), "voc": ("Pascal VOC", ""), "csv": ("CSV", ".csv")}


class StudyActions(QObject):
    def __init__(self, window: QWidget, session: Session, ask_reader: Callable[..., object]) -> None:
        super().__init__(session)
        self._window, self._session, self._ask_reader = window, session, ask_reader
        self.menu = QMenu("&Study", window)
        self.menu.addAction("Open folder…", self.choose_folder)
        self.menu.addAction("Open image…", self._choose_image)
        self._recent = self.menu.addMenu("Open recent")
        self._recent.aboutToShow.connect(self._list_recent)
        self.menu.addAction("Open the demo", self.open_demo)
        self.menu.addSeparator()
        imports, exports = self.menu.addMenu("Import boxes"), self.menu.addMenu("Export reviewed boxes")
        imports.addAction("From a file (COCO, CSV, YOLO's data.yaml)…", partial(self._choose_import, False))
        imports.addAction("From a folder (YOLO, Pascal VOC, labelme)…", partial(self._choose_import, True))
        for name, (title, _) in _EXPORTS.items():
            exports.addAction(f"As {title}…", partial(self._choose_export, name))
        self.reports = self.menu.addMenu("Report")
        for title, suffix in (("page to print", ".html"), ("table (CSV)", ".csv")):
            self.reports.addAction(f"Slides signed today: {title}…", partial(self._choose_report, suffix, True))
            self.reports.addAction(f"All slides: {title}…", partial(self._choose_report, suffix, False))
        self._need_study = [menu.menuAction() for menu in (imports, exports, self.reports)]
        session.study_changed.connect(self._update)
        self._update()

    def _update(self) -> None:
        for action in self._need_study:
            action.setEnabled(bool(self._session.review))

    @property
    def _review(self) -> Review:
        assert self._session.review
        return self._session.review

    def _start(self) -> str:
        return str(self._session.review.study.root.parent if self._session.review else Path.home())

    def open(self, path: Path, annotations: Path | None = None) -> None:
        """Bench computers are shared, so the reader is asked for first."""
        if self._session.reader:
            self._session.open(path, annotations)
        else:
            self._ask_reader(partial(self._session.open, path, annotations))

    def choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, "Open a folder of images", self._start()):
            self.open(Path(folder))

    def _choose_image(self) -> None:
        kinds = f"Images ({' '.join(f'*{suffix}' for suffix in SUFFIXES)});;All files (*)"
        if file := QFileDialog.getOpenFileName(self._window, "Open an image", self._start(), kinds)[0]:
            self.open(Path(file))

    def _list_recent(self) -> None:
        self._recent.clear()
        for path in Preferences.load().recent[:10]:
            self._recent.addAction(str(path).replace("&", "&&"), partial(self.open, path))

    def open_demo(self) -> None:
        folder = demo.default_folder()
        title = "Making the demo (the window may pause while the model loads)"
        self._session.model_task.start(title, partial(demo.make_demo, folder), lambda _: self.open(folder))

    def _choose_import(self, folder: bool) -> None:
        if folder:
            path = QFileDialog.getExistingDirectory(self._window, "Import boxes", self._start())
        else:
            path = QFileDialog.getOpenFileName(self._window, "Import boxes", self._start(), ANNOTATION_FILES)[0]
        if path:
            self.import_boxes(Path(path))

    def import_boxes(self, path: Path) -> None:
        review = self._review

        def bring_in(prepared: tuple[dict[Entry, list[Box]], Tally]) -> None:
            with self._session.guarded():
                prepared[1].already = prepared[1].boxes - review.bring_in(prepared[0])
                self._tell("Imported", prepared[1])

        self._session.file_task.start("Importing", lambda _: prepare_import(review.study, path), bring_in)

    def _tell(self, verb: str, tally: Tally) -> None:
        for problem in tally.problems:
            self._session.report(problem)
        self._session.say(
            f"{verb} {tally}." + (f" {counted(len(tally.problems), 'problem')}." if tally.problems else "")
        )

    def _choose_target(self, title: str, ending: str, suffix: str) -> Path | None:
        proposed = Path(self._start(), f"{self._review.study.root.name} {ending}{suffix}")
        name = QFileDialog.getSaveFileName(self._window, title, str(proposed), f"*{suffix}" if suffix else "")[0]
        return Path(name if name.lower().endswith(suffix) else name + suffix) if name else None

    def _choose_export(self, format_name: str) -> None:
        title, suffix = _EXPORTS[format_name]
        if out := self._choose_target(f"Export as {title}" + ("" if suffix else ": name a new folder"), title, suffix):
            self.export(format_name, out)

    def export(self, format_name: str, out: Path) -> None:
        work = partial(exporting.export, self._review, format_name, out)
        self._session.file_task.start("Exporting", work, partial(self._tell, "Exported"))

    def _choose_report(self, suffix: str, today: bool) -> None:
        day = now().date()
        if out := self._choose_target("Save the report", f"results {day}", suffix):
            self.report(out, day if today else None)

    def report(self, out: Path, day: date | None) -> None:
        """Of every reader's slides. A page opens in the browser, which prints it."""
        mine = self._review

        def write(_: Context) -> int:
            return exporting.write_report(
                [Review(mine.study, name) for name in mine.study.readers or [mine.reader]], out, day
            )

        def done(slides: int) -> None:
            self._session.say(f"Wrote {counted(slides, 'slide')} to {out}.")
            if out.suffix == ".html":
                QDesktopServices.openUrl(QUrl.fromLocalFile(str(out)))

        self._session.file_task.start("Writing the report", write, done)

    def save_elsewhere(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, "Keep the work in this folder", str(Path.home())):
            with self._session.guarded():
                self._review.study.save_elsewhere(Path(folder))
