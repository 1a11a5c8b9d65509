"""GTF and the ovarian pipeline, on one frame in memory and on a study."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import cystviewer
from benchmarks import inputs
from benchmarks.common import median_seconds
from benchmarks.feature import Feature, loaded, peer
from benchmarks.features.running import ModelRun

SPECKLES = {"independent": (0, 0), "correlated": (1, 1), "coarse": (1.2, 2.5)}


def speckled(rng: np.random.Generator, side: int, blur: tuple[float, float], level: float) -> tuple[np.ndarray, ...]:
    """A phantom with its speckle, and without."""
    from cystviewer_ovarian import phantoms

    clean = phantoms.tissue(rng, (side, side))[0] + 25
    return (clean + level * phantoms.speckle(rng, clean.shape, blur)).clip(0, 255).round().astype(np.uint8), clean


class GtfFrame(Feature):
    name, title, sizes, unit = "gtf-frame", "Denoise one array by GTF", (512, 1620), "{0:,}×{0:,}"

    def pictures(self) -> Iterator[np.ndarray]:
        rng, levels = np.random.default_rng(1), (10, 15, 20, 30) if self.size == 512 else (20,)
        blurs = [(0, 0), *(blur for blur in SPECKLES.values() for _ in levels)]
        return (speckled(rng, self.size, blur, levels[at % len(levels)])[0] for at, blur in enumerate(blurs))

    def python(self) -> float:
        return median_seconds(lambda one: loaded("gtf").run(cystviewer.Image.from_array(one)), self.pictures(), 1)

    @peer("OpenCV's non-local means")
    def opencv(self) -> float:
        import cv2

        return median_seconds(lambda one: cv2.fastNlMeansDenoising(one, None, 20, 7, 21), self.pictures(), 1)


class Gtf(ModelRun):
    name, title, sizes, unit = "gtf", "Denoise a study", (4, 40), "{} of 640×480"
    model = "gtf"

    def practice(self) -> Path:
        return inputs.ultrasounds(2)

    def made(self) -> Path:
        return inputs.ultrasounds(self.size)


class OvarianFrame(Feature):
    name, title, sizes = "ovarian-frame", "The ovarian pipeline on one array", (1, 10)

    @property
    def input(self) -> str:
        return "{}×{}".format(*inputs.tenfold((640, 480), self.size))

    def python(self) -> float:
        import cv2

        from cystviewer_ovarian import phantoms

        rng, size = np.random.default_rng(self.size), inputs.tenfold((640, 480), self.size)
        images = (cystviewer.Image.from_array(cv2.resize(phantoms.screen(rng)[0], size)) for _ in range(9))
        return median_seconds(loaded("ovarian").run, images, 2)

    @peer("A standard U-Net's bare network at 256×256")
    def unet(self) -> float:
        import torch

        from cystviewer_ovarian.networks import Plain, UNet

        network = UNet((64, 128, 256, 512, 1024), Plain).eval().to(memory_format=torch.channels_last)
        with torch.inference_mode():
            return median_seconds(network, [torch.rand(1, 2, 256, 256).to(memory_format=torch.channels_last)] * 4, 1)


class Ovarian(Gtf):
    name, title, model = "ovarian", "The same on a study", "ovarian"
