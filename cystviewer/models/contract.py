"""What a model is, and what it may also be."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Protocol, TypeVar, runtime_checkable

from cystviewer.core import Box, Click, Finding, Image, Result, Segment, UsageError
from cystviewer.formats.boxes.sets import number
from cystviewer.models.card import Card, Manifest
from cystviewer.models.context import Context
from cystviewer.models.sections import Section
from cystviewer.models.settings import Settings

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Question:
    """A finding that the reader fills in for a model."""

    name: str
    text: str
    kind: Literal["choice", "yes/no", "number", "note"]
    choices: tuple[str, ...] = ()

    def answer(self, text: str) -> Finding:
        """A typed answer as a finding."""
        if self.kind == "note":
            return Finding(text)
        if self.kind == "number":
            try:
                return Finding(number(text))
            except ValueError as error:
                raise UsageError(f"{self.name}: {error}.") from error
        answers: dict[str, str | bool] = (
            {"yes": True, "no": False} if self.kind == "yes/no" else {c: c for c in self.choices}
        )
        for spelling, value in answers.items():
            if spelling.casefold() == text.casefold():
                return Finding(value)
        raise UsageError(f"{self.name}={text}: answer one of {', '.join(answers)}.")


@dataclass(frozen=True)
class Job(Generic[S]):
    image: Image
    settings: S
    context: Context
    segments: Sequence[Segment] = ()
    prompts: Sequence[Click | Box] = ()
    findings: Mapping[str, Finding] = field(default_factory=dict)
    """The reader's answers, by the name of the `Question`."""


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
    settings: ClassVar[type[Settings]] = Settings
    modalities: ClassVar[tuple[str | None, ...] | None] = None
    """DICOM's codes for the images it takes, with None for a plain picture. Unset, it takes any."""
    labels: tuple[str, ...] = ()
    """What its boxes and segments can be."""
    other_labels: ClassVar[tuple[str, ...]] = ()
    """What else readers mark on such images. The window offers these too."""
    questions: ClassVar[tuple[Question, ...]] = ()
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

    def report_sections(self, result: Result) -> Sequence[Section]:
        """What a page about this result shows, besides its boxes, findings and measurements."""
        return ()

    def demo_cases(self) -> Iterable[DemoCase]:
        """A model that has any is run by `cystviewer demo`, so it must need no download."""
        return ()


@runtime_checkable
class Prepares(Protocol):
    def prepare(self, image: Image, context: Context) -> None:
        """Do the slow part ahead of `run`, and leave it in `context.cache`."""


@dataclass(frozen=True)
class TrainingJob(Generic[S]):
    data: Path
    out: Path
    """The model folder to write the weights into."""
    checkpoints: Path
    """Kept while training is unfinished, and deleted afterwards."""
    settings: S
    context: Context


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


@runtime_checkable
class Compares(Protocol):
    def architectures(self) -> Sequence[str]:
        """The networks that it can be trained as."""
