"""All the features of one segment."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from cystviewer.core import Image, Segment, WrongImageError
from cystviewer.models import Context
from cystviewer_radiomics.compiling import compile_kernels, spread
from cystviewer_radiomics.features.regions import Regions, bin_edges, discretise, padded, places, ranked
from cystviewer_radiomics.features.shape import shape_2d, shape_3d
from cystviewer_radiomics.features.texture import Texture
from cystviewer_radiomics.filters import Filtered, Values, filtered_images
from cystviewer_radiomics.grid import need_calibration
from cystviewer_radiomics.lesion import Lesion, prepared
from cystviewer_radiomics.meanings import FEATURES
from cystviewer_radiomics.parameters import Options, Parameters

WORTH_THREADS = 30_000
"""Voxels, over all images."""
Features = dict[str, float]


class Names(NamedTuple):
    """The features that are wanted of one class on one image."""

    kind: str
    own: tuple[str, ...]
    full: tuple[str, ...]
    columns: np.ndarray
    """Their places in `FEATURES[kind]`."""

    @staticmethod
    @lru_cache(1024)
    def of(prefix: str, kind: str, listed: tuple[str, ...], wanted: frozenset[str] | None) -> "Names":
        own = tuple(name for name in listed if wanted is None or f"{prefix}_{kind}_{name}" in wanted)
        columns = np.array([list(FEATURES[kind]).index(name) for name in own], int)
        return Names(kind, own, tuple(f"{prefix}_{kind}_{name}" for name in own), columns)


def extract(
    image: Image,
    segment: Segment,
    parameters: Parameters,
    context: Context | None = None,
    only: Collection[str] | None = None,
) -> Features:
    """By PyRadiomics' names, in its order. With `only`, it makes no image and no class that those names do not need.

    It raises `WrongImageError` for a segment that has no features, or lacks one of `only`.
    """
    context = context or Context()
    with about(image, segment):
        lesion, images = begun(image, segment, parameters, context)
        classes, wanted = parameters.features(), None if only is None else frozenset(only)

        def chosen(prefix: str, kinds: Sequence[str]) -> list[Names]:
            return [names for kind in kinds if (names := Names.of(prefix, kind, classes[kind], wanted)).full]

        shapes = chosen("original", _shape_classes(lesion, parameters, context))
        textures = [kind for kind in classes if not kind.startswith("shape")]
        needed = [(one, names) for one in images if (names := chosen(one.name, textures))]

        def jobs() -> Iterator[Callable[[], Features]]:
            yield from (partial(_shape, lesion, names) for names in shapes)
            layout = cache(partial(Layout.of, lesion))
            for one, names in needed:
                split = partial(_class_jobs, lesion, layout(one.options), one.options, one.fetch(), names)
                yield from split() if len(needed) == 1 else [partial(_in_turn, split)]

        found: Features = {}
        for part in spread(jobs(), context, int(np.count_nonzero(lesion.segment.crop)) * len(needed) > WORTH_THREADS):
            found |= part
        if missing := [name for name in only or () if name not in found]:
            raise WrongImageError(f"these parameters give no feature {missing[0]} on this image")
        return found


@contextmanager
def about(image: Image, segment: Segment) -> Iterator[None]:
    """Names the image and the segment in a refusal."""
    try:
        yield
    except WrongImageError as error:
        raise WrongImageError(f"{image.name}, '{segment.label}': {error}.") from error


def begun(image: Image, segment: Segment, parameters: Parameters, context: Context) -> tuple[Lesion, list[Filtered]]:
    if "LoG" in parameters.imageType:
        need_calibration(image, "LoG's sigma")
    compile_kernels(context)
    lesion = prepared(image, segment, parameters.setting, context)
    if len(lesion.axes(parameters.setting)) == 1:
        context.note(
            "On a 2D image force2D leaves one direction of texture, as in PyRadiomics. Remove it for all four."
        )
    return lesion, list(filtered_images(lesion, parameters, context))


def _shape_classes(lesion: Lesion, parameters: Parameters, context: Context) -> Sequence[str]:
    setting, listed = parameters.setting, [kind for kind in ("shape", "shape2D") if kind in parameters.featureClass]
    possible = ["shape"] if len(lesion.grid.axes) == 3 else ["shape2D"]
    if not parameters.featureClass:
        return possible
    if setting.force2D and lesion.outline.shape[setting.force2Ddimension] == 1:
        possible.append("shape2D")
    if not (found := [kind for kind in listed if kind in possible]) and listed:
        context.note(f"The class {listed[0]} is left out, because this image takes {possible[0]}.")
    return found


def _shape(lesion: Lesion, names: Names) -> Features:
    mask, spacing = lesion.outline, lesion.grid.spacing
    if names.kind == "shape":
        found = shape_3d(mask, spacing)
    else:
        order = np.roll(range(3), -mask.shape.index(1))
        found = shape_2d(mask.transpose(order), spacing[order])
    return {full: float(found[name]) for full, name in zip(names.full, names.own, strict=True)}


@dataclass(frozen=True)
class Layout:
    """The mask, with a margin as wide as the farthest neighbour."""

    axes: tuple[int, ...]
    margin: np.ndarray
    shape: np.ndarray
    voxels: np.ndarray

    @staticmethod
    def of(lesion: Lesion, options: Options, reach: int = 1) -> "Layout":
        axes = tuple(axis for axis in lesion.axes(options) if lesion.segment.crop.shape[axis] > 1)
        margin = np.array([max(reach, *options.distances) * (axis in axes) for axis in range(3)])
        mask = padded(lesion.segment.crop, margin)
        return Layout(axes, margin, np.array(mask.shape), places(mask))

    def discretised(self, lesion: Lesion, options: Options, values: np.ndarray) -> tuple[Texture, Regions]:
        exact = values.astype(float, copy=False)
        ends = values if values.dtype == np.float32 else exact
        edges, greys = bin_edges(ends.min(), ends.max(), options), np.zeros(self.shape.prod(), np.int16)
        discretise(exact, edges, self.voxels, greys)
        regions = ranked(greys, self.voxels, np.array([0, len(values)]), self.shape, len(edges))
        levels = regions.levels[: regions.level_starts[1]]
        return Texture(options, self.axes, lesion.grid.spacing, int(levels[-1]), len(levels) == 1), regions


def _class_jobs(
    lesion: Lesion, layout: Layout, options: Options, make: Values, classes: Sequence[Names]
) -> list[Callable[[], Features]]:
    values = make()
    texture, regions = layout.discretised(lesion, options, values)

    def features(names: Names) -> Features:
        ordered = _ordered(values) if names.kind == "firstorder" else values
        row = texture.features(names.kind, regions, ordered, "MCC" in names.own)[0]
        return dict(zip(names.full, row[names.columns].tolist(), strict=True))

    return [partial(features, names) for names in classes]


def _ordered(values: np.ndarray) -> np.ndarray:
    """NumPy sorts 32-bit floats fastest."""
    copy = values.astype(np.float32 if np.can_cast(values.dtype, np.float32) else float)
    copy.sort()
    return copy.astype(float, copy=False)


def _in_turn(split: Callable[[], list[Callable[[], Features]]]) -> Features:
    return {name: value for job in split() for name, value in job().items()}
