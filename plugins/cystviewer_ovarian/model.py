"""The plugin's door. Its methods import what they need, so that listing the models loads no torch."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cystviewer.analysis.display import thumbnail
from cystviewer.core import Finding, Image, Result, Segment
from cystviewer.models import Compared, ComparisonJob, DemoCase, Job, Model, Question, Section, Trained, TrainingJob
from cystviewer_ovarian import measures
from cystviewer_ovarian.settings import (
    LESION,
    OVARY,
    SHIPPED,
    TYPE,
    ComparisonSettings,
    OvarianSettings,
    TrainingSettings,
)

if TYPE_CHECKING:
    from cystviewer_ovarian.pipeline import Pipeline

METHODS = ("watershed", "kmeans", "threshold", "unet", "pspnet", "deeplabv3plus", "scratch", "shipped")


class Ovarian(Model):
    settings = OvarianSettings
    training_settings = TrainingSettings
    comparison_settings = ComparisonSettings
    modalities = ("US", "OT", "SC", None)
    labels = (LESION, OVARY)
    finds = "segments"
    improves = True
    shipped = SHIPPED

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__(folder)
        side = Question("side", "Side (the patient's)", "choice", ("left", "right"))
        classes = tuple(self.values["classes"])
        self.questions = (side, Question(TYPE, "Type", "choice", classes)) if classes else (side,)

    @cached_property
    def _pipeline(self) -> "Pipeline":
        from cystviewer_ovarian.pipeline import Pipeline

        assert self.folder
        return Pipeline(self.folder, self.values)

    def suits(self, image: Image) -> float:
        """A plain picture looks like an ultrasound if it is dark and grey, but not nearly all black."""
        if image.is_scan:
            return float(image.modality == "US")
        small = np.atleast_3d(thumbnail(image, 64))
        return 0.8 * bool(
            np.mean(small > 35) > 0.15
            and np.median(small) < 110
            and np.percentile(small, 10) < 40
            and np.median(np.ptp(small, axis=2)) < 20
        )

    def run(self, job: Job[OvarianSettings]) -> Result:
        return self._pipeline.run(job.image, job.settings, job.context)

    def derived(self, image: Image, segments: Sequence[Segment], findings: Mapping[str, Finding]) -> Mapping[str, Any]:
        return measures.relations(image, segments, findings)

    def report_sections(self, result: Result) -> Sequence[Section]:
        return (
            [measures.types_section(found, self.values["sensitivity"])] if (found := result.findings.get(TYPE)) else []
        )

    def train(self, job: TrainingJob[Any]) -> Trained:
        from cystviewer_ovarian.training import train

        assert self.folder
        return train(job, self.folder, self.values)

    def architectures(self) -> Sequence[str]:
        return METHODS

    def compare(self, job: ComparisonJob[Any]) -> Compared:
        from cystviewer_ovarian.comparison import compare

        assert self.folder
        return compare(job, METHODS, self.folder, self.values)

    def demo_cases(self) -> Iterable[DemoCase]:
        from cystviewer_ovarian.phantoms import demo_cases

        return demo_cases()
