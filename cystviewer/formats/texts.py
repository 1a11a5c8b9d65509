"""Reading text, JSON and YAML files within the limits, and the labels in them."""

import json
from pathlib import Path
from typing import Any

from cystviewer.core import FileError
from cystviewer.core.errors import blaming
from cystviewer.core.words import one_line
from cystviewer.formats import limits


def label_of(value: object, otherwise: str = "object") -> str:
    return one_line("" if value is None else str(value)) or otherwise


def read_text(path: Path) -> str:
    with blaming(path, "cannot be opened"):
        try:
            return limits.annotation_bytes(path).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise FileError(path, f"line {line} is not in UTF-8; save the file again in that encoding") from error


def read_lines(path: Path) -> list[str]:
    """Those that are not empty, without the spaces at their ends."""
    return list(filter(None, map(str.strip, read_text(path).splitlines())))


def read_json(path: Path, lower: bool = True) -> Any:
    """By default with its keys in `lower` case."""
    with blaming(path, "is not valid JSON"):
        try:
            hook = (lambda pairs: {key.lower(): value for key, value in pairs}) if lower else None
            return json.loads(limits.annotation_bytes(path), object_pairs_hook=hook)
        except RecursionError as error:
            raise FileError(path, "is nested too deeply") from error


def read_yaml(path: Path, typed: bool) -> Any:
    """Unless it is `typed`, every value stays text, so a class can be called `no` or `01`."""
    import yaml

    with blaming(path, "is not valid YAML"):
        content = limits.annotation_bytes(path, limits.YAML_BYTES)
        _check_tree(path, content)
        return yaml.load(content, yaml.SafeLoader if typed else yaml.BaseLoader)


def _check_tree(path: Path, content: bytes) -> None:
    """An alias stands for all that is under its anchor, so a few lines can mean billions of values."""
    import yaml

    size, anchored, begun = 0, dict[str | None, int](), list[tuple[str | None, int]]()
    for event in yaml.parse(content, yaml.BaseLoader):
        if isinstance(event, yaml.AliasEvent):
            size += anchored.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) + 1
            size += anchored[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            begun.append((event.anchor, size))
            size, anchored[event.anchor] = size + 1, limits.YAML_BYTES  # one that holds itself has no end
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = begun.pop()
            anchored[anchor] = size - before
        if len(begun) > limits.NESTING:
            raise FileError(path, "is nested too deeply")
        limits.check_bytes(path, size, limits.YAML_BYTES)
