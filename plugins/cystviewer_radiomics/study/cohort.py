"""A cohort: a row of features for each lesion, with its class and its patient."""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from natsort import natsorted
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors

from cystviewer.core import FileError, UsageError
from cystviewer.formats.case_lists import IMAGE
from cystviewer_radiomics.parameters import Parameters
from cystviewer_radiomics.settings import StudySettings
from cystviewer_radiomics.study.columns import PATIENTS, READERS, Columns
from cystviewer_radiomics.study.sources import LESION

FEWEST_PATIENTS = 5
NO_PATIENTS = "No column names the patients, so the figures are too high if some have several rows. Set patient=COLUMN."
SEGMENT = "diagnostics_label"
_NEGATIVE = re.compile(
    r"0|-1?|n|no|false|none|neg(ative)?|absent|benign|control|normal|(non|not|no)\b.*", re.IGNORECASE
)


@dataclass(frozen=True)
class Cohort:
    names: list[str]
    values: np.ndarray
    """NaN where one is missing."""
    truth: np.ndarray
    """1 for the second of the `classes`, the positive one."""
    groups: np.ndarray
    """Numbers in place of the patients' names."""
    label: str = "class"
    classes: tuple[str, str] = ("0", "1")
    repeats: np.ndarray | None = None
    """The values from a second reader's outlines, NaN where she made none."""
    clinical: dict[str, np.ndarray] = field(default_factory=dict)
    """Numbers or texts."""
    extraction: dict[str, Any] = field(default_factory=dict)
    """`parameters`, `unit` and `modality`, as far as they are known."""
    caveat: str = ""

    @property
    def patients(self) -> int:
        return len(np.unique(self.groups))


def cohort_of(columns: Columns, settings: StudySettings, note: Callable[[str], None]) -> Cohort:
    label = SEGMENT if settings.label == "segment" and SEGMENT in columns.texts else columns.label(settings.label)
    patient, reader = columns.named(settings.patient, PATIENTS), columns.named("", READERS)
    named = [str(columns.named(one.strip())) for one in settings.clinical.split(",") if one.strip()]
    features, clinical = columns.roles((label, patient, reader), named)
    if unused := columns.unused({label, patient, reader, *features, *clinical}):
        note(f"These columns hold no numbers, and are not used: {', '.join(unused[:12])}{', …' * (len(unused) > 12)}.")
    if not features:
        raise FileError(columns.path, "has no column of numbers that could be a feature")
    values, classes = np.column_stack([columns.numbers(one) for one in features]), np.array(columns.classes(label))
    usable = np.flatnonzero(_wanted_segments(columns, settings, label, note))
    if empty := int((~np.isfinite(values[usable]).any(axis=1)).sum()):
        note(f"Left out {empty} rows without features.")
    rows, twins = _by_reader(columns, usable[np.isfinite(values[usable]).any(axis=1)], reader, patient, classes)
    if not (known := classes[rows] != "").all():
        note(f"Left out {(~known).sum()} lesions without a '{label}'.")
    rows, twins = rows[known], twins[known]
    names, truth = _two_classes(columns, label, classes[rows], settings.positive)
    owners, numbers = np.array(_keys(columns, patient or columns.named("", IMAGE)))[rows], dict[object, int]()
    groups = np.array([numbers.setdefault(one or at, len(numbers)) for at, one in enumerate(owners)])
    groups = _joined_by_likeness(groups, values[rows], note)
    for at, name in enumerate(names):
        if (count := len(set(groups[truth == at]))) < FEWEST_PATIENTS:
            raise FileError(columns.path, f"has {count} patients of the class '{name}', and needs {FEWEST_PATIENTS}")
    shown = {
        one.removeprefix("finding: "): columns.numbers(one, False)
        if _is_measure(columns, one)
        else columns.classes(one)
        for one in clinical
    }
    return Cohort(
        features,
        values[rows],
        truth,
        groups,
        "class" if label == SEGMENT else label.removeprefix("finding: "),
        names,
        np.where(twins[:, None] < 0, np.nan, values[twins]) if (twins >= 0).any() else None,
        {title: np.array(column)[rows] for title, column in shown.items()},
        _extraction(columns, rows, settings),
        "" if patient else NO_PATIENTS,
    )


def _joined_by_likeness(groups: np.ndarray, values: np.ndarray, note: Callable[[str], None]) -> np.ndarray:
    """A row that is far nearer to another than rows usually are is the same lesion, outlined twice under two names."""
    if values.shape[1] < 8 or len(values) < 2 * FEWEST_PATIENTS:
        return groups
    ranks = np.nan_to_num(rankdata(values, axis=0, nan_policy="omit"), nan=len(values) / 2).astype(np.float32)
    away, nearest = NearestNeighbors(n_neighbors=5).fit(ranks).kneighbors()
    first, second = np.nonzero((away <= 0.5 * away[:, -1:]) & (away <= 0.5 * np.median(away[:, -1])))
    size = (groups.max() + 1,) * 2
    count, joined = connected_components(
        coo_array((np.ones(len(first)), (groups[first], groups[nearest[first, second]])), size)
    )
    if count < size[0]:
        note(f"{size[0] - count} rows nearly equal one of another patient. Each such pair counts as one patient.")
    return joined[groups]


def _is_measure(columns: Columns, title: str) -> bool:
    """Up to four whole numbers are codes for classes."""
    values = columns.numbers(title, False) if columns.is_numeric(title) else np.zeros(0)
    return len(levels := np.unique(values[np.isfinite(values)])) > 4 or bool((levels % 1).any())


def _keys(columns: Columns, title: str | None) -> list[str]:
    return [one.casefold() for one in columns.classes(title)] if title in columns.texts else [""] * len(columns.lines)


def _wanted_segments(columns: Columns, settings: StudySettings, label: str, note: Callable[[str], None]) -> np.ndarray:
    """An organ or a rim must not pass for a lesion."""
    names, wanted = _keys(columns, SEGMENT), settings.segment.casefold()
    if wanted not in ("", "all") and any(names):
        return np.array([wanted in (one, re.sub(r"( \d+|, frame \d+)$", "", one)) for one in names])
    lesions = np.array([", rim of " not in one for one in names])
    if not lesions.all():
        note("The rows of rims are left out.")
    kinds = {re.sub(r"[\d\W_]+|frame", " ", one).strip() for one in np.array(names)[lesions] if one}
    if len(kinds) > 1 and not wanted and label != SEGMENT:
        some = ", ".join(sorted(kinds)[:6])
        raise FileError(columns.path, f"has several kinds of segment ({some}). Set segment=NAME, or segment=all")
    return lesions


def _by_reader(
    columns: Columns, rows: np.ndarray, reader: str | None, patient: str | None, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the reader who has labelled the most, and for each a second reader's row of that lesion, or -1."""
    readers = _keys(columns, reader)
    titles = (
        [LESION]
        if LESION in columns.texts
        else [patient, columns.named("", IMAGE), columns.named("", ["lesion"]), SEGMENT]
    )
    lesions = list(zip(*(_keys(columns, one) for one in titles), strict=True))
    labelled = Counter(readers[at] for at in rows if classes[at])
    ranked = sorted(dict.fromkeys(readers[at] for at in rows), key=lambda name: -labelled[name])
    counts = Counter((readers[at], lesions[at]) for at in rows)
    places = {key: at for at in rows if counts[key := (readers[at], lesions[at])] == 1 and any(lesions[at])}
    kept, seen = list[tuple[int, int]](), set[object]()
    for number, name in enumerate(ranked):  # a lesion that only a later reader outlined counts too
        own = [at for at in rows if readers[at] == name and lesions[at] not in seen]
        for at in own:
            twins = (
                places.get((other, lesions[at]), -1) for other in ranked[number + 1 :] if (name, lesions[at]) in places
            )
            kept.append((at, next((one for one in twins if one >= 0), -1)))
        seen.update(lesions[at] for at in own if any(lesions[at]))
    first, second = np.array(sorted(kept), int).reshape(-1, 2).T
    return first, second


def _two_classes(columns: Columns, label: str, cells: np.ndarray, positive: str) -> tuple[tuple[str, str], np.ndarray]:
    """Unless it is named, the positive class is the one beside a word such as 'no', or else the later one."""
    names = natsorted(set(cells.tolist()), key=str.casefold)
    listing = ", ".join(names[:8]) + ", …" * (len(names) > 8)
    if positive:
        if not (chosen := next((one for one in names if one.casefold() == positive.casefold()), None)):
            raise FileError(columns.path, f"has no class '{positive}' in '{label}'. It has: {listing}")
    elif len(names) != 2:
        advice = ". Set positive=NAME to tell one from the rest" * (len(names) > 2)
        raise FileError(columns.path, f"needs two classes in '{label}', and has {len(names)} ({listing}){advice}")
    else:
        chosen = names[not _NEGATIVE.fullmatch(names[1]) or bool(_NEGATIVE.fullmatch(names[0]))]
    others = [one for one in names if one != chosen]
    return (others[0] if len(others) == 1 else f"not {chosen}", chosen), (cells == chosen).astype(int)


def _extraction(columns: Columns, rows: np.ndarray, settings: StudySettings) -> dict[str, Any]:
    """From the table's own record, which PyRadiomics keeps too, or else from the setting."""

    def recorded(name: str) -> set[str]:
        return (
            {columns.texts[title][at] for at in rows} - {""}
            if (title := f"diagnostics_{name}") in columns.texts
            else set()
        )

    for name in ("settings", "unit"):
        if len(recorded(name)) > 1:
            raise FileError(columns.path, f"mixes rows that differ in their {name}, so their features do not compare")
    found = {name: next(iter(own)) for name in ("unit", "modality") if len(own := recorded(name)) == 1}
    parameters = Parameters.load(settings.parameters) if settings.parameters else None
    with suppress(ValueError, SyntaxError, TypeError, UsageError):
        if own := recorded("settings"):
            parameters = Parameters.checked(json.loads(own.pop()))
        elif not parameters:
            (setting,), (images,) = recorded("Configuration_Settings"), recorded("Configuration_EnabledImageTypes")
            parameters = Parameters.checked(
                {"setting": ast.literal_eval(setting), "imageType": ast.literal_eval(images)}
            )
    return found | ({"parameters": parameters.model_dump(mode="json")} if parameters else {})
