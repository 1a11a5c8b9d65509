"""What a model is, and what it may also be."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Protocol, TypeVar, runtime_checkable

import numpy as np

from cystviewer.core import Box, Click, Finding, Image, Question, Result, Segment
from cystviewer.models.card import Card, Manifest
from cystviewer.models.context import Context, Lesion
from cystviewer.models.sections import Section
from cystviewer.models.settings import Settings

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Job(Generic[S]):
    image: Image
    settings: S
    context: Context
    segments: Sequence[Segment] = ()
    prompts: Sequence[Click | Box] = ()
    findings: Mapping[str, Finding] = field(default_factory=dict)
    """The reader's answers, by the name of the `Question`."""
    frame: int | None = None
    """The slice on screen, where the window runs it on one image."""


@dataclass(frozen=True)
class DemoCase:
    """A synthetic image with its known truth."""

    name: str
    """Its path in the demo study, without a suffix."""
    image: Image
    truth: Result


class Model(ABC):
    """Subclass this, give it a `card` and `run`, and name it in the entry-point group `cystviewer.models`.

    Import torch and the like inside methods: listing the models imports the module of each.
    """

    card: Card
    settings: type[Settings] = Settings
    modalities: ClassVar[tuple[str | None, ...] | None] = None
    """DICOM's codes for the images it takes, with None for a plain picture. Unset, it takes any."""
    labels: tuple[str, ...] = ()
    """What its boxes and segments can be."""
    other_labels: ClassVar[tuple[str, ...]] = ()
    """What else readers mark on such images. The window offers these too."""
    finds: ClassVar[Literal["boxes", "segments", "pictures", "findings"]] = "boxes"
    """Mainly. The window arranges itself for that."""
    questions: tuple[Question, ...] = ()
    takes_segments: ClassVar[bool] = False
    """In a study, it is given the reader's segments."""
    takes_prompts: ClassVar[bool] = False
    """It outlines what a reader clicks or boxes. It is then a tool in the window, and no model to scan with."""
    improves: ClassVar[bool] = False
    """Its `train` needs no settings to learn from a study, so the window offers that with one button."""
    download: ClassVar[tuple[str, int] | None] = None
    """The Hugging Face model that it fetches on first use, and its size in MB. The window asks first."""
    shipped: ClassVar[Path | None] = None
    """The model folder that is installed with it. That folder's card is then the model's."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or self.shipped
        self.values: dict[str, Any] = {}
        if self.folder:
            manifest = Manifest.read(self.folder)
            self.card, self.values = manifest.card, manifest.values

    @abstractmethod
    def run(self, job: Job[Any]) -> Result:
        """Keep no state between images but loaded weights. Raise `WrongImageError` to refuse one."""

    def suits(self, image: Image) -> float:
        """From 0 to 1, for an image that it takes. The window offers the best model first. It must be quick."""
        return 0.5 if self.modalities is None else 0.6

    def questions_for(self, image: Image) -> Sequence[Question]:
        """Its `questions`, worded for this image."""
        return self.questions

    def answer_in(self, findings: Mapping[str, Finding]) -> object:
        """For a model that finds findings: the reader's answer to its main question, or None."""
        return None

    def drawing(self, question: str, choice: str) -> np.ndarray | None:
        """A small 8-bit picture for that answer's button."""
        return None

    def report_sections(self, result: Result) -> Sequence[Section]:
        """What a page about this result shows, besides its boxes, findings and measurements."""
        return ()

    def demo_cases(self) -> Iterable[DemoCase]:
        """A model that has any is run by `cystviewer demo`, so it must need no download."""
        return ()


@runtime_checkable
class Prepares(Protocol):
    def prepare(self, image: Image, frame: int, context: Context) -> None:
        """Do the slow part of a `run` on that frame ahead, and leave it in `context.cache`."""


@runtime_checkable
class Derives(Protocol):
    def derived(self, image: Image, segments: Sequence[Segment], findings: Mapping[str, Finding]) -> Mapping[str, Any]:
        """Figures from a reader's own work, by names that end in their unit. It is called after each of her edits."""


@dataclass(frozen=True)
class Inspection:
    """One part of what the window shows beside the selected segment. None of it is stored."""

    section: Section
    offer: tuple[str, str] | None = None
    """A question's name and an answer, which the reader can record with one press."""
    regions: Sequence[Segment] = ()
    """Drawn on the image in their colours, with their labels as the legend."""
    figures: Sequence[tuple[str, float, str]] = ()
    """Names, values and meanings, for a list that can be searched."""
    maps: str = ""
    """The setting that, given a figure's name, makes a run draw that figure on the image."""


@runtime_checkable
class Inspects(Protocol):
    def inspect(self, job: Job[Any]) -> Iterator[Inspection]:
        """About the job's one segment, after each edit. Each part shows as it comes, so give the quick ones first."""


@runtime_checkable
class ReportsPatients(Protocol):
    def patient_sections(self, lesions: Sequence[Lesion], context: Context) -> Sequence[Section]:
        """A page about one patient's lesions, or nothing. Their images are blanked where they could show a name."""


@dataclass(frozen=True)
class TrainingJob(Generic[S]):
    data: Path
    out: Path
    """The model folder to write the weights into."""
    checkpoints: Path
    """Kept while training is unfinished, and deleted afterwards."""
    settings: S
    context: Context
    improving: bool = False
    """The context has the study without the patients on whom the old and the new model will be compared."""


@dataclass(frozen=True)
class Trained:
    card: Card
    metrics: Mapping[str, float | None]
    values: Mapping[str, Any] = field(default_factory=dict)
    """Comes back as `Model.values`."""
    sections: Sequence[Section] = ()
    """For the training report, after the card."""


@runtime_checkable
class Trains(Protocol):
    training_settings: ClassVar[type[Settings]]

    def train(self, job: TrainingJob[Any]) -> Trained: ...


@dataclass(frozen=True)
class ComparisonJob(Generic[S]):
    data: Sequence[tuple[Path, Context]]
    """Each data set's path, with a context that has its examples and lesions."""
    out: Path
    checkpoints: Path
    settings: S
    context: Context


@dataclass(frozen=True)
class Compared:
    rows: Sequence[Mapping[str, Any]]
    """The best first."""
    sections: Sequence[Section]
    models: Mapping[str, Trained] = field(default_factory=dict)
    """By the sub-folder of `out` that has their weights. Each becomes a model folder."""


@runtime_checkable
class Compares(Protocol):
    comparison_settings: ClassVar[type[Settings]]

    def architectures(self) -> Sequence[str]:
        """The methods that it compares."""

    def compare(self, job: ComparisonJob[Any]) -> Compared: ...
