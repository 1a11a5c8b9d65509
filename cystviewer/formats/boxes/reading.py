"""Telling which format a file or folder of boxes is in."""

from pathlib import Path

from cystviewer.core import FileError
from cystviewer.core.errors import blaming
from cystviewer.formats.boxes import coco, labelme, table, voc, yolo
from cystviewer.formats.boxes.sets import BoxSet, read_each, read_json
from cystviewer.formats.walking import files_below


def read_boxes(path: Path, numbered_like: BoxSet | None = None) -> BoxSet:
    """A COCO, CSV, labelme, VOC or YOLO file, or a folder of one of the last three."""
    with blaming(path, "cannot be opened"):
        path.stat()
    path = path.absolute()
    found = _read_folder(path) if path.is_dir() else _read_file(path, numbered_like)
    if found.problems and not found.images:
        raise found.problems[0]
    return found


def _read_file(path: Path, numbered_like: BoxSet | None) -> BoxSet:
    match path.suffix.lower():
        case ".json":
            data = read_json(path)
            if isinstance(data, dict) and "shapes" in data:
                return read_each([path], lambda file: labelme.from_json(data, file), "labelme")
            with blaming(path, "is not a valid COCO file"):
                return coco.from_json(data, numbered_like)
        case ".csv" | ".tsv":
            with blaming(path, "is not a valid CSV file in UTF-8"):
                return table.read(path)
        case ".xml":
            return read_each([path], voc.read, "Pascal VOC")
        case ".txt" if yolo.is_label_file(path):
            return yolo.read(path.parent, [path])
        case ".yaml" | ".yml" | ".txt" | ".names":
            return yolo.read(path.parent, list(files_below(path.parent)))
    raise FileError(path, "is not a COCO, YOLO, Pascal VOC, labelme or CSV file")


def _read_folder(folder: Path) -> BoxSet:
    files = list(files_below(folder))
    xml, json = ([file for file in files if file.suffix.lower() == suffix] for suffix in (".xml", ".json"))
    text = [file for file in files if yolo.is_label_file(file)]
    commonest = max(xml, json, text, key=len)
    if not commonest:
        raise FileError(folder, "holds no masks, and no COCO, YOLO, Pascal VOC or labelme files")
    if commonest is xml:
        return read_each(xml, voc.read, "Pascal VOC")
    if commonest is text:
        return yolo.read(folder, files)
    if len(json) == 1:
        return _read_file(json[0], None)
    return read_each(json, lambda file: labelme.from_json(read_json(file), file), "labelme")
