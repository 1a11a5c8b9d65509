"""The numbers and classes in a table's cells, as a spreadsheet may have written them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from cystviewer.core.numbers import number
from cystviewer.formats.walking import folded

_MISSING = re.compile(r"|n/?a|n\.a\.|nan|none|null|[-–—.?]|[-+]?inf|#[\w/!? ]+", re.IGNORECASE)
_GROUPED = {mark: rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+" for mark in ".,"}
_SPACED = re.compile(r"[-+]?\d{1,3}([\s'\u2019]\d{3})+([.,]\d+)?")
_OTHER = {",": ".", ".": ","}


def ungrouped(cell: str) -> str:
    """Without the spaces or apostrophes that some countries put between thousands."""
    return re.sub(r"[\s'\u2019]", "", cell) if _SPACED.fullmatch(cell) else cell


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def may_be_thousands(cell: str, mark: str) -> bool:
    return bool(re.fullmatch(_GROUPED[mark], cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The point or the comma, if the table shows one and never the other. 1,234 shows neither."""
    text, shown = "\n".join(cells), []
    for mark, other in _OTHER.items():
        plain = rf"(?!{_GROUPED[mark]}$)[-+]?\d*\{mark}\d+(?:[eE][-+]?\d+)?"
        if mark in text and re.search(rf"^(?:{plain}|{_GROUPED[other]}\{mark}\d+)$", text, re.MULTILINE):
            shown.append(mark)
    return shown[0] if len(shown) == 1 else None


def with_points(cells: Sequence[str], mark: str | None) -> Sequence[str]:
    """With a point for the decimal `mark`, and nothing between thousands."""
    if mark and _OTHER[mark] in "".join(cells):
        grouped = re.compile(rf"{_GROUPED[_OTHER[mark]]}(?:\{mark}\d+)?")
        cells = [one.replace(_OTHER[mark], "") if grouped.fullmatch(one) else one for one in cells]
    return [one.replace(",", ".") for one in cells] if mark == "," else cells


def numbers(cells: Sequence[str], mark: str | None) -> tuple[np.ndarray, dict[int, str]]:
    """NaN where a cell is missing or no number. For each of the latter, its place and what is wrong."""
    texts = with_points(cells, mark)
    with suppress(ValueError):
        return np.nan_to_num(np.array(texts, float), nan=np.nan, posinf=np.nan, neginf=np.nan), {}
    values, faults = np.full(len(texts), np.nan), {}
    for at, text in enumerate(texts):
        try:
            values[at] = np.nan if is_missing(text) else number(text.replace("\N{MINUS SIGN}", "-"))
        except ValueError as error:
            faults[at] = str(error)
    return values, faults


def tidied(cell: str) -> str:
    """Without stray spaces, and the zeros that a spreadsheet puts after a whole number."""
    return re.sub(r"^([-+]?\d+)[.,]0+$", r"\1", " ".join(cell.split()))


def spelled_alike(cells: Iterable[str]) -> list[str]:
    """With the first spelling for all that differ in case or spaces, or as 1 and 1,0 do."""
    spellings: dict[str, str] = {}
    return [spellings.setdefault(folded(text), text) for text in map(tidied, cells)]
