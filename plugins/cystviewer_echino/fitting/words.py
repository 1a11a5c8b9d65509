"""Fitting the default stager: its words, and a ridge classifier on their matches."""

import numpy as np
import torch

from cystviewer.core.errors import blaming
from cystviewer.learning.dino import GRID, WIDTH, Dino
from cystviewer.learning.gpu import to_host
from cystviewer.models import Context
from cystviewer_echino import patches
from cystviewer_echino.fitting.bench import Bench, Fitted, Split
from cystviewer_echino.ridge import Ridge
from cystviewer_echino.settings import PATCHES


class WordFitter:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._accuracies = bench, list[float]()
        self._seen: tuple[Dino, np.ndarray, np.ndarray] | None = None

    def look(self, context: Context) -> tuple[Dino, np.ndarray, np.ndarray]:
        """DINOv2, and each picture's summary and patches.

        They are on disk, as the patches take 0.8 MB a picture. A summary is written last, so a stopped run goes on.
        """
        if self._seen:
            return self._seen
        dino, count, stores = patches.pretrained_dino(context), len(self._bench.cases.truth), []
        shapes = {"summaries": (patches.SUMMARY,), "patches": (2, GRID**2, len(patches.MATCHED) * WIDTH)}
        for name, shape in shapes.items():
            with blaming(path := self._bench.file(f"{name}.npy"), "cannot be written"):
                mode = "r+" if path.exists() else "w+"
                stores.append(np.lib.format.open_memmap(path, mode, np.float16, (count, *shape)))
        summaries, tokens = stores
        for some, pixels in self._bench.batches(np.flatnonzero(summaries[:, -8:].any(axis=1) == 0), context, 2):
            seen = patches.look(dino, pixels)
            tokens[some], summaries[some] = seen.patches.half().cpu().numpy(), to_host(seen.summary.mean(1))
        self._seen = dino, summaries.astype(np.float32), tokens
        return self._seen

    def fit(self, split: Split, context: Context) -> Fitted:
        (dino, summaries, tokens), cases, known = self.look(context), self._bench.cases, split.training
        stager, seed = patches.Patches(len(cases.classes), dino), self._bench.settings.seed
        drawn = np.sort(np.random.default_rng(seed).permutation(len(known) * GRID**2)[: 3 * patches.SAMPLE])
        stager.learn_words(torch.from_numpy(tokens[known[drawn // GRID**2], 0, drawn % GRID**2]).float(), seed)
        stager.to(context.device)
        matches = np.zeros((len(tokens), patches.WORDS), np.float32)
        for at in range(len(tokens)):
            context.progress(at / len(tokens))
            own = torch.from_numpy(np.array(tokens[at])).to(context.device).float()
            matches[at] = to_host(stager.matches(own).amax(1).mean(0))
        ridge = Ridge.fit(
            [summaries[known], matches[known]], cases.truth[known], len(cases.classes), cases.groups[known]
        )
        stager.take(ridge)
        logits = ridge.logits(np.hstack([summaries[split.test], matches[split.test]]))
        if len(split.test):
            self._accuracies.append(float(np.mean(logits.argmax(axis=1) == cases.truth[split.test])))
            context.on_curve("Accuracy in each fold", self._accuracies)
        return Fitted(stager, {"method": PATCHES}, logits, lambda: summaries, {})
