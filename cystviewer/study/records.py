"""What is stored. Each class that ends in File is one JSON file.

All are immutable, and a tuple field is a set in order, so an edit, its undo and a merge with another window's
edit are the same operation: see `merged`.
"""

from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from typing import Any, Literal, TypeVar

from cystviewer.core import Box, Finding

FORMAT = 1
State = Literal["to do", "in progress", "reviewed"]
SlideResult = Literal["positive", "no eggs seen", "unsatisfactory"]


@dataclass(frozen=True, slots=True)
class ImageId:
    path: str
    fingerprint: str
    size: int
    modified_ns: int
    """While this and the size are the file's, the fingerprint is not taken again."""


@dataclass(frozen=True, slots=True)
class Mark:
    """A reader's box."""

    box: Box
    suggested_by: str | None = None
    corrected: bool = False


@dataclass(frozen=True, slots=True)
class Verdict:
    box: Box
    model: str
    accepted: bool


@dataclass(frozen=True, slots=True)
class ReaderFile:
    author: str
    image: ImageId
    marks: tuple[Mark, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    reviewed: bool = False
    viewed: bool = False
    format: int = FORMAT

    @property
    def state(self) -> State:
        return "reviewed" if self.reviewed else "in progress" if self.marks or self.verdicts else "to do"


@dataclass(frozen=True, slots=True)
class StoredSegment:
    label: str
    piece: str
    origin: tuple[int, int, int]
    shape: tuple[int, int, int]
    score: float | None = None


@dataclass(frozen=True, slots=True)
class Run:
    version: str
    settings: dict[str, Any]
    time: datetime
    labels: tuple[str, ...] = ()
    """What the model can find."""
    threshold: float = 0.0
    boxes: tuple[Box, ...] = ()
    """The candidates too, best first."""
    segments: tuple[StoredSegment, ...] = ()
    findings: dict[str, Finding] = field(default_factory=dict)
    measurements: tuple[dict[str, Any], ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ModelFile:
    author: str
    image: ImageId
    run: Run | None = None
    error: str | None = None
    """Why the latest run failed. An earlier run's suggestions stay."""
    format: int = FORMAT


@dataclass(frozen=True, slots=True)
class Coverage:
    """How many of a slide's fields there are, and what became of them."""

    fields: int
    scanned: int
    viewed: int
    reviewed: int
    failed: int


@dataclass(frozen=True, slots=True)
class Signature:
    result: SlideResult
    time: datetime
    coverage: Coverage
    boxes: int
    fields_digest: str
    marks_digest: str
    patient: str = ""
    note: str = ""


@dataclass(frozen=True, slots=True)
class SlideFile:
    author: str
    slide: str
    signatures: tuple[Signature, ...] = ()
    format: int = FORMAT


@dataclass(frozen=True, slots=True)
class Calibration:
    microscope: str
    objective: str
    um_per_pixel: float

    def __post_init__(self) -> None:
        if not 0 < self.um_per_pixel < 1e6:
            raise ValueError("the size of a pixel must be a positive number of µm")

    def __str__(self) -> str:
        return f"{self.microscope} {self.objective} ({self.um_per_pixel:.4g} µm per pixel)"


@dataclass(frozen=True, slots=True)
class StudyFile:
    labels: tuple[str, ...] = ()
    """Only ever added to, so class numbers stay the same."""
    calibration: Calibration | None = None
    field_calibrations: tuple[tuple[str, Calibration], ...] = ()
    """By fingerprint."""
    folders: tuple[str, ...] = ()
    """The sub-folders that belong to the study, so that one opened alone finds its annotations here."""
    format: int = FORMAT


File = TypeVar("File", ReaderFile, ModelFile, SlideFile, StudyFile)


def merged(base: File, mine: File, theirs: File) -> File:
    """`theirs`, with the change that led from `base` to `mine`. If both changed one box, both versions stay."""
    if theirs == base:
        return mine
    changes: dict[str, Any] = {}
    for name in (one.name for one in fields(mine)):
        before, after, other = getattr(base, name), getattr(mine, name), getattr(theirs, name)
        if isinstance(after, tuple):
            changes[name] = _merged_items(before, after, other)
        elif after != before:
            changes[name] = after
    return replace(theirs, **changes)


def _merged_items(base: tuple[Any, ...], mine: tuple[Any, ...], theirs: tuple[Any, ...]) -> tuple[Any, ...]:
    old = set(base)
    removed = old - set(mine)
    kept = [item for item in theirs if item not in removed] + [item for item in mine if item not in old]
    return tuple(dict.fromkeys(kept))


def now() -> datetime:
    return datetime.now().astimezone()
