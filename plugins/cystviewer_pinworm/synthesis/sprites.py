"""Single objects in a standard pose, and laying them onto a field."""

from dataclasses import dataclass

import cv2
import numpy as np

from cystviewer.analysis.regions import resized

SIDE = 160
LENGTH = 96
"""An object is this long, lies along x, and is centred in a square of `SIDE`."""
CENTRE = (SIDE - 1) / 2


@dataclass(frozen=True)
class Sprite:
    light: np.ndarray
    cover: np.ndarray
    """How far it hides what lies behind it, from 0 to 1."""
    outline: np.ndarray
    """(n, 2) x and y from the centre."""

    @property
    def aspect(self) -> float:
        return float(np.ptp(self.outline[:, 1]) / np.ptp(self.outline[:, 0]))


def blurred(plane: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), sigma)


def noise(rng: np.random.Generator, shape: tuple[int, ...], grain: float, stretch: float = 1) -> np.ndarray:
    """Smooth noise of about unit spread, whose blobs are `grain` pixels high and `stretch` times as wide."""
    coarse = rng.standard_normal((int(shape[0] / grain) + 2, int(shape[1] / grain / stretch) + 2), np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def depth_of(mask: np.ndarray) -> np.ndarray:
    """Distance from the mask's edge: positive inside, negative outside."""
    inside = mask.astype(np.uint8)
    signed = cv2.distanceTransform(inside, cv2.DIST_L2, 5) - cv2.distanceTransform(1 - inside, cv2.DIST_L2, 5)
    return blurred(signed.clip(-SIDE, SIDE), 0.9)


def depth_in(outline: np.ndarray) -> np.ndarray:
    mask = np.zeros((SIDE, SIDE), np.uint8)
    cv2.fillPoly(mask, [((outline + CENTRE) * 16).round().astype(np.int32)], 1, shift=4)
    return depth_of(mask)


def ramp(plane: np.ndarray, zero: float, one: float) -> np.ndarray:
    return ((plane - zero) / (one - zero)).clip(0, 1)


def log_light(grey: np.ndarray) -> np.ndarray:
    return np.log(grey.astype(np.float32) + 12)


class CutOut:
    """A photographed egg, turned and scaled to the standard pose."""

    def __init__(self, grey: np.ndarray, outline: np.ndarray) -> None:
        moments = cv2.moments(outline.astype(np.float32))
        turn = rotation(-0.5 * np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]))
        turned = outline @ turn.T
        scale, middle = LENGTH / np.ptp(turned[:, 0]), (turned.max(0) + turned.min(0)) / 2
        small = resized(grey, round(grey.shape[1] * scale), round(grey.shape[0] * scale))
        matrix = np.column_stack([turn, CENTRE - middle * scale + turn @ (0.5, 0.5)])
        light = cv2.warpAffine(
            log_light(small), matrix, (SIDE, SIDE), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        self.outline = (turned - middle) * scale
        self.depth = depth_in(self.outline)
        self._in_photo = depth_of(cv2.warpAffine(np.ones_like(small), matrix, (SIDE, SIDE)))
        around = (self.depth < -3) & (self.depth > -22) & (self._in_photo > 0)
        self.light = light - np.float32(np.percentile(light[around] if around.any() else light, 60))

    def sprite(self, rng: np.random.Generator, filling: "CutOut | None" = None) -> Sprite:
        """With more or less of its own surroundings, and perhaps with another egg's contents."""
        light = self.light
        if filling is not None:
            squeeze = np.ptp(self.outline[:, 1]) / np.ptp(filling.outline[:, 1])
            matrix = np.array([[1, 0, 0], [0, squeeze, CENTRE * (1 - squeeze)]])
            other = cv2.warpAffine(filling.light[:, :: rng.choice([-1, 1])], matrix, (SIDE, SIDE))
            core = self.depth > 8
            other = (other - other[core].mean()) * min(2, light[core].std() / other[core].std())
            share = ramp(self.depth, 5, 11) * rng.uniform(0.5, 1)
            light = light * (1 - share) + (other + light[core].mean()) * share
        margin = rng.uniform(3, 7) if rng.random() < 0.55 else rng.uniform(8, 30)
        mask = ramp(self.depth, -margin, -0.3 * margin)
        mask *= np.maximum(ramp(self._in_photo, 0, 8), ramp(self.depth, -3, 0))
        return Sprite(light * mask, mask, self.outline)


def rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def lay(
    field: np.ndarray, sprite: Sprite, matrix: np.ndarray, centre: np.ndarray, contrast: float, cover: float
) -> None:
    """Add the sprite to the field through a 2×2 matrix, with its centre at (x, y) in pixel edges."""
    reach = np.abs(matrix).sum(axis=1).clip(max=1.15 * np.linalg.norm(matrix, 2)) * SIDE / 2
    x0, y0 = np.maximum(centre - reach, 0).astype(int)
    x1, y1 = np.minimum(centre + reach + 1, field.shape[::-1]).astype(int)
    if x1 <= x0 or y1 <= y0:
        return
    planes = np.dstack([sprite.light, sprite.cover]).astype(np.float32)
    if (scale := np.linalg.norm(matrix, 2)) < 0.75:
        planes = blurred(planes, 0.36 / scale)
    affine = np.column_stack([matrix, centre - 0.5 - (x0, y0) - matrix @ (CENTRE, CENTRE)])
    warped = cv2.warpAffine(planes, affine, (int(x1 - x0), int(y1 - y0)))
    patch, hidden = field[y0:y1, x0:x1], warped[..., 1] * cover
    patch += warped[..., 0] * contrast - patch * hidden
