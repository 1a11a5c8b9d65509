"""Writing exports without harming an image, an annotation or anyone's own file."""

import json
from collections.abc import Iterator
from pathlib import Path

from cystviewer.core import FileError, UsageError
from cystviewer.core.errors import blaming
from cystviewer.formats.atomic import write_atomically
from cystviewer.formats.references import SUFFIXES
from cystviewer.formats.walking import EXPORT_MARKER
from cystviewer.study.study import Study

OPENING_BYTES = 56


def check_target(study: Study, out: Path) -> None:
    if out.name.lower().endswith(SUFFIXES):
        raise UsageError(f"{out} is the name of an image, and images are never overwritten.")
    if any(out.resolve().is_relative_to(home.store.folder) for home in study.homes.values()):
        raise UsageError(f"{out} is inside the study's own annotations; choose another place.")


def write_file(out: Path, content: bytes) -> None:
    """It may replace an earlier export of its kind, known by its opening, but nobody's own file."""
    if out.is_file():
        with blaming(out, "cannot be read"), out.open("rb") as file:
            if not content.startswith(file.read(OPENING_BYTES)):
                raise FileError(out, "is not an earlier export of this kind, so it is kept; choose another name")
    write_atomically(out, content)


def claim_folder(out: Path) -> None:
    """Mark a new or empty folder as holding exports. One with anyone's own files is refused."""
    with blaming(out, "cannot be written"):
        if not (out / EXPORT_MARKER).exists():
            if out.exists() and any(out.iterdir()):
                raise FileError(out, "is not empty; choose a new or empty folder")
            write_atomically(out / EXPORT_MARKER, b"{}")


def write_folder(out: Path, files: Iterator[tuple[str, bytes]]) -> None:
    """Into an empty folder, or in place of an earlier export whose files nobody has changed since."""
    marker, written = out / EXPORT_MARKER, {}
    claim_folder(out)
    with blaming(out, "cannot be written"):
        earlier = {out / name: time for name, time in json.loads(marker.read_bytes()).items()}
        ours = [path for path in out.rglob("*") if path in earlier]
        if changed := [path for path in ours if path.stat().st_mtime_ns != earlier[path]]:
            raise FileError(changed[0], "was changed after the last export, so it is kept; choose another folder")
        for path in ours:
            path.unlink()
        for folder in sorted({above for path in ours for above in path.parents if out in above.parents}, reverse=True):
            if not any(folder.iterdir()):
                folder.rmdir()
        write_atomically(marker, b"{}")
        try:
            for name, content in files:
                if (out / name).exists():
                    raise FileError(out / name, "is not from an export, so it is kept; choose another folder")
                write_atomically(out / name, content, durable=False)
                written[name] = (out / name).stat().st_mtime_ns
        finally:
            write_atomically(marker, json.dumps(written).encode())
