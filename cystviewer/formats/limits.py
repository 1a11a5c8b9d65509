"""How much input is too much. docs/formats.md states these to users."""

import gzip
from pathlib import Path

from cystviewer.core import FileError

FRAME_PIXELS = 250_000_000
READ_BYTES = 4 * 2**30
FRAMES = 100_000
FILES = 200_000
ANNOTATION_BYTES = 512 * 2**20


def check_read(path: Path, frames: int, rows: int, cols: int, pixel_bytes: int) -> None:
    if rows * cols > FRAME_PIXELS:
        raise FileError(
            path, f"is too large: {cols:,} × {rows:,} pixels, over the limit of {FRAME_PIXELS // 10**6} megapixels"
        )
    if (size := frames * rows * cols * pixel_bytes) > READ_BYTES:
        raise FileError(path, f"is too large: {size / 2**30:.1f} GiB, over the limit of {READ_BYTES // 2**30} GiB")


def check_annotation_size(path: Path, size: int) -> None:
    if size > ANNOTATION_BYTES:
        raise FileError(path, f"is too large: over the limit of {ANNOTATION_BYTES // 2**20} MiB for annotations")


def annotation_bytes(path: Path) -> bytes:
    """Unpacked, if its name ends in .gz."""
    check_annotation_size(path, path.stat().st_size)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    with gzip.open(path) as file:
        check_annotation_size(path, file.seek(ANNOTATION_BYTES + 1))
    return gzip.decompress(path.read_bytes())
