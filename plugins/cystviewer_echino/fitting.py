"""Fitting each kind of stager on some of the cases."""

import itertools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cystviewer.core.errors import blaming
from cystviewer.formats.atomic import write_atomically
from cystviewer.learning.dino import GRID, WIDTH, Dino
from cystviewer.learning.loop import Schedule, fit
from cystviewer.learning.smote import smote
from cystviewer.models import Context
from cystviewer_echino import inca, patches
from cystviewer_echino.augmentation import augmented
from cystviewer_echino.data import Cases
from cystviewer_echino.networks import (
    FINE_TUNING,
    RECIPES,
    Network,
    Recipe,
    Selected,
    Stager,
    Trunk,
    as_batch,
    dense_head,
)
from cystviewer_echino.ridge import Ridge
from cystviewer_echino.settings import PATCHES, VIT_DFG, LearningSettings

Curves = dict[str, list[list[float]]]
"""By name: the x values and the y values."""
MLP_RATE, MLP_BATCH, MLP_EPOCHS = 1e-4, 32, 40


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


@dataclass
class Fitter:
    """For one data set. What does not depend on the split is computed once."""

    cases: Cases
    settings: LearningSettings
    folder: Path
    _trunks: dict[tuple[str, str], tuple[Trunk, np.ndarray]] = field(default_factory=dict)
    _selections: dict[object, inca.Selection] = field(default_factory=dict)
    _accuracies: list[float] = field(default_factory=list)
    _seen: tuple[Dino, np.ndarray, np.ndarray] | None = None

    def fit(self, method: Method, split: Split, context: Context) -> Fitted:
        torch.manual_seed(self.settings.seed)
        if method.name == PATCHES:
            return self._patches(split, context)
        if method.name == VIT_DFG:
            return self._vit_dfg(method, split, context)
        network, curves = self._network(method.name, RECIPES[method.name], split, context)
        shape = {"method": method.name, "backbones": RECIPES[method.name].trunks, "side": self.settings.side}
        quiet, everyone = context.part(1, 1), np.arange(len(self.cases.truth))
        logits = self._apply(network, split.test, quiet)
        return Fitted(network, shape, logits, lambda: self._apply(network.features, everyone, quiet), curves)

    def _batches(self, which: np.ndarray, context: Context, size: int = 16) -> Iterator[tuple[np.ndarray, Tensor]]:
        size *= 1 if context.device == "cpu" else 4
        for at in range(0, len(which), size):
            context.progress(at / len(which))
            yield (some := which[at : at + size]), as_batch(self.cases.pictures[some], context.device)

    @torch.no_grad()
    def _apply(self, network: Callable[[Tensor], Tensor], which: np.ndarray, context: Context) -> np.ndarray:
        found = [network(pixels).cpu().numpy() for _, pixels in self._batches(which, context)]
        return np.concatenate(found) if found else np.zeros((0, len(self.cases.classes)))

    def prepare(self, method: Method, context: Context) -> None:
        """The frozen features, which take most of the time."""
        if method.name == PATCHES and not self._seen:
            self._seen = (dino := patches.pretrained_dino(context)), *self._look(dino, context)
        for at, name in enumerate(method.backbones if not self.settings.fine_tune else ()):
            part = context.part(at / len(method.backbones), (at + 1) / len(method.backbones))
            self._features(name, Split("", *[np.zeros(0, int)] * 3), part)

    def _look(self, dino: Dino, context: Context) -> tuple[np.ndarray, np.ndarray]:
        """On disk, as the patches take 0.8 MB a picture. A summary is written last, so a stopped run goes on."""
        count, stores = len(self.cases.truth), []
        shapes = {"summaries": (patches.SUMMARY,), "patches": (2, GRID**2, len(patches.MATCHED) * WIDTH)}
        for name, shape in shapes.items():
            with blaming(path := self.folder / f"{self.cases.digest[:16]}-{name}.npy", "cannot be written"):
                mode = "r+" if path.exists() else "w+"
                stores.append(np.lib.format.open_memmap(path, mode, np.float16, (count, *shape)))
        summaries, tokens = stores
        for some, pixels in self._batches(np.flatnonzero(summaries[:, -8:].any(axis=1) == 0), context, 2):
            seen = patches.look(dino, pixels)
            tokens[some], summaries[some] = seen.patches.cpu().numpy(), seen.summary.mean(1).cpu().numpy()
        return summaries.astype(np.float32), tokens

    def _patches(self, split: Split, context: Context) -> Fitted:
        self.prepare(Method(PATCHES), context)
        assert self._seen
        (dino, summaries, tokens), cases, known = self._seen, self.cases, split.training
        stager, rng = patches.Patches(len(cases.classes), dino), np.random.default_rng(self.settings.seed)
        drawn = np.sort(rng.permutation(len(known) * GRID**2)[: 3 * patches.SAMPLE])
        stager.learn_words(
            torch.from_numpy(tokens[known[drawn // GRID**2], 0, drawn % GRID**2]).float(), self.settings.seed
        )
        stager.to(context.device)
        matches = np.zeros((len(tokens), patches.WORDS), np.float32)
        for at in range(len(tokens)):
            context.progress(at / len(tokens))
            own = torch.from_numpy(np.array(tokens[at])).to(context.device).float()
            matches[at] = stager.matches(own).amax(1).mean(0).cpu().numpy()
        ridge = Ridge.fit(
            [summaries[known], matches[known]], cases.truth[known], len(cases.classes), cases.groups[known]
        )
        stager.take(ridge)
        logits = ridge.logits(np.hstack([summaries[split.test], matches[split.test]]))
        if len(split.test):
            self._accuracies.append(float(np.mean(logits.argmax(axis=1) == cases.truth[split.test])))
            context.on_curve("Accuracy in each fold", self._accuracies)
        return Fitted(stager, {"method": PATCHES}, logits, lambda: summaries, {})

    def _trunk(self, name: str, context: Context) -> Trunk:
        return Trunk(name, self.settings.side, context if self.settings.pretrained else None).to(context.device)

    @cached_property
    def _thumbnails(self) -> np.ndarray:
        count, side, _ = self.cases.pictures.shape
        return self.cases.pictures.reshape(count, side // 7, 7, side // 7, 7).mean(axis=(2, 4)).reshape(count, -1)

    def _network(self, name: str, recipe: Recipe, split: Split, context: Context) -> tuple[Network, Curves]:
        cases, settings, known = self.cases, self.settings, split.training
        trunks = [self._trunk(one, context) for one in recipe.trunks]
        head = dense_head(sum(one.width for one in trunks), len(cases.classes), recipe.dropouts)
        network, blends = (
            Network(trunks, head, recipe.frozen),
            smote(self._thumbnails[known], cases.truth[known], settings.seed),
        )
        own = cases.pictures[known]

        def inputs(which: np.ndarray, rng: np.random.Generator) -> Tensor:
            return as_batch(
                np.array([augmented(one, cases.modality, rng) for one in blends.of(own, which)]), context.device
            )

        plan = settings.learning_rate or recipe.learning_rate, recipe.batch_size, settings.epochs or recipe.epochs
        curves = self._train(
            network.to(context.device),
            inputs,
            cases.truth[known][blends.first],
            lambda: self._apply(network, split.watched, Context(stop=context.stop, wanted_device=context.device)),
            plan,
            (name, split),
            context,
        )
        return network, curves

    def _train(
        self,
        network: nn.Module,
        inputs: Callable[[np.ndarray, np.random.Generator], Tensor],
        truth: np.ndarray,
        watch: Callable[[], np.ndarray],
        plan: tuple[float, int, float],
        run: tuple[str, Split],
        context: Context,
    ) -> Curves:
        """On the host's loop, with the loss and accuracy of both sides after each epoch."""
        (rate, size, epochs), (name, split), seed = plan, run, self.settings.seed
        size, path = min(size, len(truth)), self._checkpoint(name, split)
        each = len(truth) // size
        steps, record, recent = max(1, math.ceil(epochs * each)), path.with_suffix(".curves"), []
        with blaming(record, "cannot be read"):
            points: dict[str, dict[str, float]] = json.loads(record.read_bytes()) if record.exists() else {}

        def loss_at(step: int) -> Tensor:
            which = np.random.default_rng([seed, step // each]).permutation(len(truth))[step % each * size :][:size]
            logits = network(inputs(which, np.random.default_rng([seed, step, 1])))
            recent.append(_judged(logits.detach().cpu().numpy(), truth[which]))
            return functional.cross_entropy(logits, torch.from_numpy(truth[which]).to(logits.device))

        def progress(done: float) -> None:
            if (step := round(done * steps)) % each == 0 or step == steps:
                sides = {"training": np.mean(recent, axis=0).tolist()}
                if len(split.watched):
                    network.eval()
                    sides["validation"] = _judged(watch(), self.cases.truth[split.watched])
                    network.train()
                for side, pair in sides.items():
                    for figure, value in zip(("Loss", "Accuracy"), pair, strict=True):
                        points.setdefault(f"{figure}: {side}", {})[str(step / each)] = value
                write_atomically(record, json.dumps(points).encode(), durable=False)
                recent.clear()
            context.progress(done)

        fit(
            network,
            loss_at,
            Schedule(steps, rate, seed),
            path,
            f"{self.settings!r} {self.cases.digest}",
            progress,
            watch=context.loss,
        )
        return {name: [list(map(float, line)), list(line.values())] for name, line in points.items()}

    def forget(self, split: Split, methods: Sequence[Method]) -> None:
        """Once its results are recorded. Fine-tuned networks are too large to keep for each fold."""
        self._trunks = {key: one for key, one in self._trunks.items() if not key[1]}
        names = {name for one in methods for name in (one.name, f"mlp {one.title}", *one.backbones)}
        for name, suffix in itertools.product(names, (".safetensors", ".curves")):
            self._checkpoint(name, split).with_suffix(suffix).unlink(missing_ok=True)

    def _checkpoint(self, name: str, split: Split) -> Path:
        return self.folder / f"{self.cases.digest[:16]}-{name}-{split.name}.safetensors"

    def _features(self, name: str, split: Split, context: Context) -> tuple[Trunk, np.ndarray]:
        if (key := (name, split.name * self.settings.fine_tune)) not in self._trunks:
            if self.settings.fine_tune:
                network, _ = self._network(name, FINE_TUNING._replace(trunks=(name,)), split, context.part(0, 0.9))
            trunk: Any = network.trunks[0] if self.settings.fine_tune else self._trunk(name, context)
            part = context.part(0.9 * self.settings.fine_tune, 1)
            self._trunks[key] = trunk, self._apply(trunk.eval(), np.arange(len(self.cases.truth)), part)
        return self._trunks[key]

    def _vit_dfg(self, method: Method, split: Split, context: Context) -> Fitted:
        cases, known, count, share = self.cases, split.training, len(method.backbones), 0.9 * self.settings.fine_tune
        pairs = [
            self._features(name, split, context.part(share * at / count, share * (at + 1) / count))
            for at, name in enumerate(method.backbones)
        ]
        features, truth, curves = np.hstack([one for _, one in pairs]), cases.truth[known], Curves()
        mean, sd = features[known].mean(axis=0), features[known].std(axis=0) + 1e-6
        scaled, chosen = (features[known] - mean) / sd, np.arange(features.shape[1])
        if method.selects:
            if (key := (method.backbones, split.name)) not in self._selections:
                progress = context.part(share, share).progress
                self._selections[key] = inca.select(scaled, truth, cases.groups[known], self.settings.seed, progress)
            chosen, counts, accuracies = self._selections[key]
            curves["INCA: accuracy"] = [counts.tolist(), accuracies.tolist()]
        neighbours = 0 if method.classifier == "mlp" else len(known)
        head, own = Selected(len(chosen), len(cases.classes), neighbours), scaled[:, chosen]
        state = {
            "chosen": chosen,
            "mean": mean[chosen],
            "sd": sd[chosen],
            "cases": own[:neighbours],
            "truth": truth[:neighbours],
        }
        head.load_state_dict({name: torch.from_numpy(one) for name, one in state.items()}, strict=False)

        @torch.no_grad()
        def logits(which: np.ndarray) -> np.ndarray:
            return head(torch.from_numpy(features[which])).numpy()

        if head.mlp:
            curves |= self._train(
                head.mlp,
                lambda which, _: torch.from_numpy(own[which]),
                truth,
                lambda: logits(split.watched),
                (MLP_RATE, MLP_BATCH, MLP_EPOCHS),
                (f"mlp {method.title}", split),
                context.part(share, 1),
            )
        shape = {"method": VIT_DFG, "backbones": method.backbones, "side": self.settings.side}
        shape |= {"count": len(chosen), "neighbours": neighbours}
        return Fitted(Network([one for one, _ in pairs], head), shape, logits(split.test), lambda: features, curves)


def _judged(logits: np.ndarray, truth: np.ndarray) -> list[float]:
    """The loss and the accuracy."""
    loss = functional.cross_entropy(torch.from_numpy(logits), torch.from_numpy(truth))
    return [float(loss), float(np.mean(logits.argmax(axis=1) == truth))]
