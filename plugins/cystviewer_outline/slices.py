"""Outlining one slice from prompts, and following an outline through its neighbours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from cystviewer.analysis.display import shown
from cystviewer.analysis.mask_tools import signed_distance
from cystviewer.core import Box, Click, Image
from cystviewer.models import Context
from cystviewer_outline import fields
from cystviewer_outline.prompts import SIDE, View, box_of

LIKENESS_WEIGHT = 0.5
SMALLEST_LEFT = 0.08
"""Following ends once an outline is under this share of the first one's area."""
LEAST_CONTRAST = 0.45
"""Or once it stands out from its surroundings by less than this share of what the first one did."""
SHRINKING = 0.12
"""Each slice is expected a little smaller than the last, or following would run on past the end."""
BINS = 32


class Method(Protocol):
    def evidence(
        self, view: View, box: Box | None, clicks: Sequence[Click], expected: np.ndarray | None, context: Context
    ) -> np.ndarray:
        """A field for the view. `expected` is 1 in the middle of the expected shape, and 0 on its edge."""


def outline(
    method: Method, picture: np.ndarray, box: Box | None, clicks: Sequence[Click], context: Context
) -> np.ndarray:
    """A mask of the picture's size."""
    # A click outside the box widens it.
    box = box and Box.around([*box.corners, *(at for one in clicks if one.inside for at in (one.x, one.y))])
    view = View.of(picture, box)
    if (
        box is None
        and (
            rough := view.outward(method.evidence(view, None, view.clicks(clicks), None, context), picture.shape)
        ).any()
    ):
        view = View.of(
            picture,
            Box.around(
                [*box_of(fields.one_object(rough, clicks)).corners, *(at for one in clicks for at in (one.x, one.y))]
            ),
        )
    inner, points = box and view.box(box), view.clicks(clicks)
    if inner:
        expected = fields.ellipse(inner)
        field = (
            fields.smoothed(method.evidence(view, inner, points, expected, context), inner)
            + fields.SHAPE_WEIGHT * expected
        )
    else:
        field = method.evidence(view, None, points, None, context)
        inner = box_of(field > 0) if (field > 0).any() else Box(0, 0, SIDE / 16, SIDE / 16)
    return fields.one_object(view.outward(fields.obeying(field, inner, points), picture.shape), clicks)


@dataclass(frozen=True)
class _Look:
    """How the object differs from its surroundings on the slice that the reader saw."""

    odds: np.ndarray
    """For each grey level: the log odds that it is inside."""
    contrast: float

    @classmethod
    def of(cls, view: View, mask: np.ndarray) -> "_Look":
        levels, (inside, ring) = _levels(view), _with_ring(mask)
        shares = [
            np.convolve(np.bincount(levels[part], minlength=BINS) / max(part.sum(), 1), [0.25, 0.5, 0.25], "same")
            for part in (inside, ring)
        ]
        odds = np.log((shares[0] + 0.003) / (shares[1] + 0.003)).astype(np.float32)
        return cls(odds, _contrast(odds[levels], mask))


def _levels(view: View) -> np.ndarray:
    return cv2.GaussianBlur(cv2.cvtColor(view.pixels, cv2.COLOR_RGB2GRAY), (0, 0), 2) // (256 // BINS)


def _depth(mask: np.ndarray) -> np.ndarray:
    """1 in the middle of the mask, and 0 on its edge."""
    distances = signed_distance(mask)
    return distances / max(float(distances.max()), 1)


def _with_ring(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return mask, ~mask & (_depth(mask) > -0.5)


def _contrast(odds: np.ndarray, mask: np.ndarray) -> float:
    inside, ring = _with_ring(mask)
    return float(odds[inside].mean() - odds[ring].mean()) if inside.any() and ring.any() else 0.0


def follow(
    method: Method, image: Image, start: int, mask: np.ndarray, frames: range, context: Context
) -> Iterator[tuple[int, np.ndarray]]:
    """Each slice's outline is the next one's prompt, until the object fades or shrinks away."""
    view = View.of(shown(image, start), box_of(mask))
    look, first_area = _Look.of(view, view.inward(mask)), mask.sum()
    for at, frame in enumerate(frames):
        context.progress(at / len(frames), f"slice {frame + 1}")
        view = View.of(shown(image, frame), box_of(mask))
        if not (before := view.inward(mask)).any():
            return
        box, expected, odds = box_of(before), _depth(before) - SHRINKING, look.odds[_levels(view)]
        evidence = method.evidence(view, box, (), expected, context) + LIKENESS_WEIGHT * odds
        field = fields.smoothed(evidence, box) + fields.SHAPE_WEIGHT * expected
        mask = fields.one_object(view.outward(field, mask.shape), ())
        if (
            mask.sum() <= SMALLEST_LEFT * first_area
            or _contrast(odds, view.inward(mask)) <= LEAST_CONTRAST * look.contrast
        ):
            return
        yield frame, mask
