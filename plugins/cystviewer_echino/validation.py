"""Measuring methods on patients that they did not learn from, and showing the outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from cystviewer.analysis import classification
from cystviewer.learning.resuming import digest, recalled, record
from cystviewer.learning.splits import stratified_folds
from cystviewer.models import Context, Plot, Section
from cystviewer_echino.data import Cases
from cystviewer_echino.fitting.bench import Curves, Method, Split
from cystviewer_echino.fitting.fitter import Fitter
from cystviewer_echino.scoring import nine_metrics
from cystviewer_echino.settings import PATCHES

FOLDS, HOLD_OUT = 5, "hold-out"


@dataclass
class Validated:
    cases: Cases
    tests: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    """By split: its test cases and their logits."""
    curves: Curves = field(default_factory=dict)
    """Of the first split."""

    @cached_property
    def pooled(self) -> tuple[np.ndarray, np.ndarray]:
        """The tested cases and their logits: of the five folds if there are any."""
        parts = [one for name, one in self.tests.items() if name != HOLD_OUT] or [self.tests[HOLD_OUT]]
        return np.concatenate([cases for cases, _ in parts]), np.concatenate([logits for _, logits in parts])

    @property
    def truth(self) -> np.ndarray:
        return self.cases.truth[self.pooled[0]]

    @cached_property
    def probabilities(self) -> np.ndarray:
        return classification.softmax(self.pooled[1])

    @property
    def accuracies(self) -> dict[str, float]:
        return {
            name: float(np.mean(one.argmax(1) == self.cases.truth[cases])) for name, (cases, one) in self.tests.items()
        }

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The nine, with the intervals of accuracy and AUC."""
        shares, truth, groups = self.probabilities, self.truth, self.cases.groups[self.pooled[0]]
        areas = classification.interval(lambda cases: classification.macro_auc(shares[cases], truth[cases]), groups)
        ends = *classification.share_interval(shares.argmax(1) == truth, groups), *areas.tolist()
        figures = nine_metrics(shares, truth) | dict(
            zip(("accuracy_low", "accuracy_high", "auc_low", "auc_high"), ends, strict=True)
        )
        return figures | ({"hold_out_accuracy": self.accuracies[HOLD_OUT]} if HOLD_OUT in self.tests else {})

    def with_interval(self, name: str) -> str:
        return "{:.3f} ({:.3f} to {:.3f})".format(*(self.metrics[name + end] for end in ("", "_low", "_high")))

    def classes_section(self, title: str) -> Section:
        counts, classes = classification.confusion(self.probabilities, self.truth), self.cases.classes
        rates = classification.class_rates(counts)
        rows = [
            (name, *counts[at].tolist(), *(_rate(rates[one][at]) for one in ("sensitivity", "specificity")))
            for at, name in enumerate(classes)
        ]
        return Section(
            title,
            "True classes are down, and named ones across.",
            [("", *classes, "Sensitivity", "Specificity"), *rows],
        )

    def plots(self) -> list[Plot]:
        present = [(at, name) for at, name in enumerate(self.cases.classes) if at in self.truth]
        lines = {name: classification.roc(self.probabilities[:, at], self.truth == at) for at, name in present}
        plots = [Plot("1 - specificity", "Sensitivity", lines, unit_square=True)]
        for kind, (across, up) in {
            "Loss": ("Epoch", "Loss"),
            "Accuracy": ("Epoch", "Accuracy"),
            "INCA": ("Features that INCA keeps", "1-NN accuracy"),
        }.items():
            if own := {
                name.partition(": ")[2]: (x, y) for name, (x, y) in self.curves.items() if name.startswith(kind)
            }:
                plots.append(Plot(across, up, own))
        return plots


def _rate(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def splits(cases: Cases, validation: str, seed: int) -> list[Split]:
    found, where = [], np.flatnonzero
    if validation != HOLD_OUT:
        folds = stratified_folds(cases.truth, cases.groups, FOLDS, seed)
        found += [Split(f"fold{at + 1}", where(folds != at), *[where(folds == at)] * 2) for at in range(FOLDS)]
    if validation != "five-fold":
        folds = stratified_folds(cases.truth, cases.groups, 7, seed)  # five sevenths are 71%
        found.append(Split(HOLD_OUT, where(folds < 5), where(folds == 5), where(folds == 6)))
    return found


def _record(fitter: Fitter, method: Method, split: Split) -> Path:
    shared = fitter.settings.model_dump(exclude={"methods"})
    return fitter.folder / f"{digest(method, split.name, shared, fitter.cases.digest)}.json"


def _fit_and_record(fitter: Fitter, run: tuple[Split, Sequence[Method]], context: Context) -> None:
    """The methods of one run share their fine-tuned backbones."""
    split, methods = run
    for at, method in enumerate(methods):
        fitted = fitter.fit(
            method, split, context.part(at / len(methods), (at + 1) / len(methods), f"{method.title}, {split.name}")
        )
        record(_record(fitter, method, split), [fitted.logits.tolist(), fitted.curves])
    fitter.forget(split, methods)


def validate(fitter: Fitter, methods: Sequence[Method], context: Context) -> list[Validated]:
    """Each method's result on each split is recorded as it ends, so a stopped run goes on.

    Those on frozen features stay on this computer, as they are quick once it has looked at each picture.
    """
    cases, settings = fitter.cases, fitter.settings
    planned, found = splits(cases, settings.validation, settings.seed), [Validated(cases) for _ in methods]

    def missing(families: Sequence[Sequence[Method]]) -> list[tuple[Split, list[Method]]]:
        runs = [
            (split, [one for one in own if not _record(fitter, one, split).exists()])
            for split in planned
            for own in families
        ]
        return [run for run in runs if run[1]]

    frozen = [one for one in methods if one.name == PATCHES or (one.backbones and not settings.fine_tune)]
    families = [
        [one for one in methods if one.name == name and one not in frozen]
        for name in dict.fromkeys(one.name for one in methods)
    ]
    share = 1 - len(frozen) / len(methods)
    list(context.part(0, share).each(partial(_fit_and_record, fitter), missing(families)))
    here, waiting = replace(context, cluster=None).part(share, 1), missing([frozen])
    for at, method in enumerate(needed := list(dict.fromkeys(one for _, own in waiting for one in own))):
        fitter.prepare(method, here.part(0.8 * at / len(needed), 0.8 * (at + 1) / len(needed), "looking"))
    list(here.part(0.8, 1).each(partial(_fit_and_record, fitter), waiting))
    for split in planned:
        for method, outcome in zip(methods, found, strict=True):
            logits, curves = recalled(_record(fitter, method, split))
            outcome.tests[split.name], outcome.curves = (split.test, np.array(logits)), outcome.curves or curves
    return found
