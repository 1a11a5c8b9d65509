"""The one training loop."""

import copy
import json
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load, save
from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from cystviewer.core import Cancelled, OtherRun
from cystviewer.core.ahead import ahead
from cystviewer.core.errors import blaming
from cystviewer.formats.atomic import write_atomically
from cystviewer.learning.gpu import spare_threads, training_precision
from cystviewer.models import Plot

B = TypeVar("B")
CHECKPOINT_SECONDS = 120


@dataclass(frozen=True)
class Schedule:
    """AdamW, with a short warm-up and a cosine decay."""

    steps: int
    learning_rate: float
    seed: int
    weight_decay: float = 0.02

    def rate(self, step: int) -> float:
        warm_up = min(1, (step + 1) / min(150, self.steps / 10))
        return self.learning_rate * warm_up * (0.01 + 0.495 * (1 + math.cos(math.pi * step / self.steps)))


def fit(
    network: nn.Module,
    batch_at: Callable[[int], B],
    loss_of: Callable[[B], torch.Tensor],
    schedule: Schedule,
    checkpoint: Path,
    identity: str,
    progress: Callable[[float], None],
    rate_share: Callable[[str], float] = lambda name: 1,
    watch: Callable[[Sequence[float]], None] = lambda losses: None,
) -> list[float]:
    """Train in place, ending with a running average of the weights, and return each step's loss.

    `batch_at(step)` must depend on the step alone; then a stopped run resumes from `checkpoint` to the result
    of an unbroken one. Beside a GPU it runs ahead on other threads, so only `loss_of` may use torch's random numbers.
    `identity` names the data, so that another run's checkpoint is not taken up.
    `rate_share` gives each named parameter its share of the learning rate, and `watch` gets the losses so far.
    """
    groups, device = defaultdict(list), str(next(network.parameters()).device)
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            groups[schedule.weight_decay * (parameter.ndim > 1), rate_share(name)].append(parameter)
    optimiser = torch.optim.AdamW(
        [{"params": some, "weight_decay": decay, "share": share} for (decay, share), some in groups.items()],
        foreach=device == "cpu",
        fused=device.startswith("cuda"),
    )
    average = copy.deepcopy(network)
    both = nn.ModuleDict({"network": network, "average": average})
    identity = f"{identity} {schedule}"
    losses = _resume(checkpoint, identity, both, optimiser) if checkpoint.exists() else []
    network.train()
    steps, stored = range(len(losses), schedule.steps), time.monotonic()
    for step, batch in zip(steps, ahead(batch_at, steps, spare_threads(device, len(steps))), strict=True):
        torch.manual_seed(schedule.seed * 1_000_003 + step)
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate(step) * group["share"]
        with training_precision(device):
            loss = loss_of(batch)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step()
        losses.append(loss.item())
        if step % 4 == 0:
            _blend(average, network, max(0.01, 40 / (step + 40)))
        if time.monotonic() > stored + CHECKPOINT_SECONDS or len(losses) == schedule.steps:
            _store(checkpoint, identity, both, optimiser, losses)
            stored = time.monotonic()
        watch(losses)
        try:
            progress(len(losses) / schedule.steps)
        except Cancelled:
            _store(checkpoint, identity, both, optimiser, losses)
            raise
    network.load_state_dict(average.state_dict())
    network.eval()
    return losses


def _blend(average: nn.Module, network: nn.Module, share: float) -> None:
    old, new = ([one for one in each.state_dict().values() if one.is_floating_point()] for each in (average, network))
    get_ema_multi_avg_fn(1 - share)(old, new, None)


def _store(
    path: Path, identity: str, networks: nn.Module, optimiser: torch.optim.Optimizer, losses: list[float]
) -> None:
    moments = optimiser.state_dict()["state"]
    tensors = networks.state_dict() | {
        f"{index}/{name}": value for index, state in moments.items() for name, value in state.items()
    }
    tensors = {key: value.cpu().contiguous() for key, value in tensors.items()}
    write_atomically(path, save(tensors, {"identity": identity, "losses": json.dumps(losses)}))


def _resume(path: Path, identity: str, networks: nn.Module, optimiser: torch.optim.Optimizer) -> list[float]:
    with blaming(path, "the checkpoint cannot be read"):
        with safe_open(path, "pt") as file:
            notes = file.metadata()
        if notes["identity"] != identity:
            raise OtherRun(path, "is from a run with other data or settings; choose another output folder")
        tensors = load(path.read_bytes())  # Windows could not replace a mapped file
        networks.load_state_dict({key: value for key, value in tensors.items() if "/" not in key})
        moments: dict[int, dict[str, torch.Tensor]] = {}
        for key, value in tensors.items():
            if "/" in key:
                index, name = key.split("/")
                moments.setdefault(int(index), {})[name] = value
        optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        return list(json.loads(notes["losses"]))


def loss_curve(title: str, losses: list[float]) -> Plot:
    parts = np.array_split(np.column_stack([np.arange(len(losses)), losses]), min(50, len(losses)))
    steps, means = np.transpose([part.mean(axis=0) for part in parts]).tolist()
    return Plot("Step", title, {title: (steps, means)})
