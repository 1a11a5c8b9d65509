"""The Study menu: opening one, and how its readers work."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtCore import QObject
from qtpy.QtWidgets import QFileDialog, QMenu, QWidget

from cystviewer.formats.references import SUFFIXES
from cystviewer.models import Context
from cystviewer.study.preferences import Preferences
from cystviewer.ui import warm_up
from cystviewer.ui.exchange import Exchange
from cystviewer.ui.session import Session
from cystviewer.ui.watch import Watch
from cystviewer.ui.widgets import caption
from cystviewer.workflows.consensus import consensus_reader, make_consensus
from cystviewer.workflows.tally import Tally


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
        self.watch = Watch(session, self._choose_watched, self.open)
        self.menu.addAction(self.watch.action)
        self.menu.addSeparator()
        self.exchange = Exchange(window, session, self.menu)
        self.menu.addSeparator()
        self.blind = self.menu.addAction("Read blind to models", self._toggle_blind)
        self.blind.setCheckable(True)
        self.consensus = self.menu.addAction("Make the readers' consensus, and adjudicate it", self._adjudicate)
        session.study_changed.connect(self._update)
        self._update()

    def _update(self) -> None:
        review = self._session.review
        for action in (self.blind, self.consensus):
            action.setEnabled(bool(review))
        self.blind.setChecked(bool(review and review.blind_to_models))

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

    def _choose_watched(self) -> Path | None:
        start = str(self._session.review.study.path if self._session.review else Path.home())
        folder = QFileDialog.getExistingDirectory(self._window, "The folder that the camera saves into", start)
        return Path(folder) if folder else None

    def _choose_image(self) -> None:
        """DICOM files often have no ending, so all files show at first."""
        kinds = f"All files (*);;Images ({' '.join(f'*{suffix}' for suffix in SUFFIXES)})"
        if file := QFileDialog.getOpenFileName(self._window, "Open an image", self._start(), kinds)[0]:
            self.open(Path(file))

    def _list_recent(self) -> None:
        self._recent.clear()
        for path in Preferences.load().recent[:10]:
            self._recent.addAction(caption(str(path)), partial(self.open, path))

    def open_demo(self) -> None:
        def make(context: Context) -> Path:
            from cystviewer.workflows import demo  # it loads pydicom, which the window's start does without

            demo.make_demo(folder := demo.default_folder(), context)
            return folder

        self._session.say(warm_up.NOTICE)
        self._session.model_task.start("Making the demo", make, self.open)

    def _toggle_blind(self) -> None:
        self._session.opened.set_blind_to_models(not self._session.opened.blind_to_models)
        self._update()
        self._session.refresh_all()

    def _adjudicate(self) -> None:
        review = self._session.opened

        def work(context: Context) -> Tally:
            review.study.read_others(review.reader)
            return make_consensus(review.study, review.reader, (), context)

        def done(tally: Tally) -> None:
            self._session.set_reader(consensus_reader(review.reader), remember=False)
            for problem in tally.problems:
                self._session.report(problem)
            self._session.say(
                "This is the majority. Correct it where the readers differ, and mark each image reviewed."
            )

        self._session.file_task.start("Making the consensus", work, done)

    def save_elsewhere(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, "Keep the work in this folder", str(Path.home())):
            with self._session.guarded():
                self._session.opened.study.save_elsewhere(Path(folder))
