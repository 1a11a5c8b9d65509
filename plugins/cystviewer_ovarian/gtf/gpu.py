"""The filter in torch, for a GPU."""

import numpy as np
import torch
from torch import Tensor

from cystviewer_ovarian.gtf.weights import Filter, weight


def _mirrored(values: Tensor, margin: int) -> Tensor:
    """Unlike torch's own padding, it may be wider than the frame."""
    rows, cols = (
        torch.from_numpy(np.pad(np.arange(size), margin, "reflect")).to(values.device) for size in values.shape[1:]
    )
    return values[:, rows][:, :, cols]


def _blurred(values: Tensor, chosen: Filter) -> Tensor:
    """No convolution, which CUDA would round to 10 bits."""
    reach = chosen.guide_taps // 2
    bell = (-0.5 * (torch.arange(-reach, reach + 1, device=values.device) / chosen.guide_blur) ** 2).softmax(0)
    across = (_mirrored(values, reach).unfold(2, len(bell), 1) * bell).sum(3)
    return (across.unfold(1, len(bell), 1) * bell).sum(3)


@torch.inference_mode()
def filtered(frames: np.ndarray, chosen: Filter, device: str, at_once: int = 2**24) -> np.ndarray:
    """(frames, rows, cols). It weighs about `at_once` neighbours at a time, in 32 bits, as a CT has 12 of its own."""
    (offsets, log_h), (_, rows, cols) = chosen.window(), frames.shape
    estimate, margin = torch.from_numpy(frames.astype(np.float32)).to(device)[:, None], int(offsets.max())
    taps = max(1, at_once // frames.size)
    places, spatials = (torch.from_numpy(one).to(device).split(taps) for one in (offsets + margin, log_h))

    def shifts(values: Tensor) -> Tensor:
        """A view of (frames, y, x, rows, cols), with the frames moved by each offset."""
        return _mirrored(values, margin).unfold(1, rows, 1).unfold(2, cols, 1)

    sources = shifts(estimate[:, 0])
    for _ in range(chosen.iterations):
        guide = _blurred(estimate[:, 0], chosen) / chosen.guide_width
        guides, sums, totals = shifts(guide), torch.zeros_like(estimate), torch.zeros_like(estimate)
        for (y, x), spatial in zip((one.T for one in places), spatials, strict=True):
            values = sources[:, y, x]
            residuals = (values - estimate) / chosen.residual_width
            shares = weight(spatial[:, None, None], guides[:, y, x] - guide[:, None], residuals, 0.5, 1)
            sums += (shares * values).sum(1, keepdim=True)
            totals += shares.sum(1, keepdim=True)
        estimate = sums / totals
    return estimate[:, 0].cpu().numpy()
