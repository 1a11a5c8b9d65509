"""The plugin's door. Its methods import what they need, so that listing the models loads no torch."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cystviewer.core import Result
from cystviewer.models import Compared, ComparisonJob, DemoCase, Job, Model, Trained, TrainingJob
from cystviewer_pinworm.looks import look_of
from cystviewer_pinworm.settings import (
    ARCHITECTURES,
    OTHER_LABELS,
    ComparisonSettings,
    PinwormSettings,
    TrainingSettings,
)

if TYPE_CHECKING:
    from cystviewer_pinworm.detector import Detector


class Pinworm(Model):
    settings = PinwormSettings
    training_settings = TrainingSettings
    modalities = (None, "SM", "GM")
    other_labels = OTHER_LABELS
    comparison_settings = ComparisonSettings
    improves = True
    shipped = Path(__file__).with_name("weights")

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__(folder)
        self.labels = look_of(self.values).labels

    @cached_property
    def _detector(self) -> "Detector":
        from cystviewer_pinworm.detector import Detector

        assert self.folder
        return Detector(self.folder, self.values)

    def run(self, job: Job[PinwormSettings]) -> Result:
        return self._detector.run(job.image, job.settings, job.context)

    def train(self, job: TrainingJob[Any]) -> Trained:
        from cystviewer_pinworm.collection import EGG_FOLDERS
        from cystviewer_pinworm.teaching import teach
        from cystviewer_pinworm.training import train

        assert self.folder
        if any((job.data / one).is_dir() for one in EGG_FOLDERS) and not job.improving:
            return train(job)
        return teach(job, self.folder, self.values, self.card)

    def architectures(self) -> Sequence[str]:
        return list(ARCHITECTURES)

    def compare(self, job: ComparisonJob[Any]) -> Compared:
        from cystviewer_pinworm.comparison import compare

        assert self.folder
        return compare(job, self.folder, self.values, self.card)

    def demo_cases(self) -> Iterable[DemoCase]:
        from cystviewer_pinworm.synthesis.demo import demo_cases

        return demo_cases()
