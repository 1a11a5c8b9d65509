"""All that is known of one cyst without any learning, as figures and in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cystviewer.analysis.measuring import Measures, measure
from cystviewer.core import Finding, Image, Segment
from cystviewer_echino import views
from cystviewer_echino.evidence import Evidence, evidence
from cystviewer_echino.form import LIVER_SEGMENT, NAME, ORGAN
from cystviewer_echino.stages import STAGES, size_class
from cystviewer_echino.surroundings import Surroundings, has_hu

_TITLES = {
    "calcified_rim_share": "Rim that is calcified",
    "echo_free_share": "Echo-free",
    "content_hu": "Median of the content",
    "content_to_surroundings": "Content ÷ surroundings",
    "behind_to_beside": "Behind ÷ beside it",
}


@dataclass(frozen=True)
class Cyst:
    image: Image
    segment: Segment

    @cached_property
    def near(self) -> Surroundings:
        return Surroundings.of(self.image, self.segment)

    @cached_property
    def evidence(self) -> Evidence:
        return evidence(self.image, self.segment, self.near)

    @cached_property
    def measures(self) -> Measures:
        found = measure(self.segment, self.image)
        assert found
        return found

    @property
    def longest_mm(self) -> float | None:
        return self.measures.longest if self.measures.unit == "mm" else None

    @cached_property
    def pictures(self) -> dict[str, np.ndarray]:
        """Of its widest slice, as that is stored."""
        painted = views.painted(self.near, self.evidence.regions, has_hu(self.image))
        return {"evidence": painted, "enhanced": views.enhanced(self.near)}

    def evidence_rows(self) -> list[tuple[str, str]]:
        figures = self.evidence.figures
        return [
            (
                _TITLES.get(name, name.removesuffix("_share").replace("_", " ").capitalize()),
                f"{value:.0%}"
                if name.endswith("share")
                else f"{value:.0f} HU"
                if name.endswith("hu")
                else f"{value:.2f}",
            )
            for name, value in figures.items()
            if name != "gas_or_fat_share" or value >= 0.01
        ]


def answer(findings: Mapping[str, Finding], name: str) -> str:
    return " ".join(str(findings[name].value or "").split()) if name in findings else ""


def identity(findings: Mapping[str, Finding]) -> dict[str, str]:
    return {name: text for name in (NAME, ORGAN, LIVER_SEGMENT) if (text := answer(findings, name))}


def classified(stage: object, longest_mm: float | None) -> dict[str, Any]:
    """What follows from a WHO stage and a size. A trained stager's other classes have no Gharbi type."""
    gharbi, activity, _ = STAGES.get(str(stage), (None, None, ""))
    return {"stage": stage, "gharbi": gharbi, "activity": activity, "size_class": size_class(longest_mm)}


def summary(stage: object, longest_mm: float | None) -> str:
    found = classified(stage, longest_mm)
    size = longest_mm and f"{found['size_class']} ({longest_mm:.0f} mm)"
    return " · ".join(
        map(str, filter(None, [stage, found["gharbi"] and f"Gharbi {found['gharbi']}", found["activity"], size]))
    )
