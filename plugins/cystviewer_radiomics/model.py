"""The plugin's door. Its methods import what they need, so that listing the models loads no numba."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cystviewer.core import Image, Result
from cystviewer.core.errors import blaming
from cystviewer.models import Card, Compared, ComparisonJob, Inspection, Job, Model, Trained, TrainingJob
from cystviewer_radiomics.parameters import VERSION
from cystviewer_radiomics.settings import CLASSIFIERS, RadiomicsSettings, SignatureSettings, StudySettings

if TYPE_CHECKING:
    from cystviewer_radiomics.signature import Signature


class Radiomics(Model):
    card = Card(
        title="Radiomics",
        summary="Measures the shape, the histogram and the texture of each segment, on the image and on filtered "
        "copies. The names, the parameter files and the values are those of PyRadiomics 3.0.1.",
        version=VERSION,
        limits=(
            "Features change with the scanner, the protocol and the outline. Compare only rows with the same settings.",
            "It follows PyRadiomics where that departs from IBSI.",
        ),
    )
    finds = "pictures"
    takes_segments = True
    training_settings = comparison_settings = StudySettings

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__(folder)
        self.settings = SignatureSettings if folder else RadiomicsSettings

    @cached_property
    def _signature(self) -> "Signature | None":
        if not self.folder:
            return None
        from cystviewer_radiomics.signature import Signature

        with blaming(self.folder, "holds no valid signature"):
            return Signature.model_validate(self.values)

    def suits(self, image: Image) -> float:
        return 0.2

    def run(self, job: Job[RadiomicsSettings]) -> Result:
        from cystviewer_radiomics.measuring import measured

        return self._signature.run(job) if self._signature else measured(job)

    def inspect(self, job: Job[RadiomicsSettings]) -> Iterator[Inspection]:
        from cystviewer_radiomics.inspecting import features, histogram, shown_regions

        yield histogram(job.image, regions := shown_regions(job, 0 if self._signature else job.settings.rim_mm))
        yield from self._signature.inspect(job, regions) if self._signature else features(job, regions)

    def train(self, job: TrainingJob[Any]) -> Trained:
        from cystviewer_radiomics.study.training import train

        return train(job)

    def architectures(self) -> Sequence[str]:
        return CLASSIFIERS

    def compare(self, job: ComparisonJob[Any]) -> Compared:
        from cystviewer_radiomics.study.training import compare

        return compare(job)
