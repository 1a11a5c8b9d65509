"""What this computer's user keeps between studies."""

import getpass
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from platformdirs import user_data_path
from pydantic import BaseModel

from cystviewer.core import FileError
from cystviewer.formats.atomic import write_atomically
from cystviewer.study.records import Calibration


def data_folder() -> Path:
    return Path(os.environ.get("CYSTVIEWER_HOME") or user_data_path("cystviewer", appauthor=False))


def model_shelf() -> Path:
    return data_folder() / "models"


class Preferences(BaseModel):
    readers: list[str] = []
    """The latest first, as in the other lists."""
    recent: list[Path] = []
    calibrations: list[Calibration] = []
    spare_folders: dict[Path, Path] = {}
    """For a study, where the user chose to put what it could not save."""

    @classmethod
    def load(cls) -> Self:
        """These are conveniences, so a missing or damaged file just starts afresh."""
        try:
            return cls.model_validate(json.loads((data_folder() / "preferences.json").read_bytes()))
        except (OSError, ValueError):
            return cls()

    def save(self) -> bool:
        """By json, since pydantic cannot write a path whose name is not UTF-8."""
        values = self.model_dump() | {"spare_folders": {str(key): one for key, one in self.spare_folders.items()}}
        with suppress(FileError):
            write_atomically(data_folder() / "preferences.json", json.dumps(values, indent=1, default=str).encode())
            return True
        return False

    @classmethod
    def remember(cls, name: str, value: Any) -> None:
        """Put the value first in that list."""
        preferences = cls.load()
        setattr(preferences, name, list(dict.fromkeys([value, *getattr(preferences, name)]))[:20])
        preferences.save()


def default_reader() -> str:
    with suppress(KeyError, OSError):  # in a container, the user may have no name
        return next(iter(Preferences.load().readers), None) or getpass.getuser()
    return "reader"
