"""The papers' networks. Each takes (batch, 1, rows, cols) grey values from 0 to 1."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cystviewer.learning.trunks import timm_trunk
from cystviewer.models import Context

CNN, FNN = "plain-cnn", "feed-forward"


class Recipe(NamedTuple):
    """From Table 15 of the first paper. Its counts of parameters imply a head of 30 units, and Inception-ResNet-v2."""

    trunks: tuple[str, ...]
    dropouts: tuple[float, ...] = (0.6, 0.4)
    """One before each dense layer."""
    learning_rate: float = 1e-5
    batch_size: int = 16
    epochs: float = 30
    frozen: bool = False


RECIPES = {
    "inception": Recipe(("inception_v3.tv_in1k",)),
    "resnet50": Recipe(("resnet50.a1_in1k",)),
    "vgg16": Recipe(("vgg16.tv_in1k",)),
    "vgg19": Recipe(("vgg19.tv_in1k",), (0.5, 0.3)),
    "cnn": Recipe((CNN,)),
    "fnn": Recipe((FNN,), (0.4,), 5e-5, 32),
    "inception-resnet": Recipe(("inception_resnet_v2.tf_in1k",)),
    "cnn-resnet": Recipe((CNN, "resnet50.a1_in1k")),
    "mobilenet": Recipe(("mobilenetv2_100.ra_in1k",), (0.5, 0.3), frozen=True),
    "vit": Recipe(("vit_base_patch16_224.augreg2_in21k_ft_in1k",), (0.1,), 1e-3),
}
FINE_TUNING = Recipe((), (0.1,), 1e-4, 32, 10)


class Stager(nn.Module):
    def read(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each picture: its logits, the features that tell whether it is familiar, and a saliency map."""
        raise NotImplementedError


class Trunk(nn.Module):
    """One feature vector for each picture. With a context it gets its published weights."""

    def __init__(self, name: str, side: int, context: Context | None = None) -> None:
        super().__init__()
        self.side, self.network, mean, sd = side, *self._built(name, side, context)
        self._mean, self._sd = (torch.tensor(one).view(-1, 1, 1) for one in (mean, sd))
        with torch.no_grad():
            self.width: int = self.eval()(torch.zeros(1, 1, side, side)).shape[1]

    @staticmethod
    def _built(name: str, side: int, context: Context | None) -> tuple[nn.Module, Sequence[float], Sequence[float]]:
        if name == FNN:
            return nn.Sequential(nn.Flatten(), *_dense([side * side, 256, 128])), [0.45], [0.25]
        if name == CNN:
            blocks = [
                nn.Sequential(nn.Conv2d(few, more, 3, padding=1), nn.MaxPool2d(2), nn.BatchNorm2d(more), nn.ReLU())
                for few, more in itertools.pairwise((1, 16, 32, 64, 128))
            ]
            return nn.Sequential(*blocks, nn.Flatten(), *_dense([128 * (side // 16) ** 2, 256])), [0.45], [0.25]
        return timm_trunk(name, side, context)

    def forward(self, pixels: Tensor) -> Tensor:
        pixels = functional.interpolate(pixels, self.side, mode="bilinear", antialias=True)
        return self.network((pixels - self._mean.to(pixels.device)) / self._sd.to(pixels.device))


def _dense(widths: Sequence[int]) -> list[nn.Module]:
    return [
        one
        for few, more in itertools.pairwise(widths)
        for one in (nn.Linear(few, more), nn.BatchNorm1d(more), nn.ReLU())
    ]


def dense_head(width: int, classes: int, dropouts: Sequence[float]) -> nn.Module:
    hidden = [nn.Dropout(dropouts[0]), nn.Linear(width, 30), nn.ReLU()] if dropouts[1:] else []
    return nn.Sequential(*hidden, nn.Dropout(dropouts[-1]), nn.Linear(30 if hidden else width, classes))


class Selected(nn.Module):
    """ViT-DFG's head: the features that INCA chose, standardised, and then the MLP or the nearest neighbour."""

    chosen: Tensor
    mean: Tensor
    sd: Tensor
    cases: Tensor
    truth: Tensor

    def __init__(self, count: int, classes: int, neighbours: int) -> None:
        """With no neighbours to keep, it is the MLP."""
        super().__init__()
        self.classes, self.mlp = (
            classes,
            None if neighbours else nn.Sequential(*_dense([count, 100, 50]), nn.Linear(50, classes)),
        )
        for name, shape in {"mean": (count,), "sd": (count,), "cases": (neighbours, count)}.items():
            self.register_buffer(name, torch.ones(shape))
        for name, length in {"chosen": count, "truth": neighbours}.items():
            self.register_buffer(name, torch.zeros(length, dtype=torch.long))

    def scaled(self, features: Tensor) -> Tensor:
        return (features[:, self.chosen] - self.mean) / self.sd

    def forward(self, features: Tensor) -> Tensor:
        """The nearest neighbour's logits fall with the distance to each class's nearest case, so it has a ROC too."""
        if self.mlp:
            return self.mlp(self.scaled(features))
        away = torch.cdist(self.scaled(features), self.cases)
        nearest = torch.stack([away.masked_fill(self.truth != at, 1e4).amin(1) for at in range(self.classes)], 1)
        return -20 * (nearest / (nearest.amin(1, keepdim=True).detach() + 1e-3)).clamp(max=2)


class Network(Stager):
    """Trunks side by side under one head."""

    def __init__(self, trunks: Sequence[Trunk], head: nn.Module, frozen: bool = False) -> None:
        super().__init__()
        self.trunks, self.head, self._frozen = nn.ModuleList(trunks).requires_grad_(not frozen), head, frozen

    def features(self, pixels: Tensor) -> Tensor:
        trunks = self.trunks.eval() if self._frozen else self.trunks
        return torch.cat([trunk(pixels) for trunk in trunks], 1)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.head(self.features(pixels))

    @torch.enable_grad()
    def read(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Its saliency is how strongly each pixel moves the lead of the winning class (Simonyan et al., 2014).

        Those slopes are too small for half precision.
        """
        features = self.features(pixels := pixels.clone().requires_grad_())
        logits = self.head(features)
        (slopes,) = torch.autograd.grad((logits.amax(1) - logits.mean(1)).sum(), pixels)
        return logits, features, functional.avg_pool2d(slopes.abs(), 14)[:, 0]


def as_batch(pictures: np.ndarray, device: str) -> Tensor:
    """From (batch, rows, cols) values up to 255."""
    return torch.from_numpy(np.ascontiguousarray(pictures)).to(device)[:, None].float() / 255
