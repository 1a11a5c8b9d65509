"""The compiled kernel. It releases the GIL, and bands of rows run side by side."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np
from numba import njit
from numba.extending import overload, register_jitable

from cystviewer_ovarian.gtf import weights
from cystviewer_ovarian.gtf.weights import LARGEST_RESIDUAL, Filter

F = np.float32
register_jitable(fastmath=True)(weights.weight)


@overload(weights.exp, jit_options={"fastmath": True})
def _exp(values: Any) -> Any:
    def exp(values: Any) -> Any:
        """A power of two, made from its bits, times a polynomial. Unlike libm's, it runs eight to a register."""
        power = min(max(values, F(-60)), F(LARGEST_RESIDUAL)) * F(1.442695041)
        whole = np.floor(power + F(0.5))
        x = (power - whole) * F(0.693147181)
        near = F(1) + x * (F(1) + x * (F(0.5) + x * (F(1 / 6) + x * (F(1 / 24) + x * F(1 / 120)))))
        return near * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)

    return exp


@njit(nogil=True, fastmath=True, cache=True, error_model="numpy")
def _rows(
    source: np.ndarray,
    guide: np.ndarray,
    estimate: np.ndarray,
    offsets: np.ndarray,
    log_h: np.ndarray,
    to_residual: np.float32,
    first: int,
    last: int,
) -> None:
    """`source` and `guide` are padded, and `guide` is divided by its width. `estimate` changes in place."""
    cols = estimate.shape[1]
    margin = (source.shape[1] - cols) // 2
    sums, totals = np.empty(cols, np.float32), np.empty(cols, np.float32)
    for row in range(first, last):
        own_guide, own = guide[row + margin, margin:], estimate[row]
        sums[:], totals[:] = 0, 0
        for tap in range(len(offsets)):
            y, x, spatial = row + margin + offsets[tap, 0], margin + offsets[tap, 1], log_h[tap]
            values, guides = source[y, x:], guide[y, x:]
            for col in range(cols):
                residual = min((values[col] - own[col]) * to_residual, F(LARGEST_RESIDUAL))
                share = weights.weight(spatial, guides[col] - own_guide[col], residual, F(0.5), F(1))
                sums[col] += share * values[col]
                totals[col] += share
        for col in range(cols):
            own[col] = sums[col] / totals[col]


def filtered(frame: np.ndarray, chosen: Filter) -> np.ndarray:
    """One (rows, cols) frame, mirrored at its borders."""
    (offsets, log_h), estimate = chosen.window(), frame.astype(np.float32, order="C")
    margin = int(offsets.max())
    source, threads = np.pad(estimate, margin, "reflect"), min(os.cpu_count() or 1, 1 + frame.size // 100_000)
    bands = list(itertools.pairwise(np.linspace(0, len(frame), threads + 1).astype(int).tolist()))
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(chosen.iterations):
            blurred = cv2.GaussianBlur(estimate, (chosen.guide_taps,) * 2, chosen.guide_blur)
            guide = np.pad(blurred / F(chosen.guide_width), margin, "reflect")
            shared = source, guide, estimate, offsets, log_h, F(1 / chosen.residual_width)
            for work in [pool.submit(_rows, *shared, *band) for band in bands]:
                work.result()
    return estimate
