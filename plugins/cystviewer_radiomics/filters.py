"""The filtered images. Each is made only around the lesion, with the values that filtering the whole would give."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from cystviewer.core.segment import relative
from cystviewer.models import Context
from cystviewer_radiomics import lines
from cystviewer_radiomics.lesion import Lesion
from cystviewer_radiomics.parameters import ImageType, Options, Parameters

GAUSSIAN_REACH = 16
"""In sigmas. The recursive filter's tails fall off slowly."""
_LOW_PASS = {
    "coif1": (
        *(-0.015655728135791993, -0.07273261951252645, 0.3848648468648578),
        *(0.8525720202116004, 0.3378976624574818, -0.07273261951252645),
    ),
    **dict.fromkeys(("haar", "db1"), (0.7071067811865476,) * 2),
    "db2": (-0.12940952255126037, 0.2241438680420134, 0.8365163037378079, 0.48296291314453416),
    "sym2": (-0.12940952255092145, 0.22414386804185735, 0.836516303737469, 0.48296291314469025),
}
Values = Callable[[], np.ndarray]


class Filtered(NamedTuple):
    name: str
    """The first part of its features' names."""
    options: Options
    fetch: Callable[[], Values]
    """Reads the image, and gives what makes the values inside the mask. Only that may run on another thread."""


def filtered_images(lesion: Lesion, parameters: Parameters, context: Context) -> Iterator[Filtered]:
    inside = cache(lambda: lesion.grid.read(lesion.segment.extent)[lesion.segment.crop])
    peak = cache(partial(lesion.grid.peak, context))

    def by_value(kind: ImageType) -> Values:
        return partial(np.asarray, inside()) if kind == "Original" else partial(_by_value, kind, inside(), peak())

    for kind in parameters.imageType:
        options = parameters.options(kind)
        if kind == "LoG":
            yield from _laplacians(lesion, options, context)
        elif kind == "Wavelet":
            yield from _wavelets(lesion, options)
        elif kind == "Gradient":
            yield Filtered("gradient", options, partial(_gradient, lesion, options))
        else:
            yield Filtered(kind.lower(), options, partial(by_value, kind))


def _by_value(kind: ImageType, values: np.ndarray, peak: float) -> np.ndarray:
    """Each is scaled so that the image's largest value stays what it was."""
    values, peak = values.astype(float), peak or 1.0
    if kind == "Square":
        return (1 / np.sqrt(peak) * values) ** 2
    if kind == "SquareRoot":
        return np.sign(values) * np.sqrt(np.abs(values) * peak)
    if kind == "Logarithm":
        return np.sign(values) * np.log(np.abs(values) + 1) * (peak / np.log(peak + 1))
    return np.exp(np.log(peak) / peak * values)


def _around(lesion: Lesion, before: np.ndarray, after: np.ndarray, fold: Callable[..., np.ndarray]) -> np.ndarray:
    """The block around the lesion. `fold` takes indices and an axis' size, and says what stands beyond its ends."""
    runs, picks = [], []
    for side, size, less, more in zip(lesion.segment.extent, lesion.grid.shape, before, after, strict=True):
        used, pick = np.unique(fold(np.arange(side.start - less, side.stop + more), size), return_inverse=True)
        parts = np.split(used, np.flatnonzero(np.diff(used) > 1) + 1)
        runs.append([slice(int(part[0]), int(part[-1]) + 1) for part in parts])
        picks.append(pick)
    block = np.block([[[lesion.grid.read((z, y, x)) for x in runs[2]] for y in runs[1]] for z in runs[0]])
    for axis, pick in enumerate(picks):
        block = block if (np.diff(pick) == 1).all() else block.take(pick, axis)
    return block


def _gradient(lesion: Lesion, options: Options) -> Values:
    ones = np.ones(3, int)
    block = _around(lesion, ones, ones, lambda indices, size: indices.clip(0, size - 1))

    def values() -> np.ndarray:
        squares = np.zeros(1)
        for axis in lesion.grid.axes[::-1]:
            behind, ahead = (
                block[tuple(side if at == axis else slice(1, -1) for at in range(3))][lesion.segment.crop].astype(float)
                for side in (slice(-2), slice(2, None))
            )
            half = 0.5 / (lesion.grid.spacing[axis] if options.gradientUseSpacing else 1)
            squares = squares + (half * ahead - half * behind) ** 2
        return np.sqrt(squares).astype(np.float32)

    return values


def _wavelets(lesion: Lesion, options: Options) -> Iterator[Filtered]:
    """Undecimated, with the image repeating beyond its edges. A band's letters are for x, y and z."""
    axes, half, mask = lesion.axes(options)[::-1], len(_LOW_PASS[options.wavelet]) // 2, lesion.segment.crop
    along, depth = np.isin(range(3), axes), options.start_level + options.level
    before, after = along * (half - 1), along * half

    @cache
    def block() -> np.ndarray:
        # An odd size is first made even with one more voxel, a copy of the first.
        found = _around(lesion, depth * before, depth * after, lambda indices, size: indices % (size + size % 2) % size)
        return np.ascontiguousarray(found, np.float32 if found.dtype == np.float32 else float)

    @lru_cache(2 * len(axes))
    def after_passes(bands: str) -> np.ndarray:
        """The next band mostly shares the first passes."""
        return one_more(bands) if bands else block()

    def one_more(bands: str) -> np.ndarray:
        source, out = after_passes(bands[:-1]), np.empty_like(block())
        stride = math.prod(out.shape[axes[(len(bands) - 1) % len(axes)] + 1 :])
        lines.convolve(source.ravel(), stride, _taps(options.wavelet, bands[-1], out.dtype), out.ravel())
        return out

    def fetch(level: int, band: str) -> Values:
        block()
        starts = (options.level - level) * before
        place = tuple(slice(at, at + size) for at, size in zip(starts, mask.shape, strict=True))
        return lambda: one_more(smooth * (options.start_level + level - 1) + band)[place][mask]

    smooth, *bands = map("".join, itertools.product("LH", repeat=len(axes)))
    for level, band in [*itertools.product(range(1, options.level + 1), bands), (options.level, smooth)]:
        yield Filtered(f"wavelet{level if level > 1 else ''}-{band}", options, partial(fetch, level, band))


@lru_cache
def _taps(wavelet: str, band: str, kind: np.dtype) -> np.ndarray:
    low: np.ndarray = np.array(_LOW_PASS[wavelet], kind)
    if wavelet == "coif1" and kind == np.float32:  # PyWavelets rounds before it scales these
        low = np.divide(_LOW_PASS[wavelet], math.sqrt(2)).astype(kind) * math.sqrt(2)
    return low if band == "L" else low[::-1] * np.resize([-1, 1], len(low)).astype(kind)


def _laplacians(lesion: Lesion, options: Options, context: Context) -> Iterator[Filtered]:
    grid, segment = lesion.grid, lesion.segment
    axes, widest = grid.axes[::-1], grid.near(segment.extent, _reach(max(options.sigma), grid.spacing))

    @cache
    def block() -> np.ndarray:
        found = grid.read(widest)
        return np.ascontiguousarray(found, np.float32 if np.can_cast(found.dtype, np.float32) else float)

    def values(sigma: float, whole: np.ndarray) -> np.ndarray:
        """In ITK's order, and in single precision between the passes, or some voxels would change their bin."""
        extent = grid.near(segment.extent, _reach(sigma, grid.spacing))
        source = np.ascontiguousarray(whole[relative(extent, [side.start for side in widest])])
        keep, total = relative(segment.extent, [side.start for side in extent]), np.zeros(1, np.float32)
        for bent in axes:
            part = source
            for axis in (bent, *(one for one in axes if one != bent)):
                forward, feedback = _gaussian(sigma / grid.spacing[axis], axis == bent)
                forward, order = forward * (sigma**2 if axis == bent else 1), np.arange(part.shape[axis])
                part = lines.recursive(part, axis, forward, feedback, order, keep[axis], np.float32)
            total = (total + part[segment.crop] * (1 / grid.spacing[bent] ** 2)).astype(np.float32)
        return total

    def fetch(sigma: float) -> Values:
        return partial(values, sigma, block())

    for sigma in options.sigma:
        if all(grid.shape[axis] >= max(4, math.ceil(sigma / grid.spacing[axis]) + 1) for axis in axes):
            yield Filtered(f"log-sigma-{str(sigma).replace('.', '-')}-mm-3D", options, partial(fetch, sigma))
        else:
            context.note(f"The image is too small for LoG with a sigma of {sigma} mm, so those features are left out.")


def _reach(sigma: float, spacing: np.ndarray) -> np.ndarray:
    return np.ceil(GAUSSIAN_REACH * sigma / spacing).clip(2, 1e9).astype(int)


@lru_cache
def _gaussian(sigma: float, second_derivative: bool) -> tuple[np.ndarray, np.ndarray]:
    """Deriche's filter (1993) with Farnebäck and Westin's fit (2006), as in ITK: two damped waves, sigma in voxels."""
    poles = np.exp(np.array([-1.3932 + 0.6681j, -1.3732 + 2.0787j]) / sigma)
    feedback = np.poly([*poles, *poles.conj()]).real

    def fitted(*amplitudes: complex) -> tuple[np.ndarray, float, float]:
        """The forward weights, and the sum and second moment of the whole response."""
        residues = np.array(amplitudes)
        forward = np.convolve(feedback, (residues @ poles[:, None] ** np.arange(4)).real)[:4]
        total, moment = residues @ ((1 + poles) / (1 - poles)), residues @ (2 * poles * (1 + poles) / (1 - poles) ** 3)
        return forward, total.real, moment.real

    smooth, total, moment = fitted(1.3530 - 1.8151j, -0.3531 - 0.0902j)
    if not second_derivative:
        return smooth / total, feedback[1:]
    bent, bent_total, bent_moment = fitted(-1.3563 - 5.2318j, 0.3446 + 2.2355j)
    level = bent_total / total  # Taken off, so that a flat image gives 0. Then x² gives 2.
    return 2 * (bent - level * smooth) / (bent_moment - level * moment), feedback[1:]
