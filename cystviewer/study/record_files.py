"""One record as a JSON file."""

import functools
import json
from codecs import BOM_UTF8
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cystviewer.core import FileError
from cystviewer.core.errors import blaming
from cystviewer.study.records import FORMAT


class Unusable(FileError):
    """It could be read, so trying again does not help. It is never written over."""


class Damaged(Unusable):
    """Unlike a newer file, it has a backup to fall back on."""


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def to_json(value: object, kind: Any, indent: int | None = None) -> bytes:
    """NumPy's numbers, which models put into measurements, become plain ones.

    What could not be read again, such as a NaN, is refused before it replaces a good file.
    """
    content = _adapter(kind).dump_json(value, indent=indent, fallback=lambda number: number.tolist())
    _adapter(kind).validate_json(content)
    return content


def read_record(path: Path, kind: Any) -> Any:
    """None if there is no such file. `kind` is a record's class, or a tuple of them."""
    with blaming(path, "cannot be read"):
        try:
            content = path.read_bytes().removeprefix(BOM_UTF8)
        except (FileNotFoundError, NotADirectoryError):
            return None
    try:
        value = _adapter(kind).validate_json(content)
        version = (value[-1] if isinstance(value, tuple) else value).format
    except ValidationError as error:
        if (version := _stated_version(content)) <= FORMAT:
            raise Damaged(path, f"is damaged, and was left as it is ({error.errors()[0]['msg']})") from error
    if version > FORMAT:
        raise Unusable(path, "is from a newer CystViewer, and was left as it is; update to see its content")
    return value


def _stated_version(content: bytes) -> int:
    try:
        plain = json.loads(content)
        return int((plain[-1] if isinstance(plain, list) else plain)["format"])
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        return FORMAT
