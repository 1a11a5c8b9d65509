"""Telling an ultrasound from a slide, a CT or an MRI that comes as a plain picture.

It is a logistic regression on the texture that DINOv2's first blocks see. Those blocks are never trained here, so one
gate serves every trained model.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from safetensors.numpy import load

from cystviewer.analysis.classification import sigmoid
from cystviewer.analysis.regions import resized
from cystviewer.core import Region
from cystviewer.learning.dino import MEAN, SD, Dino
from cystviewer.learning.gpu import inferring, to_host
from cystviewer.learning.weights import load_weights
from cystviewer_ovarian.networks import FROZEN
from cystviewer_ovarian.settings import SHIPPED

SIDE = 168
REGRESSION = SHIPPED / "gate.safetensors"


class Gate:
    def __init__(self) -> None:
        self._dino = Dino(FROZEN).eval()
        load_weights(self._dino, SHIPPED / "network.safetensors", prefix="dino.")

    @cached_property
    def _regression(self) -> dict[str, np.ndarray]:
        return load(REGRESSION.read_bytes())

    def features(self, pictures: Sequence[np.ndarray], device: str) -> np.ndarray:
        """A row for each grey picture."""
        pixels = torch.from_numpy(np.array([resized(one, SIDE, SIDE) for one in pictures])).to(device)
        with inferring(device):
            tokens = self._dino.to(device)(((pixels / 255 - MEAN) / SD)[:, None].expand(-1, 3, -1, -1))[-1][:, 1:]
        return to_host(torch.cat([tokens.mean(1), tokens.std(1)], 1))

    def chance(self, picture: np.ndarray, region: Region, device: str) -> float:
        """That it is an ultrasound, going by its scan area and by all of it."""
        stored, area = self._regression, picture[region.slices]
        features = self.features([picture] if area.shape == picture.shape else [picture, area], device).mean(axis=0)
        return float(sigmoid(features @ stored["weights"] + stored["bias"])[0])
