"""Telling which format a file or folder of boxes is in."""

import io
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cystviewer.core import FileError
from cystviewer.core.errors import blaming
from cystviewer.formats.boxes import coco, labelme, table, voc, yolo
from cystviewer.formats.boxes.sets import BoxSet, read_each
from cystviewer.formats.limits import file_size
from cystviewer.formats.tables import is_table
from cystviewer.formats.texts import read_json
from cystviewer.formats.walking import files_below

_SIGNS = {
    ".json": rb'"(images|annotations|categories|shapes)"\s*:\s*\[|"imageData"',
    ".xml": rb"<(\w+:)?annotation\b",
    ".txt": rb"\A\W*\Z|(\d[\d.,]{0,30}[ \t,;]{1,9}){3}[-.\d]",
}


def read_boxes(path: Path, numbered_like: BoxSet | None = None) -> BoxSet:
    """A COCO, CSV, labelme, VOC or YOLO file, or a folder of any but CSV."""
    with blaming(path, "cannot be opened"):
        path.stat()
    path = path.absolute()
    found = _read_folder(path) if path.is_dir() else _read_file(path, numbered_like)
    if found.problems and not found.images:
        raise found.problems[0]
    return found


def holds_boxes(files: Iterable[Path]) -> bool:
    """By how a file begins, so that notes or a scan's JSON sidecar among masks or class folders do not count."""
    for file in files:
        if (sign := _SIGNS.get(file.suffix.lower())) and (file.suffix.lower() != ".txt" or yolo.is_label_file(file)):
            with suppress(OSError, FileError), file.open("rb") if file_size(file) else io.BytesIO() as stream:
                # Without its zero bytes, UTF-16 shows the same signs.
                if re.search(sign, stream.read(2**16).replace(b"\0", b""), re.IGNORECASE):
                    return True
    return False


def _read_file(path: Path, numbered_like: BoxSet | None) -> BoxSet:
    if is_table(path) and (path.suffix.lower() != ".txt" or table.names_corners(path)):
        return table.read(path)
    match path.suffix.lower():
        case ".json":
            data = read_json(path)
            if isinstance(data, dict) and "shapes" in data:
                return read_each([path], lambda file: labelme.from_json(data, file), "labelme")
            with blaming(path, "is not a valid COCO file"):
                return coco.from_json(data, path, numbered_like)
        case ".xml":
            return read_each([path], voc.read, "Pascal VOC")
        case ".txt" if yolo.is_label_file(path):
            return yolo.read(path.parent, [path])
        case ".yaml" | ".yml" | ".txt" | ".names":
            return yolo.read(path.parent, list(files_below(path.parent)))
    raise FileError(path, "is not a COCO, YOLO, Pascal VOC, labelme or CSV file")


def _read_folder(folder: Path) -> BoxSet:
    """As its commonest kind of file that describes any image."""
    files = list(files_below(folder))
    xml, json = ([file for file in files if file.suffix.lower() == suffix] for suffix in (".xml", ".json"))
    text, failed = list(filter(yolo.is_label_file, files)), []
    for some in sorted(filter(None, (xml, json, text)), key=len, reverse=True):
        if some is xml:
            found = read_each(xml, voc.read, "Pascal VOC")
        else:
            found = _read_together(json) if some is json else yolo.read(folder, files)
        if found.images:
            return found
        failed.append(found)
    if not failed:
        raise FileError(folder, "holds no masks, and no COCO, YOLO, Pascal VOC or labelme files")
    return failed[0]


def _read_together(files: list[Path]) -> BoxSet:
    """labelme has a JSON file for each image, and COCO one for each split. An image beside that file comes first."""
    found = BoxSet()
    for file in files:
        try:
            own = _read_file(file, None)
        except FileError as error:
            own = BoxSet(problems=[error.with_traceback(None)])
        if len(files) == 1:
            return replace(own, images=[replace(image, part=file.name * (not own.file_each)) for image in own.images])
        for image in () if own.file_each else own.images:
            image.name, image.other_name, image.part = f"{file.parent.as_posix()}/{image.name}", image.name, file.name
        found.images += own.images
        found.labels += own.labels
        found.problems += own.problems
        found.file_each |= own.file_each
    return found
