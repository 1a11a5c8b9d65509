"""Hydatid cysts: the evidence of an outline, a suggestion from staged ones, and INCA's sweep."""

from pathlib import Path
from typing import Any

import numpy as np

import cystviewer
from benchmarks import inputs
from benchmarks.common import median_seconds, seconds
from benchmarks.feature import Feature, peer
from benchmarks.features.running import ModelRun

EVERY = 10


class Evidence(ModelRun):
    name, title, sizes, unit = "echino", "Stage and evidence of a cyst of 60 mm", (2, 20), "{} CTs"
    model = "echino"

    def practice(self) -> Path:
        return inputs.cysts(1)

    def made(self) -> Path:
        return inputs.cysts(self.size)

    def segments(self, folder: Path) -> list[Any]:
        """Each CT has the same."""
        from cystviewer.study.outlining import Outlining

        review = inputs.review_of(self.fresh(self.practice()))
        return Outlining(review, *review.study.entries.values()).segments()


class Suggestion(Feature):
    """The staged cysts' features come from the study's cache, for which noise stands in here."""

    name, title, sizes, unit = "suggest", "Suggest a new outline's stage", (300, 3000), "{:,} staged cysts"

    def python(self) -> float:
        from cystviewer.models import Context, Lesion, Subject
        from cystviewer_echino import learner, patches, phantoms

        rng, size = np.random.default_rng(0), patches.SUMMARY + learner.THUMBNAIL**2
        stages = [{"stage": cystviewer.Finding(f"CE{at % 2 + 1}")} for at in range(self.size)]
        staged = [Lesion(str(at), "", one, Subject(str(at), ""), "", "CT", "", tuple) for at, one in enumerate(stages)]
        context = Context(lesions=staged.copy, kept=lambda *_: rng.random(size).astype(np.float16))
        fresh = (phantoms.scan([("CE3b", -16, 0, 30)], self.size + seed) for seed in range(3))
        return median_seconds(lambda one: learner.suggest(one[0], one[1][0], context), fresh, 1)


class Inca(Feature):
    name, title, sizes, unit = "inca", "INCA's sweep over 1,001 counts", (242, 2416), "{:,} × 2,048 features"

    def sides(self) -> tuple[np.ndarray, ...]:
        """The features and classes that are known, and those that are asked."""
        from cystviewer_echino.inca import MOST

        rng, cut = np.random.default_rng(0), round(0.7 * self.size)
        truth = rng.integers(5, size=self.size)
        signal = rng.normal(size=(5, 2048))[truth] * np.geomspace(0.3, 0.002, 2048)
        features = (rng.normal(size=signal.shape) + signal)[:, :MOST]
        return features[:cut], truth[:cut], features[cut:], truth[cut:]

    def python(self) -> float:
        from cystviewer_echino.inca import FEWEST, sweep

        return median_seconds(lambda sides: sweep(*sides, FEWEST), [self.sides()] * 4, 1)

    @peer(f"scikit-learn's 1-NN, from every {EVERY}th count")
    def sklearn(self) -> float:
        """It must give our accuracies."""
        from sklearn.neighbors import KNeighborsClassifier

        from cystviewer_echino.inca import FEWEST, MOST, sweep

        (known, classes, asked, truth), counts, each = self.sides(), range(FEWEST, MOST + 1), []

        def fit(some: range) -> None:
            each[:] = [KNeighborsClassifier(1).fit(known[:, :n], classes).score(asked[:, :n], truth) for n in some]

        fit(counts[:1])
        took = seconds(fit, counts[::EVERY])
        assert sweep(known, classes, asked, truth, FEWEST)[::EVERY].tolist() == each
        return took * len(counts) / len(each)
