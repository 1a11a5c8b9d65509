"""Labelled images from a folder for each class."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from cystviewer.core import FileError, Finding, Result
from cystviewer.formats.boxes.sets import FOLDS
from cystviewer.formats.references import stem
from cystviewer.models import Example
from cystviewer.study.entry import Entry
from cystviewer.study.study import Study

LABEL = "label"
"""The finding that holds the class of a table's row or a folder's image."""
_SPLITS = {*FOLDS, "training"}
_NUMBERED = re.compile(r"(.+?)[ _-]+\(?\d+\)?")
FEWEST_PATIENTS = 5


def class_folder_examples(study: Study, note: Callable[[str], None]) -> Iterator[Example]:
    """Folders such as `train` and `test` above the classes are merged, as the split must be by patient."""
    folders = {entry: entry.key.split("/")[:-1] for entry in study.entries.values()}
    below = len(study.path.relative_to(study.root).parts)
    below += {names[below].casefold() for names in folders.values() if names[below:]} <= _SPLITS
    folders = {entry: names[below:] for entry, names in folders.items() if names[below:]}
    if len({names[0] for names in folders.values()}) < 2:
        return
    for problem in study.problems:
        note(str(problem))
    prefixes = _name_prefixes(folders)
    if prefixes:
        note("Files whose names differ only in their last number count as one patient's.")
    for entry, names in folders.items():
        patient = entry.patient or (names[1] if names[1:] else prefixes.get(entry, entry.key))
        try:
            yield Example(study.image(entry), Result(findings={LABEL: Finding(names[0])}), patient)
        except FileError as error:
            note(f"{error} It is left out.")


def _name_prefixes(folders: Mapping[Entry, list[str]]) -> dict[Entry, str]:
    """`p07_1.png` and `p07_2.png` are one patient's. `image_1.png` and on are not, as that leaves too few patients."""
    loose = [entry for entry, names in folders.items() if not (entry.patient or names[1:])]
    found = {entry: match[1] if (match := _NUMBERED.fullmatch(stem(entry.name))) else entry.key for entry in loose}
    patients = Counter(label for label, _ in {(folders[entry][0], prefix) for entry, prefix in found.items()})
    return found if len(set(found.values())) < len(found) and min(patients.values()) >= FEWEST_PATIENTS else {}
