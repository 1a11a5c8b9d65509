"""What tifffile and its codecs trust in a file, and a damaged one turns into a crash or an endless wait."""

import copy
import math
import operator
import re
import struct
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tifffile
from tifffile import COMPRESSION

from cystviewer.core import FileError
from cystviewer.formats import limits
from cystviewer.formats.codestreams import check_stream

_SELF_SIZED = {6, 7, 33003, 33004, 33005, 33007, 34712, 34892}
"""The numbers for JPEG and JPEG 2000."""
_COUNTS = re.compile(r"""(?:\b(?:Size[ZCT]|IFD|PlaneCount)\s*=\s*["']|\b(?:images|slices|frames|channels)=)(\d+)""")


def check_pages(path: Path, file: tifffile.TiffFile) -> None:
    """Follows the chain of pages. tifffile goes round a loop for ever, and only logs a cut."""
    if not file.pages:
        raise FileError(path, "is damaged or cut short: it holds no image")
    handle, form, first, seen = file.filehandle, file.tiff, file.pages.first, set[int]()
    at = first.offset
    order: Literal["little", "big"] = "little" if file.byteorder == "<" else "big"
    while 0 < at < handle.size - 8:
        if at in seen:
            raise FileError(path, "is damaged: its pages form a loop")
        seen.add(at)
        limits.check_count(path, len(seen), limits.FRAMES, "pages")
        handle.seek(at)
        tags = int.from_bytes(handle.read(form.tagnosize), order)
        handle.seek(min(at + form.tagnosize + tags * form.tagsize, handle.size))
        at = int.from_bytes(handle.read(form.offsetsize), order)
    # After a single page a stray pointer is no sign: some cameras write one.
    if at and (len(seen) > 1 or (file.imagej_metadata or {}).get("images", 1) != 1):
        raise FileError(path, "is cut short: its last pages are missing")
    for image in re.split(r"<(?:\w+:)?Pixels\b", first.description) if file.is_ome or file.is_imagej else ():
        planes = math.prod(map(int, re.findall(r"""\bSize[ZCT]\s*=\s*["'](\d+)""", image)[:3]))
        limits.check_count(path, max([planes, *map(int, _COUNTS.findall(image))]), limits.FRAMES, "pages")


def guard_decoding(path: Path, page: tifffile.TiffPage) -> None:
    """For this page and those like it in the open file. Other users of tifffile in the process notice nothing."""
    samples = math.prod(map(operator.index, page.chunks))
    limits.check_read(path, 1, 1, samples // page.samplesperpixel, page.samplesperpixel * -(-page.bitspersample // 8))
    if page.compression == COMPRESSION.LZW:
        plain = copy.copy(page)
        plain.compression, plain.fillorder = COMPRESSION.NONE, 1
    elif page.compression in _SELF_SIZED:
        plain = page
    else:
        return
    decode = plain.decode

    def guarded(data: Any, index: int, /, **options: Any) -> Any:
        if data is not None and plain is page:
            check_stream(options.get("jpegheader") or data, samples)
        elif data is not None:
            depth, rows, cols, channels = decode(None, index)[2]
            data = _unpacked_lzw(data, depth * rows * -(-cols * channels * page.bitspersample // 8), page.fillorder)
        return decode(data, index, **options)

    page.decode = getattr(page.parent, "_decoders", {})[page.hash] = guarded


def _unpacked_lzw(data: bytes, size: int, fill_order: int) -> np.ndarray:
    """By libtiff, as a TIFF of one row. imagecodecs' own decoder crashes on a wrong code just after a reset."""
    from imagecodecs import tiff_decode

    tags = {256: size, 257: 1, 258: 8, 259: COMPRESSION.LZW, 262: 1, 266: fill_order, 273: 110, 279: len(data)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return tiff_decode(struct.pack("<4sIH96sI", b"II*\0", 8, len(tags), entries, 0) + data).ravel()
