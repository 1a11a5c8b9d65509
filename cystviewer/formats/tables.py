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
from cystviewer.formats.limits import annotation_bytes, check_annotation_size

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
) -> Iterator[tuple[int, Row]]:
    """Each row's line number and cells, under the keys of `columns`, whose values list other spellings.

    The header is the first line that, with some separator, has all of one of the `needed` sets.
    """
    keys = {plain(spelling): key for key, spellings in columns.items() for spelling in (key, *spellings)}

    def named(titles: Sequence[str]) -> list[str | None]:
        return [keys.get(plain(one)) for one in titles]

    found = _header(path, lambda titles: any(set(one) <= set(named(titles)) for one in needed), ", ".join(needed[0]))
    return _rows(path, found, named(found.titles))


def read_rows(path: Path, merit: Callable[[Sequence[str]], float], wanted: str) -> list[tuple[int, Row]]:
    """Every column, under its own title. The header is the first line of the highest merit above 0."""
    with blaming(path, "is not a valid workbook" if _is_workbook(path) else "is not a valid CSV file in UTF-8"):
        found = _header(path, merit, wanted)
        return list(_rows(path, found, [one.strip() or None for one in found.titles]))


def plain(title: str) -> str:
    """Without case, punctuation and what is in brackets."""
    return re.sub(r"\(.*\)|[\W_]", "", title.casefold())


def is_table(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv")) or _is_workbook(path)


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


class _Header(NamedTuple):
    titles: list[str]
    lines: list[str]
    start: int
    separator: str


def _texts(path: Path) -> Iterator[tuple[str, str]]:
    """Each sheet's name and text."""
    if not _is_workbook(path):
        yield "", annotation_bytes(path).decode("utf-8-sig")
        return
    import openpyxl

    with zipfile.ZipFile(content := io.BytesIO(annotation_bytes(path))) as parts:
        check_annotation_size(path, sum(one.file_size for one in parts.infolist()))
    for sheet in openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets:
        sheet.reset_dimensions()  # some programs state them wrongly
        csv.writer(text := io.StringIO()).writerows(sheet.values)
        yield sheet.title, text.getvalue()


def _header(path: Path, merit: Callable[[Sequence[str]], float], wanted: str) -> _Header:
    best, found, sheets = 0.0, None, dict[str, set[str]]()
    for sheet, text in _texts(path):
        lines = list(io.StringIO(text, newline=""))
        for start, line in enumerate(lines[:_HEADER_WITHIN]):
            for separator in [one for one in ",;\t|" if one in line] or ",":
                with suppress(csv.Error):  # with the wrong separator, a long line is one field that is too long
                    titles = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                    if (own := merit(titles)) > best:
                        best, found = own, _Header(titles, lines, start, separator)
                    if own and len(titles) > len(sheets.get(sheet, ())):
                        sheets[sheet] = set(titles)
    if not found:
        raise FileError(path, f"has no header line with the columns {wanted}")
    if (
        len(
            alike := [name for name, own in sheets.items() if 2 * len(own & set(found.titles)) > len(set(found.titles))]
        )
        > 1
    ):
        raise FileError(path, f"has such a table on both '{alike[0]}' and '{alike[1]}'; put all rows on one sheet")
    return found


def _rows(path: Path, header: _Header, keys: Sequence[str | None]) -> Iterator[tuple[int, Row]]:
    if twice := [key for key, count in Counter(keys).items() if key and count > 1]:
        raise FileError(path, f"line {header.start + 1}: two columns both mean '{twice[0]}'")
    reader = csv.reader(header.lines[header.start :], delimiter=header.separator, skipinitialspace=True, strict=True)
    titles = next(reader)
    for cells in reader:
        number = header.start + reader.line_num
        if any(cell.strip() for cell in cells[len(keys) :]):
            raise FileError(path, f"line {number} has more cells than the header")
        if any(cell.strip() for cell in cells) and cells != titles:
            texts = (cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell.strip() for cell in cells)
            yield number, {key: text for key, text in zip(keys, texts, strict=False) if key}
