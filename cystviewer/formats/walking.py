"""Listing the files below a folder."""

import os
import warnings
from collections.abc import Callable, Iterator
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


def warn(error: FileError) -> None:
    warnings.warn(str(error), stacklevel=2)


def files_below(root: Path, on_error: OnError = warn) -> Iterator[Path]:
    """Every file in natural order (2 before 10), without hidden files, litter or a folder seen before."""
    seen, count = set[str](), 0

    def unreadable(error: OSError) -> None:
        on_error(FileError(error.filename, f"cannot be listed ({error.strerror})"))

    for folder, folders, names in os.walk(root, onerror=unreadable, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen or (EXPORT_MARKER in names and seen):
            folders.clear()
            continue
        seen.add(real)
        if (count := count + len(names) + 1) > limits.FILES:
            raise FileError(root, f"holds over {limits.FILES:,} files; open one of its sub-folders")
        folders[:] = sorted((name for name in folders if name[0] != "." and name not in _LITTER), key=natural_order)
        yield from (Path(folder, name) for name in sorted(names, key=natural_order) if name[0] != ".")
