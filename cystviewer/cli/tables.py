"""Tables that fit a terminal without breaking a number."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.table import Column, Table
from rich.text import Text

from cystviewer.models.sections import Cell, cell_text

GAP = 2
SHORT = 24
"""A cell up to this long stays on one line, as `0.931 (0.901 to 0.956)` should."""


def fitted(rows: Sequence[Sequence[Cell]], width: int) -> Iterator[Table]:
    """Titles and long texts wrap. Columns that still do not fit go into further tables, each after the first column."""
    columns = [[cell_text(row[at]) if at < len(row) else "" for row in rows] for at in range(len(rows[0]))]
    least = [min(_least_width(column), SHORT if at else width // 2) for at, column in enumerate(columns)]
    blocks = [[0]]
    for at in range(1, len(columns)):
        if sum(least[one] + GAP for one in blocks[-1]) + least[at] > width:
            blocks.append([0])
        blocks[-1].append(at)
    for block in blocks:
        widths = {at: least[at] for at in block}
        wanted = {at: max(map(cell_len, columns[at])) for at in block}
        for at in sorted(block, key=lambda at: wanted[at] - least[at]):
            spare = width + GAP - sum(one + GAP for one in widths.values())
            widths[at] = max(least[at], min(wanted[at], least[at] + spare))
        heads = (Column(Text(columns[at][0]), width=widths[at], overflow="fold") for at in block)
        table = Table(*heads, box=None, pad_edge=False)
        for row in zip(*(columns[at][1:] for at in block), strict=True):
            table.add_row(*map(Text, row))
        yield table


def _least_width(column: Sequence[str]) -> int:
    title, *cells = column
    parts = [*title.split(), *(part for cell in cells for part in ([cell] if len(cell) <= SHORT else cell.split()))]
    prose = SHORT if any(len(cell) > SHORT for cell in cells) else 1
    return max(prose, *map(cell_len, parts), 1)
