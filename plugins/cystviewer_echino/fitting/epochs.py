"""Training a network in epochs, with the loss and accuracy of both sides after each."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cystviewer.learning.gpu import to_host
from cystviewer.learning.loop import Schedule, fit
from cystviewer.learning.resuming import recalled, record
from cystviewer.learning.smote import smote
from cystviewer.models import Context
from cystviewer_echino.augmentation import augmented
from cystviewer_echino.fitting.bench import Bench, Curves, Split
from cystviewer_echino.networks import Network, Recipe, as_batch, dense_head


class Lesson(NamedTuple):
    inputs: Callable[[np.ndarray, np.random.Generator], Tensor]
    """Of those cases, on the CPU."""
    truth: np.ndarray
    watch: Callable[[], np.ndarray]
    """The logits of the split's watched cases."""


def fitted_network(bench: Bench, name: str, recipe: Recipe, split: Split, context: Context) -> tuple[Network, Curves]:
    """As the first paper does, with SMOTE and augmentation."""
    cases, settings = bench.cases, bench.settings
    trunks = [bench.trunk(one, context) for one in recipe.trunks]
    head = dense_head(sum(one.width for one in trunks), len(cases.classes), recipe.dropouts)
    network = Network(trunks, head, recipe.frozen).to(context.device)
    own, truth = cases.pictures[split.training], cases.truth[split.training]
    count, side, _ = own.shape
    thumbnails = own.reshape(count, side // 7, 7, side // 7, 7).mean(axis=(2, 4)).reshape(count, -1)
    blends, quiet = smote(thumbnails, truth, settings.seed), Context(stop=context.stop, wanted_device=context.device)

    def inputs(which: np.ndarray, rng: np.random.Generator) -> Tensor:
        return as_batch(np.array([augmented(one, cases.modality, rng) for one in blends.of(own, which)]), "cpu")

    lesson = Lesson(inputs, truth[blends.first], lambda: bench.apply(network, split.watched, quiet))
    rate, epochs = settings.learning_rate or recipe.learning_rate, settings.epochs or recipe.epochs
    return network, teach(
        bench, network, lesson, recipe._replace(learning_rate=rate, epochs=epochs), name, split, context
    )


def teach(
    bench: Bench, network: nn.Module, lesson: Lesson, recipe: Recipe, name: str, split: Split, context: Context
) -> Curves:
    truth, seed, device = lesson.truth, bench.settings.seed, next(network.parameters()).device
    size, path = min(recipe.batch_size, len(truth)), bench.checkpoint(name, split)
    each = len(truth) // size
    steps, curves, recent = max(1, math.ceil(recipe.epochs * each)), path.with_suffix(".curves"), []
    points: dict[str, dict[str, float]] = recalled(curves, {})

    def batch_at(step: int) -> tuple[Tensor, np.ndarray]:
        which = np.random.default_rng([seed, step // each]).permutation(len(truth))[step % each * size :][:size]
        return lesson.inputs(which, np.random.default_rng([seed, step, 1])), truth[which]

    def loss_of(batch: tuple[Tensor, np.ndarray]) -> Tensor:
        logits = network(batch[0].to(device))
        recent.append(_judged(to_host(logits), batch[1]))
        return functional.cross_entropy(logits, torch.from_numpy(batch[1]).to(device))

    def progress(done: float) -> None:
        if (step := round(done * steps)) % each == 0 or step == steps:
            sides = {"training": np.mean(recent, axis=0).tolist()}
            if len(split.watched):
                network.eval()
                sides["validation"] = _judged(lesson.watch(), bench.cases.truth[split.watched])
                network.train()
            for side, pair in sides.items():
                for figure, value in zip(("Loss", "Accuracy"), pair, strict=True):
                    points.setdefault(f"{figure}: {side}", {})[str(step / each)] = value
            record(curves, points, durable=False)
            recent.clear()
        context.progress(done)

    schedule, identity = Schedule(steps, recipe.learning_rate, seed), f"{bench.settings!r} {bench.cases.digest}"
    fit(network, batch_at, loss_of, schedule, path, identity, progress, watch=context.loss)
    return {name: [list(map(float, line)), list(line.values())] for name, line in points.items()}


def _judged(logits: np.ndarray, truth: np.ndarray) -> list[float]:
    """The loss and the accuracy."""
    loss = functional.cross_entropy(torch.from_numpy(logits), torch.from_numpy(truth))
    return [float(loss), float(np.mean(logits.argmax(axis=1) == truth))]
