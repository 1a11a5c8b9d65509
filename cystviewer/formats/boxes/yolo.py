"""YOLO: a text file for each image, with a class number and a box in fractions of the image on each line."""

import re
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from cystviewer.core import Box
from cystviewer.core.errors import blaming
from cystviewer.core.numbers import number
from cystviewer.formats.boxes.sets import FOLDS, BoxedImage, BoxSet, read_each
from cystviewer.formats.references import stem
from cystviewer.formats.texts import label_of, read_lines, read_text, read_yaml
from cystviewer.formats.walking import find, folded_parts

DESCRIPTIONS = (".yaml", ".yml")
_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "labels.txt")
_NOT_LABELS = re.compile(
    r"classes|labels|train(ing)?|val(id(ation)?)?|test|trainval|autosplit_.*|readme.*|licen[cs]e|notes", re.IGNORECASE
)
_NORMALISED_UP_TO = 2


def is_label_file(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and not _NOT_LABELS.fullmatch(path.stem)


def read(root: Path, files: list[Path]) -> BoxSet:
    """The nearest list of classes counts, since labelImg writes one in each folder."""
    top, labelled = _top(root), list(filter(is_label_file, files))

    @cache
    def names(folder: Path) -> dict[int, str]:
        if folder == top:
            return _class_names(top) or _class_names(find(top, "labels"))
        return _class_names(folder) or names(folder.parent)

    labels = [label for folder in dict.fromkeys(file.parent for file in labelled) for label in names(folder).values()]
    found = read_each(labelled, lambda file: _read_file(file, names(file.parent)), "YOLO")
    found.labels = list(dict.fromkeys(labels))
    found.images += [BoxedImage(file.as_posix()) for file in _negatives(root, files)]
    return found


def description(folder: Path) -> dict[str, Any]:
    """What its data.yaml says, under keys in lower case."""
    found: dict[str, Any] = {}
    for file in sorted(folder.glob("[!.]*"), key=lambda file: (file.stem.lower() == "data", file)):
        if file.suffix.lower() in DESCRIPTIONS and isinstance(content := read_yaml(file, typed=False), dict):
            found |= (own := {key.lower(): value for key, value in content.items()})
            if isinstance(names := own.get("names"), dict | list):
                with blaming(file, "has no valid list of classes"):
                    pairs = names.items() if isinstance(names, dict) else enumerate(names)
                    found["names"] = dict(
                        sorted((int(at), label_of(name.strip(), f"class {at}")) for at, name in pairs)
                    )
    return found


def _top(folder: Path) -> Path:
    """The set's own folder, from its `labels`, `labels/val` or `valid/labels`."""
    inner = next((one for one in (folder, *folder.parents[:2]) if one.name.lower() == "labels"), None)
    folder = inner.parent if inner else folder
    return folder.parent if folder.name.lower() in FOLDS else folder


def _class_names(folder: Path) -> dict[int, str]:
    if isinstance(names := description(folder).get("names"), dict):
        return names
    lists = (file for name in _NAME_LISTS if (file := find(folder, name)).is_file())
    return next((dict(enumerate(map(label_of, read_lines(file)))) for file in lists), {})


def _negatives(root: Path, files: list[Path]) -> list[Path]:
    """In a set with `images` and `labels` folders, the images without a label file, if their folder has its twin."""
    paths = {file: folded_parts(file.relative_to(root).with_suffix("").as_posix()) for file in files}
    labelled = {parts for file, parts in paths.items() if is_label_file(file)}
    folders = {parts[:-1] for parts in labelled}
    return [
        file
        for file, parts in paths.items()
        if stem(file.name) != file.name and "images" in parts[:-1]
        for partner in [(*parts[: parts.index("images")], "labels", *parts[parts.index("images") + 1 :])]
        if partner not in labelled and (partner[:-1] in folders or find(root, "/".join(partner[:-1])).is_dir())
    ]


def _read_file(path: Path, names: dict[int, str]) -> BoxedImage:
    image = BoxedImage(path.with_suffix("").as_posix(), relative=True)
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if text := line.partition("#")[0].strip():
            try:
                image.boxes.append(_box(text, names))
            except ValueError as error:
                raise ValueError(f"line {line_number}: {error}") from error
    return image


def _box(line: str, names: dict[int, str]) -> Box:
    cells = re.split(r",?[\s;]+", line.rstrip(";,"))
    index, *values = map(number, cells if len(cells) > 1 else line.split(","))
    if not index.is_integer() or index < 0 or (names and index not in names):
        raise ValueError(f"class {index:g} is not in the list of classes")
    if len(values) < 4 or (len(values) > 5 and len(values) % 2):
        raise ValueError("expected a class, then x, y, width and height")
    if max(map(abs, values)) > _NORMALISED_UP_TO:
        raise ValueError("the numbers must be fractions of the image's size, not pixels")
    label = names.get(int(index), f"class {index:g}")
    if len(values) > 5:  # a polygon
        return Box.around(values, label=label)
    x, y, width, height, *score = values
    return Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2, 0, label, *score)


def files(image: BoxedImage, picture: bytes, labels: list[str]) -> dict[str, bytes]:
    """The image's two files, by their paths in the set."""
    assert image.size
    name, (width, height) = PurePosixPath(image.name), image.size
    lines = "".join(
        f"{labels.index(box.label)} {box.centre[0] / width:.8f} {box.centre[1] / height:.8f} "
        f"{box.width / width:.8f} {box.height / height:.8f}\n"
        for box in image.boxes
    )
    return {f"images/{name}": picture, f"labels/{name.with_suffix('.txt')}": lines.encode()}


def index_files(labels: list[str]) -> dict[str, bytes]:
    import yaml

    data = {"train": "images", "val": "images", "nc": len(labels), "names": dict(enumerate(labels))}
    advice = b"# Before training, split the images by slide, and name the two folders as train and val.\n"
    return {"data.yaml": advice + yaml.safe_dump(data, allow_unicode=True, sort_keys=False, encoding="utf-8")}
