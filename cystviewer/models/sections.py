"""Parts of a report as data, so that a model needs neither HTML nor Qt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Cell = str | int | float | None


Lines = Mapping[str, tuple[Sequence[float], Sequence[float]]]
"""Each line's name, with its x and y values."""


@dataclass(frozen=True)
class Plot:
    x_label: str
    y_label: str
    lines: Lines
    unit_square: bool = False
    title: str = ""
    style: Literal["lines", "points", "filled"] = "lines"
    guides: Lines = field(default_factory=dict)
    """In grey, for comparison."""
    y_limits: tuple[float, float] | None = None
    legend: bool = True


@dataclass(frozen=True)
class BoxPlot:
    title: str
    names: Sequence[str]
    groups: Mapping[str, Sequence[Sequence[float]]]
    """Each group's values, for each of the names."""


@dataclass(frozen=True)
class Correlations:
    title: str
    names: Sequence[str]
    values: Sequence[Sequence[float]]


AnyPlot = Plot | BoxPlot | Correlations


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    """Plain text, a paragraph on each line."""
    table: Sequence[Sequence[Cell]] = ()
    """The first row is the header."""
    plots: Sequence[AnyPlot] = ()
    pictures: Sequence[tuple[str, Any]] = ()
    """Captions with 8-bit grey or RGB arrays."""
    new_page: bool = False


def cell_text(cell: object) -> str:
    if cell is None:
        return "–"
    return f"{cell:.3f}" if isinstance(cell, float) else str(cell)
