"""GTF's PSNR over that of OpenCV's non-local means at its best strength, by `python -m benchmarks.gtf_accuracy`.

The defaults were chosen on phantoms of the same kinds, with other seeds.
"""

import cv2
import numpy as np

from benchmarks.features.ultrasound import SPECKLES, speckled
from cystviewer import Image, load_model

LEVELS, STRENGTHS = (10, 15, 20, 30), (0.6, 0.75, 0.9, 1.05, 1.2, 1.5, 1.9)


def psnr(pixels: np.ndarray, clean: np.ndarray) -> float:
    return 10 * np.log10(255**2 / np.mean((pixels.astype(float) - clean) ** 2))


if __name__ == "__main__":
    model, rng = load_model("gtf", "cpu"), np.random.default_rng(2027)
    for name, blur in SPECKLES.items():
        gains = []
        for level in LEVELS:
            noisy, clean = speckled(rng, 512, blur, level)
            best = max(psnr(cv2.fastNlMeansDenoising(noisy, None, level * share, 7, 21), clean) for share in STRENGTHS)
            gains.append(psnr(model.run(Image.from_array(noisy)).images["denoised"].pixels[0, ..., 0], clean) - best)
        print(f"{name} speckle, noise of {LEVELS}:", ", ".join(f"{one:+.1f}" for one in gains), "dB")
