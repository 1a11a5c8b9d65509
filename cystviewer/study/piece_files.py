"""The files of a store's mask pieces. Each is written before the file that names it."""

import os
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from cachetools import LRUCache

from cystviewer.core import FileError
from cystviewer.core.errors import blaming
from cystviewer.formats.atomic import write_atomically
from cystviewer.study.pieces import Packed

CACHE_BYTES = 256 * 2**20


def _lineage(document: str) -> str:
    """A file that continues a damaged one shares its pieces."""
    return document.partition("+")[0]


def _path(place: Path, document: str, name: str) -> Path:
    author, _, image = _lineage(document).rpartition("/images/")
    return place / author / "masks" / image / f"{Path(name).name}.npz"


class PieceFiles:
    """`document` is always the name of the file that the pieces belong to."""

    def __init__(self) -> None:
        self._unwritten: dict[tuple[str, str], Packed] = {}
        self._cache: LRUCache[str, Packed] = LRUCache(CACHE_BYTES, lambda piece: piece.bits.nbytes + 500)
        self._written: dict[str, dict[Path, str]] = {}
        self._lock = threading.Lock()

    def add(self, document: str, piece: Packed) -> str:
        self._unwritten[_lineage(document), piece.name] = piece
        return piece.name

    def get(self, places: Sequence[Path], document: str, name: str) -> Packed:
        with self._lock:
            piece = self._unwritten.get((_lineage(document), name)) or self._cache.get(name)
        if piece is None:
            paths = [_path(place, document, name) for place in places]
            with blaming(path := next(filter(os.path.isfile, paths), paths[0]), "a mask cannot be read"):
                if (piece := Packed.from_bytes(path.read_bytes())).name != name:
                    raise ValueError("its content is not the one that it is named after")
            self._remember(name, piece)
        return piece

    def _remember(self, name: str, piece: Packed) -> None:
        with self._lock, suppress(ValueError):  # one that is larger than the cache is read each time
            self._cache[name] = piece

    def write(
        self, places: Sequence[Path], document: str, names: frozenset[str], there: frozenset[str], durable: bool = True
    ) -> None:
        """Into the first place: those that were made anew, and from the other places those that are not `there`."""
        for name in names:
            fresh = self._unwritten.get(key := (_lineage(document), name))
            if name in there and not fresh:
                continue
            existed = (path := _path(places[0], document, name)).is_file()
            try:
                piece = fresh or self.get(places, document, name)
            except FileError:  # an older one on a share that is away, which must not hold up the new ones
                continue
            if fresh or not existed:
                write_atomically(path, piece.to_bytes(), durable=durable)
            if not existed:
                self._written.setdefault(_lineage(document), {})[path] = name
            self._remember(name, piece)
            self._unwritten.pop(key, None)

    def delete(self, place: Path, document: str, names: Iterable[str]) -> None:
        for name in names:
            with suppress(OSError):
                _path(place, document, name).unlink()

    def has_written(self, document: str) -> bool:
        return _lineage(document) in self._written

    def sweep(self, document: str, named: frozenset[str]) -> None:
        """Delete what this program wrote and no longer names. Another window may still be showing older pieces."""
        for path, name in self._written.pop(_lineage(document), {}).items():
            if name not in named:
                with suppress(OSError):
                    path.unlink()
