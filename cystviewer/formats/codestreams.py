"""A JPEG or JPEG 2000 stream in a DICOM or TIFF file states its own size, and its decoder believes it."""

import re
import struct

_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])(?=(..))", re.DOTALL)
"""Those that a length follows."""
_FRAME_HEADERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}


def check_stream(data: bytes, samples: int) -> None:
    """Refuses one that would unpack to far more than the number of `samples` that its file expects."""
    rows, cols, channels = _jpeg_shape(data) if data[:2] == b"\xff\xd8" else _jpeg2000_shape(data)
    if rows * cols * channels > 4 * samples + 2**16:
        raise ValueError(f"its compressed pixels are {cols:,} × {rows:,} × {channels}, far more than it says")


def _jpeg_shape(data: bytes) -> tuple[int, ...]:
    at = 2
    while found := _MARKER.search(data, at):
        if found[1][0] in _FRAME_HEADERS:
            return struct.unpack_from(">HHB", data, found.end() + 3)
        at = found.end() + int.from_bytes(found[2])
    return 0, 0, 0


def _jpeg2000_shape(data: bytes) -> tuple[int, ...]:
    if (at := data.find(b"\xff\x4f\xff\x51")) < 0:
        return 0, 0, 0
    right, bottom, left, top, channels = struct.unpack_from(">4I16xH", data, at + 8)
    return bottom - top, right - left, channels
