"""DINOv2-small (Oquab et al., 2023), cut to its first blocks. It spares each run the import of transformers."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cystviewer.learning.weights import pretrained_weights
from cystviewer.models import Context, DataSource

DOWNLOAD = "facebook/dinov2-small"
CREDIT = DataSource(name="DINOv2-small", credit="Oquab et al., Meta, 2023", terms="Apache 2.0")
WIDTH, HEADS, PATCH, GRID = 384, 6, 14, 16
MEAN, SD = 0.449, 0.226
"""Of ImageNet, in grey from 0 to 1."""


class _Linear(nn.Linear):
    """On a CPU it infers through oneDNN, which on AMD's processors is twice as fast as torch's default, MKL."""

    def forward(self, tokens: Tensor) -> Tensor:
        plain = tokens.is_cpu and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
        if plain and torch.backends.mkldnn.is_available():
            return super().forward(tokens.to_mkldnn()).to_dense()
        return super().forward(tokens)


class _Block(nn.Module):
    def __init__(self, skipped: float) -> None:
        """While training, each half leaves out that share of the batch (stochastic depth)."""
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH, 1e-6) for _ in range(2))
        self.scales = nn.ParameterList(torch.ones(WIDTH) for _ in range(2))
        self.qkv, self.out = _Linear(WIDTH, 3 * WIDTH), _Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(_Linear(WIDTH, 4 * WIDTH), nn.GELU(), _Linear(4 * WIDTH, WIDTH))
        self._skipped = skipped

    def _attend(self, tokens: Tensor) -> Tensor:
        query, key, value = self.qkv(tokens).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        return self.out(functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))

    def forward(self, tokens: Tensor) -> Tensor:
        halves: list[Callable[[Tensor], Tensor]] = [self._attend, self.mlp]
        for norm, half, scale in zip(self.norms, halves, self.scales, strict=True):
            count = len(tokens) - (int(len(tokens) * self._skipped + torch.rand(())) if self.training else 0)
            if 0 < count < len(tokens):
                kept = torch.randperm(len(tokens))[:count].to(tokens.device)
                tokens = tokens.index_add(0, kept, half(norm(tokens[kept])) * scale, alpha=len(tokens) / count)
            else:
                tokens = tokens + half(norm(tokens)) * scale
        return tokens


class Dino(nn.Module):
    def __init__(self, depth: int, frozen: int = 0) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.places = nn.Parameter(torch.zeros(1, WIDTH, GRID, GRID))
        self.summary = nn.Parameter(torch.zeros(WIDTH))
        self.blocks = nn.ModuleList(_Block(0.2 * at / depth * (at >= frozen)) for at in range(depth))
        for parameter in (
            (*self.patches.parameters(), self.places, self.summary, *self.blocks[:frozen].parameters())
            if frozen
            else ()
        ):
            parameter.requires_grad = False

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """Normalised RGB, with sides that 14 divides, to each block's (batch, 1 + patches, 384) tokens."""
        patches = self.patches(pixels)
        patches = patches + functional.interpolate(self.places, patches.shape[2:], mode="bicubic")
        found = [torch.cat([self.summary.expand(len(pixels), 1, -1), patches.flatten(2).transpose(1, 2)], 1)]
        for block in self.blocks:
            found.append(block(found[-1]))
        return found[1:]

    def load_pretrained(self, context: Context) -> None:
        published = pretrained_weights(DOWNLOAD, context)
        places = published["embeddings.position_embeddings"][0]
        grid = places[1:].T.reshape(1, WIDTH, 37, 37)
        state = {
            "places": functional.interpolate(grid, GRID, mode="bicubic"),
            "summary": published["embeddings.cls_token"][0, 0] + places[0],
        }
        names = {
            "norms.0": "norm1",
            "norms.1": "norm2",
            "out": "attention.output.dense",
            "mlp.0": "mlp.fc1",
            "mlp.2": "mlp.fc2",
        }
        for kind in ("weight", "bias"):
            state[f"patches.{kind}"] = published[f"embeddings.patch_embeddings.projection.{kind}"]
            for at in range(len(self.blocks)):
                ours, theirs = f"blocks.{at}", f"encoder.layer.{at}"
                state |= {
                    f"{ours}.{name}.{kind}": published[f"{theirs}.{other}.{kind}"] for name, other in names.items()
                }
                state |= {
                    f"{ours}.scales.{half}": published[f"{theirs}.layer_scale{half + 1}.lambda1"] for half in (0, 1)
                }
                parts = [published[f"{theirs}.attention.attention.{part}.{kind}"] for part in ("query", "key", "value")]
                state[f"{ours}.qkv.{kind}"] = torch.cat(parts)
        self.load_state_dict(state)
