"""The plugin's door. Its methods import what they need, so that listing the models loads no torch."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cystviewer.core import Result
from cystviewer.models import DemoCase, Job, Model, Trained, TrainingJob
from cystviewer_pinworm.settings import LABEL, PinwormSettings, TrainingSettings

if TYPE_CHECKING:
    from cystviewer_pinworm.detector import Detector


class Pinworm(Model):
    settings = PinwormSettings
    training_settings = TrainingSettings
    modalities = (None, "SM", "GM")
    labels = (LABEL,)
    other_labels = ("adult_worm", "other_parasite")
    shipped = Path(__file__).with_name("weights")

    @cached_property
    def _detector(self) -> "Detector":
        from cystviewer_pinworm.detector import Detector

        assert self.folder
        return Detector(self.folder, self.values["thresholds"])

    def run(self, job: Job[PinwormSettings]) -> Result:
        return self._detector.run(job.image, job.settings, job.context)

    def train(self, job: TrainingJob[Any]) -> Trained:
        from cystviewer_pinworm.training import train

        return train(job)

    def demo_cases(self) -> Iterable[DemoCase]:
        from cystviewer_pinworm.synthesis.demo import demo_cases

        return demo_cases()
