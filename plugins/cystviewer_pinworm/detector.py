"""From an image and settings to a result, by either method."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from cystviewer.analysis.display import grey
from cystviewer.core import Box, Image, Result
from cystviewer.learning.backbones import fold_batch_norms
from cystviewer.learning.weights import load_weights
from cystviewer.models import Context
from cystviewer_pinworm import dense, windows
from cystviewer_pinworm.network import DenseNetwork
from cystviewer_pinworm.settings import EGG_LENGTH_MM, LABEL, PinwormSettings
from cystviewer_pinworm.sightings import Sightings

NETWORKS = {"dense": DenseNetwork, "windows": windows.WindowNetwork}
PLAUSIBLE_PX = 8
"""A calibration under which an egg is shorter than this, or far longer than the image, is not a microscope's."""


class Detector:
    def __init__(self, folder: Path, thresholds: dict[str, float]) -> None:
        self._folder, self._thresholds = folder, thresholds
        self._networks: dict[tuple[str, str], Any] = {}

    def _network(self, method: str, device: str) -> Any:
        if (method, device) not in self._networks:
            network: Any = NETWORKS[method]()
            load_weights(network, self._folder / f"{method}.safetensors")
            fold_batch_norms(network)
            self._networks[method, device] = network.to(device, memory_format=torch.channels_last)
        return self._networks[method, device]

    def run(self, image: Image, settings: PinwormSettings, context: Context) -> Result:
        frames, rows, cols, _ = image.shape
        threshold = self._thresholds[settings.method] if settings.threshold is None else settings.threshold
        length = settings.egg_length_px or _calibrated_length(image, context)
        sought = (length, length) if length else dense.search_range((rows, cols))
        # The smallest level on which the shortest egg still has the pixels that the method looks at.
        level = image.level_for(
            (max(dense.CLOSE_VIEWS)[0] if settings.method == "dense" else windows.SIDE) / sought[0] * 0.8
        )
        y_scale, x_scale = np.divide((rows, cols), image.levels[level][1:3])
        shortest, longest = np.divide(sought, x_scale)
        boxes, heats, size = [], [], shortest if length else None
        for frame in range(frames):
            part, picture = context.part(frame / frames, (frame + 1) / frames), grey(image, frame, level)
            if settings.method == "dense":
                seen = self._dense(picture, shortest, longest, part)
            else:
                size = size or self._guess_length(picture, shortest, longest, part)
                network = self._network("windows", part.device)
                seen = windows.scan(network, picture, size, threshold, part.device, part.memory_share, part.progress)
            for box, score in zip(seen.boxes * ((x_scale, y_scale) * 2), seen.scores, strict=True):
                boxes.append(Box.around(box.round(1), frame, LABEL, round(float(score), 5)))
            heats.append(seen.heat.round(2))
        heatmap = Image.from_array(
            np.stack(heats)[..., None],
            rgb=False,
            name="heatmap",
            scale=(float(seen.cell[0] * y_scale), float(seen.cell[1] * x_scale)),
            offset=(float(seen.margin * y_scale), float(seen.margin * x_scale)),
        )
        return Result.from_scored(boxes, threshold, images={"heatmap": heatmap})

    def _dense(self, picture: np.ndarray, shortest: float, longest: float, context: Context) -> Sightings:
        device = context.device
        scanner = dense.Scanner(self._network("dense", device), device, context.memory_share)
        return scanner.scan(picture, shortest, longest, context.progress)

    def _guess_length(self, picture: np.ndarray, shortest: float, longest: float, context: Context) -> float:
        """A window has one size, and trying every size would take a quarter of an hour for a field."""
        seen = self._dense(picture, shortest, longest, context.part(0, 0))
        if len(seen.scores) and seen.scores[0] >= self._thresholds["dense"]:
            context.note("The scale is unknown, so the window's size is that of the dense method's best find.")
            return float(dense.lengths(seen.boxes)[0])
        context.note("The scale is unknown, so the window has the share of the field that it has in the paper.")
        return max(picture.shape) * windows.PAPER_EGG_SHARE


def _calibrated_length(image: Image, context: Context) -> float | None:
    _, row_mm, col_mm = image.spacing_mm
    if not (row_mm and col_mm):
        return None
    length = EGG_LENGTH_MM / (row_mm * col_mm) ** 0.5
    if PLAUSIBLE_PX <= length <= 2 * max(image.shape[1:3]):
        return float(length)
    context.note(f"By its calibration an egg would be {length:.3g} px long here, so every usual size was searched.")
    return None
