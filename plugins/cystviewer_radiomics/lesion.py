"""What happens before any feature: normalising, resampling and resegmenting."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from weakref import ref

import numpy as np

from cystviewer.core import Geometry, Image, Region, Segment, WrongImageError
from cystviewer.core.segment import Extent, relative, size_of
from cystviewer.models import Context
from cystviewer_radiomics import resampling
from cystviewer_radiomics.grid import Grid, grey_block, is_clip, need_calibration
from cystviewer_radiomics.parameters import Options, Setting


@dataclass(frozen=True)
class Lesion:
    grid: Grid
    segment: Segment
    """On the grid: the voxels whose values count."""
    outline: np.ndarray
    """The mask whose shape counts."""
    locate: Callable[[np.ndarray], np.ndarray]
    """From (n, 3) indices of the image to the nearest ones of the grid."""

    def axes(self, options: Options) -> tuple[int, ...]:
        """Those that texture and wavelets run along. On a flat image too, force2D takes one away."""
        return tuple(
            one for at, one in enumerate(self.grid.axes) if not options.force2D or at != options.force2Ddimension
        )


def prepared(image: Image, segment: Segment, setting: Setting, context: Context) -> Lesion:
    if tuple(segment.shape) != image.shape[:3]:
        raise WrongImageError(f"the mask has the shape {segment.shape}, but the image {image.shape[:3]}")
    if image.shape[3] > 1 and not image.rgb:
        raise WrongImageError(f"the image has {image.shape[3]} channels, and features are of one grey value")
    segment = segment.with_block(segment.crop)
    _check_mask(segment, setting, "")
    _tell_of(image, segment, context)
    lesion = _on_even_grid(image, segment, context)
    if setting.normalize:
        lesion = replace(lesion, grid=_normalised(image, lesion, setting, context))
    if setting.resampledPixelSpacing and setting.interpolator:
        need_calibration(image, "resampledPixelSpacing")
        lesion = _resampled(lesion, setting.resampledPixelSpacing, setting, image.geometry)
    elif setting.preCrop:
        lesion = _cropped(lesion, setting.padDistance)
    return _resegmented(lesion, setting.resegmentRange, setting) if setting.resegmentRange else lesion


def _check_mask(segment: Segment, setting: Setting, when: str) -> None:
    voxels, dimensions = np.count_nonzero(segment.crop), sum(size > 1 for size in segment.crop.shape)
    if voxels < 2:
        raise WrongImageError(f"{when}the mask {'is a single voxel' if voxels else 'is empty'}, so it has no features")
    if dimensions < setting.minimumROIDimensions:
        kind = "one line of voxels" if dimensions == 1 else "flat"
        raise WrongImageError(f"{when}the mask is {kind}, and minimumROIDimensions is {setting.minimumROIDimensions}")
    if voxels <= (setting.minimumROISize or 0):
        raise WrongImageError(f"{when}the mask has {voxels} voxels, and minimumROISize is {setting.minimumROISize}")


def _tell_of(image: Image, segment: Segment, context: Context) -> None:
    if not image.spacing_mm[2]:
        context.note(f"{image.name} is not calibrated, so sizes are in pixels.")
    if image.inverted:
        context.note(f"In {image.name} low values show as white. The features are of the stored values.")
    if image.rgb:
        pixels = image.read(segment.origin[0], Region.of(segment.extent))[segment.crop[0]]
        if np.ptp(pixels, axis=1).max() > 0.1 * pixels.max():
            context.note(f"'{segment.label}' has colour in it. The features are of the mean of red, green and blue.")


def _on_even_grid(image: Image, segment: Segment, context: Context) -> Lesion:
    frames, geometry = segment.extent[0], image.geometry
    locate: Callable[[np.ndarray], np.ndarray] = np.asarray
    spacing = np.array([one or 1.0 for one in image.spacing_mm])
    if is_clip(image) and len(segment.crop) > 1:
        raise WrongImageError("the mask is on several frames of a clip, which make no volume; take one at a time")
    if image.shape[0] == 1 or is_clip(image):
        grid = Grid(lambda at: grey_block(image, (frames, *at[1:])), (1, *image.shape[1:3]), spacing, (1, 2))
        spacing[0] = 1
        flat = Segment.at(segment.label, segment.crop, (0, *segment.origin[1:]), grid.shape, shared=True)
        return Lesion(grid, flat, flat.crop, lambda points: points * (0, 1, 1))
    if geometry and not geometry.regular and len(segment.crop) > 1:
        if (own := replace(geometry, origins=geometry.origins[frames])).regular:
            spacing[0] = own.usual_gap
        else:
            from cystviewer.analysis.resampling import moved, upright

            image = upright(image)
            even = image.geometry or geometry
            spacing[0], segment = even.usual_gap, moved(segment, geometry, even, image.shape)
            locate = lambda points: resampling.nearest(even.to_index(geometry.to_patient(points)))  # noqa: E731
            context.note(
                f"The slices through '{segment.label}' are tilted or unevenly spaced, so each voxel of an upright grid "
                f"with slices {spacing[0]:.3g} mm apart took its nearest one's value."
            )
    elif geometry and geometry.regular:
        stated = np.linalg.norm(geometry.lone_step) if geometry.lone_step is not None else 0
        mean = geometry.depths[-1] / (image.shape[0] - 1)
        spacing[0] = stated if abs(stated - mean) < 1e-6 * mean else mean  # a file's own figure, to the last bit
        spacing = _as_typed(spacing, geometry)
    return Lesion(Grid(partial(grey_block, image), image.shape[:3], spacing, (0, 1, 2)), segment, segment.crop, locate)


def _as_typed(spacing: np.ndarray, geometry: Geometry) -> np.ndarray:
    """NIfTI holds oblique steps in single precision, so 1.5 comes out as 1.50000003, which can shift a new grid."""
    steps = np.array([geometry.row_step, geometry.col_step])
    if _placements(geometry) or not np.array_equal(steps, steps.astype(np.float32)):
        return spacing
    short = np.array([float(f"{one:.6g}") for one in spacing])
    return np.where(np.isclose(short, spacing, 1e-7, 0), short, spacing).astype(np.float32).astype(float)


def _normalised(image: Image, lesion: Lesion, setting: Setting, context: Context) -> Grid:
    """By the whole image's mean and standard deviation, which are kept for a file's next segment or edit."""
    grid, key = lesion.grid, ("spread", ref(image), lesion.grid.shape)
    if not (spread := context.cache.get(key)):
        spread = grid.mean_and_deviation(context)
        if image.path and not is_clip(image):
            context.cache[key] = spread
    mean, deviation = spread
    if not deviation > 0:
        raise WrongImageError("the image cannot be normalised: its values are all the same, or some are not numbers")

    def read(extent: Extent) -> np.ndarray:
        block = np.subtract(grid.read(extent), mean, dtype=float)
        block *= 1 / deviation
        if setting.removeOutliers:
            block.clip(-setting.removeOutliers, setting.removeOutliers, out=block)
        block *= setting.normalizeScale
        return block

    return replace(grid, read=read)


def _cropped(lesion: Lesion, pad: int) -> Lesion:
    extent = lesion.grid.near(lesion.segment.extent, pad)
    corner = [side.start for side in extent]
    z, y, x = (side.start for side in relative(lesion.segment.extent, corner))
    frames, rows, cols = size_of(extent)
    segment = replace(lesion.segment, origin=(z, y, x), shape=(frames, rows, cols))
    grid = lesion.grid.holding(lesion.grid.read(extent))
    return Lesion(grid, segment, segment.crop, lambda points: lesion.locate(points) - corner)


def _resampled(lesion: Lesion, wanted: tuple[float, ...], setting: Setting, geometry: Geometry | None) -> Lesion:
    grid, segment = lesion.grid, lesion.segment
    if len(wanted) < len(grid.axes):
        raise WrongImageError("resampledPixelSpacing has two values, but the image three axes; 0 leaves one as it is")
    spacing = np.array([*wanted, 0][2::-1], float)
    spacing = np.where((spacing == 0) | np.equal(segment.crop.shape, 1), grid.spacing, spacing)
    if np.allclose(grid.spacing, spacing):
        return _cropped(lesion, setting.padDistance)
    places = resampling.new_places(grid, segment, spacing, setting.padDistance, _placements(geometry))
    segment = resampling.resampled_mask(segment, places)
    _check_mask(segment, setting, "after resampling, ")

    def locate(points: np.ndarray) -> np.ndarray:
        return resampling.nearest((lesion.locate(points) - [one[0] for one in places]) * grid.spacing / spacing)

    values = resampling.resampled_values(grid, places, setting)
    return Lesion(replace(grid.holding(values), spacing=spacing), segment, segment.crop, locate)


def _placements(geometry: Geometry | None) -> list[resampling.Placement] | None:
    """None for oblique axes."""
    if not geometry:
        return [resampling.Placement(0, 1)] * 3
    ways = np.array([geometry.normal, geometry.row_step, geometry.col_step])
    if np.count_nonzero(ways) > 3:
        return None
    along = np.abs(ways).argmax(axis=1)
    return [
        resampling.Placement(geometry.origins[0][at], np.sign(way[at])) for way, at in zip(ways, along, strict=True)
    ]


def _resegmented(lesion: Lesion, limits: tuple[float, ...], setting: Setting) -> Lesion:
    """As in PyRadiomics, the outline is cut to the box around what is left, even where it is not resegmented."""
    old, block = lesion.segment, lesion.grid.read(lesion.segment.extent)
    values, bounds = block[old.crop], sorted(limits)
    if setting.resegmentMode == "relative":
        bounds = [values.max() * one for one in bounds]
    elif setting.resegmentMode == "sigma":
        bounds = [values.mean() + values.std() * one for one in bounds]
    segment = old.with_block(old.crop & (block >= bounds[0]) & (block <= [*bounds, np.inf][1]))
    _check_mask(segment, setting, "within resegmentRange, ")
    return replace(
        lesion, segment=segment, outline=segment.crop if setting.resegmentShape else old.read(segment.extent)
    )
