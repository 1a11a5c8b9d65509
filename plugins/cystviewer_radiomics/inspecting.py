"""What the window shows beside a segment: its histogram and its features."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cystviewer.core import Image, Region, Segment
from cystviewer.models import Inspection, Job, Plot, Section
from cystviewer_radiomics.extraction import extract
from cystviewer_radiomics.meanings import meaning
from cystviewer_radiomics.measuring import regions_of
from cystviewer_radiomics.parameters import Parameters
from cystviewer_radiomics.settings import RIM, RadiomicsSettings

BINS, RIM_COLOUR = 40, "#ff7f0e"


def shown_regions(job: Job[RadiomicsSettings], rim_mm: float) -> list[Segment]:
    """The segment, or in a clip its largest frame, and then its rim."""
    largest = max(regions_of(job.image, job.segments), key=lambda one: int(one.crop.sum()))
    return regions_of(job.image, [largest], rim_mm)


def _values(image: Image, region: Segment) -> np.ndarray:
    box = Region.of(region.extent)
    each = [image.read(at, box)[mask].mean(axis=1) for at, mask in enumerate(region.crop, region.origin[0])]
    return (values := np.concatenate([[], *each]))[np.isfinite(values)]


def histogram(image: Image, regions: Sequence[Segment]) -> Inspection:
    """Of the image's own values, before any resampling or normalising."""
    found = {
        name: own for name, one in zip(("segment", "rim"), regions, strict=False) if len(own := _values(image, one))
    }
    lines, text = {}, ""
    if found:
        everything = np.concatenate(list(found.values()))
        width = max(np.ptp(everything) / BINS, 1e-9)
        width = width if (everything % 1).any() else np.ceil(width)  # else whole values fall unevenly into the bins
        edges = everything.min() + width * (np.arange(BINS + 2) - 0.01)
        for name, values in found.items():
            shares = 100 * np.histogram(values, edges)[0] / len(values)
            lines[name] = edges.repeat(2).tolist(), [0, *shares.repeat(2).tolist(), 0]
        own = next(iter(found.values()))
        text = f"{len(own):,} voxels, {own.mean():.4g} ± {own.std():.3g} {image.unit}".strip()
    section = Section(regions[0].label, text, plots=[Plot(image.unit or "Value", "% of voxels", lines, style="filled")])
    return Inspection(section, regions=[replace(one, label="rim", colour=RIM_COLOUR) for one in regions[1:]])


def features(job: Job[RadiomicsSettings], regions: Sequence[Segment]) -> Iterator[Inspection]:
    parameters = Parameters.load(job.settings.parameters)
    for prefix, region in zip(("", RIM), regions, strict=False):
        found = extract(job.image, region, parameters, job.context)
        figures = [(prefix + name, value, meaning(name)) for name, value in found.items()]
        yield Inspection(Section(""), figures=figures, maps="feature_map")
