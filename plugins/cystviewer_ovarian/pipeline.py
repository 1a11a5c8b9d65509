"""One run: check the image, find the scan area, outline each frame, and name the types."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cystviewer.analysis.classification import softmax
from cystviewer.analysis.display import grey
from cystviewer.core import Finding, Image, Region, Result, Segment, WrongImageError
from cystviewer.core.ahead import ahead
from cystviewer.learning.gpu import spare_threads
from cystviewer.learning.weights import load_weights
from cystviewer.models import Context
from cystviewer_ovarian import measures, segmenter
from cystviewer_ovarian.fitting import build
from cystviewer_ovarian.gate import Gate
from cystviewer_ovarian.inputs import channels
from cystviewer_ovarian.settings import LESION, NORMAL, OVARY, TYPE, OvarianSettings

NOT_AN_ULTRASOUND = 0.25
"""Under this chance a plain picture is refused. Up to one half, its confidence is lowered."""
LEAST_PROBABILITY = 0.25
LOW_CONFIDENCE = 0.7
SAMPLED_FRAMES = 12


class Pipeline:
    def __init__(self, folder: Path, values: Mapping[str, Any]) -> None:
        self._values = values
        self.network = build(values["architecture"], len(values["classes"])).eval()
        load_weights(self.network, folder / "network.safetensors")

    @cached_property
    def _gate(self) -> Gate:
        return Gate()

    def _checked(self, image: Image, device: str) -> tuple[Region, float]:
        """The scan area, and a factor for the confidence. A file that says it is an ultrasound is believed."""
        frames, rows, cols, count = image.shape
        if (image.geometry and not image.modality and frames > 1) or (count > 1 and not image.rgb):
            raise WrongImageError(
                f"{image.name} is a volume or has channels, and the ovarian model takes 2D ultrasound."
            )
        picture = grey(image, frames // 2)
        if min(rows, cols) < 32 or np.ptp(np.percentile(picture[::3, ::3], (1, 99))) < 6:
            raise WrongImageError(f"{image.name} is blank or tiny, so there is nothing to outline.")
        region = segmenter.scan_region(image)
        chance = self._gate.chance(picture, region, device)
        if chance < NOT_AN_ULTRASOUND and image.modality != "US":
            raise WrongImageError(
                f"{image.name} does not look like an ultrasound, so the ovarian model does not outline it."
            )
        return region, min(1, 0.3 + 1.4 * chance)

    def run(self, image: Image, settings: OvarianSettings, context: Context) -> Result:
        (region, trust), count = self._checked(image, context.device), image.shape[0]
        spread = np.linspace(0, count - 1, SAMPLED_FRAMES if settings.frames == "best" else count)
        frames, size = np.unique(spread.round()).astype(int).tolist(), (region.y1 - region.y0, region.x1 - region.x0)
        found_on_each = segmenter.read(
            self.network.to(context.device),
            lambda frame: channels(grey(image, frame)[region.slices]),
            frames,
            self._values["side"],
            context,
        )

        def placed(pair: tuple[int, segmenter.Reading]) -> tuple[Segment, tuple[float, np.ndarray | None]]:
            frame, reading = pair
            mask = segmenter.outline(reading.logits, size)[None]
            return Segment.at("", mask, (frame, region.y0, region.x0), image.shape), reading[1:]

        done = ahead(placed, zip(frames, found_on_each, strict=True), spare_threads(context.device, len(frames)))
        parts, readings = map(list, zip(*done, strict=True))
        if settings.frames == "best":
            surest = int(np.argmax([confidence for confidence, _ in readings]))
            readings, parts = [readings[surest]], [parts[surest]]
        findings = self._types(readings)
        confidence = trust * float(np.mean([confidence for confidence, _ in readings]))
        label = OVARY if findings and findings[TYPE].value == NORMAL else LESION
        found = replace(Segment.joined(label, parts, image.shape), score=round(confidence, 3))
        notes = ["The model is unsure of this outline. Check it closely."] * (confidence < LOW_CONFIDENCE)
        return Result(segments=[found], findings=findings, measurements=[measures.sizes(found, image)], notes=notes)

    def _types(self, readings: list[tuple[float, np.ndarray | None]]) -> dict[str, Finding]:
        """A clip's frames vote by their confidence."""
        if not (classes := self._values["classes"]):
            return {}
        each = softmax(np.array([types for _, types in readings]), self._values["temperature"])
        shares = np.average(each, axis=0, weights=[confidence + 1e-3 for confidence, _ in readings]).astype(float)
        sure = shares.max() >= max(LEAST_PROBABILITY, 1.2 / len(classes))
        reason = "" if sure else "No type stands out."
        return {
            TYPE: Finding(
                classes[shares.argmax()] if sure else "undetermined",
                dict(zip(classes, shares.tolist(), strict=True)),
                reason,
            )
        }
