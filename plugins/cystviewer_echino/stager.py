"""Running a trained stager on an outline, a slice or a series."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from safetensors.numpy import load

from cystviewer.analysis.classification import softmax
from cystviewer.core import Finding, Image, Region, Segment, WrongImageError
from cystviewer.core.errors import blaming
from cystviewer.learning.gpu import batch_size, batches, to_host
from cystviewer.learning.weights import load_weights
from cystviewer.models import Context
from cystviewer_echino.networks import RECIPES, Network, Selected, Stager, Trunk, as_batch, dense_head
from cystviewer_echino.patches import Patches
from cystviewer_echino.ridge import distances
from cystviewer_echino.settings import PATCHES, VIT_DFG
from cystviewer_echino.stages import UNDETERMINED
from cystviewer_echino.surroundings import modality_of
from cystviewer_echino.views import view

NETWORK, KNOWN = "network.safetensors", "known.safetensors"
HEAT_SIDE = 96


class Reading(NamedTuple):
    frame: int
    probabilities: np.ndarray
    familiar: bool
    picture: np.ndarray
    region: Region
    saliency: np.ndarray
    """From 0 to 1, over the picture."""


def built(values: Mapping[str, Any]) -> Stager:
    classes, method = len(values["classes"]), values["method"]
    if method == PATCHES:
        return Patches(classes)
    trunks = [Trunk(name, values["side"]) for name in values["backbones"]]
    if method == VIT_DFG:
        return Network(trunks, Selected(values["count"], classes, values["neighbours"]), frozen=True)
    return Network(trunks, dense_head(sum(one.width for one in trunks), classes, RECIPES[method].dropouts), frozen=True)


class TrainedStager:
    def __init__(self, folder: Path, values: Mapping[str, Any]) -> None:
        self._values, self._network = values, built(values).eval()
        load_weights(self._network, folder / NETWORK)
        with blaming(folder / KNOWN, "cannot be read"):
            self._known = load((folder / KNOWN).read_bytes())["gists"].astype(np.float32)

    def read(self, image: Image, frames: Sequence[int], segment: Segment | None, context: Context) -> list[Reading]:
        wanted, kind = self._values["modality"], modality_of(image)
        if wanted and kind in ("CT", "US", "MR") and kind != wanted:
            raise WrongImageError(f"{image.name} is {kind}, and this stager learned from {wanted}.")
        network, readings = self._network.to(context.device), list[Reading]()
        look = partial(view, image, segment=segment if self._values["close_ups"] else None)
        for views in batches(look, frames, batch_size(context, 1, 16), context):
            outputs = network.read(as_batch(np.array([picture for picture, _ in views]), context.device))
            for (picture, region), logits, gist, saliency in zip(views, *map(to_host, outputs), strict=True):
                like = np.ptp(picture) and distances(gist[None], self._known).min() <= self._values["familiar_within"]
                heat = cv2.GaussianBlur(saliency, (0, 0), 0.9)
                heat = (heat - max(0, np.median(heat))).clip(0)
                shares, frame = softmax(logits.astype(float), self._values["temperature"]), frames[len(readings)]
                readings.append(Reading(frame, shares, bool(like), picture, region, heat / (heat.max() + 1e-12)))
        return readings

    def finding(self, readings: Sequence[Reading]) -> Finding:
        """Of several slices, the surest third of those that are like its training pictures decide."""
        familiar = [one for one in readings if one.familiar]
        voters = sorted(familiar or readings, key=lambda one: -one.probabilities.max())[
            : -(-len(familiar or readings) // 3)
        ]
        shares, classes = np.mean([one.probabilities for one in voters], axis=0), self._values["classes"]
        probabilities = dict(zip(classes, shares.tolist(), strict=True))
        if not familiar:
            return Finding(UNDETERMINED, probabilities, "It is unlike the pictures that this stager learned from.")
        if shares.max() <= self._values["threshold"]:
            return Finding(UNDETERMINED, probabilities, "In validation, answers this unsure were mostly wrong.")
        slices = ", ".join(str(frame + 1) for frame in sorted(one.frame for one in voters))
        return Finding(classes[shares.argmax()], probabilities, f"By slices {slices}." * (len(readings) > 1))


def heatmap(image: Image, readings: Sequence[Reading]) -> Image:
    """On one coarse grid for all slices that were read, and empty on the others."""
    corners = np.array([one.region for one in readings])
    start, size = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0) - corners[:, :2].min(axis=0)
    values = np.zeros((image.shape[0], HEAT_SIDE, HEAT_SIDE), np.float32)
    for one, own in zip(readings, corners, strict=True):
        (left, top), (right, bottom) = ((own.reshape(2, 2) - start) * HEAT_SIDE / size).round().astype(int).tolist()
        if left < right and top < bottom:
            part = values[one.frame, top:bottom, left:right]
            np.maximum(part, cv2.resize(one.saliency, part.shape[::-1]), out=part)
    scale, offset = ((float(y), float(x)) for x, y in (size / HEAT_SIDE, start))
    return Image.from_array(values, rgb=False, name="heatmap", scale=scale, offset=offset)
