"""Finding the image that an annotation is for: by UIDs, by name or by position."""

import difflib
import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cystviewer.core import FileError, Geometry
from cystviewer.formats.boxes.names import MARK_DIGITS, NameIndex
from cystviewer.formats.images import case_name
from cystviewer.formats.masks.files import MaskFile, on_lattice
from cystviewer.formats.masks.reading import read_masks
from cystviewer.formats.references import stem
from cystviewer.study.aliases import aliases, fingerprints_of
from cystviewer.study.entry import Entry
from cystviewer.study.study import Study

UNNAMED = "mask"
"""The label of a mask whose file is named after its image."""
OVERLAPS, ON_ITS_GRID = 1, 2
_SIBLINGS_FROM = 0.7
_FRAME = re.compile(rf"(.+)(?:@|(?:(?<=image\d{{4}})|(?<=-[0-9a-f]{{{MARK_DIGITS}}}))_frame)(\d+)")


class Match(NamedTuple):
    entry: Entry
    file: MaskFile
    frame: int | None
    """If the file's name gives one."""
    by_position: bool


def name_index(study: Study) -> NameIndex:
    """A series also answers to its UID, its alias, and the name of a folder that holds no other."""
    others = defaultdict(list)
    for entry in study.entries.values():
        if series := entry.ref.series:
            for name in (series.exam.series_uid, "" if series.in_one_file else entry.path.name):
                others[name].append(entry.key)
    names = {name: keys[0] for name, keys in others.items() if name and len(keys) == 1}
    given = aliases(study, study.entries.values(), assign=False)
    return NameIndex(
        study.entries,
        names | {alias: entry.key for entry, alias in given.items()},
        lambda: {own: entry.key for entry, own in fingerprints_of(study.entries.values()).items()},
    )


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

    @cached_property
    def _in_folder(self) -> dict[str, list[Entry]]:
        """By the folder's own name."""
        found = defaultdict(list)
        for entry in self._study.entries.values():
            found[entry.ref.place.parent.name].append(entry)
        return found

    @cached_property
    def _grids(self) -> list[tuple[Entry, Geometry, tuple[int, ...]]]:
        found: list[tuple[Entry, Geometry, tuple[int, ...]]] = []
        for entry in self._study.entries.values():
            with suppress(FileError):
                if entry.ref.is_scan and (image := entry.ref.open()).geometry:
                    found.append((entry, image.geometry, image.shape))
        return found

    def named(self, name: str) -> Entry:
        """By what a user types: a path in the study, its ending, or the path on the disk."""
        place = Path(name).resolve()
        on_disk = [entry for entry in self._study.entries.values() if entry.path == place]
        return on_disk[0] if len(on_disk) == 1 else self._study.entries[self._index.find(name)[0]]

    def match(self, path: Path, only: Entry | None = None, alone: bool = False) -> Match:
        """A file that the user chose `alone` need only overlap its image. One of many must lie on its very grid."""
        framed = _FRAME.fullmatch(stem(path.name))
        own, frame = (framed[1], int(framed[2])) if framed else (stem(path.name), None)
        file = read_masks(path)
        by_uids = [only] if only else self._by_uids(file)
        by_name = [] if file.uids or only else self._by_name(path.with_name(own), path)
        by_folder = [] if file.uids or only else self._by_folder(path, bare=not case_name(own))
        named = [entry for entry in by_name if entry in by_folder] or [*by_name, *by_folder]
        if not (found := by_uids or named or self._by_position(file, own, alone)):
            raise LookupError("fits no image by its UIDs, its name or its position")
        if len(found) > 1:
            raise LookupError(f"could be for {' or '.join(entry.key for entry in found[:4])}")
        label = UNNAMED if by_name or _names_the_case(own, found[0]) else re.sub(r" \(\d+\)$", "", own)
        return Match(found[0], file if file.uids else read_masks(path, label), frame, not (by_uids or named))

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
        """Of several images of that name, the one in its folder, or in a folder of the same name."""
        if not case_name(name.name):
            return []
        alike = [entry for entry in self._by_case.get(case_name(name.name), []) if entry.path != mask.resolve()]
        beside = [entry for entry in alike if entry.path.parent == mask.resolve().parent]
        alike = beside or [entry for entry in alike if entry.path.parent.name in name.resolve().parts[-3:-1]] or alike
        if len(alike) != 1:
            for text in (name.as_posix(), case_name(name.name)):
                with suppress(LookupError):
                    if (entry := self._study.entries[self._index.find(text)[0]]).path != mask.resolve():
                        return [entry]
        return alike

    def _by_folder(self, mask: Path, bare: bool) -> list[Entry]:
        """The image that its folder is named after. A `bare` name such as `mask` means the image in its folder."""
        mask = mask.resolve()
        alike = self._in_folder.get(mask.parent.name, []) if bare else []
        if beside := [one for one in alike if one.ref.place.parent == mask.parent and one.path != mask]:
            return beside
        with suppress(LookupError):
            return [self._study.entries[self._index.find(mask.parent.as_posix())[0]]]
        return alike

    def _by_position(self, file: MaskFile, name: str, alone: bool) -> list[Entry]:
        """Two patients lie at much the same place in a scanner, so `case7` is never put on `case1` by position."""
        fits = defaultdict(list)
        for entry, geometry, shape in self._grids if file.geometry or file.space else ():
            if difflib.SequenceMatcher(None, case_name(name), case_name(entry.name)).ratio() <= _SIBLINGS_FROM:
                fits[_fit(file, geometry, shape)].append(entry)
        best = max(fits, default=0)
        return fits[best] if best >= (OVERLAPS if alone else ON_ITS_GRID) else []

    def offered(self) -> dict[Entry, list[Path]]:
        """The segmentations that lie beside the study's images."""
        found = defaultdict(list)
        for path in self._study.found.masks:
            with suppress(LookupError, FileError):
                found[self.match(path)[0]].append(path)
        return found


def _fit(file: MaskFile, geometry: Geometry, shape: tuple[int, ...]) -> int:
    if not file.geometry:
        return ON_ITS_GRID * (file.space == geometry.space)
    if on_lattice(file.geometry, file.shape, geometry):
        indices = geometry.to_index(file.geometry.to_patient(np.outer([0, 1], np.subtract(file.shape, 1)))).round()
        if (indices >= 0).all() and (indices < shape[:3]).all():
            return ON_ITS_GRID + np.array_equal(np.ptp(indices, axis=0) + 1, shape[:3])
    middles = [
        one.to_patient([(np.array(size[:3]) - 1) / 2]) for one, size in ((file.geometry, file.shape), (geometry, shape))
    ]
    return OVERLAPS * bool(geometry.holds(middles[0], shape)[0] or file.geometry.holds(middles[1], file.shape)[0])


def _names_the_case(name: str, entry: Entry) -> bool:
    """Such a file name is no label, and might carry a patient's name into an export."""
    words = [set(re.findall(r"[^\W_]{2,}", text.casefold())) for text in (name, entry.patient)]
    return case_name(name) in ("", case_name(entry.name)) or bool(words[0] & words[1])
