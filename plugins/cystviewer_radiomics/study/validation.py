"""Nested cross-validation and the 7:3 hold-out, by patient."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cystviewer.analysis.classification import auc, interval
from cystviewer.learning.splits import stratified_folds
from cystviewer.models import Context
from cystviewer_radiomics.settings import BEST, StudySettings
from cystviewer_radiomics.study.classifiers import GRIDS
from cystviewer_radiomics.study.cohort import Cohort
from cystviewer_radiomics.study.fitting import Fitted, fit

OUTER_FOLDS = 5
METRICS = ("auc", "accuracy", "sensitivity", "specificity", "ppv", "npv")


@dataclass(frozen=True)
class Answers:
    """One classifier's, as (repeats, lesions)."""

    probabilities: np.ndarray
    calls: np.ndarray
    truth: np.ndarray
    groups: np.ndarray

    def _figures(self, cases: np.ndarray) -> list[float]:
        """Each is of one repeat's pooled folds, averaged over the repeats."""
        calls, positive = self.calls[:, cases], self.truth[cases] == 1
        found, clear = (calls & positive).sum(), (~calls & ~positive).sum()
        shares = [(found + clear, calls.size), (found, positive.sum() * len(calls))]
        shares += [(clear, (~positive).sum() * len(calls)), (found, calls.sum()), (clear, (~calls).sum())]
        area = sum(auc(one[cases], positive) for one in self.probabilities) / len(calls)
        return [area, *(part / whole if whole else np.nan for part, whole in shares)]

    @cached_property
    def values(self) -> dict[str, float]:
        return dict(zip(METRICS, map(float, self._figures(np.arange(len(self.truth)))), strict=True))

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        """With the ends of their 95% intervals. None stands for a share of nothing."""
        found = dict(self.values)
        for end, values in zip(("low", "high"), interval(self._figures, self.groups).tolist(), strict=True):
            found |= {f"{name}_{end}": value for name, value in zip(METRICS, values, strict=True)}
        return {name: None if np.isnan(value) else value for name, value in found.items()}


@dataclass(frozen=True)
class Validated:
    cohort: Cohort
    final: Fitted
    """On all lesions."""
    nested: dict[str, Answers]
    hold_out: dict[str, Answers]
    """Of the three tenths."""
    seen: dict[str, Answers]
    """Of the seven tenths that the hold-out's model learned from."""
    picks: Counter[int] = field(default_factory=Counter)
    """By column: the outer folds that chose it."""

    @property
    def repeats(self) -> int:
        return len(self.nested[BEST].calls)


def _answers(fitted: Fitted, cohort: Cohort, rows: np.ndarray) -> dict[str, Answers]:
    return {
        name: Answers(one[None], one[None] > fitted.threshold, cohort.truth[rows], cohort.groups[rows])
        for name, one in fitted.probabilities(cohort.values[rows]).items()
    }


def validate(cohort: Cohort, settings: StudySettings, context: Context) -> Validated:
    shape, picks, everyone = (settings.repeats, len(cohort.truth)), Counter[int](), np.arange(len(cohort.truth))
    nested = {
        name: Answers(np.zeros(shape), np.zeros(shape, bool), cohort.truth, cohort.groups) for name in (BEST, *GRIDS)
    }
    for repeat in range(settings.repeats):
        folds = stratified_folds(cohort.truth, cohort.groups, OUTER_FOLDS, seed := settings.seed * 1000 + repeat)
        for fold in range(OUTER_FOLDS):
            context.progress((repeat * OUTER_FOLDS + fold) / (settings.repeats * OUTER_FOLDS + 2), "cross-validating")
            fitted = fit(cohort, everyone[folds != fold], settings, seed)
            picks.update(fitted.screened.columns.tolist())
            for name, one in _answers(fitted, cohort, test := everyone[folds == fold]).items():
                nested[name].probabilities[repeat, test], nested[name].calls[repeat, test] = (
                    one.probabilities,
                    one.calls,
                )
    tenths = stratified_folds(cohort.truth, cohort.groups, min(10, cohort.patients), settings.seed)
    fitted = fit(cohort, everyone[~(test := tenths % 3 == 1)], settings, settings.seed)
    context.progress(1, "fitting on all")
    sides = (_answers(fitted, cohort, everyone[side]) for side in (test, ~test))
    return Validated(cohort, fit(cohort, everyone, settings, settings.seed), nested, next(sides), next(sides), picks)
