"""Finding the image that an annotation is for: by UIDs, by name or by position."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from cystviewer.core import FileError, Geometry
from cystviewer.formats.boxes.names import NameIndex
from cystviewer.formats.images import MASK_WORDS, case_name
from cystviewer.formats.masks.files import MaskFile
from cystviewer.formats.masks.reading import read_masks
from cystviewer.formats.references import stem
from cystviewer.study.aliases import aliases
from cystviewer.study.entry import Entry
from cystviewer.study.study import Study

UNNAMED = "mask"
"""The label of a mask whose file is named after its image."""
_FRAME = re.compile(r"(.+)@(\d+)")


def name_index(study: Study) -> NameIndex:
    """A series also answers to its UID, its alias, and the name of a folder that holds no other."""
    others = defaultdict(list)
    for entry in study.entries.values():
        if series := entry.ref.series:
            for name in (series.exam.series_uid, "" if series.in_one_file else entry.path.name):
                others[name].append(entry.key)
    names = {name: keys[0] for name, keys in others.items() if name and len(keys) == 1}
    given = aliases(study, study.entries.values(), assign=False)
    return NameIndex(study.entries, names | {alias: entry.key for entry, alias in given.items()})


class Matcher:
    """It raises LookupError, with words that follow the file's name, where it cannot tell."""

    def __init__(self, study: Study) -> None:
        self._study = study

    @cached_property
    def _index(self) -> NameIndex:
        return name_index(self._study)

    @cached_property
    def _by_case(self) -> dict[str, list[Entry]]:
        found = defaultdict(list)
        for entry in self._study.entries.values():
            found[case_name(entry.name)].append(entry)
        return found

    def named(self, name: str) -> Entry:
        """By what a user types: a path in the study, its ending, or the path on the disk."""
        place = Path(name).resolve()
        on_disk = [entry for entry in self._study.entries.values() if entry.path == place]
        return on_disk[0] if len(on_disk) == 1 else self._study.entries[self._index.find(name)[0]]

    def match(
        self, path: Path, only: Entry | None = None, by_position: bool = True
    ) -> tuple[Entry, MaskFile, int | None]:
        """The image, the mask's file, and the frame if the file's name gives one."""
        framed = _FRAME.fullmatch(stem(path.name))
        own, frame = (framed[1], int(framed[2])) if framed else (stem(path.name), None)
        file = read_masks(path, label := re.sub(r" \(\d+\)$", "", own))
        if only:
            return only, read_masks(path, UNNAMED) if case_name(own) == case_name(only.name) else file, frame
        if found := self._by_uids(file):
            return _one(found), file, frame
        if not file.uids:
            if found := self._by_name(path.with_name(own), path):
                return _one(found), read_masks(path, UNNAMED), frame
            if found := self._by_name(path.parent, path):
                return (
                    _one(found),
                    read_masks(path, UNNAMED if re.fullmatch(MASK_WORDS, label.casefold()) else label),
                    frame,
                )
        if by_position and (found := self._by_position(file)):
            return _one(found), file, frame
        raise LookupError("fits no image by its UIDs, its name or its position")

    def _by_uids(self, file: MaskFile) -> list[Entry]:
        """The phases of a series share its UID, so the most in common wins. Copies are told apart by their folders."""
        shared = {
            entry: (len(file.uids & series.uids), file.path.resolve().is_relative_to(entry.ref.place.parent))
            for entry in self._study.entries.values()
            if file.uids and (series := entry.ref.series)
        }
        best = max(shared.values(), default=(0, False))
        return [entry for entry, fit in shared.items() if fit == best and best[0]]

    def _by_name(self, name: Path, mask: Path) -> list[Entry]:
        alike = [entry for entry in self._by_case.get(case_name(name.name), []) if entry.path != mask.resolve()]
        if len(alike) == 1:
            return alike
        folders = {*name.resolve().parts[-3:-1]}
        if len(near := [entry for entry in alike if entry.path.parent == mask.resolve().parent]) == 1:
            return near
        if len(near := [entry for entry in alike if entry.path.parent.name in folders]) == 1:
            return near
        with suppress(LookupError):
            if (entry := self._study.entries[self._index.find(name.as_posix())[0]]).path != mask.resolve():
                return [entry]
        with suppress(LookupError):
            return alike or [self._study.entries[self._index.find(case_name(name.name))[0]]]
        return alike

    def _by_position(self, file: MaskFile) -> list[Entry]:
        """Those in its frame of reference, or on its very grid, or else those that hold it.

        Two patients lie at much the same place in a scanner, so merely touching an image settles nothing.
        """
        fits = defaultdict(list)
        for entry in self._study.entries.values() if file.geometry or file.space else ():
            with suppress(FileError):
                if (
                    entry.ref.is_scan
                    and entry.path != file.path.resolve()
                    and (geometry := (image := entry.ref.open()).geometry)
                ):
                    fits[_fit(file, geometry, image.shape)].append(entry)
        return fits[max(fits)] if fits and max(fits) else []

    def offered(self) -> dict[Entry, list[Path]]:
        """The segmentations that lie beside the study's images."""
        found = defaultdict(list)
        for path in self._study.found.masks:
            with suppress(LookupError, FileError):
                found[self.match(path)[0]].append(path)
        return found


def _fit(file: MaskFile, geometry: Geometry, shape: tuple[int, ...]) -> int:
    if not file.geometry:
        return int(file.space == geometry.space)
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * (np.array(file.shape) - 1)
    points = file.geometry.to_patient(corners)
    indices, depths = geometry.to_index(points), geometry.locate(points)[:, 0]
    on_voxels = np.abs(geometry.to_patient(indices.round()) - points).max() < 0.02
    inside = (geometry.frames_at(depths) >= 0).all() and ((indices[:, 1:] > -1) & (indices[:, 1:] < shape[1:3])).all()
    whole = inside and np.allclose(np.ptp(indices, axis=0), np.subtract(shape[:3], 1), atol=1)
    return int(inside) * (1 + int(on_voxels) + int(whole))


def _one(entries: list[Entry]) -> Entry:
    if len(entries) > 1:
        raise LookupError(f"could be for {' or '.join(entry.key for entry in entries[:4])}")
    return entries[0]
