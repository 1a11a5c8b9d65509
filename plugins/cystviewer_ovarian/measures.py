"""The sizes of a lesion and of its ovary, from a model's outline or a reader's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cystviewer.analysis.measuring import measure
from cystviewer.core import Finding, Image, Segment
from cystviewer.models import Section
from cystviewer_ovarian.settings import OVARY


def is_ovary(segment: Segment) -> bool:
    return segment.label.casefold().replace("_", " ").split()[-1:] == [OVARY]


def sizes(segment: Segment, image: Image) -> dict[str, Any]:
    found = measure(segment, image)
    assert found
    unit = found.unit
    return {
        "label": segment.label,
        "frame": found.frame,
        f"longest_{unit}": found.longest,
        f"perpendicular_{unit}": found.perpendicular,
        f"area_{unit}2": found.area,
    }


def relations(image: Image, segments: Sequence[Segment], findings: Mapping[str, Finding]) -> dict[str, Any]:
    """On one frame: where both are outlined and the cyst is largest. Any segment that is not the ovary is a cyst.

    A cyst is part of its ovary, so the ovary's area includes it however the two were drawn.
    """
    ovary, cyst = (
        Segment.joined("", (one for one in segments if is_ovary(one) == wanted), image.shape)
        for wanted in (True, False)
    )
    found: dict[str, Any] = {"side": side.value} if (side := findings.get("side")) else {}
    unit, pixel = ("mm2", np.prod(np.array(image.spacing_mm[1:]))) if image.spacing_mm[2] else ("px2", 1)
    ovaries = {one.origin[0]: one for one in ovary.frames()}
    if not (part := max(cyst.frames(), key=lambda one: (one.origin[0] in ovaries, one.crop.sum()), default=None)):
        return found
    found[f"cyst_area_{unit}"] = float(part.crop.sum() * pixel)
    if around := ovaries.get(part.origin[0]):
        whole = Segment.joined("", [around, part], image.shape)
        centre = np.nonzero(whole.crop)[2].mean() + whole.origin[2]
        share_left = np.clip(centre - (part.origin[2] + np.arange(part.crop.shape[2])) + 0.5, 0, 1)
        left = float(part.crop.sum(axis=(0, 1)) @ share_left * pixel)
        found |= {
            f"ovary_area_{unit}": float(whole.crop.sum() * pixel),
            "ovary_to_cyst": float(whole.crop.sum() / part.crop.sum()),
            f"cyst_area_image_left_{unit}": left,
            f"cyst_area_image_right_{unit}": found[f"cyst_area_{unit}"] - left,
        }
    return found


def types_section(finding: Finding, sensitivity: Mapping[str, Sequence[int]]) -> Section:
    """`sensitivity` has, for each type, how many test images of it were named rightly, and how many there were."""
    ranked = sorted(finding.probabilities.items(), key=lambda pair: -pair[1])
    rows = [
        (name.replace("_", " "), f"{share:.0%}", "{} of {}".format(*sensitivity.get(name, (0, 0))))
        for name, share in ranked
    ]
    advice = "'Found' is how often it named that type when it was so. This is no diagnosis, and no risk of cancer."
    return Section("Likely types", advice, [("Type", "Probability", "Found"), *rows])
