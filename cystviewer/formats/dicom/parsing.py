"""From a file's bytes to its tags."""

import io
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset, dcmread, filereader, uid

from cystviewer.formats import limits
from cystviewer.formats.dicom.tags import Tags

StopWhen = Callable[[int, str | None, int], bool]
"""Given an element's tag, VR and length."""
_PREAMBLE = 132


class Header(NamedTuple):
    meta: Tags
    tags: Tags
    syntax: str


def read_dataset(path: Path, pixels: bool) -> Dataset:
    with path.open("rb") as stream:
        _meta(path, stream)
        stream.seek(0)
        return dcmread(stream, force=True, stop_before_pixels=not pixels)


def read_tags(path: Path) -> Tags:
    return Tags(read_dataset(path, pixels=False).values())


def read_header(path: Path, stream: io.BufferedReader, stop_when: StopWhen) -> Header:
    """Leaves the stream before the element that stops it.

    A usual file's elements are taken as they are parsed, which saves a third of the time that a Dataset takes.
    """
    meta = _meta(path, stream)
    syntax, first = meta.text("TransferSyntaxUID"), stream.peek(6)[:6]
    usual = syntax not in ("", uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian)
    if usual and len(first) == 6 and first[:2] != b"\0\0":
        implicit = not re.fullmatch(rb"[A-Z]{2}", first[4:])  # whatever the syntax says, as pydicom judges too
        return Header(meta, Tags(filereader.data_element_generator(stream, implicit, True, stop_when)), syntax)
    stream.seek(0)
    dataset = filereader.read_partial(stream, stop_when, force=True)
    implicit, little = map(bool, dataset.original_encoding)
    plain = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    return Header(meta, Tags(dataset.values()), syntax or (plain if little else uid.ExplicitVRBigEndian))


def _meta(path: Path, stream: io.BufferedReader) -> Tags:
    """The file's own tags, after which it leaves the stream. pydicom would inflate a deflated file of any size."""
    if not stream.read(_PREAMBLE).endswith(b"DICM"):
        stream.seek(0)
    meta = Tags(filereader.data_element_generator(stream, False, True, lambda key, *_: key >> 16 != 2))
    if meta.text("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        for part in iter(lambda: stream.read(2**14), b""):
            limits.check_bytes(path, size := size + len(inflater.decompress(part)))
    return meta
