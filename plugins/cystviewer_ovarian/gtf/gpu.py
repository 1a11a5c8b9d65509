"""The filter in torch, for a GPU."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cystviewer_ovarian.gtf.weights import Filter, weight


def _mirrored(values: Tensor, margin: int) -> Tensor:
    """Unlike torch's own padding, it may be wider than the frame."""
    rows, cols = (
        torch.from_numpy(np.pad(np.arange(size), margin, "reflect")).to(values.device) for size in values.shape[1:]
    )
    return values[:, rows][:, :, cols]


def _blurred(values: Tensor, chosen: Filter) -> Tensor:
    reach = chosen.guide_taps // 2
    bell = torch.exp(-0.5 * (torch.arange(-reach, reach + 1, device=values.device) / chosen.guide_blur) ** 2)
    bell = (bell / bell.sum())[None, None, None]
    return functional.conv2d(functional.conv2d(_mirrored(values, reach)[:, None], bell), bell.transpose(2, 3))[:, 0]


@torch.inference_mode()
def filtered(frames: np.ndarray, chosen: Filter, device: str) -> np.ndarray:
    """(frames, rows, cols), all at once."""
    (offsets, log_h), (_, rows, cols) = chosen.window(), frames.shape
    estimate, margin = torch.from_numpy(frames.astype(np.float32)).to(device), int(offsets.max())
    source = _mirrored(estimate, margin)
    for _ in range(chosen.iterations):
        own_guide = _blurred(estimate, chosen) / chosen.guide_width
        guide, sums, totals = _mirrored(own_guide, margin), torch.zeros_like(estimate), torch.zeros_like(estimate)
        for (y, x), spatial in zip((offsets + margin).tolist(), log_h.tolist(), strict=True):
            there = np.s_[:, y : y + rows, x : x + cols]
            share = weight(
                spatial, guide[there] - own_guide, (source[there] - estimate) / chosen.residual_width, 0.5, 1
            )
            sums.addcmul_(share, source[there])
            totals += share
        estimate = sums / totals
    return estimate.cpu().numpy()
