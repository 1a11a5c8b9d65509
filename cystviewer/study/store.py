"""Reading and writing the files of one annotations folder, without ever losing or overwriting work."""

import functools
import hashlib
import itertools
import json
import os
import re
import shutil
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from cystviewer.core import FileError
from cystviewer.core.errors import blaming
from cystviewer.formats.atomic import write_atomically
from cystviewer.study.piece_files import PieceFiles
from cystviewer.study.pieces import Packed
from cystviewer.study.records import FORMAT, File, ModelFile, merged, piece_names

LOCK_SECONDS = 3


@dataclass(eq=False, slots=True)
class Document(Generic[File]):
    store: "Store"
    name: str
    """Its path in the store, without `.json`."""
    value: File
    stored: File
    """What the disk held when it was last read or written."""


def file_name(text: str, distinct_by: str | None = None) -> str:
    """Readable, legal on every system, and distinct for texts that differ in more than letter case."""
    plain = unicodedata.normalize("NFC", text).casefold()
    digest = hashlib.sha256((distinct_by or plain).encode(errors="replace")).hexdigest()[:12]
    return f"{re.sub(r'[^a-z0-9]+', '-', plain)[-40:].strip('-')}_{digest}"


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def to_json(value: object, kind: Any, indent: int | None = None) -> bytes:
    """NumPy's numbers, which models put into measurements, become plain ones."""
    return _adapter(kind).dump_json(value, indent=indent, fallback=lambda number: number.tolist())


def _read(path: Path, kind: Any) -> Any:
    """None if there is no such file."""
    with blaming(path, "cannot be read"):
        try:
            content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        except (FileNotFoundError, NotADirectoryError):
            return None
    with blaming(path, "is damaged, and was left as it is"):
        try:
            value = _adapter(kind).validate_json(content)
            version = getattr(value, "format", FORMAT)
        except ValidationError as error:
            if (version := json.loads(content).get("format", FORMAT)) <= FORMAT:
                raise ValueError(error.errors()[0]["msg"]) from error
        if version > FORMAT:
            raise NewerFile(path, "is from a newer CystViewer, and was left as it is; update to see its content")
    return value


class NewerFile(FileError):
    """Not damaged, so its backup is no older version to fall back on."""


@dataclass
class Store:
    """What `folder` cannot take goes to `spare`, with the version that it was based on, until it can."""

    images: Path
    """The folder of images that it is for."""
    folder: Path
    spare: Path
    report: Callable[[FileError], None]
    pieces: PieceFiles = field(default_factory=PieceFiles)

    def piece(self, document: Document[Any], name: str) -> Packed:
        return self.pieces.get((self.folder, self.spare), document.name, name)

    def load(self, pattern: str, kind: type[File]) -> Iterator[tuple[Document[File], bool]]:
        """Each document, and whether it waits in the spare folder. One that replaced another comes after it."""
        saved, waiting = (
            {path.relative_to(place).as_posix()[:-5] for path in place.glob(f"{pattern}.json")}
            for place in (self.folder, self.spare)
        )
        for name in sorted(saved | waiting, key=lambda name: (len(name), name)):
            value = self._load_saved(name, kind) if name in saved else None
            if name in waiting:
                try:
                    value = self._with_spare(name, kind, value)[1]
                except FileError as error:
                    self.report(error)
            if value is not None:
                yield Document(self, name, value, value), name in waiting

    def _load_saved(self, name: str, kind: type[File]) -> File | None:
        try:
            return _read(self.folder / f"{name}.json", kind)
        except FileError as error:
            backup = None
            with suppress(FileError):
                backup = None if isinstance(error, NewerFile) else _read(self.folder / f"{name}.bak", kind)
            self.report(FileError(error.path, f"{error.cause}; its last whole save was opened") if backup else error)
            return backup

    def _with_spare(self, name: str, kind: type[File], saved: File | None) -> tuple[File | None, File | None]:
        """The version that the spare copy is based on, and the saved one with that copy's changes."""
        if (spare := _read(self.spare / f"{name}.json", tuple[kind, kind])) is None:  # type: ignore[valid-type]
            return saved, saved
        return (spare[0], spare[1]) if saved is None else (saved, merged(spare[0], spare[1], saved))

    def save(self, document: Document[File], value: File) -> File:
        """Write `value`, merged with what another window has written meanwhile, and return that."""
        self._check_writable()
        with self._lock(self.folder, document):
            kind = type(value)
            for attempt in itertools.count(2):
                try:
                    saved = _read(self.folder / f"{document.name}.json", kind)
                    current = self._with_spare(document.name, kind, saved)[1]
                    break
                except FileError:
                    if attempt > 20:
                        raise
                    document.name = f"{document.name.partition('+')[0]}+{attempt}"
            value = merged(document.stored, value, current or document.stored)
            precious = kind is not ModelFile
            named, earlier = piece_names(value), piece_names(saved)
            self.pieces.write((self.folder, self.spare), document.name, named - earlier, precious)
            content = to_json(value, kind, 1 if precious and not named else None)
            write_atomically(self.folder / f"{document.name}.json", content, durable=precious)
            with suppress(OSError):
                (self.spare / f"{document.name}.json").unlink()
            if precious:
                with suppress(FileError):
                    write_atomically(self.folder / f"{document.name}.bak", content, durable=False)
            else:
                self.pieces.delete(self.folder, document.name, earlier - named)
        return value

    def save_spare(self, document: Document[File], value: File) -> File:
        kind, saved = type(value), None
        with self._lock(self.spare, document):
            with suppress(FileError):
                saved = _read(self.folder / f"{document.name}.json", kind)
            base, current = self._with_spare(document.name, kind, saved)
            value = merged(document.stored, value, current or document.stored)
            self.pieces.write((self.spare, self.folder), document.name, piece_names(value) - piece_names(current))
            content = to_json((base or document.stored, value), tuple[kind, kind])  # type: ignore[valid-type]
            write_atomically(self.spare / f"{document.name}.json", content)
        return value

    def sweep(self, document: Document[Any]) -> None:
        """Delete the pieces of this program's earlier strokes, once they can no longer be undone."""
        with suppress(FileError), self._lock(self.folder, document):
            saved = _read(self.folder / f"{document.name}.json", type(document.value))
            self.pieces.sweep(document.name, piece_names(saved) | piece_names(document.value))

    def _check_writable(self) -> None:
        """A share that has vanished must not be made anew on the local disk, nor a read-only folder used by root."""
        with blaming(self.images, "cannot be reached"):
            mode = self.images.stat().st_mode
        if os.name == "posix" and not mode & 0o222 and self.folder.parent == self.images:
            raise FileError(self.images, "is read-only")

    @contextmanager
    def _lock(self, place: Path, document: Document[File]) -> Iterator[None]:
        """One lock for each author's folder, so readers do not wait for each other."""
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
        found = [place / name for place in (self.folder, self.spare) if (place / name).is_file()]
        return max(found, key=lambda path: path.stat().st_mtime_ns, default=None)

    def move_spare(self, folder: Path) -> None:
        with blaming(folder, "cannot be written"):
            if self.spare.is_dir() and self.spare != folder:
                shutil.copytree(self.spare, folder, dirs_exist_ok=True)
                shutil.rmtree(self.spare, ignore_errors=True)
        self.spare = folder
