"""Reading a data set's values, quickly and whatever an anonymiser has left in them."""

import copy
import struct
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import DataElement, RawDataElement, convert_raw_data_element
from pydicom.multival import MultiValue
from pydicom.valuerep import TEXT_VR_DELIMS

_BINARY = {"US": "H", "SS": "h", "UL": "L", "SL": "l", "FD": "d", "FL": "f"}
_LARGEST = 1e15
"""Anything larger is damage, and would overflow in sums and products."""
_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameVOILUTSequence",
    "FrameContentSequence",
    "MREchoSequence",
    "MRDiffusionSequence",
    "MRImageFrameTypeSequence",
    "CardiacSynchronizationSequence",
    "SegmentIdentificationSequence",
    "DerivationImageSequence",
)


@cache
def tag(keyword: str) -> int:
    found = tag_for_keyword(keyword)
    assert found, keyword
    return found


class Tags:
    """A missing or invalid value is empty. Raw bytes are read here, as pydicom's conversion is many times slower."""

    def __init__(self, elements: Iterable[DataElement | RawDataElement], within: "Tags | None" = None) -> None:
        self._elements: dict[int, Any] = {int(element.tag): element for element in elements}
        self._sequences: dict[object, list[Tags]] = within._sequences if within else {}
        """All that the file has given so far, by their bytes, as its frames repeat most of them."""
        self._character_set: str = within._character_set if within else ""
        self._character_set = self.text("SpecificCharacterSet") or self._character_set

    def __contains__(self, keyword: str) -> bool:
        return tag(keyword) in self._elements

    def text(self, keyword: str) -> str:
        """Several values are joined by backslashes."""
        element = self._elements.get(tag(keyword))
        if element is None or element.value is None:
            return ""
        if isinstance(value := element.value, bytes):
            return _text(value, self._character_set)
        return "\\".join(map(str, value)) if isinstance(value, (MultiValue, list)) else str(value)

    def numbers(self, keyword: str) -> tuple[float, ...]:
        element = self._elements.get(tag(keyword))
        if element is None:
            return ()
        if isinstance(element, RawDataElement):
            kind = element.VR if element.VR and element.VR != "UN" else dictionary_VR(element.tag)
            read = _numbers if element.length < 256 else _numbers.__wrapped__
            return read(element.value or b"", kind, element.is_little_endian)
        return _numbers(self.text(keyword).encode(), "DS", True)

    def number(self, keyword: str) -> float | None:
        return next(iter(self.numbers(keyword)), None)

    def whole(self, keyword: str, otherwise: int = 0) -> int:
        return otherwise if (value := self.number(keyword)) is None else int(value)

    def items(self, keyword: str) -> list["Tags"]:
        """Of a sequence."""
        if (element := self._elements.get(tag(keyword))) is None:
            return []
        if not isinstance(element, RawDataElement):
            return [Tags(item.values(), self) for item in element.value or ()]
        if (key := (keyword, element.value, self._character_set)) not in self._sequences:
            self._sequences[key] = [Tags(item.values(), self) for item in convert_raw_data_element(element).value or ()]
        return list(self._sequences[key])

    def frames(self) -> list["Tags"]:
        """For each frame of an enhanced object: these tags, under its shared and its own functional groups."""
        shared = self
        for groups in self.items("SharedFunctionalGroupsSequence")[:1]:
            shared = self._under(groups)
        return [shared._under(groups) for groups in self.items("PerFrameFunctionalGroupsSequence")] or [shared]

    def _under(self, groups: "Tags") -> "Tags":
        merged = copy.copy(self)
        merged._elements = self._elements.copy()
        for item in (item for name in _GROUPS for item in groups.items(name)[:1]):
            merged._elements |= item._elements
        return merged


@lru_cache(1024)
def _text(value: bytes, character_set: str) -> str:
    if value.isascii() and b"\x1b" not in value:
        return value.decode().strip("\0 ")
    return decode_bytes(value, convert_encodings(character_set.split("\\")), TEXT_VR_DELIMS).strip("\0 ")


@lru_cache(1024)
def _numbers(value: bytes, kind: str, little_endian: bool) -> tuple[float, ...]:
    try:
        if code := _BINARY.get(kind[:2]):
            found = tuple(one for (one,) in struct.iter_unpack(("<" if little_endian else ">") + code, value))
        else:
            found = tuple(map(float, value.strip(b"\0 ").replace(b",", b".").split(b"\\")))
    except (ValueError, struct.error):
        return ()
    return found if all(abs(one) < _LARGEST for one in found) else ()
