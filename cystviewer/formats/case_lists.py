"""Tables that list images: with their masks, as PyRadiomics' batch mode takes them, or with their classes."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cystviewer.core import FileError, Image, Segment
from cystviewer.formats.cells import spelled_alike, tidied
from cystviewer.formats.images import open_image
from cystviewer.formats.masks.reading import read_masks
from cystviewer.formats.references import stem
from cystviewer.formats.tables import Row, is_table, plain, read_rows, read_table
from cystviewer.formats.walking import files_below, find, folded

IMAGE, MASK = ("image", "file", "filename", "path"), ("mask",)
_LABELLED = {
    "file": ("image", "filename", "path"),
    "id": (),
    "mask": (),
    "label": ("class", "type", "stage"),
    "label_name": (),
    "patient": ("patient_id", "block", "group"),
    "fold": (),
}


class Listed(NamedTuple):
    """One row. Its paths start at the list's own folder."""

    table: Path
    line: int
    row: Row

    def cell(self, spellings: Sequence[str]) -> str:
        return next((text for one in spellings for title, text in self.row.items() if plain(title) == one), "")

    def path(self, spellings: Sequence[str]) -> Path | None:
        return find(self.table.parent, name) if (name := self.cell(spellings)) else None

    @property
    def label(self) -> str:
        """Which segment is meant. Only so spelled: a column `label` is a case's class."""
        return self.row.get("Label", "")

    def load(self, needs_mask: bool, note: Callable[[str], None]) -> tuple[Image, Sequence[Segment]]:
        path, mask = self.path(IMAGE), self.path(MASK)
        if not path or (needs_mask and not mask):
            raise FileError(self.table, f"line {self.line}: it names no {'mask' if path else 'image'}")
        if self.cell(["labelchannel"]).strip("0.,"):
            fault = "Label_channel is not honoured; give the segment's name as the Label"
            raise FileError(self.table, f"line {self.line}: {fault}")
        image = open_image(path)
        segments = read_masks(mask, "segment").place(image, note) if mask else ()
        if segments[1:] and "Label" not in self.row and self.cell(["label"]):
            note(f"{self.table.name}: its label column is taken for a class. To choose a segment, spell it 'Label'.")
        return image, segments


class Labelled(NamedTuple):
    """One row of a table to train on."""

    line: int
    image: Path | None
    mask: Path | None
    label: str
    patient: str
    fold: str


def table_in(data: Path) -> Path | None:
    """The table that `data` is, or that it holds as `labels.csv`."""
    return table if (table := data if is_table(data) else find(data, "labels.csv")).is_file() else None


def names_files(titles: Sequence[str], needs_mask: bool) -> bool:
    return all(set(map(plain, titles)).intersection(one) for one in (IMAGE, MASK)[: 1 + needs_mask])


def read_list(path: Path, needs_mask: bool) -> list[Listed]:
    rows = read_rows(path, lambda titles: names_files(titles, needs_mask), "Image, Mask" if needs_mask else "Image")
    if not rows:
        raise FileError(path, "lists no images")
    return [Listed(path.absolute(), line, row) for line, row in rows]


def read_labelled(table: Path) -> Iterator[Labelled]:
    """An `id` names a file in `images`, and its mask in `masks`. `P1` and `p1` are one patient, and so for classes."""
    images, masks = (_by_stem(find(table.parent, name)) for name in ("images", "masks"))
    rows = read_table(table, _LABELLED, [("file",), ("id",)])
    labels = spelled_alike(row.get("label_name") or row.get("label", "") for _, row in rows)
    patients = spelled_alike(row.get("patient", "") for _, row in rows)
    for (line, row), label, patient in zip(rows, labels, patients, strict=True):
        image, mask = (find(table.parent, row[key]) if row.get(key) else None for key in ("file", "mask"))
        image = image or images.get(name := folded(row.get("id", ""))) or images.get(tidied(name))
        mask = mask or (masks.get(folded(stem(image.name))) if image else None)
        yield Labelled(line, image, mask, label, patient, tidied(row.get("fold", "")).casefold())


def _by_stem(folder: Path) -> dict[str, Path]:
    files = files_below(folder) if folder.is_dir() else ()
    return {folded(stem(file.name)): file for file in files if stem(file.name) != file.name}
