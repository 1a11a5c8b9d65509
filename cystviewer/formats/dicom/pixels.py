"""Decoding frames to real-world values. imagecodecs releases the GIL, so frames decode side by side."""

import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import imagecodecs
import numpy as np
from cachetools import LRUCache
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, apply_modality_lut, convert_color_space, get_decoder

from cystviewer.core import FileError, Region
from cystviewer.core.errors import blaming
from cystviewer.formats.codestreams import check_stream
from cystviewer.formats.dicom.headers import File, Frame, Layout
from cystviewer.formats.dicom.parsing import read_dataset
from cystviewer.formats.limits import check_read

T = TypeVar("T")
_LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_LITTLE_ENDIAN = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
_YCC_MARKER = re.compile(rb"JFIF\0|Adobe.{6}\x01", re.DOTALL)
_COMPRESSED = {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes, uid.RLELossless}
_THREADS = min(os.cpu_count() or 1, 8)


class DicomSource:
    def __init__(self, frames: list[Frame]) -> None:
        layout = frames[0].file.layout
        self.frames = frames
        self.rgb = layout.samples_per_pixel == 3 or layout.photometric_interpretation == "PALETTE COLOR"
        self.levels = [(len(frames), layout.rows, layout.columns, 3 if self.rgb else 1)]
        self._lock = threading.Lock()
        self._kept: LRUCache[tuple[File, object], Any] = LRUCache(3)

    def read(self, frames: slice, region: Region, level: int) -> np.ndarray:
        """Whole numbers stay in 16 bits where they fit, which only the values themselves can tell."""
        wanted = self.frames[frames]
        first = self._values(wanted[0], _THREADS)[region.slices]
        check_read(wanted[0].file.path, len(wanted), first.shape[0], first.shape[1], first[0, 0].nbytes)
        stack = np.empty((len(wanted), *first.shape), first.dtype)
        stack[0], wider = first, {}

        def fill(at: int) -> None:
            values = self._values(wanted[at])[region.slices]
            if np.can_cast(values.dtype, stack.dtype):
                stack[at] = values
            else:
                wider[at] = values

        if len(wanted) > 1:
            with ThreadPoolExecutor(_THREADS, "dicom") as pool:
                list(pool.map(fill, range(1, len(wanted))))
        if wider:
            stack = stack.astype(np.result_type(np.float32, *{values.dtype for values in wider.values()}))
            stack[list(wider)] = list(wider.values())
        return stack

    def _values(self, frame: Frame, threads: int = 1) -> np.ndarray:
        file = frame.file
        with blaming(file.path, "is damaged or cut short"):
            values = self._stored(frame, threads)
            if file.layout.photometric_interpretation == "PALETTE COLOR":
                colours = apply_color_lut(values, self._once(file, _header))[..., :3]
                deep = self._once(file, _has_deep_palette)
                return (colours >> 8 if deep else colours).astype(np.uint8).reshape(self.levels[0][1:])
            if file.has_lut:
                values = apply_modality_lut(values, self._once(file, _header))
            elif not self.rgb:
                values = _rescaled(values, *frame.rescale)
            return values.reshape(self.levels[0][1:])

    def _stored(self, frame: Frame, threads: int) -> np.ndarray:
        """A frame's values before any rescale or palette."""
        file, layout = frame.file, frame.file.layout
        syntax = layout.transfer_syntax_uid
        if syntax in _COMPRESSED:
            parts = self._once(file, _streams) if layout.number_of_frames > 1 else _streams(file)
            if len(parts) < layout.number_of_frames:
                raise ValueError(f"it has {len(parts)} of its {layout.number_of_frames} frames")
            return _decoded(parts[frame.index], layout, threads)
        if syntax == uid.DeflatedExplicitVRLittleEndian:
            return self._once(file, _inflated).reshape(layout.number_of_frames, layout.rows, -1)[frame.index]
        if syntax not in uid.UncompressedTransferSyntaxes:
            name = uid.UID_dictionary.get(syntax, (syntax,))[0]
            raise FileError(file.path, f"is compressed as {name}, which cannot be read; export it uncompressed")
        plain = layout.samples_per_pixel == 1 and layout.bits_allocated in (8, 16) and syntax in _LITTLE_ENDIAN
        with file.path.open("rb") as stream:
            if not plain:
                stream.seek(file.offset)
                options: Any = layout._asdict() | {"transfer_syntax_uid": uid.UID(syntax), "as_rgb": True}
                return get_decoder(syntax).as_array(stream, index=frame.index, **options)[0]
            values = np.empty((layout.rows, layout.columns), f"<u{layout.bits_allocated // 8}")
            stream.seek(file.offset + frame.index * values.nbytes)
            if stream.readinto(values.data) < values.nbytes:
                raise ValueError("it ends before its pixels do")
        return _stored_bits(values, layout.bits_stored, layout.pixel_representation)

    def _once(self, file: File, fetch: Callable[[File], T]) -> T:
        """What all frames of a file need."""
        with self._lock:
            if (file, fetch) not in self._kept:
                self._kept[file, fetch] = fetch(file)
            return self._kept[file, fetch]


def _streams(file: File) -> list[bytes]:
    with file.path.open("rb") as stream:
        stream.seek(file.offset)
        return list(generate_frames(stream, number_of_frames=file.layout.number_of_frames))


def _header(file: File) -> Dataset:
    return read_dataset(file.path, pixels=False)


def _inflated(file: File) -> np.ndarray:
    return read_dataset(file.path, pixels=True).pixel_array


def _has_deep_palette(file: File) -> bool:
    """Some files keep 8-bit colours in 16-bit entries."""
    return bool(apply_color_lut(np.arange(2 ** min(file.layout.bits_stored, 16)), _header(file)).max() > 255)


def _decoded(data: bytes, layout: Layout, threads: int) -> np.ndarray:
    """Only JPEG 2000 can use several `threads` on one frame."""
    syntax, colour = layout.transfer_syntax_uid, layout.photometric_interpretation
    rows, cols, samples = layout.rows, layout.columns, layout.samples_per_pixel
    if syntax != uid.RLELossless:
        check_stream(data, rows * cols * samples)
    if syntax == uid.RLELossless:
        kind = np.dtype(f"u{-(-layout.bits_allocated // 8)}")
        planes = np.frombuffer(bytearray(imagecodecs.dicomrle_decode(data, kind)), kind, samples * rows * cols)
        values = np.moveaxis(planes.reshape(samples, rows, cols), 0, -1)
    elif samples == 3 and syntax in uid.JPEGTransferSyntaxes:
        # libjpeg goes by the stream's own markers. Without any it takes YCbCr, though the header may say RGB.
        marked = syntax in _LOSSY_JPEG and (colour != "RGB" or _YCC_MARKER.search(data[:256]))
        values = imagecodecs.jpeg_decode(data, colorspace=None if marked else "RGB", outcolorspace="RGB")
        colour = "RGB" if marked else colour
    elif syntax in uid.JPEG2000TransferSyntaxes:
        values = imagecodecs.jpeg2k_decode(data, numthreads=threads)
    else:
        values = (imagecodecs.jpegls_decode if syntax in uid.JPEGLSTransferSyntaxes else imagecodecs.jpeg_decode)(data)
    if samples == 3 and values.shape == (3, rows, cols) != (rows, cols, 3):
        values = np.moveaxis(values, 0, -1)
    if values.shape[:2] != (rows, cols) or values.size != rows * cols * samples:
        raise ValueError(f"its pixels are {values.shape[1]} × {values.shape[0]}, not {cols} × {rows} as it says")
    if samples == 3:
        return convert_color_space(values, "YBR_FULL", "RGB") if colour.startswith("YBR_FULL") else values
    # Only signed values need their bits counted. Many files state fewer bits than their stream holds.
    signed = layout.pixel_representation and values.dtype.kind == "u"
    return _stored_bits(values, layout.bits_stored, 1) if signed else values


def _stored_bits(values: np.ndarray, bits: int, signed: int) -> np.ndarray:
    """In place: the unused high bits, which may hold an overlay, become the sign or zero."""
    values = values.view(f"i{values.itemsize}") if signed else values
    if (spare := 8 * values.itemsize - bits) > 0:
        values <<= spare
        values >>= spare
    return values


def _rescaled(values: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    if (slope, intercept) == (1, 0):
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    if values.dtype.kind in "iu" and slope % 1 == intercept % 1 == 0:
        ends = [slope, intercept, *(int(end) * slope + intercept for end in (values.min(), values.max()))]
        if min(ends) >= -(2**15) and max(ends) < 2**15:
            whole = values.astype(np.int16, copy=False)  # what wraps round here wraps back in the sum
            return (whole if slope == 1 else whole * np.int16(slope)) + np.int16(intercept)
    return (values * float(slope) + intercept).astype(np.float32)
