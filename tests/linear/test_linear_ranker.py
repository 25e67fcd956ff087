"""LinearRanker: agreement with ridge regression, and rankings with unknown labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from labelrank import LinearRanker
from labelrank.datasets import make_label_ranking
from labelrank.rankings import from_scores


@pytest.mark.parametrize(("n_samples", "n_features"), [(50, 4), (6, 30)])
def test_scores_match_scikit_learn_ridge(n_samples, n_features):
    X, Y = make_label_ranking(n_samples, n_features, 4, random_state=0)
    sample_weight = np.linspace(0.5, 1.5, n_samples)
    model = LinearRanker(3.0, random_state=0).fit(X, Y, sample_weight)
    inputs = model.encoding_.transform(X, 1)
    targets = 2.5 - Y  # centered and negated positions
    expected = Ridge(3.0).fit(inputs, targets, sample_weight).predict(inputs)
    assert_allclose(model.decision_function(X), expected, atol=1e-6)


def test_coefficient_of_rarely_known_label_is_not_attenuated():
    X = np.random.default_rng(0).normal(size=(4000, 1))
    Y = from_scores(np.c_[3 * X, np.ones(4000), np.zeros(4000), -np.ones(4000)])
    Y[400:, 0] = np.nan
    model = LinearRanker(random_state=0).fit(X, Y)
    assert_array_equal(model.predict([[2], [-2]])[:, 0], [1, 4])
