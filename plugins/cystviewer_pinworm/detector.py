"""From an image and settings to a result, by either method."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cystviewer.analysis.display import grey, shown
from cystviewer.analysis.overlap import oval_lengths
from cystviewer.core import Box, Image, Result, UsageError, WrongImageError
from cystviewer.learning.backbones import fold_batch_norms
from cystviewer.learning.weights import load_weights
from cystviewer.models import Context
from cystviewer_pinworm import dense, windows
from cystviewer_pinworm.looks import Look, look_of
from cystviewer_pinworm.network import DenseNetwork
from cystviewer_pinworm.settings import PinwormSettings
from cystviewer_pinworm.sightings import Sightings
from cystviewer_pinworm.slides import scan_slide

PLAUSIBLE_PX = 8
"""A calibration under which an egg is shorter than this, or far longer than the image, is not a microscope's."""
ON_A_SLIDE = (48, 400)
"""The egg lengths that are sought on a whole slide without a calibration. That covers objectives of 10× to 60×."""
LARGEST_OBJECT = 3
"""Of a user's own objects, in usual lengths."""


class Detector:
    def __init__(self, folder: Path, values: Mapping[str, Any]) -> None:
        self._folder, self._values, self._look = folder, values, look_of(values)
        self._networks: dict[tuple[str, str], Any] = {}

    def _network(self, method: str, device: str) -> Any:
        if (method, device) not in self._networks:
            network: Any = (
                DenseNetwork(len(self._look.labels), not self._look.is_egg)
                if method == "dense"
                else windows.classifier(self._values.get("window_network", windows.CNN))
            )
            load_weights(network, self._folder / f"{method}.safetensors")
            fold_batch_norms(network)
            self._networks[method, device] = network.to(device, memory_format=torch.channels_last)
        return self._networks[method, device]

    def run(self, image: Image, settings: PinwormSettings, context: Context) -> Result:
        (frames, rows, cols, _), look, method = image.shape, self._look, settings.method
        if method not in self._values["thresholds"]:
            raise UsageError("This detector was taught other objects than eggs, and has no sliding window.")
        threshold = self._values["thresholds"][method] if settings.threshold is None else settings.threshold
        length = settings.egg_length_px or _known_length(image, look, context)
        sought = (length, length) if length else ON_A_SLIDE if image.is_slide else dense.search_range((rows, cols))
        # The least scale at which the shortest egg still has the pixels that the method looks at.
        scale = (max(dense.CLOSE_VIEWS)[0] if method == "dense" else windows.SIDE) / sought[0] * 0.8
        boxes, heats, stretch = [], [], np.ones(2)
        for frame in range(frames):
            part = context.part(frame / frames, (frame + 1) / frames)
            if image.is_slide:
                if method != "dense":
                    raise WrongImageError(f"{image.name} is a whole slide, which would take days; use method=dense")
                scale = min(1, dense.KNOWN_LENGTH / sought[0])
                reach = sought[0], sought[1] * (1 if look.is_egg else LARGEST_OBJECT)
                scan = partial(self._dense, np.multiply(sought, scale))
                seen = scan_slide(image, frame, reach, scale, not look.is_egg, scan, part)
            else:
                stretch = np.divide((rows, cols), image.levels[level := image.level_for(scale)][1:3])
                picture, sizes = (grey if look.is_egg else shown)(image, frame, level), np.divide(sought, stretch[1])
                seen = (
                    self._dense(sizes, picture, part)
                    if method == "dense"
                    else self._windows(sizes, picture, threshold, part)
                )
            for box, score, kind in zip(seen.boxes * np.tile(stretch[::-1], 2), seen.scores, seen.labels, strict=True):
                boxes.append(Box.around(box.round(1), frame, look.labels[kind], round(float(score), 5)))
            heats.append(seen.heat.round(2))
        cell, margin = ((float(y), float(x)) for y, x in (seen.cell * stretch, seen.margin * stretch))
        heatmap = Image.from_array(np.stack(heats)[..., None], rgb=False, name="heatmap", scale=cell, offset=margin)
        if image.is_slide and not length:
            context.note("The slide is not calibrated, so eggs of {} to {} px were sought.".format(*ON_A_SLIDE))
        return Result.from_scored(boxes, threshold, images={"heatmap": heatmap})

    def _dense(self, sizes: np.ndarray, picture: np.ndarray, context: Context) -> Sightings:
        scanner = dense.Scanner(self._network("dense", context.device), context)
        if self._look.is_egg:
            return scanner.scan(picture, sizes[0], sizes[1], context.progress)
        return scanner.objects(picture, sizes[0], context.progress)

    def _windows(self, sizes: np.ndarray, picture: np.ndarray, threshold: float, context: Context) -> Sightings:
        """A window has one size, and trying every size would take a quarter of an hour for a field."""
        size = sizes[0]
        if sizes[0] != sizes[1]:
            seen = self._dense(sizes, picture, context.part(0, 0))
            if len(seen.scores) and seen.scores[0] >= self._values["thresholds"]["dense"]:
                context.note("The scale is unknown, so the window's size is that of the dense method's best find.")
                size = oval_lengths(seen.boxes)[0]
            else:
                context.note("The scale is unknown, so the window has the share of the field that it has in the paper.")
                size = max(picture.shape) * windows.PAPER_EGG_SHARE
        network = self._network("windows", context.device)
        return windows.scan(network, picture, size, threshold, context)


def _known_length(image: Image, look: Look, context: Context) -> float | None:
    if (
        not (length := look.length_on(image))
        or length == look.length_px
        or PLAUSIBLE_PX <= length <= 2 * max(image.shape[1:3])
    ):
        return length
    if look.is_egg:
        context.note(f"By its calibration an egg would be {length:.3g} px long here, so every usual size was searched.")
    else:
        context.note(f"By its calibration an object would be {length:.3g} px long here, so that was set aside.")
    return look.length_px
