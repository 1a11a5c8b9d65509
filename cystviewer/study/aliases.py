"""Names for images that say nothing of their patients, for what is passed on."""

from collections.abc import Iterable
from contextlib import suppress

from cystviewer.core import FileError
from cystviewer.formats.boxes.names import MARK_DIGITS
from cystviewer.study.entry import Entry
from cystviewer.study.lesions import subject_of
from cystviewer.study.naming import could_name_someone, known_names
from cystviewer.study.study import Study


def fingerprints_of(entries: Iterable[Entry]) -> dict[Entry, str]:
    """Of those that can be read."""
    fingerprints = {}
    for entry in entries:
        with suppress(FileError):
            fingerprints[entry] = entry.identity.fingerprint
    return fingerprints


def aliases(study: Study, entries: Iterable[Entry], assign: bool = True) -> dict[Entry, str]:
    """Such as `patient003_image0012-3fa9c2d107`. They are numbered on first use, and then stay the same."""
    fingerprints = fingerprints_of(entries if assign or study.home.settings.value.aliases else ())
    if assign and set(fingerprints.values()) - _stored(study).keys():
        study.autosave.take_in(study.home.settings)  # another window may have given out numbers
        _assign(study, fingerprints)
    stored = _stored(study)
    return {entry: stored[fingerprint] for entry, fingerprint in fingerprints.items() if fingerprint in stored}


def _is_private(entry: Entry, known: frozenset[str]) -> bool:
    return bool(entry.ref.series) or could_name_someone(entry, known)


def _stored(study: Study) -> dict[str, str]:
    return dict(study.home.settings.value.aliases)


def _assign(study: Study, fingerprints: dict[Entry, str]) -> None:
    """Images that are not DICOM get a patient's number where they are in a folder that could be named after one."""
    stored, known = _stored(study), known_names(study)
    whose = {
        entry: owner
        for entry in study.entries.values()
        if _is_private(entry, known) and (owner := subject_of(study, entry).patient) != entry.key
    }
    patients = {whose[one]: patient_alias(alias) for one, alias in aliases(study, whose, False).items() if "_" in alias}
    used = {patient_alias(alias) for alias in stored.values() if "_" in alias}
    for entry, fingerprint in fingerprints.items():
        if fingerprint not in stored:
            if (owner := whose.get(entry, "")) and owner not in patients:
                used.add(patients.setdefault(owner, f"patient{len(used) + 1:03}"))
            name = f"image{len(stored) + 1:04}-{fingerprint[:MARK_DIGITS]}"
            stored[fingerprint] = f"{patients[owner]}_{name}" if owner else name
    study.extend("aliases", stored.items())


def patient_alias(alias: str) -> str:
    """The image's own, where nothing says whose it is."""
    return alias.partition("_")[0]


def public_names(study: Study, entries: list[Entry]) -> dict[Entry, str]:
    """An alias for each DICOM image and for any other whose path could hold a name. The rest keep their paths."""
    known = known_names(study)
    private = dict.fromkeys((one for one in entries if _is_private(one, known)), "unreadable")
    return {entry: entry.key for entry in entries} | private | aliases(study, private)
