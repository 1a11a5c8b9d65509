"""What the host lends to a running model."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np

from cystviewer.core import Box, Cancelled, CystViewerError, Finding, Image, Result, Segment
from cystviewer.models.devices import resolve_device

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Example:
    """An image of the study, with what the reader has recorded on it."""

    image: Image
    truth: Result
    group: str
    """The slide or patient. Keep a group on one side of any split."""
    fold: str | None = None
    """Where the data has folds of its own: a name, or `val` or `test`."""
    rejected: Sequence[Box] = ()
    """A model's suggestions that the reader turned down."""
    complete: bool = True
    """The reader searched all of it."""


class Subject(NamedTuple):
    """Whose an image is. The names can identify a patient, so they are for comparing and not for showing."""

    patient: str
    examination: str
    day: date | None = None


@dataclass(frozen=True)
class Lesion:
    """A reader's segment anywhere in the study, on an image that is reviewed or not. Listing it reads no file."""

    key: str
    """It changes whenever the image, its calibration or the voxels do."""
    label: str
    findings: Mapping[str, Finding]
    """Those about its image, and its own."""
    subject: Subject
    image: str
    """Its image's path in the study."""
    modality: str | None
    reader: str
    load: Callable[[], tuple[Image, Segment]]


@dataclass(frozen=True)
class Context:
    on_progress: Callable[[float, str], None] = lambda fraction, text: None
    on_note: Callable[[str], None] = lambda text: None
    stop: threading.Event = field(default_factory=threading.Event)
    examples: Callable[[], Iterable[Example]] = tuple
    judged: Callable[[], Iterable[Example]] = tuple
    """In training: the images that are not reviewed, but have boxes or verdicts."""
    lesions: Callable[[], Iterable[Lesion]] = tuple
    others_lesions: Callable[[], Iterable[Lesion]] = tuple
    """Those of the other readers, in training alone."""
    subject: Subject | None = None
    """Of the image in hand, if it is in a study."""
    kept: Callable[[str, Callable[[], np.ndarray]], np.ndarray] = lambda key, make: make()
    """The array from the study's cache on disk, made first if it is not there."""
    cache: MutableMapping[Any, Any] = field(default_factory=dict)
    """For work that can be done again. It outlives one run, and any entry may vanish."""
    wanted_device: str = "auto"
    may_download: bool = True
    """False once the user has declined."""
    blind: bool = False
    """The reader must see nothing that was learned."""
    memory_share: float = 1.0
    """Under 1 after memory ran out: make batches and tiles that much smaller."""
    on_curve: Callable[[str, Sequence[float]], None] = lambda name, values: None
    """For the live curve of a training, with all its values so far."""
    cluster: Callable[..., Iterator[Any]] | None = None

    @property
    def device(self) -> str:
        """A torch device's name. Asking for it loads torch."""
        return resolve_device(self.wanted_device)

    def progress(self, fraction: float, text: str = "") -> None:
        """Report progress from 0 to 1. Call it often: it raises `Cancelled` once the user has cancelled."""
        if self.stop.is_set():
            raise Cancelled
        self.on_progress(fraction, text)

    def note(self, text: str) -> None:
        """Tell the user something."""
        self.on_note(text)

    def loss(self, values: Sequence[float]) -> None:
        self.on_curve("Loss", values)

    def attempts(
        self, work: Callable[[T, "Context"], R], items: Iterable[T | None], count: int
    ) -> Iterator[R | CystViewerError | None]:
        """What `work` gives or raises for each of that many items, in their order. An item of None gives None.

        With `--scheduler` it runs on a cluster, so the work, the items and the outcomes must be fit for pickle.
        """
        if self.cluster:
            yield from self.cluster(work, items, count, self)
            return
        for at, item in enumerate(items):
            try:
                (part := self.part(at / count, (at + 1) / count)).progress(0)
                yield None if item is None else work(item, part)
            except Cancelled:
                raise
            except CystViewerError as error:
                yield error

    def each(self, work: Callable[[T, "Context"], R], items: Sequence[T]) -> Iterator[R]:
        """As `attempts`, but the first error ends it."""
        for outcome in self.attempts(work, items, len(items)):
            if isinstance(outcome, CystViewerError):
                raise outcome
            yield cast("R", outcome)

    def part(self, start: float, end: float, text: str = "") -> Self:
        """A context whose progress from 0 to 1 covers that part of this one's."""
        return replace(
            self, on_progress=lambda done, detail: self.on_progress(start + done * (end - start), text or detail)
        )


class Stopwatch:
    """Estimates the time left. It times from the first progress on, as loading a model is not typical."""

    def __init__(self) -> None:
        self._start: tuple[float, float] | None = None

    def time_left(self, fraction: float) -> str:
        if fraction <= 0:
            return ""
        self._start = self._start or (time.monotonic(), fraction)
        elapsed, done = time.monotonic() - self._start[0], fraction - self._start[1]
        if elapsed < 0.3 or done <= 0:
            return ""
        seconds = elapsed / done * (1 - fraction)
        return f"{seconds / 60:.0f} min left" if seconds > 90 else f"{max(seconds, 1):.0f} s left"
