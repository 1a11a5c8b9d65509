"""Evidence that needs no download: the random walker (Grady, 2006)."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import spsolve

from cystviewer.analysis.mask_tools import grow, likely_range, signed_distance
from cystviewer.core import Box, Click, CystViewerError, Image, Region
from cystviewer.models import Context
from cystviewer_outline.prompts import SIDE, View

GRID = 96
"""The walk is on this many pixels each way, over the box and its surroundings."""
SURELY_INSIDE, SURELY_OUTSIDE = 0.45, -0.3
"""Of the expected shape's field."""
EDGE_STRENGTH = 2.5
BLUR = 0.8
CERTAINTY = 6.0


class Walker:
    def evidence(
        self, view: View, box: Box | None, clicks: Sequence[Click], expected: np.ndarray | None, context: Context
    ) -> np.ndarray:
        """The chance that a walk which avoids edges ends inside the object, less the chance that it ends outside."""
        if box is None or expected is None:
            return _grown(view, [one for one in clicks if one.inside])
        wider = Box.around(np.add(box.centre, np.outer([-0.72, 0.72], [box.width + 4, box.height + 4]))).clipped(
            SIDE, SIDE
        )
        assert wider
        region = Region(*(int(edge) for edge in wider.corners))
        pixels = cv2.resize(view.pixels[region.slices].astype(np.float32), (GRID, GRID), interpolation=cv2.INTER_AREA)
        shape = cv2.resize(expected[region.slices], (GRID, GRID))
        seeds = (shape > SURELY_INSIDE).astype(np.int8) - (shape < SURELY_OUTSIDE)
        for one in clicks:
            x, y = (one.x - region.x0) / (region.x1 - region.x0), (one.y - region.y0) / (region.y1 - region.y0)
            cv2.circle(seeds, (int(x * GRID), int(y * GRID)), 2, 1 if one.inside else -1, -1)
        field = np.full((SIDE, SIDE), -CERTAINTY, np.float32)
        walked = _walk(cv2.GaussianBlur(pixels, (0, 0), BLUR), seeds)
        field[region.slices] = CERTAINTY * cv2.resize(walked, field[region.slices].shape[::-1])
        return field


def _walk(pixels: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    numbers = np.arange(seeds.size).reshape(seeds.shape)
    first = np.concatenate([numbers[:-1].ravel(), numbers[:, :-1].ravel()])
    second = np.concatenate([numbers[1:].ravel(), numbers[:, 1:].ravel()])
    steps = np.linalg.norm(pixels.reshape(-1, 3)[first] - pixels.reshape(-1, 3)[second], axis=1)
    weights = np.exp(-EDGE_STRENGTH * steps / (steps.mean() + 1e-3)) + 1e-6
    links = sparse.coo_array((weights, (first, second)), (seeds.size,) * 2).astype(float)
    system = laplacian((links + links.T).tocsr()).tocsr()
    values, free = seeds.ravel().astype(float), np.flatnonzero(seeds.ravel() == 0)
    if 0 < len(free) < seeds.size:
        values[free] = spsolve(system[free][:, free].tocsc(), -(system[free] @ values))
    return values.reshape(seeds.shape).astype(np.float32)


def _grown(view: View, clicks: Sequence[Click]) -> np.ndarray:
    """Without a box: what is like the clicked pixels, and joined to them by more than a thin bridge."""
    grey = cv2.resize(view.pixels, (SIDE // 2,) * 2, interpolation=cv2.INTER_AREA).mean(axis=2, dtype=np.float32)
    rough, soft = Image.from_array(grey), Image.from_array(cv2.GaussianBlur(grey, (0, 0), 1.5))
    mask = np.zeros(grey.shape, np.uint8)
    for one in clicks:
        low, high = likely_range(rough, seed := (0, int(one.y / 2), int(one.x / 2)))
        try:
            mask |= grow(soft, seed, (low - 8, high + 8), SIDE / 5).mask[0]
        except CystViewerError:  # on an edge; the click alone then makes a small disc
            continue
    opened = cv2.morphologyEx(mask, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5)))
    return cv2.resize(signed_distance(opened > 0).clip(-CERTAINTY, CERTAINTY), (SIDE, SIDE))
