"""AdaResU-Net and the PDC classifier. Each segmenter takes (batch, 2, side, side) values from 0 to 1."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cystviewer.learning.dino import MEAN, PATCH, SD, WIDTH, Dino

DEPTH, FROZEN, TAPPED = 10, 3, (3, 6, 9)
"""Of DINOv2's 12 blocks: how many are kept, how many stay as they are, and those whose tokens are used."""
RATES = (1, 2, 4)


class Output(NamedTuple):
    mask: Tensor
    """(batch, 1, rows, cols) logits, at the network's own size."""
    types: Tensor | None = None
    """(batch, classes) logits."""


def _conv(before: int, after: int, size: int = 3, rate: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(before, after, size, padding=rate * (size // 2), dilation=rate, bias=False),
        nn.BatchNorm2d(after),
        nn.ReLU(),
    )


class Residual(nn.Module):
    """Three padded convolutions, with the first one's result added to the last's."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.first, self.rest = _conv(before, after), nn.Sequential(_conv(after, after), _conv(after, after)[:2])

    def forward(self, values: Tensor) -> Tensor:
        values = self.first(values)
        return functional.relu(values + self.rest(values))


class Plain(nn.Sequential):
    def __init__(self, before: int, after: int) -> None:
        super().__init__(_conv(before, after), _conv(after, after))


class UNet(nn.Module):
    """Max-pooling down, transposed convolutions up, skips, and a 1 × 1 output. With `Residual` it is AdaResU-Net."""

    def __init__(self, widths: Sequence[int], block: type[Residual] | type[Plain], context: int = 0) -> None:
        """`context` channels from elsewhere join the lowest level."""
        super().__init__()
        inputs = [2, *widths[:-2], widths[-2] + context]
        self.down = nn.ModuleList(itertools.starmap(block, zip(inputs, widths, strict=True)))
        self.up = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, 2) for narrow, wide in itertools.pairwise(widths))
        self.merge = nn.ModuleList(block(2 * width, width) for width in widths[:-1])
        self.out = nn.Conv2d(widths[0], 1, 1)

    def forward(self, pixels: Tensor, context: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The logits, and the lowest level."""
        values, skips = (pixels - MEAN) / SD, []
        for block in self.down[:-1]:
            skips.append(block(values))
            values = functional.max_pool2d(skips[-1], 2)
        lowest = values = self.down[-1](values if context is None else torch.cat([values, context], 1))
        for up, merge, skip in reversed(list(zip(self.up, self.merge, skips, strict=True))):
            values = merge(torch.cat([up(values), skip], 1))
        return self.out(values), lowest


class Pdc(nn.Module):
    """Pyramidal dilated convolution: three branches at three rates, joined, convolved and added to their input.

    The result is averaged over the outline and over the whole scan.
    """

    def __init__(self, before: int, classes: int, summary: int = 0, width: int = 96) -> None:
        super().__init__()
        self.narrow = _conv(before + 1, width, 1)
        self.branches = nn.ModuleList(
            nn.Sequential(_conv(width, width // 3, 1), _conv(width // 3, width // 3, 3, rate)) for rate in RATES
        )
        self.join = _conv(width, width, 1)
        self.out = nn.Sequential(nn.Dropout(0.2), nn.Linear(2 * width + summary, classes))

    def forward(self, features: Tensor, mask: Tensor, *summary: Tensor) -> Tensor:
        inside = functional.adaptive_avg_pool2d(mask.detach().sigmoid(), (features.shape[2], features.shape[3]))
        values = self.narrow(torch.cat([features, inside], 1))
        values = values + self.join(torch.cat([branch(values) for branch in self.branches], 1))
        within = (values * inside).sum((2, 3)) / (inside.sum((2, 3)) + 0.01)
        return self.out(torch.cat([within, values.mean((2, 3)), *summary], 1))


class Pretrained(nn.Module):
    """AdaResU-Net whose lowest level also gets DINOv2's view of the whole scan. Its side is a multiple of 14."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.dino = Dino(DEPTH, FROZEN)
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in TAPPED)
        self.narrow = _conv(len(TAPPED) * WIDTH, 96, 1)
        self.unet = UNet((8, 16, 48, 96), Residual, context=96)
        self.coarse = nn.Conv2d(96, 1, 1)
        self.pdc = Pdc(len(TAPPED) * WIDTH, classes, WIDTH) if classes > 1 else None

    def forward(self, pixels: Tensor) -> Output:
        grid = pixels.shape[2] // PATCH
        blocks = self.dino((pixels[:, [0, 0, 1]] - MEAN) / SD)
        tokens = torch.cat([norm(blocks[at]) for norm, at in zip(self.norms, TAPPED, strict=True)], 2)
        features = tokens[:, 1:].transpose(1, 2).unflatten(2, (grid, grid))
        smaller = functional.interpolate(pixels, 8 * grid, mode="area").contiguous(memory_format=torch.channels_last)
        fine, lowest = self.unet(smaller, self.narrow(features))
        mask = fine + functional.interpolate(self.coarse(lowest), scale_factor=8, mode="bilinear")
        return Output(mask, self.pdc(features, mask, tokens[:, 0, -WIDTH:]) if self.pdc else None)

    @staticmethod
    def rate_share(name: str) -> float:
        """Of the learning rate. What was pretrained moves slowly, and its early blocks slowest."""
        return 0.06 * 0.85 ** (DEPTH - 1 - int(name.split(".")[2])) if name.startswith("dino.blocks.") else 1


class FromScratch(nn.Module):
    """The paper's form. Its side is a multiple of 16."""

    def __init__(self, classes: int, block: type[Residual] | type[Plain] = Residual) -> None:
        super().__init__()
        self.unet = UNet((8, 16, 32, 64, 128), block)
        self.pdc = Pdc(128, classes) if classes > 1 else None

    def forward(self, pixels: Tensor) -> Output:
        mask, lowest = self.unet(pixels.contiguous(memory_format=torch.channels_last))
        return Output(mask, self.pdc(lowest, mask) if self.pdc else None)
