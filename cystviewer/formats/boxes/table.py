"""Boxes as CSV: a row for each box, and a row with an empty box for a negative."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cystviewer.core import Box, FileError
from cystviewer.core.numbers import number
from cystviewer.formats.boxes.sets import BoxedImage, BoxSet, coordinate, size_of
from cystviewer.formats.tables import plain, possible_titles, read_table, table_bytes
from cystviewer.formats.texts import label_of
from cystviewer.formats.walking import folded_parts

_COLUMNS = {
    "image": ("file", "filename", "image_name", "image_path", "path"),
    "label": ("class", "category", "class_name"),
    "x0": ("xmin", "left"),
    "y0": ("ymin", "top"),
    "x1": ("xmax", "right"),
    "y1": ("ymax", "bottom"),
    "frame": (),
    "image_width": (),
    "image_height": (),
    "score": ("confidence",),
}
MEASURED = ("segment", "ruler", "findings")
"""The kinds of row that are not boxes."""
_CORNERS = ("x0", "y0", "x1", "y1")
_NUMERIC = (*_CORNERS, "frame", "image_width", "image_height", "score")


def names_corners(path: Path) -> bool:
    """Spreadsheets save a table with tabs as `.txt`, which is YOLO's suffix too. Only the table has a header."""
    headers = (set(map(plain, titles)) for titles in possible_titles(path))
    return any(all(one.intersection((corner, *_COLUMNS[corner])) for corner in _CORNERS) for one in headers)


def read(path: Path) -> BoxSet:
    """An image with a bad row is left out whole, since a part of its boxes would pass for all of them."""
    images: dict[str, BoxedImage] = {}
    problems, spoiled = [], set()
    for line, row in read_table(path, _COLUMNS | {"kind": ()}, [("image", *_CORNERS)], _NUMERIC):
        if row.get("kind", "").casefold() in MEASURED:
            continue
        name = row.get("image", "")
        try:
            if not name or len(row) == 1:
                raise ValueError("it is not an image's name with the cells of a box")
            image = images.setdefault(name, BoxedImage(name))
            image.size = size_of(row.get("image_width"), row.get("image_height")) or image.size
            if any(row.get(corner) for corner in _CORNERS):
                x0, y0, x1, y1 = (coordinate(row.get(corner, "")) for corner in _CORNERS)
                score = number(row["score"]) if row.get("score") else None
                frame = int(coordinate(row.get("frame") or 0))
                image.boxes.append(Box(x0, y0, x1, y1, frame, label_of(row.get("label")), score))
        except ValueError as error:
            problems.append(FileError(path, f"line {line}: {error}"))
            spoiled.add(folded_parts(name))
    return BoxSet([image for name, image in images.items() if folded_parts(name) not in spoiled], problems=problems)


def to_bytes(boxes: BoxSet, measured: Sequence[Mapping[str, object]] = ()) -> bytes:
    """The `measured` rows bring further columns."""
    rows: list[list[object]] = []
    for image in boxes.images:
        size = image.size or ("", "")
        rows += [[image.name, box.label, *box.corners, box.frame, *size, box.score] for box in image.boxes]
        if not image.boxes:
            rows.append([image.name, *[""] * 6, *size, ""])
    header = list(dict.fromkeys([*_COLUMNS, *(name for row in measured for name in row)]))
    rows = [[*row, "box" if row[1] else "negative", *[""] * len(header)][: len(header)] for row in rows]
    return table_bytes(header, [*rows, *([row.get(name) for name in header] for row in measured)])
