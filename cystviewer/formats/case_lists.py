"""A table that lists images with their masks, as PyRadiomics' batch mode takes it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from cystviewer.core import FileError, Image, Segment
from cystviewer.formats.images import open_image
from cystviewer.formats.masks.reading import read_masks
from cystviewer.formats.tables import Row, plain, read_rows

IMAGE, MASK = ("image", "file", "filename", "path"), ("mask",)


class Listed(NamedTuple):
    """One row. Its paths start at the list's own folder."""

    table: Path
    line: int
    row: Row

    def cell(self, spellings: Sequence[str]) -> str:
        return next((text for one in spellings for title, text in self.row.items() if plain(title) == one), "")

    def path(self, spellings: Sequence[str]) -> Path | None:
        return self.table.parent / name.replace("\\", "/") if (name := self.cell(spellings)) else None

    @property
    def label(self) -> str:
        """Which segment is meant. Only so spelled: a column `label` is a case's class."""
        return self.row.get("Label", "")

    def load(self, needs_mask: bool, note: Callable[[str], None]) -> tuple[Image, Sequence[Segment]]:
        path, mask = self.path(IMAGE), self.path(MASK)
        if not path or (needs_mask and not mask):
            raise FileError(self.table, f"line {self.line}: it names no {'mask' if path else 'image'}")
        if self.row.get("Label_channel", "").strip("0"):
            fault = "Label_channel is not honoured; give the segment's name as the Label"
            raise FileError(self.table, f"line {self.line}: {fault}")
        image = open_image(path)
        return image, read_masks(mask, "segment").place(image, note) if mask else ()


def names_files(titles: Sequence[str], needs_mask: bool) -> bool:
    return all(set(map(plain, titles)).intersection(one) for one in (IMAGE, MASK)[: 1 + needs_mask])


def read_list(path: Path, needs_mask: bool) -> list[Listed]:
    rows = read_rows(path, lambda titles: names_files(titles, needs_mask), "Image, Mask" if needs_mask else "Image")
    if not rows:
        raise FileError(path, "lists no images")
    return [Listed(path.absolute(), line, row) for line, row in rows]
