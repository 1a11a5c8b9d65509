"""Tables as spreadsheets read and write them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from cystviewer.core import FileError
from cystviewer.core.errors import blaming
from cystviewer.formats import cells, limits
from cystviewer.formats.texts import read_text
from cystviewer.formats.workbooks import is_workbook, sheets

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_HEADER_WITHIN = 50
_SEPARATORS = ",;\t|"
Row = dict[str, str]
Rows = list[tuple[int, Row]]
"""Each with its line number."""
Merit = Callable[[Sequence[str]], float]


def table_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """With the byte-order mark that Excel needs, and an apostrophe before text that it would run."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in (header, *rows)
    )
    return text.getvalue().encode("utf-8-sig")


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], needed: Sequence[Sequence[str]], numeric: Sequence[str] = ()
) -> Rows:
    """The cells under the keys of `columns`, whose values list other spellings.

    The header has all of one of the `needed` sets. A column with the key's own name goes before other spellings.
    The `numeric` columns come with a decimal point and no mark between thousands, where the table shows which is which.
    """
    keys = {plain(spelling): key for key, spellings in columns.items() for spelling in (key, *spellings)}

    def named(titles: Sequence[str]) -> list[str | None]:
        present = set(own := list(map(plain, titles)))
        return [
            key if (key := keys.get(one)) and (one == plain(key) or plain(key) not in present) else None for one in own
        ]

    def merit(titles: Sequence[str]) -> int:
        found = set(named(titles)) - {None}
        return len(found) * any(found.issuperset(one) for one in needed)

    header = _header(path, merit, ", ".join(needed[0]))
    if not (rows := list(_rows(path, header, named(header.titles)))):
        raise FileError(path, "has no rows below its header")
    _respell_numbers(path, rows, numeric, header.separator)
    return rows


def read_rows(path: Path, merit: Merit, wanted: str) -> Rows:
    """Every column, under its own title. The header is the first line of the highest merit above 0."""
    header = _header(path, merit, wanted)
    return list(_rows(path, header, [_text(one) or None for one in header.titles]))


def plain(title: str) -> str:
    """Without case, punctuation and what is in brackets."""
    return re.sub(r"\([^()]*\)|[\W_]", "", title.casefold())


def is_table(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".txt")) or is_workbook(path)


def possible_titles(path: Path) -> Iterator[list[str]]:
    """Each way to read a header from the start of a text file."""
    return (one.titles for one in _possible_headers(read_text(path)[: 2**16]))


class _Header(NamedTuple):
    titles: list[str]
    lines: list[str]
    """All of its sheet."""
    start: int
    separator: str


def _header(path: Path, merit: Merit, wanted: str) -> _Header:
    """On the one sheet that has it."""
    found: dict[str, tuple[float, _Header]] = {}
    with blaming(path, "is not a valid workbook" if is_workbook(path) else "is not a valid CSV file"):
        for sheet, text in sheets(path) if is_workbook(path) else [("", read_text(path))]:
            limits.check_count(path, max(text.count("\n"), text.count("\r")), limits.TABLE_LINES, "lines")
            rated = ((merit(one.titles), one) for one in _possible_headers(text))
            if (best := max(rated, key=itemgetter(0), default=None)) and best[0]:
                found[sheet] = best
    if not found:
        raise FileError(path, f"has no header line with the columns {wanted}")
    _, header = max(found.values(), key=itemgetter(0))
    chosen = set(header.titles)
    alike = [sheet for sheet, (_, own) in found.items() if 2 * len(chosen.intersection(own.titles)) > len(chosen)]
    if len(alike) > 1:
        raise FileError(path, f"has such a table on both '{alike[0]}' and '{alike[1]}'; put all rows on one sheet")
    return header


def _possible_headers(text: str) -> Iterator[_Header]:
    """Each of the first lines with words, split at each separator."""
    lines = list(io.StringIO(text, newline=""))
    for start in islice((at for at, line in enumerate(lines) if re.search(r"\w", line)), _HEADER_WITHIN):
        some = lines[start : start + _HEADER_WITHIN]  # a title in quotes can span lines
        for separator in [one for one in _SEPARATORS if one in some[0]] or _SEPARATORS:
            with suppress(csv.Error):  # with the wrong separator, a long line is one field that is too long
                titles = next(csv.reader(some, delimiter=separator, skipinitialspace=True))
                yield _Header(titles, lines, start, separator)


def _rows(path: Path, header: _Header, keys: Sequence[str | None]) -> Iterator[tuple[int, Row]]:
    if twice := [key for key, count in Counter(keys).items() if key and count > 1]:
        raise FileError(path, f"line {header.start + 1}: two columns both mean '{twice[0]}'")
    reader = csv.reader(header.lines[header.start :], delimiter=header.separator, skipinitialspace=True, strict=True)
    unused, count = [""] * len(keys) * is_workbook(path), 0
    try:
        titles = next(reader)
        for own in reader:
            number = header.start + reader.line_num
            if any(map(str.strip, own[len(keys) :])):
                raise FileError(path, f"line {number} has more cells than the header")
            if any(map(str.strip, own)) and own != titles:
                limits.check_count(path, count := count + len(keys), limits.TABLE_CELLS, "cells")
                yield number, {key: _text(cell) for key, cell in zip(keys, own + unused, strict=False) if key}
    except csv.Error as error:
        raise FileError(path, f"line {header.start + reader.line_num} is not valid CSV ({error})") from error


def _respell_numbers(path: Path, rows: Rows, keys: Sequence[str], separator: str) -> None:
    """In place. Where semicolons separate, 1.234 is as doubtful as 1,234 is anywhere."""
    columns = {key: [cells.ungrouped(row.get(key, "")) for _, row in rows] for key in keys}
    mark = cells.decimal_mark(chain(*columns.values()))
    for key, column in columns.items():
        for (line, row), cell in zip(rows, cells.with_points(column, mark), strict=True):
            if separator == ";" and not mark and cells.may_be_thousands(cell, "."):
                doubt = f"in '{cell}' the point may mark thousands or decimals"
                raise FileError(path, f"line {line}: {doubt}; save the table with commas between cells")
            if cell:
                row[key] = cell


def _text(cell: str) -> str:
    """Without the apostrophe that `table_bytes` adds."""
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell.strip()
