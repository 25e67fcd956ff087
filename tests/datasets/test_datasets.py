"""Tests of the example, generated and downloaded ranking data sets."""

from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

from labelrank import datasets
from labelrank.datasets import fetch_benchmark
from labelrank.metrics import kendall_tau


@pytest.mark.parametrize(
    ("name", "expected_shape"),
    [("iris", (150, 3)), ("wine", (178, 3)), ("digits", (1797, 10)), ("diabetes", (442, 6))],
)
def test_load_example_returns_complete_rankings(name, expected_shape):
    X, Y = datasets.load_example(name)
    assert Y.shape == expected_shape
    assert X.index.equals(Y.index)
    assert (np.sort(Y, axis=1) == np.arange(1, expected_shape[1] + 1)).all()


def test_from_classification_ranks_naive_bayes_prediction_first():
    X, y = load_iris(return_X_y=True)
    _, Y = datasets.from_classification(X, y)
    assert_array_equal(Y.idxmin(axis=1), GaussianNB().fit(X, y).predict(X))


def test_from_regression_standardizes_columns_before_ranking():
    table = pd.DataFrame({"x": [0, 1, 2], "small": [3, 2, 1], "large": [100, 300, 400]})
    X, Y = datasets.from_regression(table, n_labels=2)
    assert list(X) == ["x"]
    assert Y.to_dict("list") == {"small": [1, 2, 2], "large": [2, 1, 1]}


def test_drop_labels_renumbers_remaining_labels():
    _, Y = datasets.make_label_ranking(2000, random_state=0)
    Y_incomplete = datasets.drop_labels(Y, 0.3, random_state=0)
    assert np.isnan(Y_incomplete).mean() == pytest.approx(0.3, abs=0.02)
    assert_array_equal(
        np.nan_to_num(Y_incomplete).max(axis=1), np.isfinite(Y_incomplete).sum(axis=1)
    )
    assert kendall_tau(Y_incomplete, Y) == 1
    assert np.isfinite(Y).all()  # The input is not modified.


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_samples": 0}, "n_samples must be an integer >= 1, got 0"),
        ({"n_features": 2.5}, "n_features must be an integer >= 1, got 2.5"),
        ({"n_labels": 1}, "n_labels must be an integer >= 2, got 1"),
        ({"noise": np.nan}, "noise must be a number >= 0, got nan"),
        ({"missing": 2}, "missing must be a number from 0 to 1, got 2"),
    ],
)
def test_make_label_ranking_rejects_invalid_parameter(params, message):
    with pytest.raises(ValueError, match=message):
        datasets.make_label_ranking(**params, random_state=0)


def test_fetch_benchmark_requests_openml_id_and_reports_errors(monkeypatch):
    def mock_fetch_openml(*, data_id, data_home, as_frame, return_X_y):
        if (data_id, data_home, as_frame, return_X_y) != (42851, "cache", True, True):
            raise URLError("no route")
        return pd.DataFrame({"x": [0.5]}), pd.DataFrame([["2", "1"]], dtype="category")

    monkeypatch.setattr("labelrank.datasets._openml.fetch_openml", mock_fetch_openml)
    assert fetch_benchmark("iris", data_home="cache")[1].to_numpy().tolist() == [[2.0, 1.0]]
    with pytest.raises(OSError, match=r"'wine' could not be downloaded from OpenML.*no route"):
        fetch_benchmark("wine")
    with pytest.raises(ValueError, match="name must be one of 'authorship'"):
        fetch_benchmark("sushi")
