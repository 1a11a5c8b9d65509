"""Writing a file so that a crash leaves the old one or the new one, never a mixture."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

from cystviewer.core.errors import blaming

PAUSES = (0.01, 0.04, 0.15, 0.3)
"""Windows refuses to replace a file while another window or a virus scanner is reading it."""


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """`durable` also survives a power cut, which what can be made again does not need."""
    scratch = path.with_name(f".{secrets.token_hex(6)}.part")
    with blaming(path, "cannot be written"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with scratch.open("wb") as file:
                file.write(content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            _replace(scratch, path)
        except BaseException:
            with suppress(OSError):
                scratch.unlink()
            raise
    if durable:
        _flush_names(path.parent)


def _replace(scratch: Path, path: Path) -> None:
    for pause in PAUSES:
        with suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(pause)
    scratch.replace(path)


def _flush_names(folder: Path) -> None:
    """Windows and some shares cannot open or flush a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
