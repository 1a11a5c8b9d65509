"""CSV as spreadsheets read and write it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from cystviewer.core import FileError
from cystviewer.formats.limits import annotation_bytes

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_HEADER_WITHIN = 50


def table_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """With the byte-order mark that Excel needs, and an apostrophe before text that it would run."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in (header, *rows)
    )
    return text.getvalue().encode("utf-8-sig")


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], needed: Sequence[Sequence[str]]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and cells, under the keys of `columns`, whose values list other spellings.

    The header is the first line that, with some separator, has all of one of the `needed` sets.
    """
    keys = {_plain(spelling): key for key, spellings in columns.items() for spelling in (key, *spellings)}
    lines = list(io.StringIO(annotation_bytes(path).decode("utf-8-sig"), newline=""))
    for start, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in ",;\t|":
            header = [keys.get(_plain(cell)) for cell in next(csv.reader([line], delimiter=separator), [])]
            if any(set(option) <= set(header) for option in needed):
                yield from _rows(path, lines, start, separator, header)
                return
    raise FileError(path, f"has no header line with the columns {', '.join(needed[0])}")


def _rows(
    path: Path, lines: list[str], start: int, separator: str, header: list[str | None]
) -> Iterator[tuple[int, dict[str, str]]]:
    if twice := [key for key in header if key and header.count(key) > 1]:
        raise FileError(path, f"line {start + 1}: two columns both mean '{twice[0]}'")
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    titles = next(reader)
    for cells in reader:
        number = start + reader.line_num
        if any(cell.strip() for cell in cells[len(header) :]):
            raise FileError(path, f"line {number} has more cells than the header")
        if any(cell.strip() for cell in cells) and cells != titles:
            texts = (cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell.strip() for cell in cells)
            yield number, {key: text for key, text in zip(header, texts, strict=False) if key}


def _plain(title: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", title.casefold())
