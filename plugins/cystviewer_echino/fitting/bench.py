"""What all the ways of fitting take, give and share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor, no_grad

from cystviewer.learning.gpu import batch_size, to_host
from cystviewer.models import Context
from cystviewer_echino.data import Cases
from cystviewer_echino.networks import Stager, Trunk, as_batch
from cystviewer_echino.settings import VIT_DFG, LearningSettings

Curves = dict[str, list[list[float]]]
"""By name: the x values and the y values."""


class Method(NamedTuple):
    name: str
    backbones: tuple[str, ...] = ()
    classifier: str = ""
    selects: bool = True
    """Off for a backbone on its own, which the second paper gives all its features."""

    @property
    def title(self) -> str:
        family = "ViT-DFG" if self.selects else self.backbones[0].partition(".")[0]
        return f"{family}, {'MLP' if self.classifier == 'mlp' else '1-NN'}" if self.name == VIT_DFG else self.name


class Split(NamedTuple):
    name: str
    training: np.ndarray
    watched: np.ndarray
    """For the learning curves alone."""
    test: np.ndarray


class Fitted(NamedTuple):
    stager: Stager
    shape: dict[str, Any]
    """What `stager.built` needs besides the classes."""
    logits: np.ndarray
    """Of the test cases."""
    gists: Callable[[], np.ndarray]
    """Of all cases."""
    curves: Curves


@dataclass(frozen=True)
class Bench:
    """One data set, with the folder for its checkpoints."""

    cases: Cases
    settings: LearningSettings
    folder: Path

    def file(self, name: str) -> Path:
        return self.folder / f"{self.cases.digest}-{name}"

    def checkpoint(self, name: str, split: Split) -> Path:
        return self.file(f"{name}-{split.name}.safetensors")

    def trunk(self, name: str, context: Context) -> Trunk:
        return Trunk(name, self.settings.side, context if self.settings.pretrained else None).to(context.device)

    def batches(self, which: np.ndarray, context: Context, on_cpu: int = 16) -> Iterator[tuple[np.ndarray, Tensor]]:
        for at in range(0, len(which), size := batch_size(context, on_cpu, 64)):
            context.progress(at / len(which))
            yield (some := which[at : at + size]), as_batch(self.cases.pictures[some], context.device)

    def apply(self, network: Callable[[Tensor], Tensor], which: np.ndarray, context: Context) -> np.ndarray:
        """In 32 bits, as a trained stager runs. Some backbones overflow in 16."""
        with no_grad():
            found = [to_host(network(pixels)) for _, pixels in self.batches(which, context)]
        return np.concatenate(found) if found else np.zeros((0, len(self.cases.classes)))
