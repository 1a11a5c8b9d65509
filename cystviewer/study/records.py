"""What is stored. Each class that ends in File is one JSON file.

All are immutable, and a tuple field is a set in order, so an edit, its undo and a merge with another window's
edit are the same operation: see `merged`.
"""

from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import AwareDatetime, ConfigDict, with_config

from cystviewer.core import Box, Finding, Question, Region

FORMAT = 1
State = Literal["to do", "in progress", "reviewed"]
SlideResult = Literal["positive", "no eggs seen", "unsatisfactory"]
_EXACT = ConfigDict(extra="forbid", allow_inf_nan=False)
"""A field whose name was damaged must not pass for an empty one, which the next save would make it."""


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
class Outline:
    """A reader's segment. Its voxels are in the pieces that name it."""

    id: str
    label: str
    colour: str
    number: int = 0
    suggested_by: str | None = None
    corrected: bool = False


class Piece(NamedTuple):
    outline: str
    slab: int
    name: str


@dataclass(frozen=True, slots=True)
class SegmentVerdict:
    model: str
    label: str
    origin: tuple[int, int, int]
    size: tuple[int, int, int]
    accepted: bool


@dataclass(frozen=True, slots=True)
class Answer:
    question: str
    kind: Literal["choice", "yes/no", "number", "note"]
    value: str | bool | float
    outline: str = ""
    """The segment that it is about. Without one, it is about the image."""


@dataclass(frozen=True, slots=True)
class Ruler:
    """Its ends are (frame, row, col), with voxel centres at whole numbers."""

    start: tuple[float, float, float]
    end: tuple[float, float, float]


@with_config(_EXACT)
@dataclass(frozen=True, slots=True)
class ReaderFile:
    author: str
    image: ImageId
    marks: tuple[Mark, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    outlines: tuple[Outline, ...] = ()
    pieces: tuple[Piece, ...] = ()
    segment_verdicts: tuple[SegmentVerdict, ...] = ()
    answers: tuple[Answer, ...] = ()
    rulers: tuple[Ruler, ...] = ()
    reviewed: bool = False
    viewed: bool = False
    seen: tuple[Region, ...] = ()
    """Of a whole slide: what was on her screen, close enough to see an egg."""
    format: int = FORMAT

    @property
    def work(self) -> tuple[tuple[object, ...], ...]:
        return self.marks, self.verdicts, self.outlines, self.pieces, self.segment_verdicts, self.answers, self.rulers

    @property
    def state(self) -> State:
        return "reviewed" if self.reviewed else "in progress" if any(self.work) else "to do"


@dataclass(frozen=True, slots=True)
class StoredSegment:
    label: str
    pieces: tuple[tuple[int, str], ...]
    """Each slab with the name of its piece."""
    origin: tuple[int, int, int]
    size: tuple[int, int, int]
    shape: tuple[int, int, int]
    score: float | None = None


@dataclass(frozen=True, slots=True)
class Run:
    version: str
    settings: dict[str, Any]
    time: AwareDatetime
    labels: tuple[str, ...] = ()
    """What the model can find."""
    threshold: float = 0.0
    boxes: tuple[Box, ...] = ()
    """The candidates too, best first."""
    segments: tuple[StoredSegment, ...] = ()
    findings: dict[str, Finding] = field(default_factory=dict)
    measurements: tuple[dict[str, Any], ...] = ()
    notes: tuple[str, ...] = ()
    plugin: str = ""
    seeks_boxes: bool | None = None

    @property
    def is_scan(self) -> bool:
        """The image was searched for boxes. A run that does not say so is judged by what it gave."""
        if self.seeks_boxes is not None:
            return self.seeks_boxes
        return bool(self.boxes or (self.labels and not (self.segments or self.findings or self.measurements)))


@with_config(_EXACT)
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
    time: AwareDatetime
    coverage: Coverage
    boxes: int
    fields_digest: str
    marks_digest: str
    patient: str = ""
    note: str = ""


@with_config(_EXACT)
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


@with_config(_EXACT)
@dataclass(frozen=True, slots=True)
class StudyFile:
    labels: tuple[str, ...] = ()
    """Only ever added to, so class numbers stay the same."""
    calibration: Calibration | None = None
    field_calibrations: tuple[tuple[str, Calibration], ...] = ()
    """By fingerprint."""
    questions: tuple[Question, ...] = ()
    blind_to_models: tuple[str, ...] = ()
    """The readers who see no model's work."""
    aliases: tuple[tuple[str, str], ...] = ()
    """By fingerprint."""
    folders: tuple[str, ...] = ()
    """The sub-folders that belong to the study, so that one opened alone finds its annotations here."""
    format: int = FORMAT


File = TypeVar("File", ReaderFile, ModelFile, SlideFile, StudyFile)


def piece_names(file: object) -> frozenset[str]:
    """Of the mask pieces that a file names."""
    if isinstance(file, ModelFile) and file.run:
        return frozenset(name for segment in file.run.segments for _, name in segment.pieces)
    return frozenset(piece.name for piece in file.pieces) if isinstance(file, ReaderFile) else frozenset()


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
