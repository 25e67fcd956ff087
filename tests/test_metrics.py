"""Tests of the ranking metrics and scorers.

A position matrix has one ranking per row and one column per label: 1 is best, equal values are
tied and NaN is unknown.
"""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import ndcg_score

from data.strategies import position_matrices, sample_positions
from labelrank import ConsensusRanker, metrics
from reference.metrics import REFERENCE_METRICS

pytestmark = pytest.mark.native


@pytest.mark.parametrize("name", REFERENCE_METRICS)
@given(position_matrices(label_counts=(2, 3, 4, 7, 20, 70), matrix_count=2), st.integers(1, 5))
def test_metric_matches_reference(name, inputs, k):
    truth, predicted = inputs
    params = {"k": k} if name in ("top_k_accuracy", "ndcg", "regret") else {}
    expected = np.full(len(truth), nan)
    for row, is_known in enumerate(~np.isnan(truth + predicted)):
        if is_known.sum() > 1:
            expected[row] = REFERENCE_METRICS[name](
                truth[row, is_known], predicted[row, is_known], **params
            )
    metric = partial(getattr(metrics, name), **params)
    assert_allclose(metric(truth, predicted, per_row=True), expected, atol=1e-12)
    assert_allclose(metric(truth, predicted), np.nanmean(expected), atol=1e-12)


@pytest.mark.parametrize(
    ("name", "truth", "predicted", "expected"),
    [
        ("kendall_tau", [1, 1, 2], [1, 2, 3], 0.8165),
        ("tau_x", [1, 1, 2], [1, 2, 3], 0.6667),
        ("kendall_tau", [[1, 2, 3], [3, 2, 1]], [[1, 2, 3], [1, 3, 2]], 1 / 3),
        ("spearman_rho", [1, 2, 2.5, 2, nan], [1, 3, 2.5, 4, nan], 0.3162),
        ("kendall_tau", np.arange(1, 201), np.arange(1, 201), 1),
        ("kendall_tau", np.ma.array([1, 2, 99], mask=[0, 0, 1]), [2, 3, 1], 1),
        ("kendall_tau", [[1, None, 2]], [[2, 1, 3]], 1),
        ("kendall_tau", [1, 2, 3], [1, 1, 1], 0),
        ("top_k_accuracy", [[1, 2, 3], [2, 1, 3], [1, 1, 2]], [[2, 1, 3]] * 3, 2 / 3),
        ("top_k_accuracy", [1, 2, 3], [1, 1, 1], 0),
        ("regret", [[80, 95, 10], [7, nan, 5]], [[1, 2, 3], [3, 1, 2]], 8.5),
    ],
)
def test_metric_matches_known_value(name, truth, predicted, expected):
    assert getattr(metrics, name)(truth, predicted) == pytest.approx(expected, abs=1e-4)


def test_top_k_metrics_use_k_and_higher_is_better():
    assert metrics.top_k_accuracy([1, 2, 3], [2, 1, 3], k=2) == 1
    assert metrics.regret([30, 2, 9], [1, 3, 2], k=2, higher_is_better=False) == 7


@pytest.mark.parametrize("k", [None, 3])
def test_ndcg_matches_scikit_learn(k):
    rng = np.random.default_rng(0)
    truth, predicted = (sample_positions(rng, 20, 6, ties=False, missing=0) for _ in range(2))
    assert_allclose(metrics.ndcg(truth, predicted, k), ndcg_score(6 - truth, -predicted, k=k))


def test_integer_weights_equal_repeated_rows():
    # The metric is undefined for the last row, so its weight must be ignored.
    truth, predicted = np.array([[1, 2, 3], [3, 1, 2], [1, 1, 1]]), np.array([[1, 2, 3]] * 3)
    expected = metrics.kendall_tau(truth[[0, 1, 1, 1]], predicted[[0] * 4])
    assert metrics.kendall_tau(truth, predicted, sample_weight=[1, 3, 5]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("sample_weight", "message"),
    [
        ([1], r"one number for each of the 2 rows, got shape \(1,\)"),
        ([1, -2], "finite and non-negative, got -2 for row 1"),
        ([nan, 1], "finite and non-negative, got nan for row 0"),
        ([0, 0], "must contain a positive value"),
    ],
)
def test_metric_rejects_invalid_sample_weight(sample_weight, message):
    with pytest.raises(ValueError, match=message):
        metrics.kendall_tau([[1, 2]] * 2, [[1, 2]] * 2, sample_weight=sample_weight)


def test_multithreaded_metric_preserves_row_order():
    rng = np.random.default_rng(0)
    truth, predicted = (sample_positions(rng, 50, 8) for _ in range(2))
    repeats = 2000  # Enough rows for the native core to split them among threads.
    expected = np.tile(metrics.kendall_tau(truth, predicted, per_row=True), repeats)
    actual = metrics.kendall_tau(
        np.tile(truth, (repeats, 1)), np.tile(predicted, (repeats, 1)), per_row=True
    )
    assert_array_equal(actual, expected)


def test_data_frame_columns_are_matched_by_name():
    Y = pd.DataFrame([[1, 2, 3], [2, 3, 1]], columns=list("abc"))
    assert metrics.kendall_tau(Y, Y[list("cba")]) == 1
    with pytest.raises(ValueError, match="has the labels 'a', 'b', 'x'"):
        metrics.kendall_tau(Y, Y.set_axis(list("abx"), axis=1))
    with pytest.raises(ValueError, match="different indexes"):
        metrics.kendall_tau(Y, Y[::-1])


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ([[0, 1, 2]], "row 0 has 0 for label 0.*from_scores"),
        ([[1, 2]], r"same shape, got \(1, 2\) and \(1, 3\)"),
    ],
)
def test_metric_rejects_invalid_truth(truth, message):
    with pytest.raises(ValueError, match=message):
        metrics.kendall_tau(truth, [[1, 2, 3]])


@pytest.mark.parametrize(
    "name", sorted(set(metrics.__all__) - {"get_scorer", "calibration_curve", "calibration_error"})
)
def test_scorer_is_higher_for_correct_model(name):
    X, Y = np.zeros((4, 1)), np.tile([1, 2, 3], (4, 1))
    correct_model, reversed_model = ConsensusRanker().fit(X, Y), ConsensusRanker().fit(X, 4 - Y)
    scorer = metrics.get_scorer(name)
    assert scorer(correct_model, X, Y) > scorer(reversed_model, X, Y)
