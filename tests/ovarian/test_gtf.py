import cv2
import numpy as np
import pytest
import torch
from scipy import ndimage

from cystviewer import CystViewerError, Image, load_model
from cystviewer_ovarian import phantoms
from cystviewer_ovarian.gtf import cpu, gpu
from cystviewer_ovarian.gtf.estimate import noise_of
from cystviewer_ovarian.gtf.weights import Filter


def speckled(seed, blur=(0, 0), level=18, side=256):
    rng = np.random.default_rng(seed)
    clean = phantoms.tissue(rng, (side, side))[0] + 20
    return clean, (clean + level * phantoms.speckle(rng, clean.shape, blur)).clip(0, 255).round().astype(np.uint8)


def denoised(pixels, **details):
    return load_model("gtf", "cpu").run(Image.from_array(pixels, **details)).images["denoised"].pixels


def psnr(pixels, clean):
    return 10 * np.log10(255**2 / np.mean((pixels.astype(float) - clean) ** 2))


def formula(source, chosen):
    """Term by term, in 64 bits, sharing no code with the filter."""
    reach, (rows, cols) = int(2 * chosen.sigma) // chosen.step * chosen.step, source.shape
    estimate = source = source.astype(float)
    for _ in range(chosen.iterations):
        guide = ndimage.gaussian_filter(
            estimate, chosen.guide_blur, mode="mirror", radius=int(np.ceil(3 * chosen.guide_blur))
        )
        top, bottom = np.zeros_like(source), np.zeros_like(source)
        for dy in range(-reach, reach + 1, chosen.step):
            for dx in range(-reach, reach + 1, chosen.step):
                if np.hypot(dy, dx) <= 2 * chosen.sigma:
                    values, guides = (
                        np.pad(one, reach, "reflect")[reach + dy :][:rows, reach + dx :][:, :cols]
                        for one in (source, guide)
                    )
                    h = np.exp(-(dy**2 + dx**2) / (2 * chosen.sigma**2))
                    delta = np.exp(-((guides - guide) ** 2) / (2 * chosen.guide_width**2))
                    residual = (values - estimate) / chosen.residual_width
                    phi = np.exp(1 + residual - np.exp(residual))
                    top, bottom = top + h * delta * phi * values, bottom + h * delta * phi
        estimate = top / bottom
    return estimate


@pytest.mark.parametrize("path", ["compiled", "cpu", "cuda"])
@pytest.mark.parametrize("chosen", [Filter(2, 1, 1, 14, 60, 3), Filter(6.5, 3, 1.7, 9, 35, 2)])
def test_each_path_equals_the_formula(path, chosen):
    if path == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA GPU")
    for frame in (speckled(0)[1][90:140, 60:131], speckled(0)[1][:5, :9]):
        found = cpu.filtered(frame, chosen) if path == "compiled" else gpu.filtered(frame[None], chosen, path)[0]
        assert found == pytest.approx(formula(frame, chosen), abs=0.002)


@pytest.mark.parametrize("blur", [(0, 0), (1, 1), (1.2, 2.5)])
def test_it_is_as_good_as_non_local_means_at_its_best_strength(blur):
    clean, noisy = speckled(100, blur)
    best = max(psnr(cv2.fastNlMeansDenoising(noisy, None, strength, 7, 21), clean) for strength in range(10, 36, 3))
    assert psnr(denoised(noisy)[0, ..., 0], clean) > best - 0.5


def test_the_noise_is_estimated_inside_the_fan_alone():
    fine, coarse = (noise_of(np.pad(speckled(1, blur)[1], 150)) for blur in ((0, 0), (2, 2)))
    assert [fine.level, coarse.level] == pytest.approx([18, 18], rel=0.2) and fine.grain == 1 and coarse.grain > 2.5


def test_depth_polarity_colour_and_stacks_give_the_same_picture():
    noisy = speckled(2, side=96)[1]
    want = denoised(noisy).astype(int)
    assert np.abs(denoised(noisy.astype(np.int16) * 16 - 1000) / 16 + 62.5 - want).max() <= 1
    assert np.abs(255 - denoised(255 - noisy, inverted=True) - want).max() <= 1
    assert np.abs(denoised(np.stack([noisy] * 3, -1)) - want).max() <= 1
    assert np.array_equal(denoised(np.stack([noisy[::-1], noisy]))[1], want[0])
    assert np.array_equal(denoised(np.full((9, 9), 7.5)), np.full((1, 9, 9, 1), 7.5))
    with pytest.raises(CystViewerError, match="2 channels"):
        denoised(np.zeros((1, 9, 9, 2)))
