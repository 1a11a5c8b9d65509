"""The first paper's nine metrics and weighted score, and the second's tests between methods."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import stats

from cystviewer.analysis import classification

WEIGHTS = {
    "accuracy": 0.05,
    "loss": 0.1,
    "precision": 0.05,
    "recall": 0.05,
    "f1": 0.05,
    "auc": 0.1,
    "sensitivity": 0.2,
    "specificity": 0.2,
    "weighted_f1": 0.2,
}


def nine_metrics(probabilities: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """All but accuracy, loss and weighted F1 are means over the classes that occur. So recall is sensitivity."""
    counts = classification.confusion(probabilities, truth)
    sizes = counts.sum(axis=1)
    rates = {name: np.nan_to_num(one)[sizes > 0] for name, one in classification.class_rates(counts).items()}
    auc = classification.macro_auc(probabilities, truth)
    figures = {
        "accuracy": counts.trace() / len(truth),
        "loss": -np.log(probabilities[np.arange(len(truth)), truth] + 1e-12).mean(),
        "precision": rates["precision"].mean(),
        "recall": rates["sensitivity"].mean(),
        "f1": rates["f1"].mean(),
        "auc": 0.5 if auc is None else auc,
        "sensitivity": rates["sensitivity"].mean(),
        "specificity": rates["specificity"].mean(),
        "weighted_f1": np.average(rates["f1"], weights=sizes[sizes > 0]),
    }
    return {name: float(value) for name, value in figures.items()}


def weighted_scores(rows: Sequence[Mapping[str, float]]) -> list[float]:
    """Of the models on one data set. Each metric runs from 0 for the worst of them to 1 for the best."""
    values = np.array([[-row[name] if name == "loss" else row[name] for name in WEIGHTS] for row in rows])
    spread = np.ptp(values, axis=0)
    shares = np.divide(values - values.min(axis=0), spread, out=np.ones_like(values), where=spread > 0)
    return (shares @ list(WEIGHTS.values())).tolist()


def anova(accuracies: Sequence[Sequence[float]]) -> float | None:
    """The p-value of one-way ANOVA over each method's folds. Without any spread among folds there is none."""
    return float(stats.f_oneway(*accuracies).pvalue) if np.ptp(accuracies, axis=1).any() else None


def paired_tests(accuracies: Mapping[str, Sequence[float]]) -> list[tuple[str, str, float, float | None, float | None]]:
    """For each two methods: their mean difference, the paired t-test's p, and that p after Holm's correction."""
    pairs = list(itertools.combinations(accuracies, 2))
    gaps = [np.subtract(accuracies[first], accuracies[second]) for first, second in pairs]
    tested = {at: float(stats.ttest_1samp(gap, 0).pvalue) for at, gap in enumerate(gaps) if np.ptp(gap) > 1e-12}
    order = sorted(tested, key=tested.__getitem__)
    raised = np.maximum.accumulate([tested[at] * (len(order) - rank) for rank, at in enumerate(order)])
    corrected = dict(zip(order, np.minimum(raised, 1).tolist(), strict=True))
    return [(*pairs[at], float(gap.mean()), tested.get(at), corrected.get(at)) for at, gap in enumerate(gaps)]
