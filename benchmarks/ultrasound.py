"""GTF beside OpenCV's non-local means, and the ovarian pipeline beside a standard U-Net's bare network."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from command_line import timed
from common import median_ms, show

from cystviewer import Image, load_model
from cystviewer.formats.dicom.writing import ultrasound_bytes
from cystviewer_ovarian import phantoms

SPECKLES = {"independent": (0, 0), "correlated": (1, 1), "coarse": (1.2, 2.5)}


def psnr(pixels: np.ndarray, clean: np.ndarray) -> float:
    return 10 * np.log10(255**2 / np.mean((pixels.astype(float) - clean) ** 2))


def denoising() -> None:
    """The defaults were chosen on phantoms of the same kinds, with other seeds."""
    model, rng = load_model("gtf", "cpu"), np.random.default_rng(2027)

    def gtf(pixels: np.ndarray) -> np.ndarray:
        return model.run(Image.from_array(pixels)).images["denoised"].pixels[0, ..., 0]

    for name, blur in SPECKLES.items():
        gains, pictures = [], []
        for level in (10, 15, 20, 30):
            clean = phantoms.tissue(rng, (512, 512))[0] + 25
            pictures.append(
                noisy := (clean + level * phantoms.speckle(rng, clean.shape, blur))
                .clip(0, 255)
                .round()
                .astype(np.uint8)
            )
            best = max(
                psnr(cv2.fastNlMeansDenoising(noisy, None, level * share, 7, 21), clean)
                for share in (0.6, 0.75, 0.9, 1.05, 1.2, 1.5, 1.9)
            )
            gains.append(f"{psnr(gtf(noisy), clean) - best:+.1f}")
        own, peer = (
            median_ms(gtf, pictures * 3),
            median_ms(lambda one: cv2.fastNlMeansDenoising(one, None, 20, 7, 21), pictures * 3),
        )
        show(
            f"GTF on 512×512, {name} speckle",
            own,
            "ms",
            f"NLM {peer:.0f} ms: {peer / own:.1f}×; dB over it: {' '.join(gains)}",
        )


def segmenting() -> None:
    import torch

    from cystviewer_ovarian.networks import Plain, UNet

    model, rng = load_model("ovarian", "cpu"), np.random.default_rng(1)
    screens = [phantoms.screen(rng)[0] for _ in range(12)]
    unet = UNet((64, 128, 256, 512, 1024), Plain).eval().to(memory_format=torch.channels_last)
    with torch.inference_mode():
        peer = median_ms(unet, [torch.rand(1, 2, 256, 256).to(memory_format=torch.channels_last)] * 8)
    show("A standard U-Net's bare network at 256×256", peer, "ms")
    for scale in (1, 3):
        own = median_ms(model.run, [Image.from_array(cv2.resize(one, None, fx=scale, fy=scale)) for one in screens])
        show(f"The whole ovarian pipeline on {640 * scale}×{480 * scale}", own, "ms", f"{peer / own:.1f}×")


def commands() -> None:
    """First, since a child process reports its parent's memory if that is larger."""
    rng = np.random.default_rng(2)
    with tempfile.TemporaryDirectory() as folder:
        for at in range(40):
            Path(folder, f"{at}.dcm").write_bytes(
                ultrasound_bytes(Image.from_array(phantoms.screen(rng)[0]), str(at), "")
            )
        for name in ("ovarian", "gtf"):
            timed(f"`run {name}` on one file", "run", name, Path(folder, "0.dcm"))
            timed(f"`run {name}` on 40", "run", name, folder, "--again")


if __name__ == "__main__":
    commands()
    denoising()
    segmenting()
