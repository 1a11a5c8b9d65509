"""From a frame to an outline, its confidence and its type's logits."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
import torch
from torch import nn

from cystviewer.analysis.classification import sigmoid
from cystviewer.analysis.mask_tools import without_holes
from cystviewer.analysis.scan_area import scan_area
from cystviewer.core import Image, Region
from cystviewer.core.ahead import ahead
from cystviewer.learning.gpu import batch_size, batches, inferring, spare_threads, to_host
from cystviewer.models import Context
from cystviewer_ovarian.inputs import SIDE

T = TypeVar("T")
FILLS_THE_FRAME = 0.9
"""A scan area whose box takes more of the frame than this is not cut out."""


class Reading(NamedTuple):
    logits: np.ndarray
    """(SIDE, SIDE), positive inside."""
    confidence: float
    """The Dice that the network expects of its outline, times that between the image's outline and its mirror's."""
    types: np.ndarray | None


def scan_region(image: Image) -> Region:
    """The box around the fan, without a scanner's header and borders."""
    _, rows, cols, _ = image.shape
    x, y, width, height = cv2.boundingRect(scan_area(image).view(np.uint8))
    cut_out = 0.02 < width * height / (rows * cols) < FILLS_THE_FRAME
    return Region(x, y, x + width, y + height) if cut_out else Region(0, 0, cols, rows)


def read(
    network: nn.Module, prepare: Callable[[T], np.ndarray], items: Sequence[T], side: int, context: Context
) -> Iterator[Reading]:
    """For each item's channels: the mean of what it says of the picture and of its mirror image."""
    device = context.device

    def smaller(item: T) -> np.ndarray:
        return cv2.resize(prepare(item), (side, side), interpolation=cv2.INTER_AREA)

    def outputs() -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        for some in batches(smaller, items, batch_size(context, 1, 16), context):
            pixels = torch.from_numpy(np.stack(some)).to(device).permute(0, 3, 1, 2) / 255
            with inferring(device):
                masks, types = network(torch.cat([pixels, pixels.flip(3)]))
            both = to_host(masks[:, 0].unflatten(0, (2, -1)).transpose(0, 1))
            means = [None] * len(some) if types is None else to_host(types.unflatten(0, (2, -1))).mean(axis=0)
            yield from zip(both, means, strict=True)

    return ahead(_reading, outputs(), spare_threads(device, len(items)))


def _reading(output: tuple[np.ndarray, np.ndarray | None]) -> Reading:
    (first, second), types = output
    both = np.array([cv2.resize(one, (SIDE, SIDE)) for one in (first, second[:, ::-1])])
    logits = both.mean(axis=0)
    shares, inside = sigmoid(logits), outline(logits, logits.shape)
    expected = 2 * shares[inside].sum() / (shares.sum() + inside.sum() + 1e-6)
    agreeing = 2 * (both > 0).all(axis=0).sum() / max((both > 0).sum(), 1)
    return Reading(logits, float(expected * agreeing), types)


def outline(logits: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The one likeliest region, at a (rows, cols) size. Where nothing is likely, the least unlikely place is given."""
    values = cv2.resize(logits, shape[1::-1])
    inside = values > min(0, float(values.max()) - 1)
    parts = cv2.connectedComponents(inside.view(np.uint8))[1]
    return without_holes(parts == np.bincount(parts[inside], values[inside] - values[inside].min() + 1).argmax())
