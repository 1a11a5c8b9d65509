"""Boxed images to train on, from a COCO, YOLO or VOC set."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import yaml

from cystviewer.core import FileError, Result
from cystviewer.core.errors import blaming
from cystviewer.formats.boxes import yolo
from cystviewer.formats.boxes.reading import read_boxes
from cystviewer.formats.boxes.sets import read_json
from cystviewer.formats.limits import annotation_bytes
from cystviewer.formats.references import stem
from cystviewer.formats.walking import files_below
from cystviewer.models import Example
from cystviewer.study.study import Study
from cystviewer.workflows.importing import place

BOX_FILES = (".json", ".yaml", ".yml")
_FOLDS = {"val": "val", "valid": "val", "validation": "val", "test": "test", "testing": "test"}


def is_box_set(folder: Path) -> bool:
    files = files_below(folder) if folder.is_dir() else ()
    return any(one.suffix.lower() in (".xml", ".json") or yolo.is_label_file(one) for one in files)


def _fold(name: str) -> str | None:
    """As in `images/val`, `valid/a.jpg` and `instances_val2017.json`."""
    return next((_FOLDS[word] for word in re.findall("[a-z]+", name.casefold()) if word in _FOLDS), None)


def _sources(data: Path) -> list[Path]:
    """A COCO set has a file for each split."""
    files = [one for one in files_below(data) if one.suffix.lower() == ".json"] if data.is_dir() else []
    coco = [one for one in files[:12] if isinstance(found := read_json(one), dict) and "annotations" in found]
    return coco or [data]


def _listed_folds(root: Path) -> dict[str, str]:
    """Pascal VOC names each split's images in a file."""
    folds: dict[str, str] = {}
    for file in sorted(root.glob("ImageSets/Main/*.txt")):
        if fold := _FOLDS.get(file.stem.casefold()):
            with blaming(file, "is not a valid list of images"):
                folds |= {
                    one.strip().casefold(): fold for one in annotation_bytes(file).decode("utf-8-sig").splitlines()
                }
    return folds


def _yaml_folds(root: Path) -> dict[Path, str]:
    """YOLO's data.yaml names each split's folders, or files that list its images."""
    folds: dict[Path, str] = {}
    for file in sorted([*root.glob("*.yaml"), *root.glob("*.yml")]):
        with blaming(file, "is not a valid description of a set"):
            content = yaml.load(annotation_bytes(file), yaml.BaseLoader)
            for key, named in content.items() if isinstance(content, dict) else ():
                if not (fold := _FOLDS.get(key.casefold())):
                    continue
                for path in (root / one for one in ([named] if isinstance(named, str) else named) if one):
                    lines = annotation_bytes(path).decode("utf-8-sig").splitlines() if path.is_file() else []
                    folds |= {
                        one.resolve(): fold
                        for one in (path, *(path.parent / line.strip() for line in lines if line.strip()))
                    }
                if named == content.get("train"):  # no split at all, as in our own export
                    folds = {path: own for path, own in folds.items() if own != fold}
    return folds


def box_set_examples(data: Path, note: Callable[[str], None]) -> Iterator[Example]:
    """The images lie below the folder, or beside the file or its `annotations` folder. Sub-folders are slides."""
    root = data if data.is_dir() else data.absolute().parent
    study = Study(root.parent if root.name.casefold() == "annotations" else root)
    listed, named, placed = _listed_folds(study.path), _yaml_folds(study.path), {}
    for source in _sources(data):
        near = Study(source.parent) if data.is_dir() and source != data and _has_images(source.parent) else study
        boxes = read_boxes(source)
        for entry, image in place(boxes, near, source).items():
            inside = entry.path.relative_to(study.path)
            fold = (
                listed.get(stem(entry.name).casefold())
                or _fold(str(inside.parent))
                or _fold(source.name * (source != data))
            )
            fold = next((named[one] for one in (entry.path, *entry.path.parents) if one in named), fold)
            placed[entry.ref.address] = near, entry, image.boxes, fold, inside.parent
        for problem in boxes.problems:
            note(f"{problem} It is left out.")
    by_folder = len({folder for *_, fold, folder in placed.values() if not fold}) > 1
    for near, entry, own, fold, folder in placed.values():
        try:
            yield Example(near.image(entry), Result(own), str(folder) if by_folder else entry.key, fold)
        except FileError as error:
            note(f"{error} It is left out.")


def _has_images(folder: Path) -> bool:
    return any(stem(one.name) != one.name for one in folder.iterdir())
