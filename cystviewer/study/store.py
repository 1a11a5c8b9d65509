"""Reading and writing the files of one annotations folder, without ever losing or overwriting work."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic

from filelock import FileLock

from cystviewer.core import FileError
from cystviewer.core.errors import blaming
from cystviewer.formats.atomic import write_atomically
from cystviewer.study.piece_files import PieceFiles
from cystviewer.study.pieces import Packed
from cystviewer.study.record_files import Damaged, Unusable, read_record, to_json
from cystviewer.study.records import File, ModelFile, merged, piece_names

LOCK_SECONDS = 3


@dataclass(eq=False, slots=True)
class Document(Generic[File]):
    store: "Store"
    name: str
    """Its path in the store, without `.json`."""
    value: File
    stored: File
    """What the disk held when it was last read or written."""

    @property
    def precious(self) -> bool:
        """A model's run can be made again."""
        return not isinstance(self.value, ModelFile)

    @property
    def path(self) -> Path:
        return self.store.find(f"{self.name}.json") or self.store.folder / f"{self.name}.json"

    def precedence(self) -> tuple[int, int]:
        """Of two files on one thing, the one that continues the other counts, and else the later one."""
        turn = re.search(r"\+(\d+)$", self.name)
        return int(turn[1]) if turn else 1, _modified(self.path)


def file_name(text: str, distinct_by: str | None = None) -> str:
    """Readable, legal on every system, and distinct for texts that differ in more than letter case."""
    plain = unicodedata.normalize("NFC", text).casefold()
    digest = hashlib.sha256((distinct_by or plain).encode(errors="replace")).hexdigest()[:12]
    return f"{re.sub(r'[^a-z0-9]+', '-', plain)[-40:].strip('-')}_{digest}"


def _modified(path: Path) -> int:
    """Or -1 where it cannot be reached."""
    with suppress(OSError):
        return path.stat().st_mtime_ns
    return -1


def _is_filled(folder: Path) -> bool:
    with os.scandir(folder) as names:
        return any(names)


@dataclass
class Store:
    """What `folder` cannot take goes to `spare`, with the version that it was based on, until it can."""

    images: Path
    """The folder of images that it is for."""
    folder: Path
    spare: Path
    report: Callable[[FileError], None]
    pieces: PieceFiles = field(default_factory=PieceFiles)

    def __post_init__(self) -> None:
        above = [self.images] if self.folder.parent == self.images else [self.folder, *self.folder.parents]
        self._anchor, self._was_filled = next((one for one in above if _modified(one) >= 0), above[-1]), False
        with suppress(FileError):
            self._check_writable()

    def piece(self, document: Document[Any], name: str) -> Packed:
        return self.pieces.get((self.folder, self.spare), document.name, name)

    def load(self, pattern: str, kind: type[File]) -> Iterator[tuple[Document[File], bool]]:
        """Each document, and whether it waits in the spare folder. One that replaced another comes after it."""
        saved, waiting = self._names(self.folder, pattern), self._names(self.spare, pattern)
        for name in sorted(saved | waiting, key=lambda name: (len(name), name)):
            value = self._load_saved(name, kind) if name in saved else None
            if name in waiting:
                try:
                    value = _with_spare(value, self._read_spare(name, kind))
                except FileError as error:
                    self.report(error)
            if value is not None:
                yield Document(self, name, value, value), name in waiting

    def _names(self, place: Path, pattern: str) -> set[str]:
        """On a share or a stick, macOS puts a `._` file beside each."""
        with blaming(place, "cannot be read"):
            files = [path for path in place.glob(f"{pattern}.json") if not path.name.startswith(".")]
        return {path.relative_to(place).as_posix()[:-5] for path in files}

    def _load_saved(self, name: str, kind: type[File]) -> File | None:
        try:
            return self._read_saved(name, kind)
        except FileError as error:
            backup = None
            if isinstance(error, Damaged) or not isinstance(error, Unusable):
                with suppress(FileError):
                    backup = read_record(self.folder / f"{name}.bak", kind)
            self.report(FileError(error.path, f"{error.cause}; its last whole save was opened") if backup else error)
            return backup

    def _read_saved(self, name: str, kind: type[File]) -> File | None:
        return read_record(self.folder / f"{name}.json", kind)

    def _read_spare(self, name: str, kind: type[File]) -> tuple[File, File] | None:
        """The version that the spare copy is based on, and that copy."""
        return read_record(self.spare / f"{name}.json", tuple[kind, kind])  # type: ignore[valid-type]

    def _read_both(self, document: Document[File]) -> tuple[File | None, tuple[File, File] | None]:
        """The document moves on to the next name while a file of its name is damaged or newer."""
        kind, turn = type(document.value), 1
        while True:
            with suppress(Unusable):
                return self._read_saved(document.name, kind), self._read_spare(document.name, kind)
            turn += 1
            document.name = f"{document.name.partition('+')[0]}+{turn}"

    def has_changed(self, document: Document[File]) -> bool:
        """Another window has saved it since."""
        with suppress(FileError):
            return self._read_saved(document.name, type(document.value)) not in (None, document.stored)
        return False

    def save(self, document: Document[File], value: File) -> File:
        """Write `value`, merged with what another window has written meanwhile, and return that."""
        with self._lock(self.folder, document):
            saved, spare = self._read_both(document)
            current = _with_spare(saved, spare)
            if spare and current:
                # In a step of its own: a spare copy that outlived a later edit would undo that edit.
                self._write(document, current, saved)
                self._drop_spare(document, spare)
            value = merged(document.stored, value, current or document.stored)
            if not spare or value != current:
                self._write(document, value, current)
        return value

    def _write(self, document: Document[File], value: File, earlier: File | None) -> None:
        named, there, precious = piece_names(value), piece_names(earlier), document.precious
        self.pieces.write((self.folder, self.spare), document.name, named, there, precious)
        content = to_json(value, type(value), 1 if precious and not named else None)
        write_atomically(self.folder / f"{document.name}.json", content, durable=precious)
        if precious:
            with suppress(FileError):
                write_atomically(self.folder / f"{document.name}.bak", content, durable=False)
        else:
            self.pieces.delete(self.folder, document.name, there - named)

    def _drop_spare(self, document: Document[File], spare: tuple[File, File]) -> None:
        with suppress(FileError), self._lock(self.spare, document):
            if self._read_spare(document.name, type(document.value)) == spare:  # else another window has added to it
                (self.spare / f"{document.name}.json").unlink()

    def save_spare(self, document: Document[File], value: File) -> File:
        kind, saved = type(value), None
        with self._lock(self.spare, document):
            with suppress(FileError):
                saved = self._read_saved(document.name, kind)
            spare = self._read_spare(document.name, kind)
            current = _with_spare(saved, spare)
            base = saved or (spare[0] if spare else document.stored)
            value = merged(document.stored, value, current or document.stored)
            self.pieces.write((self.spare, self.folder), document.name, piece_names(value), piece_names(current))
            content = to_json((base, value), tuple[kind, kind])  # type: ignore[valid-type]
            write_atomically(self.spare / f"{document.name}.json", content)
        return value

    def sweep(self, document: Document[Any]) -> None:
        """Delete the pieces of this program's earlier strokes, once they can no longer be undone."""
        kind = type(document.value)
        with suppress(FileError), self._lock(self.folder, document):
            saved = self._read_saved(document.name, kind)
            files = saved, document.value, *(self._read_spare(document.name, kind) or ())
            self.pieces.sweep(document.name, frozenset().union(*map(piece_names, files)))

    def _check_writable(self) -> None:
        """A share that has vanished must not be made anew on the local disk, nor a read-only folder used by root."""
        with blaming(self._anchor, "cannot be reached"):
            mode, filled = self._anchor.stat().st_mode, _is_filled(self._anchor)
        if self._was_filled and not filled:  # the folder that it was mounted on
            raise FileError(self._anchor, "cannot be reached (it has become empty)")
        self._was_filled = filled
        if os.name == "posix" and not mode & 0o222:
            raise FileError(self._anchor, "is read-only")

    @contextmanager
    def _lock(self, place: Path, document: Document[File]) -> Iterator[None]:
        """One lock for each author's folder, so readers do not wait for each other."""
        if place == self.folder:
            self._check_writable()
        folder = (place / document.name).parent
        with blaming(folder, "cannot be written"):
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / ".lock", timeout=LOCK_SECONDS):
                yield

    def put(self, name: str, content: bytes) -> None:
        """Store a cached picture, which is never merged."""
        try:
            self._check_writable()
            write_atomically(self.folder / name, content, durable=False)
        except FileError:
            write_atomically(self.spare / name, content, durable=False)

    def find(self, name: str) -> Path | None:
        latest = max((self.folder / name, self.spare / name), key=_modified)
        return latest if _modified(latest) >= 0 else None

    def move_spare(self, folder: Path) -> None:
        """The old one stays, as a copy. Of a file that is in both, the later counts."""
        with blaming(folder, "cannot be written"):
            for old in filter(Path.is_file, self.spare.rglob("[!.]*")):
                if _modified(old) > _modified(new := folder / old.relative_to(self.spare)):
                    write_atomically(new, old.read_bytes())
        self.spare = folder


def _with_spare(saved: File | None, spare: tuple[File, File] | None) -> File | None:
    """The saved version with the spare copy's changes."""
    if not spare:
        return saved
    return merged(*spare, saved) if saved else spare[1]
