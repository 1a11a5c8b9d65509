"""Listing the files below a folder, and finding one by a name that was typed."""

import os
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from natsort import natsort_keygen, ns

from cystviewer.core import FileError
from cystviewer.formats import limits

ANNOTATIONS_FOLDER = "cystviewer-annotations"
EXPORT_MARKER = ".cystviewer-export"
"""Marks a folder of exported copies, which are not further images of the study around them."""
_LITTER = (ANNOTATIONS_FOLDER, "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")

natural_order = natsort_keygen(alg=ns.IGNORECASE)
OnError = Callable[[FileError], None]
Parts = tuple[str, ...]


def warn(error: FileError) -> None:
    warnings.warn(str(error), stacklevel=2)


def files_below(root: Path, on_error: OnError = warn) -> Iterator[Path]:
    """Every file in natural order (2 before 10), without hidden files, litter, or a link that leads back or up."""
    seen, count = set(map(str, Path(os.path.realpath(root)).parents)), 0

    def unreadable(error: OSError) -> None:
        on_error(FileError(error.filename, f"cannot be listed ({error.strerror})"))

    for folder, folders, names in os.walk(root, onerror=unreadable, followlinks=True):
        real, depth = os.path.realpath(folder), len(Path(folder).parts) - len(root.parts)
        if depth > limits.NESTING:
            on_error(FileError(folder, f"is nested too deeply: over the limit of {limits.NESTING} folders"))
        if real in seen or (EXPORT_MARKER in names and depth) or depth > limits.NESTING:
            folders.clear()
            continue
        seen.add(real)
        if (count := count + len(names) + 1) > limits.FILES:
            raise FileError(root, f"holds over {limits.FILES:,} files; open one of its sub-folders")
        folders[:] = sorted((name for name in folders if name[0] != "." and name not in _LITTER), key=natural_order)
        yield from (Path(folder, name) for name in sorted(names, key=natural_order) if name[0] != ".")


def folded(name: str) -> str:
    """The same for names that Windows or macOS take for one."""
    return unicodedata.normalize("NFC", name).casefold()


def folded_parts(name: str) -> Parts:
    """A path from any system, for comparing and never for opening."""
    parts = [part for part in folded(name).replace("\\", "/").split("/") if part not in ("", ".", "..")]
    return tuple(parts[-2 * limits.NESTING :])


def find(folder: Path, name: str) -> Path:
    """The path that a name leads to from a folder, with either slash. Letter case counts only between two files."""
    typed = folder / name.replace("\\", "/")
    if os.path.exists(typed):  # noqa: PTH110 - Path's raises for a name that is too long
        return typed
    with suppress(OSError, ValueError, LookupError):
        path = Path(typed.anchor)
        for part in typed.parts[bool(typed.anchor) :]:
            (own,) = [part] if (path / part).exists() else _spellings(path, path.stat().st_mtime_ns)[folded(part)]
            path /= own
        return path
    return typed


@lru_cache(16)
def _spellings(folder: Path, modified: int) -> dict[str, list[str]]:
    """Kept while the folder is not `modified`, as each row of a table asks again."""
    found: dict[str, list[str]] = {}
    for path in folder.iterdir():
        found.setdefault(folded(path.name), []).append(path.name)
    return found
