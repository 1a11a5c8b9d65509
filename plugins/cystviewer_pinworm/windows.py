"""The sliding window of Chaibutr et al. (Journal of Imaging 10(9):212, 2024)."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from cystviewer.analysis.regions import resized
from cystviewer.core import WrongImageError
from cystviewer.learning.backbones import ConvNorm
from cystviewer.learning.gpu import batch_size, batches, inferring, to_host
from cystviewer.learning.trunks import timm_trunk
from cystviewer.models import Context
from cystviewer_pinworm.network import as_batch
from cystviewer_pinworm.sightings import Sightings

SIDE = 128
STEP = 50 / 370
"""The paper moves a window of 370 px, which an egg fills, in steps of 50 px."""
PAPER_EGG_SHARE = 370 / 2448
WEAKEST, PAPER_THRESHOLD = 0.5, 0.8
MAX_WINDOWS = 100_000
CNN = "cnn"


class WindowNetwork(nn.Sequential):
    """Three pairs of 64-filter convolutions, then dense layers of 128, 64, 8 and 2: artefact or egg."""

    def __init__(self) -> None:
        layers: list[nn.Module] = []
        for inputs in (1, 64, 64):
            layers += [ConvNorm(inputs, 64, 3), ConvNorm(64, 64, 3), nn.MaxPool2d(2), nn.Dropout(0.05)]
        layers.append(nn.Flatten())
        for inputs, outputs in ((64 * (SIDE // 8) ** 2, 128), (128, 64), (64, 8)):
            layers += [nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU(), nn.Dropout(0.05)]
        super().__init__(*layers, nn.Linear(8, 2))


class _Borrowed(nn.Module):
    """One of timm's networks in the paper's CNN's place."""

    def __init__(self, name: str, context: Context | None) -> None:
        super().__init__()
        self.trunk = timm_trunk(name, SIDE, context)[0]
        with torch.no_grad():
            self.head = nn.Linear(self.trunk.eval()(torch.zeros(1, 3, SIDE, SIDE)).shape[1], 2)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return self.head(self.trunk(windows.expand(-1, 3, -1, -1)))


def classifier(name: str, context: Context | None = None) -> nn.Module:
    """With a context, one of timm's gets its published weights."""
    return WindowNetwork() if name == CNN else _Borrowed(name, context)


def standardised(window: np.ndarray) -> np.ndarray:
    """(SIDE, SIDE, 1), with its own brightness and contrast taken out."""
    values = resized(window, SIDE, SIDE).astype(np.float32)[..., None]
    return (values - values.mean()) / (values.std() + 2)


def window_loss(network: nn.Module, device: str, batch: tuple[np.ndarray, np.ndarray]) -> torch.Tensor:
    """Of standardised windows, and whether each is an egg."""
    return functional.cross_entropy(network(as_batch(batch[0], device)), torch.from_numpy(batch[1]).long().to(device))


def egg_chances(network: nn.Module, windows: Sequence[np.ndarray], context: Context) -> np.ndarray:
    found, device = [], context.device
    for some in batches(standardised, windows, batch_size(context, 4, 256), context):
        with inferring(device):
            found.append(to_host(network(as_batch(np.stack(some), device)).softmax(1)[:, 1]))
    return np.concatenate(found)


def scan(network: nn.Module, grey: np.ndarray, egg_length: float, threshold: float, context: Context) -> Sightings:
    """Score every window position. Each connected patch of high scores becomes one window-sized box."""
    side = min(round(egg_length), *grey.shape)
    step = max(1, round(side * STEP))
    views = np.lib.stride_tricks.sliding_window_view(grey, (side, side))[::step, ::step]
    rows, cols = views.shape[:2]
    if rows * cols > MAX_WINDOWS:
        raise WrongImageError(f"needs {rows * cols:,} windows, over the limit of {MAX_WINDOWS:,}; use method=dense")
    heat = egg_chances(network, [one for row in views for one in row], context).reshape(rows, cols)
    found = _patches(heat, threshold, np.inf) + _patches(heat, WEAKEST, threshold)
    table = np.reshape(found, (-1, 3))
    starts = table[:, :2] * step
    return Sightings(np.hstack([starts, starts + side]), table[:, 2], heat, (step, step), (side - step) / 2)


def _patches(heat: np.ndarray, level: float, below: float) -> list[tuple[float, float, float]]:
    """The centre (col, row) and peak of each patch at or over `level` whose peak is under `below`."""
    count, labels, _, centres = cv2.connectedComponentsWithStats((heat >= level).astype(np.uint8))
    peaks = np.zeros(count)
    np.maximum.at(peaks, labels.ravel(), heat.ravel())
    return [(x, y, peak) for (x, y), peak in zip(centres[1:], peaks[1:], strict=True) if peak < below]
