"""What one window has open: the study, the reader, the image on screen and the selected box."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from qtpy.QtCore import QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QApplication

from cystviewer.core import Cancelled, CystViewerError, FileError
from cystviewer.formats.references import ImageRef
from cystviewer.models import Context
from cystviewer.models.loaded import LoadedModel
from cystviewer.study.entry import Entry
from cystviewer.study.preferences import Preferences
from cystviewer.study.records import Mark
from cystviewer.study.review import Review, Suggestion
from cystviewer.study.slides import summarise
from cystviewer.study.study import Study
from cystviewer.ui.loading import Loader, Shown
from cystviewer.ui.workers import Task, Throttle, Worker

Item = Mark | Suggestion
RETRY_MS, STUCK_MS = 10_000, 2000
REFRESH_MS = 400
CHANGE_SECONDS = 0.25
"""About how long another image takes to read and draw."""
MOST_SKIPPED = 5
"""A study opens on an image that can be read, since that chooses its model. A lost share must not be tried whole."""
PAINT_MS = 60
"""Reading ahead waits this long, so that it does not slow the drawing of the image just shown."""


class Session(QObject):
    study_changed = Signal()
    files_changed = Signal(list)
    """With the entries whose files are new, were written again or have come back."""
    unreadable = Signal(object, object)
    """With an entry and its error."""
    entry_changed = Signal()
    """Another image was asked for. `shown_changed` follows once it is read."""
    shown_changed = Signal()
    work_changed = Signal(list)
    """With the entries whose boxes, suggestions or state changed."""
    selection_changed = Signal()
    saving_changed = Signal()
    said = Signal(str, bool)
    frames_arrived = Signal(object)
    flushing = Signal()
    """What is still being typed must be recorded now."""
    _edited = Signal(list)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.reader: str | None = None
        self.review: Review | None = None
        self.entry: Entry | None = None
        self.shown: Shown | None = None
        self.selected: tuple[Entry, Item] | None = None
        self.label = "object"
        """What a new box is called."""
        self.model = ""
        """The name of the chosen model, whose threshold, pictures and masks are shown."""
        self.models: Callable[[], list[LoadedModel]] = list
        """All that can be chosen."""
        self.watching = False
        self.device = ""
        """Where it last ran."""
        self.listed: set[Entry] = set()
        """The entries that the worklist's filter lets through."""
        self.order: list[Entry] = []
        """All entries, as the worklist has sorted them."""
        self.by_slide = True
        """Whether that order goes slide by slide, each to be signed at its end."""
        self.scan_began_on: Entry | None = None
        self.offered: list[Suggestion] = []
        """The slide's suggestions as the gallery last showed them. A running scan may have found more."""
        self.problems: list[str] = []
        self.unfinished: Callable[[], Entry | None] = lambda: None
        """An image with a proposed outline, which is not stored and would be lost."""
        self.tasks = [Task(self, name, self.say) for name in ("model", "files", "masks", "prompts")]
        self.model_task, self.file_task, self.mask_task, self.prompt_task = self.tasks
        self.training_task = Task(self, "training", self.say)
        self.stuck = False
        """A save of the reader's work has neither ended nor failed for a while, as on a share that hangs."""
        self._pending: dict[object, object] = {}
        self._loader, self._disk = Loader(self), Worker(self, "disk")
        self._touched: dict[Entry, None] = {}
        self._offer, self._may_skip = False, 0
        self._refresh = Throttle(self, REFRESH_MS, self._announce_touched)
        self._look_ahead = QTimer(self, singleShot=True, interval=PAINT_MS, timeout=self._read_ahead)
        QTimer(self, interval=RETRY_MS, timeout=self.retry_saving).start()
        QTimer(self, interval=STUCK_MS, timeout=self._check_stuck).start()
        self._edited.connect(self._changed)  # from the thread that edits masks, too
        self._loader.said.connect(self.say)
        self._loader.frames_arrived.connect(self._frames_arrived)

    @property
    def opened(self) -> Review:
        """For what is only offered while a study is open."""
        assert self.review
        return self.review

    def say(self, text: str, problem: bool = False) -> None:
        """A problem is also kept in a list that the user can open."""
        if problem and text not in self.problems:
            self.problems.append(text)
        self.said.emit(text, problem)

    def report(self, error: object) -> None:
        self.say(str(error), problem=True)

    def refuse(self, error: object) -> None:
        """For what the user asked and cannot have. It is not kept as a problem."""
        self.said.emit(str(error), True)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Show a refusal in place of raising it."""
        try:
            yield
        except CystViewerError as error:
            self.refuse(error)

    def open(self, path: Path, annotations: Path | None = None) -> None:
        def load(context: Context) -> Study:
            study = Study(path, annotations, neighbours=True, on_progress=context.progress)
            if not study.entries:
                raise study.found.nothing_found(path)
            for slide in study.slides:  # reads the fingerprints of signed slides, off the Qt thread
                context.progress(0)
                summarise(Review(study, self.reader or "?"), slide)
            return study

        self.file_task.start("Opening", load, self._adopt)

    def may_leave(self) -> bool:
        """If not, it shows the outline that still waits for a verdict."""
        if entry := self.unfinished():
            self.go(entry)
            self.refuse(f"First accept the proposed outline on {entry.title} with J, or reject it with K.")
        return not entry

    def _adopt(self, study: Study) -> None:
        if not self.may_leave():
            return
        if not self.save_now():
            self.say("Some work is not saved yet. Save it elsewhere before you open another study.", problem=True)
            return
        self.model_task.cancel()
        self.prompt_task.cancel()
        if self.review:
            self.review.study.close()
        study.autosave.work_in_background(partial(self._disk.post, self._saved))
        Preferences.remember("recent", study.path)
        self.problems.clear()
        self.say("")
        self._begin(study)
        self.retry_saving()

    def set_reader(self, name: str, remember: bool = True) -> None:
        if not self.may_leave():
            return
        self.save_now()
        self.reader = name.strip()
        if remember:
            Preferences.remember("readers", self.reader)
        if self.review and self.review.reader != self.reader:
            self._begin(self.review.study)
        self.saving_changed.emit()

    def _begin(self, study: Study) -> None:
        assert self.reader
        self.review, self.entry, self.shown, self.selected = Review(study, self.reader), None, None, None
        self.review.model = self.model
        self.review.on_change = self._edited.emit
        self._touched.clear()
        self.order = entries = list(study.entries.values())
        self.study_changed.emit()
        self.saving_changed.emit()
        entry = self._resume_at(self.review) or entries[0]
        best = next(iter(self.review.queue(entry.slide)), None)
        self.go(best.entry if best else entry, best)
        self._may_skip = 0 if self.shown else MOST_SKIPPED

    def add(self, refs: list[ImageRef]) -> list[Entry]:
        assert self.review
        entries = self.review.study.add(refs)
        self.order = list(self.review.study.entries.values())
        self.files_changed.emit(entries)
        if self.entry in entries:
            self.reload()
        elif self.entry and self.entry.error and entries:
            self.go(entries[0])
        self.touch(*entries)
        return entries

    @staticmethod
    def _resume_at(review: Review) -> Entry | None:
        """The first unreviewed field of a slide that is not signed."""
        unsigned = (fields for slide, fields in review.study.slides.items() if not summarise(review, slide).signature)
        return next((entry for fields in unsigned for entry in fields if review.state(entry) != "reviewed"), None)

    def go(self, entry: Entry, item: Item | None = None) -> None:
        """Show that image, with that box selected or else its best suggestion."""
        assert self.review
        moved, self.entry = entry is not self.entry, entry
        self.selected = (entry, item) if item else self._best_suggestion()
        if moved:
            self.flushing.emit()
            self.scan_began_on = None
            self.model_task.rest(CHANGE_SECONDS)
            self.entry_changed.emit()
            if self._loader.ahead and self._loader.ahead.entry is entry and not self.review.study.autosave.unsaved:
                self._show(self._loader.ahead)
        if moved or not self.shown:
            self.reload()
        self.selection_changed.emit()

    def select(self, item: Item | None) -> None:
        """A box of the image on screen."""
        self.selected = (self.shown.entry, item) if item and self.shown else None
        self.selection_changed.emit()

    def _best_suggestion(self) -> tuple[Entry, Item] | None:
        assert self.review and self.entry
        found = self.review.suggestions(self.entry)
        return (found[0].entry, found[0]) if found else None

    def neighbour(self, step: int) -> Entry | None:
        """The next or previous entry in the worklist, even if the filter now hides the present one."""
        if not (self.review and self.entry):
            return None
        entries = self.order[::step]
        return next((entry for entry in entries[entries.index(self.entry) + 1 :] if entry in self.listed), None)

    def reload(self) -> None:
        if self.review and self.entry:
            self._loader.load(self.review.study, self.entry, self._show, partial(self._unreadable, self.entry))

    def _show(self, shown: Shown | None) -> None:
        """What was read ahead shows at once, and again only if the file or its calibration has changed since."""
        if shown and shown.entry is self.entry and self.review and not shown.same_as(self.shown):
            self.shown, self._may_skip = shown, 0
            if not shown.image.is_slide:
                self.review.note_viewed(shown.entry)
            self.shown_changed.emit()
            self._report_problems()
            self.touch(shown.entry)
            self._look_ahead.start()
            self._loader.submit(partial(self.review.catch_up, shown.entry))
        if shown and self.shown and shown.entry is self.shown.entry:
            self._loader.read_rest(self.shown)

    def _frames_arrived(self, shown: Shown) -> None:
        if shown is self.shown and shown.stack:
            for error in list(shown.stack.errors.values())[:5]:
                self.report(error)
            self.frames_arrived.emit(shown)

    def _read_ahead(self) -> None:
        if self.review and (following := self.neighbour(1)):
            self._loader.read_ahead(self.review.study, following)

    def _unreadable(self, entry: Entry, error: CystViewerError) -> None:
        if isinstance(error, Cancelled):
            return
        entry.error = error.cause if isinstance(error, FileError) else str(error)
        self.unreadable.emit(entry, error)
        if entry is self.entry:
            self.shown = None
            self.shown_changed.emit()
            self.report(error)
            self._report_problems()
            self.touch(entry)
            if self._may_skip and (following := self.neighbour(1)):
                self._may_skip -= 1
                self.go(following)

    def _report_problems(self) -> None:
        while self.review and self.review.study.problems:
            self.report(self.review.study.problems.pop(0))

    def touch(self, *entries: Entry, offer: bool = False) -> None:
        """These have changed. The panels catch up a few times a second, however fast a scan goes.

        `offer` then selects the best suggestion, unless the reader has selected something.
        """
        self._touched |= dict.fromkeys(entries)
        self._offer |= offer
        self._refresh.ask()

    def _announce_touched(self) -> None:
        touched, self._touched = self._touched, {}
        if self.review and self.entry:
            self._changed(list(touched))
            if self._offer and not self.selected:
                self._offer_suggestion(self.review, self.entry)
        self._offer = False

    def _offer_suggestion(self, review: Review, entry: Entry) -> None:
        """On another field only while the reader just waits for the scan."""
        waiting = self.scan_began_on is entry and review.state(entry) == "to do"
        if waiting and QApplication.mouseButtons() == Qt.MouseButton.NoButton and (queue := review.queue(entry.slide)):
            self.scan_began_on = None
            self.go(queue[0].entry, queue[0])
        else:
            self.selected = self._best_suggestion()
            self.selection_changed.emit()

    def _changed(self, entries: list[Entry]) -> None:
        assert self.review
        entries = [entry for entry in entries if self.review.study.entries.get(entry.key) is entry]
        if self.selected:
            entry, item = self.selected
            if item not in self.review.items(entry):
                self.selected = None
        self.work_changed.emit(entries)
        self.saving_changed.emit()

    def refresh_all(self) -> None:
        if self.review:
            self._changed(list(self.review.study.entries.values()))

    def _saved(self, merged_in: bool) -> None:
        if merged_in:
            self.say("Another window edited this too, under your name. Both sets of changes are kept.")
            self.refresh_all()
        self.stuck, self._pending = False, {}
        self.saving_changed.emit()

    def _check_stuck(self) -> None:
        before, autosave = self._pending, self.review and self.review.study.autosave
        self._pending = {one: one.stored for one in list(autosave.unsaved) if one.precious} if autosave else {}
        stuck = any(before.get(document) is stored for document, stored in self._pending.items())
        if (stuck := bool(stuck and autosave and not autosave.failed)) != self.stuck:
            self.stuck = stuck
            self.saving_changed.emit()

    def retry_saving(self) -> None:
        autosave = self.review and self.review.study.autosave
        if autosave and (autosave.waiting or autosave.unsaved) and self._disk.idle:
            self._disk.submit(autosave.retry)

    def save_now(self) -> bool:
        """It says whether all is on a disk, and does not wait for one that hangs."""
        self.flushing.emit()
        if self.stuck:
            return False
        self.mask_task.wait()
        return self.review is None or self.review.study.autosave.flush()

    def close(self) -> None:
        self.mask_task.cancel()
        self.mask_task.wait()
        for timer in self.findChildren(QTimer):
            timer.stop()
        for worker in self.findChildren(Worker):
            worker.close()
        if self.review:
            self.review.study.close()
