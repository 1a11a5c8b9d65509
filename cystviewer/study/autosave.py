"""Getting every change onto a disk."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from cystviewer.core import FileError
from cystviewer.study.records import File, merged
from cystviewer.study.store import Document


class Autosave:
    """Saves each change at once: in the caller's thread, or in its own after `work_in_background`."""

    def __init__(self) -> None:
        self.unsaved: dict[Document[Any], None] = {}
        self.waiting: dict[Document[Any], None] = {}
        """Safe in a spare folder, and still to reach the study's own."""
        self.failed = False
        """Whether the last attempt left something unsaved."""
        self.error: FileError | None = None
        """Why that is, or else why something is waiting."""
        self._values, self._disk = threading.RLock(), threading.Lock()
        self._worker: ThreadPoolExecutor | None = None
        self._on_saved: Callable[[bool], None] = lambda _: None

    def work_in_background(self, on_saved: Callable[[bool], None]) -> None:
        """`on_saved` is called from another thread, with True if another window's edits came in."""
        self._worker, self._on_saved = ThreadPoolExecutor(1, "autosave"), on_saved

    def change(self, document: Document[File], edit: Callable[[File], File]) -> tuple[File, File]:
        """Apply the edit, and return the value before and after. Without a worker, a failed save is raised."""
        with self._values:
            before, after = document.value, edit(document.value)
            if after == before:
                return before, after
            document.value, self.unsaved[document] = after, None
        if self._worker:
            self._worker.submit(self.flush)
        elif not self.flush() and self.error:
            raise self.error
        return before, after

    def flush(self) -> bool:
        """Save what is unsaved, and say whether all is now on a disk."""
        with self._disk:
            foreign, saved = False, True
            while saved and self.unsaved:
                with self._values:
                    document = next(iter(self.unsaved))
                try:
                    foreign |= self._save(document)
                except FileError as error:
                    self.error, saved = error, False
            self.failed = not saved
            if saved and not self.waiting:
                self.error = None
        self._on_saved(foreign)
        return saved

    def retry(self) -> bool:
        """Also move what is waiting into the study's own folder, if that now takes it."""
        for document in list(self.waiting):
            with self._values:
                self.unsaved[document] = None
            if not self.flush() or document in self.waiting:
                break
        return self.flush()

    def _save(self, document: Document[File]) -> bool:
        mine = document.value
        try:
            written = document.store.save(document, mine)
            self.waiting.pop(document, None)
        except FileError as error:
            written = document.store.save_spare(document, mine)
            self.waiting[document], self.error = None, error
        with self._values:
            if document.value is mine:
                del self.unsaved[document]
            document.value, document.stored = merged(mine, document.value, written), written
        return written != mine

    def close(self) -> bool:
        if worker := self._worker:
            self._worker, self._on_saved = None, lambda _: None
            worker.shutdown()
        return self.flush()
