"""The plugin's door. Its methods import what they need, so that listing the models loads no torch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cystviewer.core import Finding, Image, Question, Result
from cystviewer.models import (
    Card,
    Compared,
    ComparisonJob,
    Context,
    DemoCase,
    Inspection,
    Job,
    Lesion,
    Model,
    Section,
    Trained,
    TrainingJob,
)
from cystviewer_echino import form
from cystviewer_echino.settings import METHODS, ComparisonSettings, EchinoSettings, TrainingSettings
from cystviewer_echino.stages import STAGE, STAGES, readers_stage

if TYPE_CHECKING:
    from cystviewer_echino.stager import TrainedStager


class Echino(Model):
    card = Card(
        title="Hydatid cyst staging",
        summary="Gives a cyst's WHO stage from the signs that you enter, with evidence from its outline. Once you have "
        "staged some cysts in a study, it suggests stages from those. No network for hydatid images comes with it.",
        limits=(
            "It stages a cyst that is known to be hydatid, and does not tell one from other cysts.",
            "The evidence was checked on drawn phantoms alone, and nothing here was measured on hydatid disease.",
        ),
    )
    settings = EchinoSettings
    training_settings = TrainingSettings
    comparison_settings = ComparisonSettings
    modalities = ("CT", "US", "MR", "OT", "SC", None)
    finds = "findings"
    takes_segments = improves = True
    download = ("facebook/dinov2-small", 88)

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__(folder)
        self._with_signs = set(self.values.get("classes", ())) <= STAGES.keys()
        self._classes = list(STAGES) if self._with_signs else self.values["classes"]
        self.questions = form.questions(None, self._classes, self._with_signs)

    @cached_property
    def _stager(self) -> "TrainedStager | None":
        if not self.folder:
            return None
        from cystviewer_echino.stager import TrainedStager

        return TrainedStager(self.folder, self.values)

    def suits(self, image: Image) -> float:
        """On an ultrasound or a plain picture, the reader chooses it."""
        return 0.7 if image.modality in ("CT", "MR") or (image.geometry and not image.modality) else 0.3

    def questions_for(self, image: Image) -> Sequence[Question]:
        return form.questions(image.modality, self._classes, self._with_signs)

    def answer_in(self, findings: Mapping[str, Finding]) -> str | None:
        return readers_stage(findings)

    def drawing(self, question: str, choice: str) -> np.ndarray | None:
        from cystviewer_echino.phantoms import drawing

        return drawing(choice) if question == STAGE and choice in STAGES else None

    def run(self, job: Job[EchinoSettings]) -> Result:
        from cystviewer_echino.staging import run

        return run(job, self._stager, self.values)

    def inspect(self, job: Job[EchinoSettings]) -> Iterator[Inspection]:
        from cystviewer_echino.staging import from_reader, suggested

        yield from from_reader(job, self._with_signs)
        if not job.context.blind:
            yield suggested(job, self._stager)

    def patient_sections(self, lesions: Sequence[Lesion], context: Context) -> Sequence[Section]:
        from cystviewer_echino.history import patient_sections

        return patient_sections(lesions, context)

    def train(self, job: TrainingJob[Any]) -> Trained:
        from cystviewer_echino.training import train

        return train(job)

    def architectures(self) -> Sequence[str]:
        return METHODS

    def compare(self, job: ComparisonJob[Any]) -> Compared:
        from cystviewer_echino.comparison import compare

        return compare(job)

    def demo_cases(self) -> Iterable[DemoCase]:
        from cystviewer_echino.phantoms import demo_scan

        return [DemoCase("hydatid cysts/ct", *demo_scan())]
