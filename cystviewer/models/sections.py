"""Parts of a report as data, so that a model needs neither HTML nor Qt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Cell = str | int | float | None


@dataclass(frozen=True)
class Plot:
    x_label: str
    y_label: str
    lines: Mapping[str, tuple[Sequence[float], Sequence[float]]]
    """Each line's name, with its x and y values."""
    unit_square: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    """Plain text, a paragraph on each line."""
    table: Sequence[Sequence[Cell]] = ()
    """The first row is the header."""
    plots: Sequence[Plot] = ()
    pictures: Sequence[tuple[str, Any]] = ()
    """Captions with 8-bit grey or RGB arrays."""
    new_page: bool = False


def cell_text(cell: object) -> str:
    if cell is None:
        return "–"
    return f"{cell:.3f}" if isinstance(cell, float) else str(cell)
