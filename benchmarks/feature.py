"""What a benchmark says of one feature: its input, and the same job through each interface and each peer."""

import os
import shutil
import tempfile
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar

import cystviewer
from benchmarks import ROOT

INTERFACES = {"window": "Window", "command": "Command line", "python": "Python"}
READER = "ab"


class Missing(Exception):
    """A peer or some data is not here."""


class Feature:
    """A subclass has a method for each of `INTERFACES` that offers it, and for each `peer`.

    Each returns its seconds or its `Figures`, and checks that the job was done. Each runs in a process of its own,
    so it imports what it needs itself.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    sizes: ClassVar[tuple[int, ...]] = (1,)
    """Rising. One process takes them in turn, so its peak memory after each is at least that one's."""
    unit: ClassVar[str] = ""
    apart: ClassVar[bool] = False
    """Each size gets a process of its own."""
    on_request: ClassVar[bool] = False
    """It takes minutes, so it runs only when named."""

    def __init__(self, size: int) -> None:
        self.size = size

    @property
    def input(self) -> str:
        return self.unit.format(self.size)

    def source(self) -> Path | None:
        """Its input, which is made before any case begins."""
        return None

    def fresh(self, source: Path | None = None) -> Path:
        """A copy of the input that no case has worked on. Only the annotations can change, so images are linked."""

        def copy(file: str, to: str) -> object:
            return (shutil.copy2 if "cystviewer-annotations" in file else os.link)(file, to)

        return shutil.copytree(source or self.source(), Path(tempfile.mkdtemp(), "study"), copy_function=copy)

    @cached_property
    def scratch(self) -> Path:
        return Path(tempfile.mkdtemp())

    @classmethod
    def peers(cls) -> dict[str, Any]:
        return {name: one for name in dir(cls) if hasattr(one := getattr(cls, name), "against")}

    @classmethod
    def ways(cls) -> list[str]:
        return [*(name for name in reversed(INTERFACES) if getattr(cls, name, None)), *cls.peers()]


def peer(title: str, against: str = "python") -> Callable[[Any], Any]:
    """Marks a peer's method, with the interface of ours that does the same job."""

    def mark(method: Any) -> Any:
        method.title, method.against = title, against
        return method

    return mark


@cache
def loaded(name: str) -> Any:
    return cystviewer.load_model(name, "cpu")


def data(part: str) -> Path:
    if not (folder := Path(os.environ.get("CYSTVIEWER_DATA", ""), part)).exists():
        raise Missing(f"needs {part} in CYSTVIEWER_DATA")
    return folder.resolve()


def installed(path: str) -> Path:
    """A peer, where `make benchmark` puts it."""
    if not (place := ROOT / ".venv" / path).exists():
        raise Missing("not installed")
    return place
