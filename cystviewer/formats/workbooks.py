"""Excel's .xlsx files."""

import csv
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

from cystviewer.formats import limits


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def sheets(path: Path) -> Iterator[tuple[str, str]]:
    """Each one's name, and its cells as CSV. A row ends with its last cell that was ever used."""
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
            limits.check_count(path, cells := cells + len(row), limits.TABLE_CELLS, "cells")
            limits.check_bytes(path, text.tell())  # each cell can stand for one long shared text
        yield sheet.title, text.getvalue()
