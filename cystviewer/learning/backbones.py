"""Pretrained feature extractors."""

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval


class ConvNorm(nn.Sequential):
    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1, relu: bool = True
    ) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True) if relu else nn.Identity(),
        )


class _Pointwise(nn.Module):
    """A 1×1 convolution as a matrix product, which on small channels-last maps has far less overhead."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(conv.weight.flatten(1).T.contiguous()), conv.bias

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(x.permute(0, 2, 3, 1), self.weight.T, self.bias).permute(0, 3, 1, 2)


def fold_batch_norms(network: nn.Module) -> None:
    """Merge each `ConvNorm`'s norm into its convolution, for inference only."""
    for block in network.eval().modules():
        if isinstance(block, ConvNorm):
            conv, norm, _ = block
            assert isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
            conv = fuse_conv_bn_eval(conv, norm)
            block[0] = _Pointwise(conv) if conv.kernel_size == conv.stride == (1, 1) else conv
            del block[1]


class _Bottleneck(nn.Sequential):
    """A kernel of 0 leaves that depthwise convolution out."""

    def __init__(self, inputs: int, outputs: int, first: int, wide: int, second: int, stride: int = 1) -> None:
        super().__init__(
            *([ConvNorm(inputs, inputs, first, groups=inputs, relu=False)] if first else []),
            ConvNorm(inputs, wide),
            *([ConvNorm(wide, wide, second, stride, groups=wide)] if second else []),
            ConvNorm(wide, outputs, relu=False),
        )
        self.residual = stride == 1

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x) if self.residual else super().forward(x)


class MobileNetV4Small(nn.Module):
    """MobileNetV4-Conv-S (Qin et al. 2024), giving features at strides 8, 16 and 32.

    It has no global pooling, so a feature does not depend on how an image is tiled. It is spelled out here
    because importing timm takes longer than scanning a hundred fields.
    """

    DOWNLOAD = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
    WIDTHS = (64, 96, 128)

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.stem = ConvNorm(channels, 32, 3, 2)
        self.stages = nn.ModuleList(
            [
                nn.Sequential(ConvNorm(32, 32, 3, 2), ConvNorm(32, 32), ConvNorm(32, 96, 3, 2), ConvNorm(96, 64)),
                nn.Sequential(
                    _Bottleneck(64, 96, 5, 192, 5, stride=2),
                    *(_Bottleneck(96, 96, 0, 192, 3) for _ in range(4)),
                    _Bottleneck(96, 96, 3, 384, 0),
                ),
                nn.Sequential(
                    _Bottleneck(96, 128, 3, 576, 3, stride=2),
                    _Bottleneck(128, 128, 5, 512, 5),
                    _Bottleneck(128, 128, 0, 512, 5),
                    _Bottleneck(128, 128, 0, 384, 5),
                    *(_Bottleneck(128, 128, 0, 512, 3) for _ in range(2)),
                ),
            ]
        )

    def forward(self, x: torch.Tensor) -> list[torch.Tensor]:
        x = self.stem(x)
        return [x := stage(x) for stage in self.stages]

    def load_timm_weights(self, weights: dict[str, torch.Tensor]) -> None:
        """Take timm's weights. The RGB filters are summed and shared among this network's channels."""
        names = [("conv_stem", "bn1")]
        names += [(f"blocks.{s}.{b}.conv", f"blocks.{s}.{b}.bn1") for s in (0, 1) for b in (0, 1)]
        parts = ("dw_start", "pw_exp", "dw_mid", "pw_proj")
        inner = [f"blocks.{s}.{b}.{part}" for s in (2, 3) for b in range(6) for part in parts]
        names += [(f"{name}.conv", f"{name}.bn") for name in inner if f"{name}.conv.weight" in weights]
        channels = self.stem.get_parameter("0.weight").shape[1]
        stem = weights["conv_stem.weight"].sum(1, keepdim=True).repeat(1, channels, 1, 1) / channels
        weights = weights | {"conv_stem.weight": stem}
        blocks = [block for block in self.modules() if isinstance(block, ConvNorm)]
        for block, sources in zip(blocks, names, strict=True):
            for layer, source in zip(block, sources, strict=False):
                layer.load_state_dict({key: weights[f"{source}.{key}"] for key in layer.state_dict()})
