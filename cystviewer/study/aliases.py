"""Names for images that say nothing of their patients, for what is passed on."""

from collections.abc import Iterable
from contextlib import suppress

from cystviewer.core import FileError
from cystviewer.study.entry import Entry
from cystviewer.study.study import Study


def aliases(study: Study, entries: Iterable[Entry], assign: bool = True) -> dict[Entry, str]:
    """Such as `patient003_image0012`. They are numbered on first use, and then stay the same."""
    fingerprints = {}
    for entry in entries if assign or study.home.settings.value.aliases else ():
        with suppress(FileError):
            fingerprints[entry] = entry.identity.fingerprint
    stored = dict(study.home.settings.value.aliases)
    if assign and (new := [entry for entry, fingerprint in fingerprints.items() if fingerprint not in stored]):
        known = aliases(study, (entry for entry in study.entries.values() if entry.patient), assign=False)
        patients = {entry.patient: alias.partition("_")[0] for entry, alias in known.items() if "_" in alias}
        used = {alias.partition("_")[0] for alias in stored.values() if "_" in alias}
        for entry in new:
            if entry.patient and entry.patient not in patients:
                used.add(patients.setdefault(entry.patient, f"patient{len(used) + 1:03}"))
            name = f"image{len(stored) + 1:04}"
            stored.setdefault(fingerprints[entry], f"{patients[entry.patient]}_{name}" if entry.patient else name)
        study.extend("aliases", stored.items())
    return {entry: stored[fingerprint] for entry, fingerprint in fingerprints.items() if fingerprint in stored}


def public_names(study: Study, entries: list[Entry]) -> dict[Entry, str]:
    """An alias for each DICOM image, whose folders are often named after patients, and its path for any other."""
    hidden = aliases(study, (entry for entry in entries if entry.ref.series))
    return {entry: hidden.get(entry, "unreadable") if entry.ref.series else entry.key for entry in entries}
