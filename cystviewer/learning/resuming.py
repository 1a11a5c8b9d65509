"""Recording finished parts of a long run, so that a stopped one goes on."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from cystviewer.core.errors import blaming
from cystviewer.formats.atomic import write_atomically


def digest(*parts: object) -> str:
    """A name for these arrays and settings, which another run's do not have."""
    content = hashlib.sha256()
    for one in parts:
        content.update(
            np.ascontiguousarray(one).reshape(-1).data if isinstance(one, np.ndarray) else repr(one).encode()
        )
    return content.hexdigest()[:24]


def record(path: Path, value: object, durable: bool = True) -> None:
    write_atomically(path, json.dumps(value).encode(), durable=durable)


def recalled(path: Path, otherwise: Any = None) -> Any:
    with blaming(path, "cannot be read"):
        return json.loads(path.read_bytes()) if path.exists() else otherwise


def once(path: Path, work: Callable[[], object]) -> Any:
    """What the work gives, or gave in an earlier run."""
    if not path.exists():
        record(path, work())
    return recalled(path)
