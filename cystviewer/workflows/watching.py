"""Noticing the pictures that a camera saves into a folder, once they are whole."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path

from cystviewer.core import FileError
from cystviewer.core.errors import blaming
from cystviewer.formats.images import refs_in
from cystviewer.formats.references import PICTURE_SUFFIXES, ImageRef
from cystviewer.formats.walking import files_below

POLL_SECONDS, QUIET_SECONDS, GIVE_UP_SECONDS = 1.0, 1.5, 120
State = tuple[int, int]


class Watcher:
    """It polls, because a network share sends no notice of a change."""

    def __init__(
        self, folder: Path, known: Iterable[ImageRef] = (), clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._folder, self._clock = folder, clock
        self._known = {ref.path for ref in known}
        self._given: dict[Path, State] | None = None
        self._waiting: dict[Path, tuple[State, float]] = {}
        self._unreadable: dict[Path, State] = {}

    def poll(self) -> list[ImageRef]:
        """Those that are new or were written anew. One that stays unreadable is given in the end, to show its error."""
        states, now, found = {}, self._clock(), []
        for path in files_below(self._folder, lambda _: None):
            if path.suffix.lower() in PICTURE_SUFFIXES and (state := _state(path)):
                states[path] = state
        if self._given is None:
            self._given = {path: state for path, state in states.items() if path in self._known}
        self._waiting = {
            path: earlier if (earlier := self._waiting.get(path)) and earlier[0] == state else (state, now)
            for path, state in states.items()
            if self._given.get(path) != state
        }
        for path, (state, since) in self._waiting.items():
            given_up = now - since > GIVE_UP_SECONDS
            if now - since < QUIET_SECONDS or (self._unreadable.get(path) == state and not given_up):
                continue
            if given_up or _is_whole(path, state):
                self._given[path] = state
                found += refs_in(path)
            else:
                self._unreadable[path] = state
        return found


def _state(path: Path) -> State | None:
    try:
        return ImageRef(path).state()
    except FileError:
        return None


def _is_whole(path: Path, state: State) -> bool:
    """A writer can pause, so the file must decode too. One that claims its size first ends in zeros meanwhile."""
    try:
        if _ends_in_zeros(path):
            return False
        for image in (ref.open() for ref in refs_in(path)):
            if not image.is_slide:
                image.read(image.shape[0] - 1)
    except FileError:
        return False
    return _state(path) == state


def _ends_in_zeros(path: Path) -> bool:
    with blaming(path, "cannot be read"), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1024))
        return not any(file.read())
