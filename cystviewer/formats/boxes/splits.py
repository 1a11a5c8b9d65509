"""Which images a set keeps for validation and for the test."""

import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from cystviewer.formats.boxes import yolo
from cystviewer.formats.boxes.sets import FOLDS
from cystviewer.formats.references import stem
from cystviewer.formats.texts import read_lines
from cystviewer.formats.walking import Parts, find, folded_parts


class Splits:
    """As VOC's ImageSets and YOLO's data.yaml list them. Their paths may be another machine's, and are only compared.

    What is also listed for training, as in our own export, is in no split.
    """

    def __init__(self, root: Path) -> None:
        self._whole: dict[tuple[Parts, bool], str] = {}
        self._endings: dict[tuple[Parts, bool], str] = {}
        for fold, name, is_image in sorted([*_of_voc(root), *_of_yolo(root)], key=lambda one: one[0] == "train"):
            parts = folded_parts(stem(name) if is_image else name)
            self._whole[parts, is_image] = fold
            self._endings |= {(parts[start:], is_image): fold for start in range(len(parts))}

    def of(self, image: str, listed_in: str) -> str | None:
        """`val`, `test` or None, for an image's path in the set. Without a list, names such as `images/val` tell."""
        parts = folded_parts(stem(image))
        by_folder = (self._listed(parts[:stop], False) for stop in range(len(parts) - 1, 0, -1))
        by_word = map(FOLDS.get, re.findall("[a-z]+", " ".join([*parts[:-1], listed_in.casefold()])))
        fold = next(filter(None, chain([self._listed(parts, True)], by_folder, by_word)), None)
        return None if fold == "train" else fold

    def _listed(self, parts: Parts, is_image: bool) -> str | None:
        """Under a name that ends in the path, or that the path ends in."""
        shorter = (self._whole.get((parts[start:], is_image)) for start in range(len(parts)))
        return self._endings.get((parts, is_image)) or next(filter(None, shorter), None)


def _of_voc(root: Path) -> Iterator[tuple[str, str, bool]]:
    """Each fold, a name, and whether that is an image's and not a folder's."""
    for file in sorted(folder.iterdir()) if (folder := find(root, "ImageSets/Main")).is_dir() else ():
        if file.suffix.lower() == ".txt" and (fold := FOLDS.get(file.stem.casefold())):
            yield from ((fold, line, True) for line in read_lines(file))


def _of_yolo(root: Path) -> Iterator[tuple[str, str, bool]]:
    """A list of images is looked for inside the set, wherever its path says that it was."""
    for key, named in yolo.description(root).items():
        for name in map(str, named if isinstance(named, list) else [named]) if key in FOLDS else ():
            parts = folded_parts(name)
            inside = (find(root, "/".join(parts[start:])) for start in range(len(parts)))
            if not name.lower().endswith(".txt"):
                yield FOLDS[key], name, False
            elif file := next(filter(os.path.isfile, (one for one in inside if one.is_relative_to(root))), None):
                yield from ((FOLDS[key], line, True) for line in read_lines(file))
