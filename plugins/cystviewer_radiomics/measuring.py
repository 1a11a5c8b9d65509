"""A run of the model: a row of features for each region, and a map."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from cystviewer.core import Image, Result, Segment, WrongImageError
from cystviewer.models import Context, Job
from cystviewer_radiomics.extraction import about, extract
from cystviewer_radiomics.maps import feature_map
from cystviewer_radiomics.parameters import VERSION, Parameters
from cystviewer_radiomics.segments import by_frame, chosen, rim
from cystviewer_radiomics.settings import RadiomicsSettings


def measured(job: Job[RadiomicsSettings]) -> Result:
    """A region without features has an `error` in its row. If all have, the first is raised."""
    image, settings, context = job.image, job.settings, job.context
    parameters = Parameters.load(settings.parameters)
    segments = chosen(job.segments, image, settings.label, parameters.setting.label, context)
    regions = regions_of(image, segments, settings.rim_mm)
    share, rows = (0.2 if settings.feature_map else 1) / len(regions), []
    for at, region in enumerate(regions):
        try:
            rows.append(row_of(image, region, parameters, context.part(at * share, (at + 1) * share)))
        except WrongImageError as error:
            rows.append({"diagnostics_label": region.label, "error": str(error)})
    errors = [row["error"] for row in rows if "error" in row]
    if len(errors) == len(rows):
        raise WrongImageError(errors[0])
    result = Result(measurements=rows, notes=errors)
    if name := settings.feature_map:
        good = [region for region, row in zip(regions, rows, strict=True) if "error" not in row]
        result.images[name] = feature_map(image, good, parameters, name, context.part(0.2, 1))
    return result


def regions_of(image: Image, segments: Sequence[Segment], rim_mm: float = 0) -> list[Segment]:
    """The segments, a frame at a time in a clip, and then the rim of each."""
    regions = [part for segment in segments for part in by_frame(segment, image)]
    for region in [one for one in regions if rim_mm and one.crop.any()]:
        with about(image, region):
            regions.append(rim(region, image, rim_mm))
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
        "diagnostics_unit": "mm" if image.spacing_mm[2] else "px",
        "diagnostics_version": f"CystViewer radiomics {VERSION}",
        "diagnostics_settings": parameters.model_dump_json(),
    } | extract(image, region, parameters, context, only)
