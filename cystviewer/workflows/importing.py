"""Bringing other tools' boxes into a study."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from cystviewer.core import Box, FileError
from cystviewer.formats.boxes.names import NameIndex
from cystviewer.formats.boxes.reading import read_boxes
from cystviewer.formats.boxes.sets import BoxedImage, BoxSet
from cystviewer.study.entry import Entry
from cystviewer.study.review import Review, counted
from cystviewer.study.study import Study


@dataclass
class Tally:
    """What an import or export did."""

    images: int = 0
    boxes: int = 0
    negatives: int = 0
    left_out: int = 0
    already: int = 0
    """Of the imported boxes, those that the reader had."""
    problems: list[FileError] = field(default_factory=list)

    def count(self, boxes: list[Box]) -> None:
        self.images, self.boxes, self.negatives = (
            self.images + 1,
            self.boxes + len(boxes),
            self.negatives + (not boxes),
        )

    def __str__(self) -> str:
        text = f"{counted(self.boxes, 'box')} on {counted(self.images, 'image')} ({self.negatives:,} negative)"
        text += f"; {self.already:,} of the boxes were there already" if self.already else ""
        return text + (f"; left out {counted(self.left_out, 'image')} not marked reviewed" if self.left_out else "")


def place(boxes: BoxSet, study: Study, source: Path, only: str | None = None) -> dict[Entry, BoxedImage]:
    """The set's boxes on the study's images, in pixels. What fits no image is added to the set's problems.

    `only` names the image of a file that holds one.
    """
    index, placed = NameIndex(study.entries), defaultdict(list)
    if only and len(boxes.images) != 1:
        raise FileError(source, f"describes {len(boxes.images)} images, so they cannot all be {only}")
    spoiled = set()
    for image in boxes.images:
        entry = None
        try:
            key, frame = index.find(only) if only else index.find(image.name, image.other_name)
            entry = study.entries[key]
            placed[entry].append(_in_pixels(image, frame, study.image(entry).shape))
        except (LookupError, ValueError) as error:
            name = only or image.name.removeprefix(f"{source.absolute().as_posix()}/")
            boxes.problems.append(FileError(source, f"'{name}' {error}"))
            spoiled.add(entry)
        except FileError as error:
            boxes.problems.append(error)
            spoiled.add(entry)
    return {
        entry: BoxedImage(
            entry.key,
            [box for part in parts for box in part.boxes],
            crowds=[box for part in parts for box in part.crowds],
        )
        for entry, parts in placed.items()
        if entry not in spoiled
    }


def _in_pixels(image: BoxedImage, frame: int | None, shape: tuple[int, ...]) -> BoxedImage:
    frames, rows, cols, _ = shape
    if image.size and image.size != (cols, rows):
        raise ValueError(
            f"was annotated at {image.size[0]} × {image.size[1]} pixels, but the upright image is {cols} × {rows}"
        )
    x, y = (cols, rows) if image.relative else (1, 1)
    boxes = [
        Box(box.x0 * x, box.y0 * y, box.x1 * x, box.y1 * y, box.frame if frame is None else frame, box.label, box.score)
        for box in image.boxes
    ]
    for box in boxes:
        if box.x0 > cols or box.y0 > rows or box.x1 < 0 or box.y1 < 0 or not 0 <= box.frame < frames:
            raise ValueError(f"has a box outside the image, at {box.x0:g}, {box.y0:g} on frame {box.frame}")
    return replace(image, boxes=boxes)


def prepare_import(study: Study, path: Path, only: str | None = None) -> tuple[dict[Entry, list[Box]], Tally]:
    """The slow part: reading, and checking each image. It changes no reader's work."""
    found = read_boxes(path)
    placed, tally, boxes = place(found, study, path, only), Tally(problems=found.problems), {}
    spelling = study.add_labels(found.all_labels()) if placed else {}
    for entry, image in placed.items():
        if image.crowds:
            tally.problems.append(FileError(path, f"'{entry.key}' has a crowd region, which is no box of one object"))
            continue
        inside = (replace(box, label=spelling[box.label]).clipped(*study.size(entry)) for box in image.boxes)
        boxes[entry] = [box for box in inside if box]
        tally.count(boxes[entry])
    return boxes, tally


def import_boxes(review: Review, path: Path, only: str | None = None) -> Tally:
    boxes, tally = prepare_import(review.study, path, only)
    tally.already = tally.boxes - review.bring_in(boxes)
    return tally
