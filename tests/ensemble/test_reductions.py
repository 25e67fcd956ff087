"""PairwiseRanker and LabelwiseRanker, which wrap scikit-learn classifiers and regressors."""

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

from labelrank import LabelwiseRanker, PairwiseRanker
from labelrank.datasets import make_label_ranking
from labelrank.metrics import calibration_error

X, Y = make_label_ranking(600, 3, 4, noise=0.4, missing=0.2, random_state=0)


# DummyClassifier supports sample_weight, and KNeighborsClassifier does not.
@pytest.mark.parametrize("classifier", [DummyClassifier(), KNeighborsClassifier(20)], ids=repr)
def test_pairwise_ranker_counts_ties_half_and_skips_unknown_labels(classifier):
    Y = [[1, 2, 3]] * 5 + [[1, 1, 2]] * 4 + [[2, 1, 3]] + [[nan, 1, 2]] * 30
    model = PairwiseRanker(classifier, random_state=0).fit(np.ones((40, 1)), Y)
    assert_allclose(model.predict_pairwise([[1]])[0, 0], [0.5, 0.7, 1])


def test_labelwise_ranker_averages_tied_and_rescales_partial_positions():
    # The targets of the two rows are the positions [1.5, 1.5, 3] and [nan, 8 / 3, 4 / 3].
    Y = [[1, 1, 2], [nan, 2, 1]]
    model = LabelwiseRanker(DummyRegressor(), random_state=0).fit([[0], [1]], Y)
    expected_positions = [[1.5, (1.5 + 8 / 3) / 2, (3 + 4 / 3) / 2]]
    assert_allclose(2 - model.decision_function([[0]]), expected_positions)


def test_pairwise_ranker_accepts_classifier_without_predict_proba():
    model = PairwiseRanker(SVC(), random_state=0).fit(X[:300], Y[:300])
    assert model.score(X[300:], Y[300:]) > 0.6


def test_labelwise_ranker_is_calibrated_despite_overfitting_regressor():
    model = LabelwiseRanker(ExtraTreesRegressor(20), random_state=0).fit(X[:300], Y[:300])
    assert calibration_error(Y[300:], model.predict_pairwise(X[300:])) < 0.05


def test_random_state_seeds_base_estimators():
    models = (PairwiseRanker(ExtraTreesClassifier(3), random_state=1) for _ in range(2))
    first_scores, second_scores = (model.fit(X, Y).decision_function(X + 0.1) for model in models)
    assert_array_equal(first_scores, second_scores)


@pytest.mark.parametrize(
    ("ranker_class", "estimator"),
    [(PairwiseRanker, LogisticRegression()), (LabelwiseRanker, Ridge())],
)
def test_pipeline_receives_unconverted_columns(ranker_class, estimator):
    X = pd.DataFrame({"city": ["a", "b"] * 40, "note": "-"})
    Y = pd.DataFrame([[1, 2], [2, 1]] * 40, columns=["tea", "coffee"])
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["city"])), estimator)
    model = ranker_class(pipeline, random_state=0).fit(X, Y, np.linspace(1, 2, 80))
    assert model.predict_orderings(X.iloc[:2, ::-1]) == [["tea", "coffee"], ["coffee", "tea"]]


@pytest.mark.parametrize(
    ("model", "fit_args", "message"),
    [
        (PairwiseRanker(Ridge()), (X, Y), "Use LabelwiseRanker for a regressor"),
        (LabelwiseRanker(SVC()), (X, Y), "Use PairwiseRanker for a classifier"),
        (PairwiseRanker(SVC), (X, Y), "classifier must be a model"),
        (PairwiseRanker(KNeighborsClassifier()), (X, Y, np.arange(600)), "takes no sample_weight"),
        (PairwiseRanker(SVC()), make_label_ranking(5, 1, 201, random_state=0), "up to 200 labels"),
    ],
)
def test_unsupported_estimator_or_data_raises(model, fit_args, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*fit_args)
