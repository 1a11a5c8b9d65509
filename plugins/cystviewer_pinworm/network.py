"""The dense detector's network, its input and its loss."""

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from cystviewer.learning.backbones import ConvNorm, MobileNetV4Small
from cystviewer_pinworm.sightings import Scene

STRIDE = 8
CHANNELS = 2
TRAINED_LENGTHS = (26, 96)
"""The egg lengths, in pixels of its input, that the network is shown."""


def features(picture: np.ndarray, colour: bool = False) -> np.ndarray:
    """(rows, cols, 2): each pixel against the local brightness, and against the local contrast.

    Both are local, so lighting, stain and a black surround elsewhere in the picture change nothing.
    With `colour` two more channels have its hue against the local one.
    """
    pixels = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) if picture.ndim == 3 else picture).astype(np.float32)
    mean = cv2.blur(pixels, (65, 65))
    detail = cv2.subtract(pixels, mean)
    mean += 12
    relative = cv2.divide(detail, mean, scale=4)
    spread = cv2.blur(np.abs(relative), (49, 49)) + 0.06
    channels = [relative, cv2.divide(relative, spread, scale=0.8)]
    if colour:
        red, green, blue = cv2.split(picture.astype(np.float32)) if picture.ndim == 3 else [pixels] * 3
        hues = (8 * one / (pixels + 12) for one in (red - green, blue - (red + green) / 2))
        channels += [one - cv2.blur(one, (129, 129)) for one in hues]
    return cv2.merge(channels).clip(-4, 4)


def as_batch(inputs: np.ndarray, device: str) -> torch.Tensor:
    """(n, rows, cols, channels) as a channels-last tensor."""
    return torch.from_numpy(inputs).permute(0, 3, 1, 2).to(device)


class DenseNetwork(nn.Module):
    """For each cell of 8×8 pixels: is an object centred here, and how far away are its box's four sides?"""

    def __init__(self, labels: int = 1, colour: bool = False) -> None:
        super().__init__()
        self.labels, self.colour = labels, colour
        fine, middle, coarse = MobileNetV4Small.WIDTHS
        self.backbone = MobileNetV4Small(CHANNELS * (1 + colour))
        self.from_coarse = ConvNorm(coarse, middle, relu=False)
        self.mix = nn.Sequential(
            ConvNorm(middle, 192), ConvNorm(192, 192, 3, groups=192), ConvNorm(192, fine, relu=False)
        )
        self.from_fine = ConvNorm(fine, fine, relu=False)
        self.from_hue = nn.Conv2d(CHANNELS, fine, 1, bias=False) if colour else None
        self.head = nn.Sequential(ConvNorm(fine, fine, 3, groups=fine), ConvNorm(fine, fine))
        self.out = nn.Conv2d(fine, labels + 4, 1)
        nn.init.normal_(self.out.weight, std=0.01)
        self.out.bias = nn.Parameter(torch.tensor([-4.0] * labels + [0] * 4))

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Logits (n, rows, cols, labels) and boxes (n, rows, cols, 4) in pixels of the input."""
        fine, middle, coarse = self.backbone(x)
        middle = self.mix(middle + _doubled(self.from_coarse(coarse), middle))
        fine = self.from_fine(fine) + _doubled(middle, fine)
        if self.from_hue:  # a short way, as the backbone has learned in grey
            fine = fine + self.from_hue(functional.avg_pool2d(x[:, CHANNELS:], STRIDE, ceil_mode=True))
        out = self.out(self.head(fine)).permute(0, 2, 3, 1).float()  # 16 bits cannot hold a box's place
        reach = out[..., -4:].clamp(max=3).exp() * 24
        centres = torch.from_numpy(cell_centres(*out.shape[1:3])).to(out.device)
        return out[..., :-4], torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=-1)


def _doubled(x: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(x, scale_factor=2)[..., : like.shape[2], : like.shape[3]]


def cell_centres(rows: int, cols: int) -> np.ndarray:
    """(rows, cols, 2) x and y."""
    return (np.dstack(np.meshgrid(np.arange(cols), np.arange(rows))).astype(np.float32) + 0.5) * STRIDE


def targets(side: int, scene: Scene) -> np.ndarray:
    """For each cell of a square: the label centred there from 1, its weight, is it a decoy's centre, and its box.

    Each egg's cells share a weight of 1, so large eggs count no more than small ones. Cells near a centre
    have no weight, since either answer is right there.
    """
    centres = cell_centres(side // STRIDE, side // STRIDE)
    out = np.zeros((*centres.shape[:2], 7), np.float32)
    out[..., 1] = scene.complete

    def distance(box: np.ndarray) -> np.ndarray:
        size = max(np.sqrt(np.prod(box[2:] - box[:2])), 8)
        return np.linalg.norm(centres - (box[:2] + box[2:]) / 2, axis=2) / size

    for box in scene.decoys:
        out[(away := distance(box)) <= max(0.18, away.min() * (not scene.complete)), 1:3] = 1
    for box in [*scene.slivers, *scene.eggs]:
        out[distance(box) < 0.33, 1] = 0
    for box, kind in zip(scene.eggs, [0] * len(scene.eggs) if scene.kinds is None else scene.kinds, strict=True):
        away = distance(box)
        central = away <= max(0.17, away.min())
        out[central] = (kind + 1, 1 / central.sum(), 0, *box)
    return out


def loss(logits: torch.Tensor, boxes: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, damped on easy background but not on decoys, plus one less the IoU on the eggs' cells."""
    is_egg, weight, is_decoy = target[..., 0] > 0, target[..., 1], target[..., 2]
    wanted = target[..., :1] == torch.arange(1, logits.shape[-1] + 1, device=logits.device)
    damping = torch.maximum(logits.detach().sigmoid(), is_decoy[..., None] * 0.5)
    background = (functional.softplus(logits) * damping * weight[..., None])[~wanted].sum() * 0.4
    found, true = boxes[is_egg], target[is_egg][:, 3:]
    shared = (torch.minimum(found[:, 2:], true[:, 2:]) - torch.maximum(found[:, :2], true[:, :2])).clamp(min=0)
    shared = shared.prod(1)
    union = (found[:, 2:] - found[:, :2]).prod(1) + (true[:, 2:] - true[:, :2]).prod(1) - shared
    eggs = ((functional.softplus(-logits[wanted]) + 4 * (1 - shared / union)) * weight[is_egg]).sum()
    return (background + eggs) / (weight[is_egg].sum() + 1)
