"""Fitting ViT-DFG: the backbones' features, INCA's choice among them, and 1-NN or an MLP."""

import numpy as np
import torch

from cystviewer.models import Context
from cystviewer_echino import inca
from cystviewer_echino.fitting.bench import Bench, Curves, Fitted, Method, Split
from cystviewer_echino.fitting.epochs import Lesson, fitted_network, teach
from cystviewer_echino.networks import FINE_TUNING, Network, Recipe, Selected, Trunk
from cystviewer_echino.settings import VIT_DFG

MLP = Recipe((), learning_rate=1e-4, batch_size=32, epochs=40)


class DfgFitter:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._frozen: dict[str, tuple[Trunk, np.ndarray]] = {}
        self._tuned: dict[tuple[str, str], tuple[Trunk, np.ndarray]] = {}
        self._selections: dict[object, inca.Selection] = {}

    def frozen(self, name: str, context: Context) -> tuple[Trunk, np.ndarray]:
        if name not in self._frozen:
            self._frozen[name] = self._with_features(self._bench.trunk(name, context), context)
        return self._frozen[name]

    def _fine_tuned(self, name: str, split: Split, context: Context) -> tuple[Trunk, np.ndarray]:
        if (name, split.name) not in self._tuned:
            recipe = FINE_TUNING._replace(trunks=(name,))
            trunk = fitted_network(self._bench, name, recipe, split, context.part(0, 0.9))[0].trunks[0]
            assert isinstance(trunk, Trunk)
            self._tuned[name, split.name] = self._with_features(trunk, context.part(0.9, 1))
        return self._tuned[name, split.name]

    def _with_features(self, trunk: Trunk, context: Context) -> tuple[Trunk, np.ndarray]:
        return trunk, self._bench.apply(trunk.eval(), np.arange(len(self._bench.cases.truth)), context)

    def forget_fine_tuned(self) -> None:
        self._tuned.clear()

    def fit(self, method: Method, split: Split, context: Context) -> Fitted:
        cases, settings, known, count = self._bench.cases, self._bench.settings, split.training, len(method.backbones)
        share, pairs = 0.9 * settings.fine_tune, []
        for at, name in enumerate(method.backbones):
            part = context.part(share * at / count, share * (at + 1) / count)
            pairs.append(self._fine_tuned(name, split, part) if settings.fine_tune else self.frozen(name, part))
        features, truth, curves = np.hstack([one for _, one in pairs]), cases.truth[known], Curves()
        mean, sd = features[known].mean(axis=0), features[known].std(axis=0) + 1e-6
        scaled, chosen = (features[known] - mean) / sd, np.arange(features.shape[1])
        if method.selects:
            if (key := (method.backbones, split.name)) not in self._selections:
                progress = context.part(share, share).progress
                self._selections[key] = inca.select(scaled, truth, cases.groups[known], settings.seed, progress)
            chosen, counts, accuracies = self._selections[key]
            curves["INCA: accuracy"] = [counts.tolist(), accuracies.tolist()]
        neighbours = 0 if method.classifier == "mlp" else len(known)
        head, own = Selected(len(chosen), len(cases.classes), neighbours), scaled[:, chosen]
        state = {"chosen": chosen, "mean": mean[chosen], "sd": sd[chosen]}
        state |= {"cases": own[:neighbours], "truth": truth[:neighbours]}
        head.load_state_dict({name: torch.from_numpy(one) for name, one in state.items()}, strict=False)

        @torch.no_grad()
        def logits(which: np.ndarray) -> np.ndarray:
            return head(torch.from_numpy(features[which])).numpy()

        if head.mlp:
            lesson = Lesson(lambda which, _: torch.from_numpy(own[which]), truth, lambda: logits(split.watched))
            curves |= teach(self._bench, head.mlp, lesson, MLP, f"mlp {method.title}", split, context.part(share, 1))
        shape = {"method": VIT_DFG, "backbones": method.backbones, "side": settings.side}
        shape |= {"count": len(chosen), "neighbours": neighbours}
        return Fitted(Network([one for one, _ in pairs], head), shape, logits(split.test), lambda: features, curves)
