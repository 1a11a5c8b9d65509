"""The collection of photographs that the detector is trained on, and how it is split."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cystviewer.analysis.display import grey
from cystviewer.core import FileError
from cystviewer.formats.images import open_image
from cystviewer.learning.resuming import digest
from cystviewer.learning.splits import held_out
from cystviewer_pinworm.synthesis.scenes import Photos
from cystviewer_pinworm.synthesis.sprites import CutOut

EGG_FOLDERS = ("tape_crops/egg", "pinworm_crops")
OTHER_EGGS = "other_eggs"
NEGATIVE_FIELDS = "negative_fields"
TEST_FIELDS = "tape_fields"
TEST_ARTEFACTS = "tape_crops/artefact"
TEST_PREFIX = "buckelew_"
"""These negative fields have a non-commercial licence, so they may test the weights but not shape them."""
TUNING_SHARE = 0.15
OUTLINES = "outlines.json"
_SHIPPED_OUTLINES = Path(__file__).with_name(OUTLINES)
_ONE_PHOTO = ((37, 53), (89, 101), (287, 299))
"""Ranges of `atlast_t` numbers that are neighbouring eggs of one photograph."""


@dataclass(frozen=True)
class Side:
    """The files on one side of the split."""

    eggs: dict[Path, np.ndarray]
    other_eggs: dict[Path, np.ndarray]
    negatives: list[Path]

    @property
    def is_public(self) -> bool:
        """Whether it has crops of the public collection, whose outlines are shipped."""
        names = json.loads(_SHIPPED_OUTLINES.read_bytes())
        return any(path.match(name) for path in self.eggs for name in names)

    def identity(self, variety: int) -> str:
        """Changes when the files do."""
        files = [(path.name, path.stat().st_size) for path in (*self.eggs, *self.other_eggs, *self.negatives)]
        return digest(files, variety)

    def photos(self) -> Photos:
        eggs, others = (
            [CutOut(grey(open_image(path)), outline) for path, outline in crops.items()]
            for crops in (self.eggs, self.other_eggs)
        )
        # A rare species is repeated, or the three common ones would be all that the network learns to refuse.
        species = Counter(path.parent for path in self.other_eggs)
        repeats = [round((max(species.values()) / species[path.parent]) ** 0.5) for path in self.other_eggs]
        others = [egg for egg, times in zip(others, repeats, strict=True) for _ in range(times)]
        # Eggs on tape are what the detector is for, so they count twice.
        eggs += [egg for egg, path in zip(eggs, self.eggs, strict=True) if path.parent.match(EGG_FOLDERS[0])]
        return Photos(eggs, others, [grey(open_image(path)) for path in self.negatives])


def pictures(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".png", ".tif"))


def split(root: Path) -> tuple[Side, Side]:
    """The training side and the tuning side. Crops need an outline, shipped or in the collection's own file."""
    files = [_SHIPPED_OUTLINES, *root.glob(OUTLINES)]
    outlines = {
        root / name: np.reshape(points, (-1, 2)).astype(float)
        for file in files
        for name, points in json.loads(file.read_bytes()).items()
    }
    eggs = [path for folder in EGG_FOLDERS for path in pictures(root / folder) if path in outlines]
    others = [path for path in pictures(root / OTHER_EGGS) if path in outlines]
    negatives = [path for path in pictures(root / NEGATIVE_FIELDS) if not path.name.startswith(TEST_PREFIX)]

    def side(tuning: bool) -> Side:
        def here(paths: list[Path]) -> list[Path]:
            return [path for path in paths if held_out(_group(path), TUNING_SHARE) == tuning]

        return Side({p: outlines[p] for p in here(eggs)}, {p: outlines[p] for p in here(others)}, here(negatives))

    training, tuning = side(False), side(True)
    if not (training.eggs and tuning.eggs):
        raise FileError(
            root,
            f"has {len(eggs)} outlined egg crops in {' and '.join(EGG_FOLDERS)}, too few to train on some and "
            "tune on others; docs/models/pinworm.md describes the folder",
        )
    return training, tuning


def _group(path: Path) -> str:
    if path.parent.name == "pinworm_crops" and (number := re.match(r"atlast_t(\d+)", path.name)):
        for first, last in _ONE_PHOTO:
            if first <= int(number[1]) <= last:
                return f"photo {first}"
    return f"{path.parent.name}/{path.stem}"
