"""Boxed images to train on, from a COCO, YOLO or VOC set."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from cystviewer.core import FileError, Result
from cystviewer.core.words import label_key
from cystviewer.formats.boxes.reading import holds_boxes, read_boxes
from cystviewer.formats.boxes.splits import Splits
from cystviewer.formats.boxes.yolo import DESCRIPTIONS
from cystviewer.formats.walking import files_below
from cystviewer.models import Example
from cystviewer.study.study import Study
from cystviewer.workflows.placing import place

BOX_FILES = (".json", *DESCRIPTIONS)


def is_box_set(folder: Path) -> bool:
    return folder.is_dir() and holds_boxes(files_below(folder))


def box_set_examples(data: Path, note: Callable[[str], None]) -> Iterator[Example]:
    """The images lie below the folder, or beside the file or its `annotations` folder. Sub-folders are slides."""
    root = data if data.is_dir() else data.absolute().parent
    study = Study(root.parent if root.name.casefold() == "annotations" else root)
    splits, boxes = Splits(study.path), read_boxes(data)
    placed = place(boxes, study, data, note=note)
    for problem in boxes.problems:
        note(f"{problem} It is left out.")
    inside = {entry: entry.ref.place.relative_to(study.path) for entry in placed}
    folds = {entry: splits.of(inside[entry].as_posix(), image.part) for entry, image in placed.items()}
    by_folder = len({inside[entry].parent for entry, fold in folds.items() if not fold}) > 1
    spellings = {label_key(label): label for label in reversed(boxes.all_labels())}
    for entry, image in placed.items():
        truth = Result([replace(box, label=spellings[label_key(box.label)]) for box in image.boxes])
        try:
            yield Example(
                study.image(entry), truth, str(inside[entry].parent) if by_folder else entry.key, folds[entry]
            )
        except FileError as error:
            note(f"{error} It is left out.")
