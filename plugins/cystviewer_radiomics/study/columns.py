"""What each column of a feature table is for."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from cystviewer.core import FileError
from cystviewer.formats import cells
from cystviewer.formats.tables import Row, plain

LABELS = ("target", "label", "class", "outcome", "diagnosis", "y", "group")
PATIENTS = (
    "patient",
    "patientid",
    "pt",
    "ptid",
    "pid",
    "subject",
    "subjectid",
    "mrn",
    "patientname",
    "caseid",
    "case",
    "id",
    "name",
)
READERS = ("reader", "rater", "observer", "radiologist")
MOST_LEVELS = 10
"""Of a clinical column of words. With more, it is a name or free text."""
_SITE = {"site", "hospital", "centre", "center", "institution", "scanner", "manufacturer", "vendor", "protocol"}
_CLINICAL = _SITE | {"age", "sex", "gender", "bmi", "weight", "height", "survival", "os", "pfs", "event", "finding"}
_NAMING = {"id", "ids", "no", "nr", "number", "index", "idx", "key", "code", "uid", "accession", "unnamed", "row"}
_NAMING |= {"record", "sample", "lesion", "image", "mask", "file", "path", "fold", "split", "date", "dob", "birth"}
_NAMING |= {*PATIENTS, *READERS, *LABELS}
_RECORD = re.compile(r"diagnostics_.*|general_info_.*|error|state|Label(_channel)?")
_FEATURE = re.compile(r"(^|_)(shape(2D)?|firstorder|glcm|glrlm|glszm|gldm|ngtdm)_")


def words(title: str) -> set[str]:
    return {one.casefold() for one in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", title)}


def is_site(title: str) -> bool:
    return bool(words(title) & _SITE)


def is_feature_name(title: str) -> bool:
    return bool(_FEATURE.search(title)) and not _RECORD.fullmatch(title)


def key_of(title: str) -> str:
    return plain(title.removeprefix("finding: "))


@dataclass(frozen=True)
class Columns:
    path: Path
    lines: Sequence[int]
    texts: dict[str, list[str]]

    @classmethod
    def of(cls, path: Path, rows: Sequence[tuple[int, Row]]) -> Self:
        titles = dict.fromkeys(title for _, row in rows for title in row)
        return cls(path, [line for line, _ in rows], {one: [row.get(one, "") for _, row in rows] for one in titles})

    @cached_property
    def _numbers(self) -> dict[str, tuple[np.ndarray, dict[int, str]]]:
        own = {
            title: list(map(cells.ungrouped, column))
            for title, column in self.texts.items()
            if not _RECORD.fullmatch(title)
        }
        mark = cells.decimal_mark(cell for column in own.values() for cell in column)
        return {title: cells.numbers(column, mark) for title, column in own.items()}

    def is_numeric(self, title: str) -> bool:
        """Mostly. Dates and names with digits in them are not."""
        values, faults = self._numbers.get(title, (np.zeros(0), {}))
        return np.isfinite(values).sum() > len(faults) or any("comma may" in one for one in faults.values())

    def numbers(self, title: str, strict: bool = True) -> np.ndarray:
        values, faults = self._numbers[title]
        for at, fault in faults.items() if strict else ():
            raise FileError(self.path, f"line {self.lines[at]}, column {title}: {fault}")
        return values

    def classes(self, title: str) -> list[str]:
        """Empty where a cell is missing. "None" and "-" are answers here."""
        spelled = cells.spelled_alike(self.texts[title])
        return ["" if cells.is_missing(one) and one.casefold() not in ("none", "-") else one for one in spelled]

    def named(self, given: str, usual: Sequence[str] = ()) -> str | None:
        """The column that the user named, or else the first with a usual name."""
        titles = {key_of(one): one for one in reversed(self.texts)} | {one: one for one in self.texts}
        if given and not (titles.get(given) or titles.get(key_of(given))):
            others = [one for one in self.texts if not (is_feature_name(one) or one.startswith("diagnostics_"))]
            some = others if len(others) <= 20 else [*others[:10], "…", *others[-10:]]
            raise FileError(self.path, f"has no column or finding '{given}'. It has: {', '.join(some)}")
        return next((titles[one] for one in ((given, key_of(given)) if given else usual) if one in titles), None)

    def label(self, given: str) -> str:
        """Without a name, it is the one column of two classes that has a usual name, or the only one there is."""
        if given:
            return str(self.named(given))
        skipped = _CLINICAL - {"finding", "event"} | {*READERS, "split", "fold"}
        pairs = [
            one
            for one in self.texts
            if not (is_feature_name(one) or (_RECORD.fullmatch(one) and one != "Label") or words(one) & skipped)
            and len(set(self.texts[one])) < 4 * MOST_LEVELS
            and (count := len(set(self.classes(one)) - {""})) > 1
            and (count == 2 or key_of(one) in LABELS)
        ]
        if len(found := [one for one in pairs if key_of(one) in LABELS] or pairs) != 1:
            choice = f"; it could be {' or '.join(found[:6])}" if found else ""
            raise FileError(self.path, f"does not show what is to be predicted. Name it with --set label=NAME{choice}")
        return found[0]

    def _identifies(self, title: str) -> bool:
        """By its name, or as whole numbers that never repeat and count along, or are far too close for their size."""
        values = (values := self._numbers[title][0])[np.isfinite(values)]
        if self.is_numeric(title) and (values % 1).any():
            return key_of(title) in (*PATIENTS, *LABELS)
        if words(title) & _NAMING or key_of(title) in _NAMING or (re.search("(?i)id$", title) and " " not in title):
            return True
        steps, unique = np.diff(values), len(np.unique(values)) == len(values) > 5
        return bool(unique and ((steps > 0).all() or (steps < 0).all() or np.ptp(values) < 1.2 * len(values)))

    def unused(self, used: Collection[str | None]) -> list[str]:
        return [one for one in self._numbers if one not in used and not self._identifies(one)]

    def roles(self, taken: Collection[str | None], clinical: Collection[str]) -> tuple[list[str], list[str]]:
        """The features and the clinical columns. Where most bear PyRadiomics' names, only those are features."""
        free = [one for one in self._numbers if one not in taken and one not in clinical]
        free = [one for one in free if is_feature_name(one) or not self._identifies(one)]
        numeric = [one for one in free if is_feature_name(one) or self.is_numeric(one)]
        features = [one for one in numeric if is_feature_name(one)]
        if 2 * len(features) <= len(numeric):
            features = [one for one in numeric if is_feature_name(one) or not words(one) & _CLINICAL]
        chosen = set(features)
        others = [one for one in free if one not in chosen]
        return features, [*clinical, *(one for one in others if self.is_numeric(one) or self._has_levels(one))]

    def _has_levels(self, title: str) -> bool:
        levels = set(self.classes(title)) - {""}
        return 1 < len(levels) <= min(MOST_LEVELS, len(self.lines) / 3)
