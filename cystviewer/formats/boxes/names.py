"""Matching the names in an annotation file to images, and naming exported copies."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path

from cystviewer.formats.references import stem
from cystviewer.formats.walking import Parts, folded_parts

MARK_DIGITS = 10
"""An alias ends in so much of its image's fingerprint. Unlike its numbers, that holds in any copy of a study."""
DOUBTED = "as several folders of the set have the same names"
_MARKED = re.compile(rf"(?:.*[/\\])?(?:patient\d+_)?image\d+-([0-9a-f]{{{MARK_DIGITS}}})", re.IGNORECASE)
_FRAME = re.compile(r"(.+)@(\d{1,9})")
_FOR_LABELS, _FOR_IMAGES = {"annotations", "labels"}, {"images", "jpegimages"}


class NameIndex:
    """Finds the image that a name means. Names are only compared, and never opened as paths."""

    def __init__(
        self,
        keys: Iterable[str],
        aliases: Mapping[str, str] | None = None,
        fingerprints: Callable[[], Mapping[str, str]] = dict,
    ) -> None:
        """`aliases` are further names, and `fingerprints` those of the images, each with its key."""
        self._aliases, self._fingerprints = aliases or {}, fingerprints
        self._exact = {*keys, *self._aliases}
        self._by_ending: dict[Parts, list[tuple[str, bool]]] = defaultdict(list)
        for key in sorted(self._exact):
            for whole, text in {stem(key) == key: stem(key), True: key}.items():
                parts = folded_parts(text)
                for start in range(len(parts)):
                    self._by_ending[parts[start:]].append((key, whole))
        self._folders = {part for key in self._exact for part in folded_parts(key)[:-1]}

    @cached_property
    def _by_mark(self) -> dict[str, str]:
        """Made on first use, as it reads a little of each image."""
        named = {_mark_in(stem(name)): self._aliases.get(name, name) for name in self._exact}
        return {fingerprint[:MARK_DIGITS]: key for fingerprint, key in self._fingerprints().items()} | named

    def find(self, *names: str) -> tuple[str, int | None]:
        """The key for the first name that fits, and the frame if it names one. Raises LookupError."""
        if names[0] in self._exact:
            return self._aliases.get(names[0], names[0]), None
        for text, frame in (reading for name in names for reading in self._readings(name)):
            if len(keys := list({self._aliases.get(key, key): None for key in self._closest(folded_parts(text))})) == 1:
                return keys[0], frame
            if keys:
                raise LookupError(f"could be {' or '.join(keys[:4])}")
            if (mark := _mark_in(text)) and mark in self._by_mark:
                return self._by_mark[mark], frame
        if elsewhere := self._by_ending.get(folded_parts(stem(names[0]))[-1:]):
            raise LookupError(f"is not among the images; {elsewhere[0][0]} is in another folder")
        raise LookupError("is not among the images")

    def _readings(self, name: str) -> Iterator[tuple[str, int | None]]:
        yield name, None
        yield stem(name), None
        if framed := _FRAME.fullmatch(stem(name)):
            yield framed[1], int(framed[2])

    def _closest(self, parts: Parts) -> list[str]:
        """Those that share the longest ending with the name, and that it does not contradict."""
        for start in range(len(parts)):
            if not (found := self._by_ending.get(parts[start:])):
                continue
            complete = [(key, whole) for key, whole in found if len(folded_parts(key)) == len(parts) - start]
            found = complete or found
            keys = [key for key, whole in found if whole] or [key for key, _ in found]
            if complete or not start:
                return keys
            return self._by_folders(parts[:start], {key: folded_parts(key)[: start - len(parts)] for key in keys})
        return []

    def _by_folders(self, own: Parts, keys: Mapping[str, Parts]) -> list[str]:
        """Where the folders above that ending differ. `val/labels` is `val/images`, but `slide B` is not `slide A`."""
        beside = own[-1] in _FOR_LABELS
        own = own[: len(own) - beside]
        shared = {
            key: max(_shared(own, folders), _shared(own, folders[:-1]) * (beside or folders[-1] in _FOR_IMAGES))
            for key, folders in keys.items()
        }
        if most := max(shared.values()):
            return [key for key in keys if shared[key] == most]
        if own and any(folder[:-1] == own[-1][:-1] for folder in self._folders):
            return []
        numbered = own and not beside and any(map(str.isdigit, own[-1]))
        return [key for key, folders in keys.items() if not numbered or set(folders) <= _FOR_IMAGES]


def strangers(claims: Collection[tuple[Path, Collection[str]]]) -> set[str]:
    """The names that may mean another folder's image. A claim is an image's folder, and the names that led to it.

    A folder of the set that is in doubt for one image is so for the images beside it too.
    """
    own = {name: folded_parts(name)[:-1] for _, names in claims for name in names}
    doubted = {(place, one) for place, names in claims for one in _doubted({own[name] for name in names}, place)}
    return {name for place, names in claims for name in names if (place, own[name]) in doubted}


def _doubted(folders: set[Parts], place: Path) -> set[Parts]:
    """Those that contradict one that is most like the image's own `place`."""
    if len(folders) < 2:
        return set()
    shared = {one: _shared(one, folded_parts(place.as_posix())) for one in folders}
    best = [one for one in folders if shared[one] == max(shared.values())]
    return {own for own in folders if any(_shared(own, one) < min(len(own), len(one)) for one in best)}


def _mark_in(name: str) -> str:
    """Empty unless the name is an alias."""
    return marked[1].lower() if (marked := _MARKED.fullmatch(name)) else ""


def _shared(one: Parts, other: Parts) -> int:
    """The length of their common ending."""
    return sum(takewhile(bool, map(eq, reversed(one), reversed(other))))


def export_stems(keys: list[str]) -> dict[str, str]:
    """A distinct stem for each image, on any file system: `a/001`, or `a/001.tif` beside an `a/001.png`."""
    taken = Counter(text.casefold() for key in keys for text in {key, stem(key)})
    stems, used = {}, Counter[str]()
    for key in keys:
        text = stem(key) if taken[stem(key).casefold()] == 1 else key
        used[text.casefold()] += 1
        stems[key] = text if used[text.casefold()] == 1 else f"{text} ({used[text.casefold()]})"
    return stems


def frame_stem(image_stem: str, frame: int) -> str:
    return f"{image_stem}@{frame}"
