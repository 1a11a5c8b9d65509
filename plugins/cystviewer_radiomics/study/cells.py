"""The numbers in a table's columns, as a spreadsheet may have written them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from cystviewer.core.numbers import number

_MISSING = re.compile(r"|n/?a|n\.a\.|nan|none|null|[-–—.?]|[-+]?inf|#[\w/!? ]+", re.IGNORECASE)
_GROUPED = r"[-+]?[1-9]\d{0,2}(?:MARK\d{3})+"
_SPACED = re.compile(r"[-+]?\d{1,3}([\s'\u2019]\d{3})+([.,]\d+)?")
_OTHER = {",": ".", ".": ","}


def ungrouped(cell: str) -> str:
    """Without the spaces or apostrophes that some countries put between thousands."""
    return re.sub(r"[\s'\u2019]", "", cell) if _SPACED.fullmatch(cell) else cell


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The point or the comma, if the table shows one and never the other. 1,234 shows neither."""
    text, shown = "\n".join(cells), []
    for mark, other in _OTHER.items():
        own, grouped = re.escape(mark), _GROUPED.replace("MARK", re.escape(other))
        plain = rf"(?!{_GROUPED.replace('MARK', own)}$)[-+]?\d*{own}\d+(?:[eE][-+]?\d+)?"
        shown += [mark] * bool(re.search(rf"^(?:{plain}|{grouped}{own}\d+)$", text, re.MULTILINE))
    return shown[0] if len(shown) == 1 else None


def numbers(cells: Sequence[str], mark: str | None) -> tuple[np.ndarray, dict[int, str]]:
    """NaN where a cell is missing or no number. For each of the latter, its place and what is wrong."""
    if mark and _OTHER[mark] in "".join(cells):
        grouped = re.compile(_GROUPED.replace("MARK", re.escape(_OTHER[mark])) + rf"(?:{re.escape(mark)}\d+)?")
        cells = [one.replace(_OTHER[mark], "") if grouped.fullmatch(one) else one for one in cells]
    texts = [one.replace(",", ".") for one in cells] if mark == "," else cells
    with suppress(ValueError):
        return np.nan_to_num(np.array(texts, float), nan=np.nan, posinf=np.nan, neginf=np.nan), {}
    values, faults = np.full(len(texts), np.nan), {}
    for at, text in enumerate(texts):
        try:
            values[at] = np.nan if is_missing(text) else number(text.replace("\N{MINUS SIGN}", "-"))
        except ValueError as error:
            faults[at] = str(error)
    return values, faults
