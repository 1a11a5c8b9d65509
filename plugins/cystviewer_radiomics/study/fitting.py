"""All the steps on one training side: its inner folds tune LASSO and the classifiers, and repeat every step."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import lasso_path

from cystviewer.analysis.classification import auc
from cystviewer.learning.smote import smote
from cystviewer.learning.splits import stratified_folds
from cystviewer_radiomics.rules import Rule
from cystviewer_radiomics.settings import BEST, StudySettings
from cystviewer_radiomics.study.classifiers import GRIDS, calibrated, fit_rule
from cystviewer_radiomics.study.cohort import Cohort
from cystviewer_radiomics.study.screening import Screened, screen

INNER_FOLDS = 3
PENALTIES = np.geomspace(0.95, 0.04, 24)
"""As shares of the least one that leaves no feature."""


class Path(NamedTuple):
    """The training side after SMOTE, and LASSO's coefficients as (features, penalties)."""

    screened: Screened
    scaled: np.ndarray
    truth: np.ndarray
    coefficients: np.ndarray

    def kept(self, step: int) -> np.ndarray:
        return np.flatnonzero(self.coefficients[:, step]) if self.coefficients[:, step].any() else np.zeros(1, int)


def _path(cohort: Cohort, rows: np.ndarray, settings: StudySettings) -> Path:
    """SMOTE comes after the tests, whose p-values its made-up lesions would shrink."""
    screened = screen(cohort, rows, settings)
    own = screened.scaled(cohort.values[rows][:, screened.columns])
    blends = smote(own, cohort.truth[rows], settings.seed)
    scaled, truth = blends.of(own), cohort.truth[rows][blends.first]
    centred, signs = scaled - scaled.mean(axis=0), truth - 0.5
    with warnings.catch_warnings(action="ignore"):  # of slow convergence at the least penalties
        alphas = PENALTIES * max(np.abs(signs @ centred).max() / len(signs), 1e-12)
        return Path(screened, scaled, truth, lasso_path(centred, signs, alphas=alphas, precompute=False)[1])


@dataclass(frozen=True)
class Fitted:
    path: Path
    errors: np.ndarray
    """LASSO's mean squared error in the inner folds, at each penalty."""
    rules: dict[str, Rule]
    tuned: dict[str, tuple[float, float]]
    """Each classifier's chosen value, and its AUC in the inner folds."""
    best: str
    threshold: float
    """The share of positives. For calibrated probabilities, sensitivity plus specificity is highest there."""

    @property
    def kept(self) -> np.ndarray:
        return self.path.kept(int(self.errors.argmin()))

    @property
    def screened(self) -> Screened:
        return self.path.screened.only(self.kept)

    def probabilities(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """By each classifier, and by the best."""
        scaled = self.screened.scaled(values[:, self.screened.columns])
        found = {name: rule.probabilities(scaled) for name, rule in self.rules.items()}
        return {BEST: found[self.best]} | found


def fit(cohort: Cohort, rows: np.ndarray, settings: StudySettings, seed: int) -> Fitted:
    truth = cohort.truth[rows]
    folds = stratified_folds(truth, cohort.groups[rows], INNER_FOLDS, seed)
    inner = [(_path(cohort, rows[folds != at], settings), folds == at) for at in range(INNER_FOLDS)]
    unseen = [path.screened.scaled(cohort.values[rows[test]][:, path.screened.columns]) for path, test in inner]
    squares = np.zeros((len(rows), len(PENALTIES)))
    for (path, test), scaled in zip(inner, unseen, strict=True):
        squares[test] = (0.5 + (scaled - path.scaled.mean(axis=0)) @ path.coefficients - truth[test, None]) ** 2
    errors = np.mean([squares[truth == one].mean(axis=0) for one in (0, 1)], axis=0)
    whole, step, rules, tuned = _path(cohort, rows, settings), int(errors.argmin()), {}, {}
    for name, (_, grid) in GRIDS.items():
        scores = np.zeros((len(grid), len(rows)))
        for (path, test), scaled in zip(inner, unseen, strict=True):
            for at, value in enumerate(grid):
                rule = fit_rule(name, value, path.scaled[:, path.kept(step)], path.truth)
                scores[at, test] = rule.scores(scaled[:, path.kept(step)])
        areas = np.round([auc(one, truth == 1) for one in scores], 9)
        tuned[name] = grid[at := int(areas.argmax())], float(areas[at])
        rules[name] = calibrated(
            fit_rule(name, grid[at], whole.scaled[:, whole.kept(step)], whole.truth), scores[at], truth
        )
    best = max(tuned, key=lambda name: tuned[name][1]) if settings.classifier == BEST else settings.classifier
    return Fitted(whole, errors, rules, tuned, best, float(truth.mean()))
