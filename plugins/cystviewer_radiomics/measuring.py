"""A run of the model: a row of features for each region, and a map."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from cystviewer.core import Finding, Image, Result, Segment, WrongImageError
from cystviewer.models import Context, Job
from cystviewer.reports.measurements import answer_text
from cystviewer_radiomics.extraction import about, extract
from cystviewer_radiomics.maps import feature_map
from cystviewer_radiomics.parameters import VERSION, Parameters
from cystviewer_radiomics.segments import by_frame, chosen, rim
from cystviewer_radiomics.settings import RIM, RadiomicsSettings


def measured(job: Job[RadiomicsSettings]) -> Result:
    image, settings, context = job.image, job.settings, job.context
    parameters, name = Parameters.load(settings.parameters), settings.feature_map.removeprefix(RIM)
    segments = chosen(job.segments, image, settings.label, parameters.setting.label, context)
    regions, measuring = regions_of(image, segments, settings.rim_mm), context.part(0, 0.2 if name else 1)
    result = each_region(regions, lambda region, part: row_of(image, region, parameters, part), measuring)
    if name:
        good = [region for region, row in zip(regions, result.measurements, strict=True) if "error" not in row]
        result.images[name] = feature_map(image, good, parameters, name, context.part(0.2, 1))
    return result


def each_region(
    regions: Sequence[Segment], row: Callable[[Segment, Context], dict[str, Any]], context: Context
) -> Result:
    """A region without features has an `error` in its row. If all have, the first is raised."""
    rows = []
    for at, region in enumerate(regions):
        try:
            rows.append(
                answers_of(region.findings) | row(region, context.part(at / len(regions), (at + 1) / len(regions)))
            )
        except WrongImageError as error:
            rows.append({"diagnostics_label": region.label, "error": str(error)})
    errors = [one["error"] for one in rows if "error" in one]
    if len(errors) == len(rows):
        raise WrongImageError(errors[0])
    return Result(measurements=rows, notes=errors)


def answers_of(findings: Mapping[str, Finding]) -> dict[str, str]:
    return {f"finding: {name}": answer_text(one.value) for name, one in findings.items() if one.value is not None}


def unit_of(image: Image) -> str:
    return "mm" if image.spacing_mm[2] else "px"


def regions_of(image: Image, segments: Sequence[Segment], rim_mm: float = 0) -> list[Segment]:
    """The segments, a frame at a time in a clip, each followed by its rim."""
    regions = []
    for region in (part for segment in segments for part in by_frame(segment, image)):
        with about(image, region):
            regions += [region, rim(region, image, rim_mm)] if rim_mm and region.crop.any() else [region]
    return regions


def row_of(
    image: Image,
    region: Segment,
    parameters: Parameters,
    context: Context | None = None,
    only: Collection[str] | None = None,
) -> dict[str, Any]:
    """The features, after a record of what they are of. Each key of the record begins with `diagnostics_`."""
    return {
        "diagnostics_label": region.label,
        "diagnostics_voxels": int(np.count_nonzero(region.crop)),
        "diagnostics_unit": unit_of(image),
        "diagnostics_modality": image.modality or "",
        "diagnostics_version": f"CystViewer radiomics {VERSION}",
        "diagnostics_settings": parameters.as_json,
    } | extract(image, region, parameters, context, only)
