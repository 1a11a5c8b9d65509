"""The default stager: frozen DINOv2, summed up by what stands out in any of its patches."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cystviewer.learning.dino import GRID, MEAN, SD, WIDTH, Dino
from cystviewer.learning.gpu import inferring
from cystviewer.models import Context
from cystviewer_echino.networks import Stager
from cystviewer_echino.ridge import Ridge

SUMMED, MATCHED = (5, 7, 9, 11), (7, 11)
"""DINOv2's blocks for the summary, and those whose patches are matched with the words."""
SUMMARY, KEPT, WORDS, SAMPLE = 3 * len(SUMMED) * WIDTH, 96, 2048, 30_000


class Seen(NamedTuple):
    """Of each picture and of its mirror image, which are the second axis."""

    summary: Tensor
    places: Tensor
    """The patch that each value of the summary is from, or one past the last for a value about them all."""
    patches: Tensor


def pretrained_dino(context: Context) -> Dino:
    (dino := Dino(12)).load_pretrained(context)
    return dino.eval().to(context.device)


@torch.no_grad()
def look(dino: Dino, pixels: Tensor, mirror: bool = True) -> Seen:
    """A lesion is small, so beside each block's view of the whole, each feature's highest and lowest place is kept."""
    views = torch.stack([pixels, pixels.flip(3)][: 1 + mirror], 1)
    with inferring(str(pixels.device)):
        blocks = dino(((views.flatten(0, 1) - MEAN) / SD).expand(-1, 3, -1, -1))
    tokens = {at: functional.layer_norm(blocks[at].float(), (WIDTH,)) for at in SUMMED}
    stacked = torch.cat(list(tokens.values()), 2)
    smooth = functional.avg_pool2d(stacked[:, 1:].transpose(1, 2).unflatten(2, (GRID, GRID)), 2, 1).flatten(2)
    high, low = smooth.max(2), smooth.min(2)
    places = torch.cat([high.indices, low.indices], 1)
    places = torch.cat([torch.full_like(high.indices, GRID**2), places + places // (GRID - 1)], 1)
    summary, patches = torch.cat([stacked[:, 0], high.values, low.values], 1), [tokens[at][:, 1:] for at in MATCHED]
    return Seen(*(one.unflatten(0, views.shape[:2]) for one in (summary, places, torch.cat(patches, 2))))


class Patches(Stager):
    """Words are typical patches of the training pictures. A picture is described by its best match with each."""

    centre: Tensor
    whitening: Tensor
    words: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, classes: int, dino: Dino | None = None) -> None:
        super().__init__()
        self.dino, self.head = dino or Dino(12), torch.nn.Linear(SUMMARY + WORDS, classes)
        wide, narrow = len(MATCHED) * WIDTH, len(MATCHED) * KEPT
        shapes = {"centre": (wide,), "whitening": (wide, narrow), "words": (WORDS, narrow)}
        for name, shape in (shapes | dict.fromkeys(("mean", "scale"), (SUMMARY + WORDS,))).items():
            self.register_buffer(name, torch.zeros(shape))

    def learn_words(self, sample: Tensor, seed: int) -> None:
        """From (patches, features) of the training side. Unusual patches are favoured, as lesions are among them."""
        generator, parts = torch.Generator().manual_seed(seed), []
        for block in sample.split(WIDTH, 1):
            variances, axes = torch.linalg.eigh(torch.cov(block.T))
            parts.append(axes[:, -KEPT:] / variances[-KEPT:].clamp(min=1e-4).sqrt())
        centre, whitening = sample.mean(0), torch.block_diag(*parts)
        white = (sample - centre) @ whitening
        chosen = torch.multinomial(white.norm(dim=1) ** 4 + 1e-9, SAMPLE, len(white) < 2 * SAMPLE, generator=generator)
        white = functional.normalize(white[chosen])
        words = white[torch.randperm(SAMPLE, generator=generator)[:WORDS]]
        for _ in range(2):
            nearest = torch.cat([(some @ words.T).argmax(1) for some in white.split(4096)])
            words = functional.normalize((0.1 * words).index_add(0, nearest, white))
        self.load_state_dict({"centre": centre, "whitening": whitening, "words": words}, strict=False)

    def matches(self, patches: Tensor) -> Tensor:
        """Of each patch with each word."""
        return functional.normalize((patches - self.centre) @ self.whitening, dim=-1) @ self.words.T

    def take(self, ridge: Ridge) -> None:
        state = {"mean": ridge.mean, "scale": ridge.scale, "head.weight": ridge.weights.T, "head.bias": ridge.bias}
        self.load_state_dict({name: torch.from_numpy(one) for name, one in state.items()}, strict=False)

    @torch.no_grad()
    def read(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Its saliency is exact: what each patch adds to the lead of the winning class."""
        seen = look(self.dino, pixels)
        best = self.matches(seen.patches).max(2)
        scaled = (torch.cat([seen.summary, best.values], 2) - self.mean) * self.scale
        logits = self.head(scaled.mean(1))
        added = scaled * (self.head.weight[logits.argmax(1)] - self.head.weight.mean(0))[:, None]
        places = torch.cat([seen.places, best.indices], 2)
        sums = added.new_zeros(len(pixels), 2, GRID**2 + 1).scatter_add(2, places, added)
        own, mirrored = sums[..., :-1].unflatten(2, (GRID, GRID)).unbind(1)
        return logits, seen.summary.mean(1), own + mirrored.flip(2)
