"""Tables as spreadsheets read and write them."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cystviewer.core import FileError
from cystviewer.core.errors import blaming
from cystviewer.formats import limits
from cystviewer.formats.texts import read_text

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_HEADER_WITHIN = 50
Row = dict[str, str]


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
) -> list[tuple[int, Row]]:
    """Each row's line number and cells, under the keys of `columns`, whose values list other spellings.

    The header has all of one of the `needed` sets. A column with the key's own name goes before other spellings.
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

    return _read(path, merit, ", ".join(needed[0]), named)


def read_rows(path: Path, merit: Callable[[Sequence[str]], float], wanted: str) -> list[tuple[int, Row]]:
    """Every column, under its own title. The header is the first line of the highest merit above 0."""
    return _read(path, merit, wanted, lambda titles: [_text(one) or None for one in titles])


def plain(title: str) -> str:
    """Without case, punctuation and what is in brackets."""
    return re.sub(r"\([^()]*\)|[\W_]", "", title.casefold())


def is_table(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv")) or _is_workbook(path)


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


class _Header(NamedTuple):
    titles: list[str]
    lines: list[str]
    start: int
    separator: str


def _read(
    path: Path,
    merit: Callable[[Sequence[str]], float],
    wanted: str,
    named: Callable[[Sequence[str]], Sequence[str | None]],
) -> list[tuple[int, Row]]:
    with blaming(path, "is not a valid workbook" if _is_workbook(path) else "is not a valid CSV file"):
        header = _header(path, merit, wanted)
        return list(_rows(path, header, named(header.titles)))


def _sheets(path: Path) -> Iterator[tuple[str, str]]:
    """Each one's name, and its cells as CSV."""
    import openpyxl

    with zipfile.ZipFile(content := io.BytesIO(limits.annotation_bytes(path))) as parts:
        limits.check_bytes(path, sum(one.file_size for one in parts.infolist()))
    cells = 0
    for sheet in openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets:
        sheet.reset_dimensions()  # some programs state them wrongly
        writer = csv.writer(text := io.StringIO())
        for number, row in enumerate(sheet.values, 1):
            writer.writerow(row)
            limits.check_count(path, number, limits.TABLE_LINES, "lines")
            limits.check_count(path, cells := cells + len(row), limits.WORKBOOK_CELLS, "cells")
            limits.check_bytes(path, text.tell())  # each cell can stand for one long shared text
        yield sheet.title, text.getvalue()


def _header(path: Path, merit: Callable[[Sequence[str]], float], wanted: str) -> _Header:
    best, found, widest = 0.0, None, dict[str, set[str]]()
    for sheet, text in _sheets(path) if _is_workbook(path) else [("", read_text(path))]:
        limits.check_count(path, max(text.count("\n"), text.count("\r")), limits.TABLE_LINES, "lines")
        lines = list(io.StringIO(text, newline=""))
        for start in [at for at, line in enumerate(lines[: 20 * _HEADER_WITHIN]) if re.search(r"\w", line)][
            :_HEADER_WITHIN
        ]:
            some = lines[start : start + _HEADER_WITHIN]  # a title in quotes can span lines
            for separator in [one for one in ",;\t|" if one in some[0]] or ",;\t|":
                with suppress(csv.Error):  # with the wrong separator, a long line is one field that is too long
                    titles = next(csv.reader(some, delimiter=separator, skipinitialspace=True), [])
                    if (own := merit(titles)) > best:
                        best, found = own, _Header(titles, lines, start, separator)
                    if own and len(titles) > len(widest.get(sheet, ())):
                        widest[sheet] = set(titles)
    if not found:
        raise FileError(path, f"has no header line with the columns {wanted}")
    chosen = set(found.titles)
    if (alike := [name for name, own in widest.items() if 2 * len(own & chosen) > len(chosen)])[1:]:
        raise FileError(path, f"has such a table on both '{alike[0]}' and '{alike[1]}'; put all rows on one sheet")
    return found


def _rows(path: Path, header: _Header, keys: Sequence[str | None]) -> Iterator[tuple[int, Row]]:
    if twice := [key for key, count in Counter(keys).items() if key and count > 1]:
        raise FileError(path, f"line {header.start + 1}: two columns both mean '{twice[0]}'")
    reader = csv.reader(header.lines[header.start :], delimiter=header.separator, skipinitialspace=True, strict=True)
    try:
        titles = next(reader)
        for cells in reader:
            number = header.start + reader.line_num
            if any(map(str.strip, cells[len(keys) :])):
                raise FileError(path, f"line {number} has more cells than the header")
            if any(map(str.strip, cells)) and cells != titles:
                yield number, {key: _text(cell) for key, cell in zip(keys, cells, strict=False) if key}
    except csv.Error as error:
        raise FileError(path, f"line {header.start + reader.line_num} is not valid CSV ({error})") from error


def _text(cell: str) -> str:
    """Without the apostrophe that `table_bytes` adds."""
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell.strip()
