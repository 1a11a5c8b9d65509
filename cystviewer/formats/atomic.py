"""Writing a file so that a crash leaves the old one or the new one, never a mixture."""

import os
import uuid
from pathlib import Path

from cystviewer.core.errors import blaming


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """`durable` also survives a power cut, which what can be made again does not need."""
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    with blaming(path, "cannot be written"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with scratch.open("wb") as file:
                file.write(content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
