"""From a frame to an outline, its confidence and its type's logits."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import nn

from cystviewer.analysis.mask_tools import without_holes
from cystviewer.analysis.scan_area import scan_area
from cystviewer.core import Image, Region
from cystviewer_ovarian.inputs import SIDE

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


def tensor(channels: np.ndarray, side: int, device: str) -> torch.Tensor:
    smaller = cv2.resize(channels, (side, side), interpolation=cv2.INTER_AREA)
    return torch.from_numpy(smaller).to(device).permute(2, 0, 1)[None] / 255


@torch.inference_mode()
def read(network: nn.Module, channels: np.ndarray, side: int, device: str) -> Reading:
    """The mean of what it says of the picture and of its mirror image."""
    pixels = tensor(channels, side, device)
    output = network(torch.cat([pixels, pixels.flip(3)]))
    first, second = output.mask[:, 0].float().cpu().numpy()
    both = np.array([cv2.resize(one, (SIDE, SIDE)) for one in (first, second[:, ::-1])])
    logits = both.mean(axis=0)
    shares, inside = 1 / (1 + np.exp(-logits.clip(-30, 30))), outline(logits, logits.shape)
    expected = 2 * shares[inside].sum() / (shares.sum() + inside.sum() + 1e-6)
    agreeing = 2 * (both > 0).all(axis=0).sum() / max((both > 0).sum(), 1)
    types = None if output.types is None else output.types.mean(0).float().cpu().numpy()
    return Reading(logits, float(expected * agreeing), types)


def outline(logits: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The one likeliest region, at a (rows, cols) size. Where nothing is likely, the least unlikely place is given."""
    values = cv2.resize(logits, shape[1::-1])
    inside = values > min(0, float(values.max()) - 1)
    parts = cv2.connectedComponents(inside.view(np.uint8))[1]
    return without_holes(parts == np.bincount(parts[inside], values[inside] - values[inside].min() + 1).argmax())
