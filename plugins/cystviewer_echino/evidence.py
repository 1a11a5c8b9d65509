"""What can be measured inside an outline. It informs the reader, and gives no stage."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from cystviewer.analysis.display import grey
from cystviewer.core import Image, Segment
from cystviewer_echino.surroundings import WALL_MM, Surroundings, has_hu, widest_frame

GAS_OR_FAT_HU, FLUID_HU, CALCIUM_HU = -30, 25, 130
ECHO_FREE = 0.4
"""Of the brightness around the cyst."""
BLUE, ORANGE, GREEN, RED = "#3aa8ff", "#ffa53a", "#5be37d", "#ff4d6d"


@dataclass(frozen=True)
class Evidence:
    figures: dict[str, float] = field(default_factory=dict)
    """A name that ends in `share` is from 0 to 1."""
    regions: list[Segment] = field(default_factory=list)


def evidence(image: Image, segment: Segment, near: Surroundings) -> Evidence:
    if has_hu(image):
        return _in_hu(near)
    found, outside = Evidence(), near.outside
    smooth = smoothed(near, near.values, 1.2 / near.pixel_mm)
    content = smooth[near.core]
    if image.modality == "US" and outside:
        _split(found, near, smooth, [ECHO_FREE * outside], {"echo-free": BLUE, "echogenic": ORANGE})
        found.figures.update(_behind(image, segment))
    elif np.ptp(content) > 0:
        cut = threshold_otsu(content)
        low, high = content[content <= cut], content[content > cut]
        apart = np.median(high) - np.median(low)
        if apart > 4 * np.sqrt((low.var() * low.size + high.var() * high.size) / content.size) and apart > near.noise:
            _split(found, near, smooth, [np.median(low) + apart / 2], {"darker part": BLUE, "brighter part": ORANGE})
    if outside and outside > 0:
        found.figures["content_to_surroundings"] = float(content.mean() / outside)
    return found


def smoothed(near: Surroundings, values: np.ndarray, sigma: float) -> np.ndarray:
    """Within each slice, and from the core alone, so that neither the wall nor the organ leaks in."""
    pairs = zip(values, near.core.astype(np.float32), strict=True)
    return np.array([_blurred(one * core, sigma) / (_blurred(core, sigma) + 1e-6) for one, core in pairs])


def _blurred(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), float(np.clip(sigma, 0.3, 30)))


def _in_hu(near: Surroundings) -> Evidence:
    """Where there is both fluid and solid, the cut is midway between them. A blurred border then stays in its place."""
    found, cut = Evidence(), float(FLUID_HU)
    smooth = smoothed(near, near.values.clip(-100, 100), np.clip(near.noise / 9, 0.7, 3 / near.pixel_mm))
    content = smooth[near.core & (smooth > GAS_OR_FAT_HU)]
    for _ in range(3):
        low, high = content[content < cut], content[content >= cut]
        if min(low.size, high.size) > 0.03 * content.size and np.median(high) - np.median(low) > 15:
            cut = float(np.median(high) + np.median(low)) / 2
    _split(found, near, smooth, [GAS_OR_FAT_HU, cut], {"gas or fat": GREEN, "fluid": BLUE, "solid": ORANGE})
    share, calcium = _calcified(near)
    found.figures.update(calcified_rim_share=share, content_hu=float(np.median(near.values[near.core])))
    found.regions.append(near.segment("calcified", calcium, RED))
    return found


def _split(found: Evidence, near: Surroundings, smooth: np.ndarray, cuts: list[float], kinds: dict[str, str]) -> None:
    """Outside the core, a voxel takes the kind of the nearest one in it. So the shares are of the whole cyst."""
    kind, cored = np.digitize(smooth, cuts).astype(np.uint8), np.flatnonzero(near.core.any(axis=(1, 2)))
    for at in cored:
        kind[at] = kind[at][tuple(ndimage.distance_transform_edt(~near.core[at], None, False, True))]
    kind, inside = kind[cored[np.abs(np.arange(len(kind))[:, None] - cored).argmin(axis=1)]], near.depth > 0
    for number, (name, colour) in enumerate(kinds.items()):
        part = inside & (kind == number)
        found.figures[f"{name} share".replace(" ", "_").replace("-", "_")] = float(part.sum() / inside.sum())
        found.regions.append(near.segment(name, part, colour))


def _calcified(near: Surroundings) -> tuple[float, np.ndarray]:
    """The share of the surface with calcium within 3 mm of it, and those voxels.

    The limit rises above 130 HU where the organ around is enhanced or the scan is noisy.
    """
    limit = max(CALCIUM_HU, (near.outside or 0) + 25 + 1.5 * near.noise)
    dense = np.array([_blurred(one, 0.8) for one in near.values]) > limit
    before, after = near.beside(1)
    slope = (after - before) / (2 * near.gap_mm) if near.is_volume else np.zeros_like(before)
    steps, hit, whole = np.linspace(-WALL_MM, WALL_MM, 13)[:, None] / near.pixel_mm, 0.0, 0.0
    for at, depth in enumerate(near.depth):
        inward = np.array(np.gradient(_blurred(np.pad(depth, 1, "edge"), 1.5)))[:, 1:-1, 1:-1]
        for contour in cv2.findContours((depth > 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
            rows, cols = points = contour[:, 0, ::-1].T
            normals = inward[:, rows, cols] / (np.hypot(*inward[:, rows, cols]) + 1e-9)
            crossed = ndimage.map_coordinates(dense[at], points[:, None] + normals[:, None] * steps, order=0).any(
                axis=0
            )
            areas = np.hypot(*(points - np.roll(points, 1, axis=1))) * np.hypot(1, slope[at, rows, cols].clip(-3, 3))
            hit, whole = hit + areas[crossed].sum(), whole + areas.sum()
    return float(hit / whole) if whole else 0.0, dense & (np.abs(near.depth) <= WALL_MM)


def _behind(image: Image, segment: Segment) -> dict[str, float]:
    """The brightness below the cyst over that beside it at the same depth. Fluid raises it, and calcium lowers it."""
    mask, picture = segment.on_frame(frame := widest_frame(segment)), grey(image, frame)
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    strip, away = (
        picture[top + height + height // 10 :][: height // 2],
        np.abs(np.arange(mask.shape[1]) - left - width / 2),
    )
    below, beside = strip[:, away < width / 4], strip[:, (away > 0.65 * width) & (away < 1.1 * width)]
    lit = beside[beside > 5]  # the rest is outside the fan
    return {"behind_to_beside": float(below.mean() / lit.mean())} if below.size and lit.size > beside.size / 3 else {}
