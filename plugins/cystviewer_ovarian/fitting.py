"""Fitting one network on the host's loop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from cystviewer.learning.loop import Schedule, fit
from cystviewer.learning.weights import inherit, load_weights
from cystviewer.models import Context
from cystviewer_ovarian.batches import Case, batch, identity, loss
from cystviewer_ovarian.networks import FromScratch, Plain, Pretrained
from cystviewer_ovarian.settings import SHIPPED

SIDES = {"pretrained": (168, 224)}
"""For most of the training, and for its end and for use. Small pictures are quick, and the last ones sharpen it."""
OTHER_SIDES = (128, 128)
SMALL_SHARE = 0.8


@dataclass(frozen=True)
class Plan:
    architecture: str
    learning_rate: float
    batch_size: int
    epochs: float
    seed: int
    gtf: bool = True

    @property
    def sides(self) -> tuple[int, int]:
        return SIDES.get(self.architecture, OTHER_SIDES)

    def steps(self, cases: int) -> int:
        return max(1, math.ceil(self.epochs * cases / self.batch_size))


class Start(NamedTuple):
    """A trained network to go on from."""

    weights: Path | None
    """None for the shipped ones, which each machine has in its own place."""
    classes: Sequence[str]

    def load_into(self, network: Any, architecture: str, classes: Sequence[str]) -> None:
        """A type that it knows keeps what it has learned, and a new one starts from nothing."""
        load_weights(earlier := build(architecture, len(self.classes)), self.weights or SHIPPED / "network.safetensors")
        inherit(network, earlier.state_dict(), "pdc.out.", classes, self.classes)


def build(architecture: str, classes: int, context: Context | None = None) -> nn.Module:
    """With a context, what is pretrained gets its published weights."""
    if architecture == "pretrained":
        network = Pretrained(classes)
        if context:
            network.dino.load_pretrained(context)
        return network
    if architecture in ("scratch", "unet"):
        return FromScratch(classes) if architecture == "scratch" else FromScratch(0, Plain)
    from cystviewer_ovarian.peers import Peer

    return Peer(architecture, context)


def fitted(
    plan: Plan,
    cases: Sequence[Case],
    classes: Sequence[str],
    checkpoint: Path,
    context: Context,
    start: Start | None = None,
) -> tuple[nn.Module, list[float]]:
    """The network, and each step's loss."""
    torch.manual_seed(plan.seed)
    device, steps = context.device, plan.steps(len(cases))
    network: Any = build(plan.architecture, len(classes), None if start else context)
    if start:
        start.load_into(network, plan.architecture, classes)
    network.to(device)

    def batch_at(step: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        return batch(
            cases, classes, step, plan.batch_size, plan.sides[bool(start) or step >= SMALL_SHARE * steps], plan.seed
        )

    def loss_of(found: tuple[torch.Tensor, ...]) -> torch.Tensor:
        pixels, masks, numbers = (one.to(device) for one in found)
        return loss(network(pixels if plan.gtf else pixels[:, [0, 0]]), masks, numbers)

    shares, name = getattr(network, "rate_share", lambda name: 1), f"{plan} {list(classes)} {identity(cases)}"
    schedule = Schedule(steps, plan.learning_rate, plan.seed)
    return network, fit(network, batch_at, loss_of, schedule, checkpoint, name, context.progress, shares, context.loss)
