"""What a model says about itself, and the folder that holds a trained one."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from cystviewer.core import FileError
from cystviewer.core.errors import blaming
from cystviewer.formats.atomic import write_atomically
from cystviewer.formats.texts import read_json
from cystviewer.models.sections import Section

RESEARCH_USE = "For research use, not a medical device."
MANIFEST = "model.json"


class DataSource(BaseModel):
    name: str
    credit: str
    terms: str


class Card(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str
    summary: str
    version: str = "1"
    data: tuple[DataSource, ...] = ()
    command: str = ""
    """What made the weights."""
    figures: tuple[Section, ...] = ()
    limits: tuple[str, ...] = ()

    def sections(self) -> list[Section]:
        sections = [Section("What it does", f"{self.summary}\nVersion {self.version}."), *self.figures]
        if self.data:
            rows = [(source.name, source.credit, source.terms) for source in self.data]
            sections.append(Section("Data", table=[("Data", "Credit", "Terms"), *rows]))
        if self.command:
            sections.append(Section("Made by", self.command))
        return [*sections, Section("Limits", "\n".join([*self.limits, RESEARCH_USE]))]


class Manifest(BaseModel):
    """The `model.json` of a model folder. It is data: the code is the installed plugin's."""

    format: Literal[1] = 1
    plugin: str
    card: Card
    values: dict[str, Any] = {}
    """What training chose besides the weights, such as a threshold."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        if not path.is_file():
            raise FileError(folder, f"is not a model folder: it has no {MANIFEST}")
        with blaming(path, "is not a valid model description"):
            if (content := read_json(path))["format"] > 1:
                raise FileError(path, "is from a newer CystViewer; update to use this model")
            return cls.model_validate(content)

    def write(self, folder: Path) -> None:
        write_atomically(folder / MANIFEST, self.model_dump_json(indent=1).encode() + b"\n")
