"""ForestRanker: out-of-bag estimates, pair probabilities and parameter validation."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from labelrank import ForestRanker
from labelrank.datasets import make_label_ranking
from labelrank.metrics import kendall_tau

pytestmark = pytest.mark.native


def test_oob_score_estimates_test_score():
    X, Y = make_label_ranking(4000, 5, 5, noise=0.7, random_state=0)
    Y[:10] = np.nan
    forest = ForestRanker(200, shrinkage=0, random_state=0).fit(X[:2000], Y[:2000])
    assert forest.oob_score_ == pytest.approx(kendall_tau(Y[:2000], forest.oob_prediction_))
    assert forest.oob_score_ == pytest.approx(forest.score(X[2000:], Y[2000:]), abs=0.03)
    assert forest.score(X[:2000], Y[:2000]) > 0.99
    # Unlabeled rows are out of bag for every tree.
    assert_array_equal(forest.oob_prediction_[:10], forest.predict(X[:10]))


def test_oob_prediction_is_nan_for_training_rows_of_single_tree():
    X, Y = make_label_ranking(4000, 5, 5, noise=0.7, random_state=0)
    forest = ForestRanker(1, random_state=0).fit(X, Y)
    assert np.isnan(forest.oob_prediction_).mean() == pytest.approx(0.8, abs=0.02)


def test_pair_probabilities_match_observed_win_rates():
    X, Y = make_label_ranking(6000, 5, 4, noise=0.7, random_state=0)
    pairwise = ForestRanker(random_state=0).fit(X[:2000], Y[:2000]).predict_pairwise(X[2000:])
    first, second = np.triu_indices(4, 1)
    probabilities = pairwise[:, first, second].ravel()
    is_win = (Y[2000:, first] < Y[2000:, second]).ravel()
    error_per_bin = np.bincount((probabilities * 10).astype(int), probabilities - is_win)
    assert np.abs(error_per_bin).sum() / len(is_win) < 0.03


@pytest.mark.parametrize(("name", "value"), [("n_estimators", 0), ("min_samples_leaf", 0.5)])
def test_invalid_parameter_is_named_in_error(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        ForestRanker(**{name: value}).fit(*make_label_ranking(20, random_state=0))
