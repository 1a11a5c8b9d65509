"""What every box format is read into and written from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cystviewer.core import Box, FileError
from cystviewer.core.errors import blaming
from cystviewer.core.numbers import number
from cystviewer.formats.limits import COORDINATE

FOLDS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test", "testing": "test"}
"""What sets call their splits, and what we do."""


class FlatMask(NamedTuple):
    """A COCO annotation's outline, not yet decoded."""

    box: Box
    segmentation: Any
    segment: int | None = None
    """In our own files: those with one number are the frames of one segment."""
    drawn: bool = True
    """Whether the box is an annotation too, and not just the outline's bounds."""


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
    part: str = ""
    """In a folder of COCO files, the name of the one that lists it."""


@dataclass
class BoxSet:
    images: list[BoxedImage] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    problems: list[FileError] = field(default_factory=list)
    image_ids: dict[Any, str] = field(default_factory=dict)
    """With `label_ids`: COCO's numbers, which a COCO results file refers to."""
    label_ids: dict[Any, str] = field(default_factory=dict)
    file_each: bool = False
    """Each image has a file of its own, so one without is easily overlooked."""

    def all_labels(self) -> list[str]:
        return list(dict.fromkeys([*self.labels, *(box.label for image in self.images for box in image.boxes)]))


def read_each(files: Iterable[Path], read: Callable[[Path], BoxedImage], kind: str) -> BoxSet:
    """For formats with a file for each image: a bad one is reported, and the rest are read."""
    found = BoxSet(file_each=True)
    for file in files:
        try:
            with blaming(file, f"is not a valid {kind} file"):
                found.images.append(read(file))
        except FileError as error:
            found.problems.append(error.with_traceback(None))
    return found


def coordinate(value: str | float) -> float:
    if abs(found := number(value)) > COORDINATE:
        raise ValueError(f"{found:g} is beyond any image")
    return found


def size_of(width: Any, height: Any) -> tuple[int, int] | None:
    """Tools write 0 or nothing for a size that they do not know."""
    size = round(coordinate(width or 0)), round(coordinate(height or 0))
    return size if min(size) > 0 else None
