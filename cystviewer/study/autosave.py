"""Getting every change onto a disk."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from cystviewer.core import FileError
from cystviewer.study.records import File, merged
from cystviewer.study.store import Document

MOST_FAILURES = 3
"""In one attempt. A file that cannot be saved must not hold up the rest, nor a full disk be tried for each of them."""


class Autosave:
    """Saves each change at once: in the caller's thread, or in its own after `work_in_background`."""

    def __init__(self) -> None:
        self.unsaved = OrderedDict[Document[Any], None]()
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
            foreign, failed = False, set[Document[Any]]()
            while len(failed) < MOST_FAILURES and (document := self._next(failed)):
                try:
                    foreign |= self._save(document)
                except FileError as error:
                    self.error = error
                    failed.add(document)
            self.failed = bool(failed)
            if not (failed or self.waiting):
                self.error = None
        self._on_saved(foreign)
        return not failed

    def _next(self, failed: set[Document[Any]]) -> Document[Any] | None:
        """Each in turn, but a reader's work before a scan's, of which a slow disk can have a long queue."""
        with self._values:
            first = next((one for one in self.unsaved if one.precious and one not in failed), None)
            if document := first or next((one for one in self.unsaved if one not in failed), None):
                self.unsaved.move_to_end(document)
            return document

    def take_in(self, document: Document[Any]) -> bool:
        """Save it though it has not changed, which brings in what other windows have."""
        with self._values:
            self.unsaved[document] = None
        return self.flush()

    def retry(self) -> bool:
        """Also move what is waiting into the study's own folder, if that now takes it."""
        for document in list(self.waiting):
            if not self.take_in(document) or document in self.waiting:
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

    def is_busy_with(self, document: object) -> bool:
        return document in self.unsaved or document in self.waiting

    def close(self) -> bool:
        if worker := self._worker:
            self._worker, self._on_saved = None, lambda _: None
            worker.shutdown()
        return self.flush()
