import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from cystviewer.analysis import classification
from cystviewer.learning.smote import smote
from cystviewer.learning.splits import stratified_folds


@given(st.integers(0, 1000))
def test_folds_keep_patients_whole_and_spread_each_class(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(25), rng.integers(1, 9, 25))
    classes = np.repeat([0, 1, 2], [13, 7, 5])[groups]
    folds = stratified_folds(classes, groups, 5, seed)
    assert len(set(zip(groups, folds, strict=True))) == 25 and len(set(zip(classes, folds, strict=True))) == 15


def test_smote_fills_each_class_between_its_own_near_cases():
    values = np.array([*range(20), 100, 101, 102, 500.0])[:, None]
    classes = np.repeat([0, 1, 2], [20, 3, 1])
    blends = smote(values, classes, 0)
    made, named = blends.of(values)[:, 0], classes[blends.first]
    assert np.bincount(named).tolist() == [20] * 3 and np.array_equal(made[:24], values[:, 0])
    assert np.allclose(made[named == 2], 500) and (np.abs(made[named == 1] - 101) <= 1).all()
    assert len(set(made[named == 1])) == 20


def test_an_interval_resamples_patients_and_not_images():
    right = np.repeat(np.arange(20) < 14, 30)
    by_patient = classification.interval(lambda cases: right[cases].mean(), np.repeat(np.arange(20), 30))
    by_image = classification.interval(lambda cases: right[cases].mean(), np.arange(600))
    assert by_patient == pytest.approx([0.5, 0.9], abs=0.05) and np.ptp(by_image) < 0.09


@given(st.lists(st.integers(0, 5), min_size=6, max_size=6))
def test_roc_is_scikit_learns(scores):
    positive = np.arange(6) % 2 == 0
    expected = metrics.roc_curve(positive, scores, drop_intermediate=False)[:2]
    assert np.allclose(classification.roc(np.array(scores), positive), expected)
