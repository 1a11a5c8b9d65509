"""The `gtf` model."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from cystviewer.core import Image, Result, WrongImageError
from cystviewer.core.ahead import SPARE_THREADS, ahead
from cystviewer.core.image import ArraySource
from cystviewer.models import Card, Context, Job, Model, Settings

if TYPE_CHECKING:
    from cystviewer_ovarian.gtf.weights import Filter

GPU_PIXELS = 2**21
"""At a time, each with 16 of its neighbours. That takes about 1 GB."""
WORTH_LOADING_TORCH = 2**24
"""Fewer pixels than this are done on the CPU before torch would have loaded."""


class GtfSettings(Settings):
    noise: float | None = Field(None, gt=0, description="The noise's standard deviation. It is estimated if empty.")
    sigma: float | None = Field(
        None, ge=0.5, le=40, description="The window's σ in pixels. It follows the speckle's size if empty."
    )
    iterations: int = Field(2, ge=1, le=10)


class Gtf(Model):
    card = Card(
        title="Speckle denoiser (guided trilateral filter)",
        summary="Smooths speckle and keeps edges, on any grey image, stack or clip, a frame at a time. "
        "It estimates the noise and the speckle's size by itself, and has no weights.",
        limits=("Fine septa and small echoes can be smoothed away. Read the original too.",),
    )
    settings = GtfSettings
    finds = "pictures"

    def suits(self, image: Image) -> float:
        return 0.1

    def run(self, job: Job[GtfSettings]) -> Result:
        """In colour, the brightness is filtered and the colour kept, so Doppler flow stays as it is."""
        from cystviewer_ovarian.gtf.estimate import noise_of, suited

        image, settings = job.image, job.settings
        if image.shape[3] > 1 and not image.rgb:
            raise WrongImageError(f"{image.name} has {image.shape[3]} channels, and gtf takes a grey image.")
        noise = noise_of(_brightness(image, middle := image.read(image.shape[0] // 2)[None])[0])
        noise = noise._replace(level=settings.noise or noise.level)
        notes = [f"The noise is {noise.level:.3g}, in speckles of {noise.grain:.1f} pixels."]
        if not noise.level:
            return Result(images={"denoised": replace(image, name="denoised")}, notes=["No noise was found."])
        chosen, out = suited(noise, settings.iterations, settings.sigma), np.empty(image.shape, middle.dtype)
        device = _device(job.context, image)
        at_once = int(job.context.memory_share * GPU_PIXELS)
        batch = 1 if device == "cpu" else max(1, at_once // middle[..., 0].size)
        parts, threads = [np.s_[at : at + batch] for at in range(0, len(out), batch)], SPARE_THREADS * (device != "cpu")

        def read(part: slice) -> tuple[slice, np.ndarray, np.ndarray]:
            pixels = np.stack([image.read(frame) for frame in range(len(out))[part]])
            return part, pixels, _brightness(image, pixels)

        def changes() -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
            for part, pixels, before in ahead(read, parts, threads):
                job.context.progress(part.start / len(out))
                yield part, pixels, _filtered(before, chosen, device, 16 * at_once) - before

        def write(done: tuple[slice, np.ndarray, np.ndarray]) -> None:
            part, pixels, change = done
            out[part] = _as_type(pixels + (-change if image.inverted else change)[..., None], out.dtype)

        list(ahead(write, changes(), threads))
        denoised = replace(image, source=ArraySource(out, has_channels=True), name="denoised", path=None)
        return Result(images={"denoised": denoised}, notes=notes)


def _brightness(image: Image, pixels: np.ndarray) -> np.ndarray:
    """The noise model is lopsided, so bright must be high."""
    return np.nan_to_num(pixels.mean(axis=3, dtype=np.float32), copy=False, posinf=0, neginf=0) * (
        -1 if image.inverted else 1
    )


def _as_type(values: np.ndarray, kind: np.dtype) -> np.ndarray:
    return values.round().clip(np.iinfo(kind).min, np.iinfo(kind).max) if kind.kind in "iu" else values


def _device(context: Context, image: Image) -> str:
    small = np.prod(image.shape[:3]) < WORTH_LOADING_TORCH and "torch" not in sys.modules
    return "cpu" if context.wanted_device == "cpu" or (context.wanted_device == "auto" and small) else context.device


def _filtered(frames: np.ndarray, chosen: "Filter", device: str, at_once: int) -> np.ndarray:
    if device == "cpu":
        from cystviewer_ovarian.gtf import cpu

        return cpu.filtered(frames[0], chosen)[None]
    from cystviewer_ovarian.gtf import gpu

    return gpu.filtered(frames, chosen, device, at_once)
