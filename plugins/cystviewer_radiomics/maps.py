"""A feature at each voxel: that of the lesion's part in a small window around it, with the whole lesion's bins."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from cystviewer.core import Image, Segment, UsageError, WrongImageError
from cystviewer.core.segment import around, relative, size_of
from cystviewer.models import Context
from cystviewer_radiomics.compiling import spread
from cystviewer_radiomics.extraction import Layout, about, begun
from cystviewer_radiomics.features.regions import flat_steps, padded, places, ranked
from cystviewer_radiomics.meanings import FEATURES, meaning
from cystviewer_radiomics.parameters import Parameters

BATCH = 2**19
"""Voxels of windows, with their margins, at a time."""


def can_map(name: str) -> bool:
    return bool(meaning(name)) and not name.split("_")[1].startswith("shape")


def feature_map(
    image: Image, segments: Sequence[Segment], parameters: Parameters, name: str, context: Context | None = None
) -> Image:
    """On the image's own voxels and all its frames, cropped to the segments' rows and columns. It is NaN outside."""
    if not can_map(name):
        raise UsageError(
            f"'{name}' cannot be mapped. Name a first-order or texture feature, as original_glcm_Contrast."
        )
    context, (_, rows, cols) = context or Context(), around(one.extent for one in segments)
    pixels = np.full((image.shape[0], *size_of((rows, cols))), np.nan, np.float32)
    for at, segment in enumerate(segments):
        with about(image, segment):
            values = _at_voxels(
                image, segment, parameters, name, context.part(at / len(segments), (at + 1) / len(segments))
            )
        pixels[relative(segment.extent, (0, rows.start, cols.start))][segment.crop] = values
    return Image.from_array(pixels, rgb=False, name=name, spacing_mm=image.spacing_mm, offset=(rows.start, cols.start))


def _at_voxels(image: Image, segment: Segment, parameters: Parameters, name: str, context: Context) -> np.ndarray:
    """For each voxel of the segment, the value at the nearest voxel of the grid that features are taken on."""
    lesion, images = begun(image, segment, parameters, context)
    prefix, kind, feature = name.split("_", 2)
    if not (source := next((one for one in images if one.name == prefix), None)):
        raise WrongImageError(f"these parameters make no image '{prefix}', which {name} needs")
    radius, options, values = parameters.voxelSetting.kernelRadius, source.options, source.fetch()()
    layout = Layout.of(lesion, options, radius)
    texture, whole = layout.discretised(lesion, options, values)
    exact = np.full(len(whole.greys), np.nan)
    exact[layout.voxels] = values
    along = np.isin(range(3), layout.axes)
    window = tuple(2 * radius * along + 1)
    offsets, margin = (
        flat_steps(np.argwhere(np.ones(window)) - radius * along, layout.shape),
        max(options.distances) * along,
    )

    def of_windows(centres: np.ndarray) -> np.ndarray:
        members = centres[:, None] + offsets
        greys, ordered = whole.greys[members], np.empty(0)
        blocks, starts = padded(greys.reshape(-1, *window), margin), np.r_[0, np.count_nonzero(greys, axis=1).cumsum()]
        regions = ranked(blocks.ravel(), places(blocks > 0), starts, np.array(blocks.shape[1:]), texture.top)
        if kind == "firstorder":
            ordered = np.sort(exact[members], axis=1)
            ordered = ordered[~np.isnan(ordered)]
        return texture.features(kind, regions, ordered, feature == "MCC")[:, list(FEATURES[kind]).index(feature)]

    points = lesion.locate(np.argwhere(segment.crop) + segment.origin) - lesion.segment.origin
    within = ((points >= 0) & (points < lesion.segment.crop.shape)).all(axis=1)
    wanted = flat_steps(points + layout.margin, layout.shape)
    within[within] = whole.greys[wanted[within]] > 0
    centres, back = np.unique(wanted[within], return_inverse=True)
    count = 1 + BATCH // int(np.prod(window + 2 * margin))
    parts = spread([partial(of_windows, centres[at : at + count]) for at in range(0, len(centres), count)], context)
    found = np.full(len(points), np.nan)
    found[within] = np.concatenate([[], *parts])[back]
    return found
