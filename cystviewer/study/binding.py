"""Which stored annotations belong to which image, after files were moved, renamed or replaced."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cystviewer.core import FileError
from cystviewer.study.entry import Entry, author_key
from cystviewer.study.homes import Home
from cystviewer.study.records import ReaderFile, merged
from cystviewer.study.store import Document

Loaded = tuple[Home, Document[Any]]


def bind(
    documents: Iterable[Loaded], entries: Mapping[str, Entry], opened: Path, report: Callable[[FileError], None]
) -> None:
    """By path where the fingerprint agrees, else by fingerprint alone. Nothing is written or deleted.

    Only an image below `opened` was looked for, so only such a one is reported as missing.
    """
    loose = []
    for home, document in documents:
        entry = entries.get(home.prefix + document.value.image.path)
        if entry and _is_same(entry, document):
            rivals = [one for one in (_shown(entry, document), document) if one]
            *others, latest = sorted(rivals, key=Document.precedence) if rivals[1:] else rivals
            _attach(entry, latest)
            for other in others:
                _report_hidden(other, latest, entry, report)
        elif entry or not os.path.exists(home.store.images / document.value.image.path):  # noqa: PTH110 - Path's raises
            loose.append((home, document))
    if not loose:
        return
    by_content = _by_fingerprint(entries.values(), {document.value.image.size for _, document in loose})
    for home, document in reversed(loose):
        image = document.value.image
        free = [entry for entry in by_content[image.fingerprint] if not _shown(entry, document)]
        if free:
            _attach(max(free, key=lambda entry: entry.name == image.path.rpartition("/")[2]), document)
        elif same := by_content[image.fingerprint]:
            _report_hidden(document, _shelf(same[0], document)[author_key(document.value.author)], same[0], report)
        elif isinstance(document.value, ReaderFile) and document.value.state != "to do":
            there = entries.get(home.prefix + image.path)
            sought = there or (home.store.images / image.path).is_relative_to(opened)
            if sought and not (there and _shown(there, document)):
                report(FileError(home.store.images / image.path, left_behind(document, replaced=bool(there))))


def _report_hidden(
    hidden: Document[Any], shown: Document[Any], entry: Entry, report: Callable[[FileError], None]
) -> None:
    """A file-syncing program, or a user, can leave two files of one reader on one image."""
    if isinstance(hidden.value, ReaderFile):
        both = merged(ReaderFile(hidden.value.author, hidden.value.image), hidden.value, shown.value)
        if both.work != shown.value.work:
            cause = f"has work by {both.author} on {entry.key} that {shown.path.name} lacks; it is kept, but not shown"
            report(FileError(hidden.path, cause))


def left_behind(document: Document[ReaderFile], replaced: bool) -> str:
    return (
        f"{'was replaced by another image' if replaced else 'is missing'}. {document.value.author}'s work on "
        "the earlier one is kept, and comes back with that image"
    )


def _is_same(entry: Entry, document: Document[Any]) -> bool:
    """A file that cannot be read just now keeps its annotations."""
    try:
        return bool(entry.identify(document.value.image).fingerprint == document.value.image.fingerprint)
    except FileError:
        return True


def _by_fingerprint(entries: Iterable[Entry], sizes: set[int]) -> dict[str, list[Entry]]:
    found = defaultdict(list)
    for entry in entries:
        with suppress(FileError):
            if entry.ref.state()[0] in sizes:
                found[entry.identity.fingerprint].append(entry)
    return found


def _shelf(entry: Entry, document: Document[Any]) -> dict[str, Any]:
    return entry.readers if isinstance(document.value, ReaderFile) else entry.models


def _shown(entry: Entry, document: Document[Any]) -> Document[Any] | None:
    """The same author's, on that image."""
    return _shelf(entry, document).get(author_key(document.value.author))


def _attach(entry: Entry, document: Document[Any]) -> None:
    _shelf(entry, document)[author_key(document.value.author)] = document
