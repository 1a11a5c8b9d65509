"""The steps before LASSO. Each sees the training lesions alone."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import stats

from cystviewer.analysis.agreement import iccs
from cystviewer.core import CystViewerError
from cystviewer_radiomics.settings import StudySettings
from cystviewer_radiomics.study.cohort import Cohort

MOST_MISSING, FEWEST_PAIRS, FEWEST_KEPT, MOST_KEPT = 0.25, 5, 5, 1000
STEPS = ("In the table", "Not constant or often missing", "ICC between readers", "Univariate test", "Pearson pruning")


class Screened(NamedTuple):
    columns: np.ndarray
    """Of the cohort, the most telling first."""
    median: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    counts: dict[str, int]
    """Of the features after each step."""

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """Of its own columns."""
        return (np.where(np.isnan(values), self.median, values) - self.mean) / self.sd

    def only(self, kept: np.ndarray) -> "Screened":
        return Screened(self.columns[kept], self.median[kept], self.mean[kept], self.sd[kept], self.counts)


def both_tests(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the p of Welch's t-test and that of Mann and Whitney's."""
    with warnings.catch_warnings(action="ignore"):  # of columns that are constant in a class
        found = stats.ttest_ind(first, second, equal_var=False), stats.mannwhitneyu(first, second, method="asymptotic")
    return np.nan_to_num(found[0].pvalue, nan=1), np.nan_to_num(found[1].pvalue, nan=1)


def look_normal(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each column, whether Shapiro's test lets both classes pass."""
    if min(len(first), len(second)) < 3 or not first.shape[1]:
        return np.zeros(first.shape[1], bool)
    with warnings.catch_warnings(action="ignore"):
        return (stats.shapiro(first, axis=0).pvalue > 0.05) & (stats.shapiro(second, axis=0).pvalue > 0.05)


def differences(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, its p, and whether that is the t-test's."""
    normal = look_normal(first, second)
    return np.where(normal, *both_tests(first, second)), normal


def screen(cohort: Cohort, rows: np.ndarray, settings: StudySettings) -> Screened:
    """A filter that would leave nothing keeps its best few, so that the validation can show what they are worth."""
    values, positive = cohort.values[rows], cohort.truth[rows] == 1
    columns = np.flatnonzero(np.isnan(values).mean(axis=0) <= MOST_MISSING)
    median = np.nanmedian(own, axis=0) if np.isnan(own := values[:, columns]).any() else np.median(own, axis=0)
    own = np.where(np.isnan(own), median, own)
    varies = own.std(axis=0) > 1e-10 * np.abs(own).max(axis=0)
    found = Screened(columns, median, own.mean(axis=0), own.std(axis=0), {STEPS[0]: values.shape[1]}).only(varies)
    if not varies.any():
        raise CystViewerError("No feature varies among the lesions, or each is missing in over a quarter of them.")
    found.counts[STEPS[1]] = len(found.columns)
    if cohort.repeats is not None and (paired := np.isfinite(cohort.repeats[rows]).any(axis=1)).sum() >= FEWEST_PAIRS:
        readers = [found.scaled(one[rows[paired]][:, found.columns]) for one in (cohort.values, cohort.repeats)]
        agreement = np.nan_to_num(iccs(np.stack(readers, axis=1)))
        found = found.only(_passing(agreement > settings.icc, -agreement))
        found.counts[STEPS[2]] = len(found.columns)
    scaled = found.scaled(values[:, found.columns])
    by_t, by_rank = both_tests(scaled[positive], scaled[~positive])
    chances, doubtful = by_rank.copy(), (by_t < settings.p) != (by_rank < settings.p)
    # Shapiro's test is slow, and changes nothing where the two tests agree.
    normal = look_normal(scaled[positive][:, doubtful], scaled[~positive][:, doubtful])
    chances[doubtful] = np.where(normal, by_t[doubtful], by_rank[doubtful])
    order = _passing(chances < settings.p, by_rank)
    found.counts[STEPS[3]], kept = len(order), list[int]()
    columns_first = np.ascontiguousarray(scaled[:, order].T)
    while len(order) and len(kept) < MOST_KEPT:
        apart = np.abs(columns_first[1:] @ columns_first[0]) / len(rows) <= settings.correlation
        kept.append(order[0])
        order, columns_first = order[1:][apart], columns_first[1:][apart]
    found.counts[STEPS[4]] = len(kept)
    return found.only(np.array(kept))


def _passing(passes: np.ndarray, rank: np.ndarray) -> np.ndarray:
    order = np.argsort(rank, kind="stable")
    return order[passes[order]] if passes.any() else order[:FEWEST_KEPT]
