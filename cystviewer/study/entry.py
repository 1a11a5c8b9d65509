"""One image of a study."""

import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from cystviewer.formats.references import ImageRef
from cystviewer.study.homes import Home
from cystviewer.study.records import ImageId, ModelFile, ReaderFile
from cystviewer.study.store import Document


@dataclass(eq=False, slots=True)
class Entry:
    key: str
    """Its path in the study, with forward slashes."""
    ref: ImageRef
    slide: str
    """Its folder or, for DICOM, its patient and examination."""
    home: Home
    patient: str = ""
    """For DICOM."""
    readers: dict[str, Document[ReaderFile]] = field(default_factory=dict)
    """By `author_key`, as are `models`."""
    models: dict[str, Document[ModelFile]] = field(default_factory=dict)
    error: str | None = None
    """Why it could not be opened."""
    known: ImageId | None = None
    shape: tuple[int, int, int] | None = None
    """(frames, rows, cols) when it was last opened. With it, an edit needs no access to the file."""

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def title(self) -> str:
        """A DICOM file's name says nothing, so its series' title stands for it."""
        series = self.ref.series
        if not series or not series.in_one_file:
            return self.name
        return f"{series.title}, {self.name}"

    @property
    def path(self) -> Path:
        return self.ref.path

    @property
    def identity(self) -> ImageId:
        return self.known or self.identify()

    def identify(self, stored: ImageId | None = None) -> ImageId:
        """Look at the file as it is now. `stored` spares reading it, if its size and time are the same."""
        path, state = self.key.removeprefix(self.home.prefix), self.ref.state()
        for earlier in (self.known, stored):
            if earlier and (earlier.path, earlier.size, earlier.modified_ns) == (path, *state):
                self.known = earlier
                return earlier
        self.known = ImageId(path, self.ref.fingerprint(), *state)
        return self.known


@lru_cache
def author_key(name: str) -> str:
    """`AB` and `ab` are one reader."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()
