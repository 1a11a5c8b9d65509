"""How much input is too much. docs/formats.md states these to users."""

import gzip
import stat
from pathlib import Path

from cystviewer.core import FileError

FRAME_PIXELS = 250_000_000
READ_BYTES = 4 * 2**30
FRAMES = 100_000
FILES = 200_000
NESTING = 64
MASK_VALUES = 255
ANNOTATION_BYTES = 512 * 2**20
TABLE_LINES, TABLE_CELLS = 2_000_000, 50_000_000
YAML_BYTES = 2**20
COORDINATE = 10**9
"""In pixels or millimetres. Sums and products of these stay finite."""


def check_read(path: Path, frames: int, rows: int, cols: int, pixel_bytes: int) -> None:
    if rows * cols > FRAME_PIXELS:
        raise FileError(
            path, f"is too large: {cols:,} × {rows:,} pixels, over the limit of {FRAME_PIXELS // 10**6} megapixels"
        )
    if (size := frames * rows * cols * pixel_bytes) > READ_BYTES:
        raise FileError(path, f"is too large: {size / 2**30:.1f} GiB, over the limit of {READ_BYTES // 2**30} GiB")


def check_count(path: Path, count: int, most: int, things: str) -> None:
    if count > most:
        raise FileError(path, f"is too large: over the limit of {most:,} {things}")


def check_bytes(path: Path, size: int, most: int | None = None) -> None:
    """Of a file that is unpacked and parsed whole."""
    if size > (most := most or ANNOTATION_BYTES):
        raise FileError(path, f"is too large: over the limit of {most // 2**20} MiB for such a file")


def file_size(path: Path) -> int:
    """A pipe or a device has none, and reading it might never end."""
    if not stat.S_ISREG((found := path.stat()).st_mode):
        raise FileError(path, "is not a plain file")
    return found.st_size


def annotation_bytes(path: Path, most: int | None = None) -> bytes:
    """Unpacked, if its name ends in .gz."""
    check_bytes(path, file_size(path), most)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    with gzip.open(path) as file:
        check_bytes(path, file.seek((most or ANNOTATION_BYTES) + 1), most)
    return gzip.decompress(path.read_bytes())
