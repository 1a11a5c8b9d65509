"""Putting a set's boxes on a study's images."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from cystviewer.core import Box, FileError
from cystviewer.formats.boxes.names import DOUBTED, strangers
from cystviewer.formats.boxes.sets import BoxedImage, BoxSet
from cystviewer.formats.references import stem
from cystviewer.formats.walking import folded
from cystviewer.study.entry import Entry
from cystviewer.study.study import Study
from cystviewer.workflows.matching import name_index


def place(
    boxes: BoxSet, study: Study, source: Path, only: str | None = None, note: Callable[[str], None] = lambda _: None
) -> dict[Entry, BoxedImage]:
    """The set's boxes on the study's images, in pixels. What fits no image is added to the set's problems.

    `only` names the image of a file that holds one.
    """
    index, placed = name_index(study), defaultdict(list)
    if only and len(boxes.images) != 1:
        raise FileError(source, f"describes {len(boxes.images)} images, so they cannot all be {only}")
    spoiled = set()

    def refuse(name: str, cause: object) -> None:
        boxes.problems.append(FileError(source, f"'{name.removeprefix(f'{source.absolute().as_posix()}/')}' {cause}"))

    for image in boxes.images:
        entry = None
        try:
            key, frame = index.find(only) if only else index.find(image.name, image.other_name)
            entry = study.entries[key]
            placed[entry].append(_in_pixels(image, frame, study.image(entry).shape))
        except (LookupError, ValueError) as error:
            refuse(only or image.name, error)
            spoiled.add(entry)
        except FileError as error:
            boxes.problems.append(error)
            spoiled.add(entry)
    for entry, parts in placed.items():  # of COCO files such as `all` and `val`, one counts
        placed[entry] = [one for one in parts if one.part == parts[-1].part]
    others = strangers([(entry.path.parent, {one.name for one in parts}) for entry, parts in placed.items()])
    for entry, parts in placed.items():
        for name in sorted(others.intersection(one.name for one in parts)):
            refuse(name, f"may not be {entry.key}, {DOUBTED}")
        placed[entry] = [one for one in parts if one.name not in others]
    if boxes.file_each and len(boxes.images) + source.is_dir() > 1:
        _tell_of_the_rest(study, placed, boxes, note)
    return {entry: _together(entry.key, parts) for entry, parts in placed.items() if parts and entry not in spoiled}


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
    masks = [one if frame is None else one._replace(box=replace(one.box, frame=frame)) for one in image.masks]
    return replace(image, boxes=boxes, masks=masks)


def _together(name: str, parts: list[BoxedImage]) -> BoxedImage:
    return BoxedImage(
        name,
        [box for one in parts for box in one.boxes],
        crowds=[box for one in parts for box in one.crowds],
        masks=[mask for one in parts for mask in one.masks],
        part=parts[-1].part,
    )


def _tell_of_the_rest(study: Study, placed: Collection[Entry], boxes: BoxSet, note: Callable[[str], None]) -> None:
    """labelImg and labelme write no file for an image without boxes, whether or not anyone looked at it."""
    folders = {entry.path.parent for entry in placed}
    bad = {folded(Path(problem.path).stem) for problem in boxes.problems}
    rest = [
        entry.key
        for entry in study.entries.values()
        if entry.path.parent in folders and entry not in placed and folded(stem(entry.name)) not in bad
    ]
    if rest:
        names = ", ".join(rest[:3]) + (f" and {len(rest) - 3:,} more" if rest[3:] else "")
        note(f"Left out, and not taken as negative, for want of a label file: {names}.")
