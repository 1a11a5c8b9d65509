"""One door to the ways of fitting."""

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch

from cystviewer.models import Context
from cystviewer_echino.fitting.bench import Bench, Fitted, Method, Split
from cystviewer_echino.fitting.dfg import DfgFitter
from cystviewer_echino.fitting.epochs import fitted_network
from cystviewer_echino.fitting.words import WordFitter
from cystviewer_echino.networks import RECIPES
from cystviewer_echino.settings import PATCHES, VIT_DFG


class Fitter(Bench):
    """What does not depend on the split is computed once."""

    @cached_property
    def _words(self) -> WordFitter:
        return WordFitter(Bench(self.cases, self.settings, self.folder))

    @cached_property
    def _dfg(self) -> DfgFitter:
        return DfgFitter(Bench(self.cases, self.settings, self.folder))

    def prepare(self, method: Method, context: Context) -> None:
        """The frozen features, which take most of the time."""
        if method.name == PATCHES:
            self._words.look(context)
        for at, name in enumerate(() if self.settings.fine_tune else method.backbones):
            self._dfg.frozen(name, context.part(at / len(method.backbones), (at + 1) / len(method.backbones)))

    def fit(self, method: Method, split: Split, context: Context) -> Fitted:
        torch.manual_seed(self.settings.seed)
        if method.name == PATCHES:
            return self._words.fit(split, context)
        if method.name == VIT_DFG:
            return self._dfg.fit(method, split, context)
        network, curves = fitted_network(self, method.name, RECIPES[method.name], split, context)
        shape = {"method": method.name, "backbones": RECIPES[method.name].trunks, "side": self.settings.side}
        quiet, everyone = context.part(1, 1), np.arange(len(self.cases.truth))
        logits = self.apply(network, split.test, quiet)
        return Fitted(network, shape, logits, lambda: self.apply(network.features, everyone, quiet), curves)

    def forget(self, split: Split, methods: Sequence[Method]) -> None:
        """Once its results are recorded. Fine-tuned networks are too large to keep for each fold."""
        self._dfg.forget_fine_tuned()
        names = {name for one in methods for name in (one.name, f"mlp {one.title}", *one.backbones)}
        for name, suffix in itertools.product(names, (".safetensors", ".curves")):
            self.checkpoint(name, split).with_suffix(suffix).unlink(missing_ok=True)
