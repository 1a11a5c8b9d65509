"""What every box format is read into and written from."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cystviewer.core import Box, FileError
from cystviewer.core.errors import blaming
from cystviewer.core.numbers import number
from cystviewer.formats.limits import annotation_bytes


class FlatMask(NamedTuple):
    """A COCO annotation's outline, not yet decoded."""

    box: Box
    segmentation: Any
    segment: int | None = None
    """In our own files: those with one number are the frames of one segment, and were never boxes."""


@dataclass
class BoxedImage:
    """An image that someone has looked at. With no boxes it is a negative."""

    name: str
    boxes: list[Box] = field(default_factory=list)
    size: tuple[int, int] | None = None
    """(width, height), where the format gives it."""
    relative: bool = False
    """The boxes are in fractions of the image's size."""
    crowds: list[Box] = field(default_factory=list)
    """COCO's regions of many objects, in which a prediction is neither right nor wrong."""
    masks: list[FlatMask] = field(default_factory=list)
    other_name: str = ""
    """To try if `name` fits no image."""


@dataclass
class BoxSet:
    images: list[BoxedImage] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    problems: list[FileError] = field(default_factory=list)
    image_ids: dict[Any, str] = field(default_factory=dict)
    """With `label_ids`: COCO's numbers, which a COCO results file refers to."""
    label_ids: dict[Any, str] = field(default_factory=dict)

    def all_labels(self) -> list[str]:
        return list(dict.fromkeys([*self.labels, *(box.label for image in self.images for box in image.boxes)]))


def read_each(files: Iterable[Path], read: Callable[[Path], BoxedImage], kind: str) -> BoxSet:
    """For formats with a file for each image: a bad one is reported, and the rest are read."""
    found = BoxSet()
    for file in files:
        try:
            with blaming(file, f"is not a valid {kind} file"):
                found.images.append(read(file))
        except FileError as error:
            found.problems.append(error)
    return found


def read_json(path: Path) -> Any:
    """With keys in lower case."""
    with blaming(path, "is not valid JSON"):
        return json.loads(annotation_bytes(path), object_pairs_hook=lambda pairs: {k.lower(): v for k, v in pairs})


def label_of(value: object, otherwise: str = "object") -> str:
    """Without control characters or stray spaces."""
    return " ".join(re.sub(r"[\x00-\x1f]", " ", "" if value is None else str(value)).split()) or otherwise


def size_of(width: Any, height: Any) -> tuple[int, int] | None:
    """Tools write 0 or nothing for a size that they do not know."""
    size = round(number(width or 0)), round(number(height or 0))
    return size if all(size) else None
