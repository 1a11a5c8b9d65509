"""The paper's five classifiers, with the values that are tried for each."""

import warnings
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from cystviewer_radiomics.rules import Rule

TITLES = {"logistic": "Logistic regression", "svc": "SVC", "knn": "k-NN", "lda": "LDA", "bayes": "Naive Bayes"}
GRIDS: dict[str, tuple[str, tuple[float, ...]]] = {
    "logistic": ("C", (0.01, 0.1, 1)),
    "svc": ("C", (0.3, 1, 3)),
    "knn": ("k", (21, 11, 5)),
    "lda": ("shrinkage", (0.8, 0.4, 0.1)),
    "bayes": ("smoothing", (1, 0.1, 1e-3)),
}
"""The tuned value's name and its candidates. The smoothest is first, and wins a tie."""
LEAST_SLOPE = 0.15


def fit_rule(name: str, value: float, scaled: np.ndarray, truth: np.ndarray) -> Rule:
    if name == "knn":
        count = min(value, len(truth) // 4 * 2 + 1)
        return Rule("neighbours", {"cases": scaled, "signs": 2.0 * truth - 1, "count": np.array(count)})
    if name == "svc":
        svc = SVC(C=value, gamma=(gamma := 0.5 / scaled.shape[1]), tol=1e-6).fit(scaled, truth)
        numbers = {"cases": svc.support_vectors_, "weights": svc.dual_coef_[0], "bias": svc.intercept_}
        return Rule("kernel", numbers | {"gamma": np.array(gamma)})
    if name == "bayes":
        bayes = GaussianNB(var_smoothing=value).fit(scaled, truth)
        return Rule("gaussians", {"means": bayes.theta_, "variances": bayes.var_})
    linear = (
        LinearDiscriminantAnalysis("lsqr", shrinkage=value)
        if name == "lda"
        else LogisticRegression(C=value, solver="newton-cholesky")
    )
    with warnings.catch_warnings(action="ignore"):  # of a class with one lesion
        linear.fit(scaled, truth)
    return Rule("linear", {"weights": linear.coef_[0], "bias": linear.intercept_})


def calibrated(rule: Rule, scores: np.ndarray, truth: np.ndarray) -> Rule:
    """Platt's scaling on scores of unseen lesions. It also undoes SMOTE's even classes, and never turns the order."""
    spread, positives = scores.std() + 1e-9, truth.sum()
    targets = np.where(truth, (positives + 1) / (positives + 2), 1 / (len(truth) - positives + 2))

    def loss(line: np.ndarray) -> float:
        logits = line[0] * scores / spread + line[1]
        return -float(targets @ log_expit(logits) + (1 - targets) @ log_expit(-logits))

    slope, shift = minimize(loss, [1, 0], bounds=[(LEAST_SLOPE, None), (None, None)]).x
    return replace(rule, slope=float(slope / spread), shift=float(shift))
