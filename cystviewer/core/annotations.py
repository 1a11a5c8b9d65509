"""What a reader or a model can say about an image."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from cystviewer.core.errors import UsageError
from cystviewer.core.numbers import number


@dataclass(frozen=True, slots=True)
class Box:
    """An upright rectangle in pixel edges. It may be given from any corner."""

    x0: float
    y0: float
    x1: float
    y1: float
    frame: int = 0
    label: str = "object"
    score: float | None = None

    def __post_init__(self) -> None:
        corners = (*sorted((self.x0, self.x1)), *sorted((self.y0, self.y1)))
        for name, value in zip(("x0", "x1", "y0", "y1"), corners, strict=True):
            object.__setattr__(self, name, float(value))
        object.__setattr__(self, "frame", int(self.frame))
        if self.score is not None:
            object.__setattr__(self, "score", float(self.score))

    @classmethod
    def around(cls, points: ArrayLike, frame: int = 0, label: str = "object", score: float | None = None) -> Self:
        """The smallest box that holds the points, given as x, y, x, y and so on, in any nesting."""
        xs, ys = np.reshape(points, (-1, 2)).T
        return cls(xs.min(), ys.min(), xs.max(), ys.max(), frame, label, score)

    @property
    def width(self) -> float:
        return self.x1 - self.x0

    @property
    def height(self) -> float:
        return self.y1 - self.y0

    @property
    def centre(self) -> tuple[float, float]:
        """(x, y)."""
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    @property
    def corners(self) -> tuple[float, float, float, float]:
        return self.x0, self.y0, self.x1, self.y1

    def clipped(self, width: float, height: float) -> Self | None:
        """The part inside an image of that size, or None if it has no area."""
        x0, y0, x1, y1 = max(self.x0, 0), max(self.y0, 0), min(self.x1, width), min(self.y1, height)
        return replace(self, x0=x0, y0=y0, x1=x1, y1=y1) if x0 < x1 and y0 < y1 else None


@dataclass(frozen=True, slots=True)
class Click:
    """A prompt: a point that is inside the wanted object, or outside it."""

    x: float
    y: float
    frame: int = 0
    inside: bool = True


@dataclass(frozen=True, slots=True)
class Finding:
    """The answer to one question about an image, such as a cyst's stage."""

    value: str | bool | float | None
    probabilities: Mapping[str, float] = field(default_factory=dict)
    reason: str = ""


@dataclass(frozen=True)
class Question:
    """A finding that the reader fills in. Plugins and studies declare them."""

    name: str
    text: str
    kind: Literal["choice", "yes/no", "number", "note"]
    choices: tuple[str, ...] = ()
    about: Literal["image", "segment"] = "image"

    def answer(self, given: str | bool | float | None) -> Finding:
        """A typed answer, or a Python value, as a finding."""
        if given is None:
            return Finding(None)
        text = ("yes" if given else "no") if isinstance(given, bool | np.bool_) else str(given).strip()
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
        others = {"true": True, "false": False} if self.kind == "yes/no" else {}
        for spelling, value in (answers | others).items():
            if spelling.casefold() == text.casefold():
                return Finding(value)
        raise UsageError(f"{self.name}={text}: answer one of {', '.join(answers)}.")
