import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

from cystviewer.analysis.classification import best_temperature, calibration_error, confusion, macro_auc, softmax

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(0, 1.5, (4000, 4)).round(1)
TRUTH = (softmax(LOGITS).cumsum(1) < RNG.random((4000, 1))).sum(1)


def test_auc_and_confusion_are_scikit_learns():
    assert macro_auc(softmax(LOGITS), TRUTH) == pytest.approx(roc_auc_score(TRUTH, softmax(LOGITS), multi_class="ovr"))
    assert np.array_equal(confusion(softmax(LOGITS), TRUTH), confusion_matrix(TRUTH, LOGITS.argmax(1)))
    assert macro_auc(softmax(LOGITS[:3]), np.zeros(3, int)) is None


def test_an_overconfident_model_is_cooled_to_its_true_probabilities():
    assert best_temperature(3 * LOGITS, TRUTH) == pytest.approx(3, rel=0.08)
    assert calibration_error(softmax(3 * LOGITS), TRUTH) > 0.15 > 0.03 > calibration_error(softmax(LOGITS), TRUTH)
