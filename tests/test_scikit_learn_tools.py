"""Tests of rankers with scikit-learn's model selection and inspection tools, on DataFrames."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    cross_val_predict,
    cross_val_score,
    permutation_test_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import labelrank as lr

X, Y = lr.datasets.load_example("iris")
CV = KFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize(
    ("meta_ranker_class", "estimator"),
    [
        (lr.ConformalRanker, lr.LinearRanker()),
        (lr.SelfTrainingRanker, lr.LinearRanker()),
        (lr.PairwiseRanker, LogisticRegression()),
        (lr.LabelwiseRanker, Ridge()),
    ],
)
@pytest.mark.parametrize("weights", [None, 1 + np.arange(150) % 3], ids=["equal", "unequal"])
def test_metadata_routing_does_not_change_scores(meta_ranker_class, estimator, weights):
    model = meta_ranker_class(make_pipeline(StandardScaler(), estimator), random_state=0)
    expected = model.fit(X, Y, weights).decision_function(X)
    with config_context(enable_metadata_routing=True):
        assert_array_equal(model.fit(X, Y, weights).decision_function(X), expected)


def test_target_is_accepted_as_keyword_y():
    model = lr.LinearRanker(random_state=0)
    assert model.fit(X, y=Y).score(X, y=Y) == pytest.approx(0.9733, abs=1e-4)
    assert len(lr.PNNRanker().partial_fit(X, y=Y).history_) == 1
    assert len(lr.model_selection.evaluate(model, X, y=Y, n_folds=2)) == 2


@pytest.mark.parametrize("scoring", [None, lr.metrics.get_scorer("spearman_rho")])
@pytest.mark.parametrize(("cv", "groups"), [(CV, None), (GroupKFold(3), np.arange(150) % 6)])
def test_permutation_test_score_is_equal_for_frames_and_arrays(scoring, cv, groups):
    model = lr.LinearRanker(random_state=0)
    options = {"cv": cv, "groups": groups, "scoring": scoring, "n_permutations": 9}
    score, permutation_scores, p_value = permutation_test_score(model, X, Y, **options)
    expected_score, expected_permutation_scores, _ = permutation_test_score(
        model, X.to_numpy(), Y.to_numpy(), **options
    )
    assert score == expected_score
    assert_array_equal(permutation_scores, expected_permutation_scores)
    assert p_value == 0.1


def test_cross_val_score_rejects_frames_with_different_indexes():
    with pytest.raises(ValueError, match="different indexes"):
        cross_val_score(lr.LinearRanker(), X, Y.sample(frac=1, random_state=0), error_score="raise")


def test_cross_val_predict_error_names_labelrank_alternative():
    # With this method, scikit-learn label-encodes each column of Y, which corrupts the positions.
    with pytest.raises(ValueError, match=r"use labelrank\.model_selection\.cross_val_predict"):
        cross_val_predict(lr.LinearRanker(), X, Y, cv=CV, method="decision_function")


def test_partial_dependence_equals_mean_position():
    model = lr.LinearRanker(random_state=0).fit(X, Y)
    result = partial_dependence(model, X, [0], grid_resolution=5)
    assert result["average"].shape == (3, 5)
    X_at_first_grid_value = X.assign(**{X.columns[0]: result["grid_values"][0][0]})
    assert result["average"][:, 0] == pytest.approx(model.predict(X_at_first_grid_value).mean())


def test_predict_pairwise_unwraps_grid_search_and_pipeline():
    pipeline = make_pipeline(StandardScaler(), lr.LinearRanker(random_state=0))
    search = GridSearchCV(pipeline, {"linearranker__alpha": [0.1, 1]}, cv=CV)
    model = lr.ConformalRanker(search, random_state=0)
    scaler, ranker = model.fit(X, Y).estimator_.best_estimator_
    assert_array_equal(model.predict_pairwise(X), ranker.predict_pairwise(scaler.transform(X)))
