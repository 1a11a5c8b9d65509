"""A trained signature, as its model folder holds it, and its answer on a lesion."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from cystviewer.core import CystViewerError, Finding, Image, Result, Segment, WrongImageError
from cystviewer.models import Context, Inspection, Job, Section
from cystviewer_radiomics.meanings import meaning
from cystviewer_radiomics.measuring import each_region, row_of, unit_of
from cystviewer_radiomics.parameters import Parameters
from cystviewer_radiomics.rules import Rule
from cystviewer_radiomics.segments import by_frame, chosen
from cystviewer_radiomics.settings import RadiomicsSettings

UNDETERMINED, FARTHEST = "undetermined", 4
"""In SDs beyond all that the cohort had."""


class Signature(BaseModel):
    label: str
    classes: tuple[str, str]
    features: list[str]
    mean: list[float]
    sd: list[float]
    median: list[float]
    lowest: list[float]
    highest: list[float]
    """Both standardised."""
    kind: Literal["linear", "kernel", "neighbours", "gaussians"]
    numbers: dict[str, Any]
    slope: float
    shift: float
    threshold: float
    worth: str
    """What validation showed, in words."""
    parameters: Parameters | None = None
    unit: str | None = None
    modality: str | None = None

    @property
    def obstacle(self) -> str:
        """Why it cannot run on images, if so."""
        if not all(map(meaning, self.features)):
            return "This signature cannot run on images: some of its features are not this extractor's."
        text = "This signature cannot run on images: its table does not say how the features were made. "
        return "" if self.parameters else f"{text}Train it again with --set parameters=PRESET or FILE."

    def finding(self, row: Mapping[str, Any]) -> Finding:
        values = np.array([row[name] for name in self.features], float)
        scaled = (np.where(np.isfinite(values), values, self.median) - self.mean) / self.sd
        rule = Rule(self.kind, {name: np.array(one) for name, one in self.numbers.items()}, self.slope, self.shift)
        chance, beyond = (
            float(rule.probabilities(scaled[None])[0]),
            np.maximum(self.lowest - scaled, scaled - self.highest),
        )
        probabilities = dict(zip(self.classes, (1 - chance, chance), strict=True))
        if beyond.max() > FARTHEST:
            reason = f"Its {self.features[beyond.argmax()]} is far outside what the cohort had."
            return Finding(UNDETERMINED, probabilities, reason)
        reason = f"The threshold for '{self.classes[1]}' is {self.threshold:.0%}, its share of the cohort. {self.worth}"
        return Finding(self.classes[chance > self.threshold], probabilities, reason)

    def _row(self, image: Image, region: Segment, context: Context) -> dict[str, Any]:
        if self.obstacle or not self.parameters:
            raise CystViewerError(self.obstacle)
        for own, wanted in ((unit_of(image), self.unit), (image.modality, self.modality)):
            if own and wanted and own != wanted:
                raise WrongImageError(f"{image.name} is in {own}, and this signature learned from images in {wanted}.")
        row = row_of(image, region, self.parameters.with_classes(self._classes()), context, self.features)
        found = self.finding(row)
        return row | {"prediction": found.value, "probability": found.probabilities[self.classes[1]]}

    def _classes(self) -> dict[str, tuple[str, ...]]:
        parts = [name.split("_")[1:] for name in self.features]
        return {kind: tuple(dict.fromkeys(name for own, name in parts if own == kind)) for kind, _ in parts}

    def run(self, job: Job[RadiomicsSettings]) -> Result:
        """With the parameters that it was trained with. The finding is of the largest lesion."""
        segments = chosen(job.segments, job.image, job.settings.label, None, job.context)
        regions = [part for one in segments for part in by_frame(one, job.image)]
        result = each_region(regions, lambda region, context: self._row(job.image, region, context), job.context)
        largest = max(result.measurements, key=lambda row: row.get("diagnostics_voxels", 0))
        found, lead = self.finding(largest), f"Of the largest of {len(regions)} lesions. " * (len(regions) > 1)
        return replace(result, findings={self.label: replace(found, reason=lead + found.reason)})

    def inspect(self, job: Job[RadiomicsSettings], regions: Sequence[Segment]) -> Iterator[Inspection]:
        if not job.context.blind:
            found = self.finding(row := self._row(job.image, regions[0], job.context))
            shares = ", ".join(f"'{name}' {share:.0%}" for name, share in found.probabilities.items())
            text = found.reason if found.value == UNDETERMINED else f"{shares}\n{found.reason}"
            figures = [(name, row[name], meaning(name)) for name in self.features]
            yield Inspection(Section(f"{self.label}: {found.value}", text), figures=figures)
