"""YOLO: a text file for each image, with a class number and a box in fractions of the image on each line."""

import re
from pathlib import Path, PurePosixPath

import yaml

from cystviewer.core import Box
from cystviewer.core.errors import blaming
from cystviewer.core.numbers import number
from cystviewer.formats.boxes.sets import BoxedImage, BoxSet, read_each
from cystviewer.formats.limits import annotation_bytes
from cystviewer.formats.references import SUFFIXES

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "labels.txt")
_NOT_LABELS = re.compile(
    r"classes|labels|train(ing)?|val(id(ation)?)?|test|trainval|autosplit_.*|readme.*|licen[cs]e|notes", re.IGNORECASE
)
_NORMALISED_UP_TO = 2


def is_label_file(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and not _NOT_LABELS.fullmatch(path.stem)


def read(root: Path, files: list[Path]) -> BoxSet:
    """In a set with `images` and `labels` folders, an image without a label file is a negative."""
    names = _class_names(root)
    labelled = [file for file in files if is_label_file(file)]
    found = read_each(labelled, lambda file: _read_file(file, names), "YOLO")
    found.labels = list(names.values())
    known = {str(file.with_suffix("")).casefold() for file in labelled}
    for file in files:
        parts = list(file.relative_to(root).with_suffix("").parts)
        if file.suffix.lower() in SUFFIXES and "images" in parts:
            parts[parts.index("images")] = "labels"
            partner = root.joinpath(*parts)
            if str(partner).casefold() not in known and partner.parent.is_dir():
                found.images.append(BoxedImage(file.as_posix()))
    return found


def _class_names(root: Path) -> dict[int, str]:
    """From the set's own folder, or from the one above a `labels` folder that it is in."""
    above = [folder.parent for folder in (root, *root.parents[:2]) if folder.name.lower() == "labels"]
    for folder in (root, root / "labels", *above):
        for file in sorted(folder.glob("*")):
            with blaming(file, "is not a valid list of classes"):
                if file.suffix.lower() in (".yaml", ".yml"):
                    # The base loader keeps a class called `no` or `01` as text.
                    data = yaml.load(annotation_bytes(file), yaml.BaseLoader) or {}
                    names = {key.lower(): value for key, value in data.items()}.get("names")
                    if isinstance(names, dict | list):
                        pairs = names.items() if isinstance(names, dict) else enumerate(names)
                        return dict(sorted((int(at), name.strip()) for at, name in pairs))
                elif file.name.lower() in _NAME_LISTS:
                    return dict(enumerate(line.strip() for line in _lines(file) if line.strip()))
    return {}


def _lines(path: Path) -> list[str]:
    return annotation_bytes(path).decode("utf-8-sig").splitlines()


def _read_file(path: Path, names: dict[int, str]) -> BoxedImage:
    image = BoxedImage(path.with_suffix("").as_posix(), relative=True)
    for line_number, line in enumerate(_lines(path), 1):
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
    if max(values) > _NORMALISED_UP_TO:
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
    data = {"train": "images", "val": "images", "nc": len(labels), "names": dict(enumerate(labels))}
    advice = b"# Before training, split the images by slide, and name the two folders as train and val.\n"
    return {"data.yaml": advice + yaml.safe_dump(data, allow_unicode=True, sort_keys=False, encoding="utf-8")}
