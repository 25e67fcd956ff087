"""Prediction of tied labels with `allow_ties=True`.

`Y` holds each label's position, where 1 is best and equal values are tied. `tau_x` is a variant of
Kendall's tau that rewards correct ties.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge

import labelrank as lr
from data.strategies import seeds
from labelrank import _core
from labelrank.datasets import make_label_ranking
from labelrank.metrics import tau_x
from labelrank.rankings import from_scores, to_orderings
from reference import ties as reference

RANKERS = [
    lr.AutoRanker(),
    lr.PNNRanker(),
    lr.PNNRanker(n_networks=1, early_stopping=False),
    lr.ForestRanker(),
    lr.ForestRanker(3),
    lr.IBLRanker(),
    lr.IBLRanker(pseudo_labels=None),
    lr.MMDTRanker(),
    lr.IGDTRanker(),
    lr.LinearRanker(),
    lr.SelfTrainingRanker(lr.LinearRanker()),
    lr.PairwiseRanker(LogisticRegression()),
    lr.LabelwiseRanker(Ridge()),
]


@given(seeds, st.integers(1, 7))
def test_find_best_ties_matches_exhaustive_search(seed, n_labels):
    # Tying the labels at positions i < j gains upper_gains[i] + lower_gains[j].
    upper_gains, lower_gains = np.random.default_rng(seed).normal(size=(2, n_labels))
    (group_starts,) = _core.find_best_ties([upper_gains], [lower_gains], 1)
    # Each entry must be the first index of a contiguous group.
    assert_array_equal(group_starts, np.searchsorted(group_starts, group_starts))
    actual = reference.compute_tie_gain(upper_gains, lower_gains, group_starts)
    assert actual == pytest.approx(reference.find_max_tie_gain(upper_gains, lower_gains))


@pytest.mark.parametrize("ranker", RANKERS, ids=repr)
def test_allow_ties_predicts_tied_tail_of_top_k_lists(ranker):
    X, Y = make_label_ranking(500, 2, 6, random_state=1)
    Y = np.minimum(Y, 3)  # top-2 lists, in which the other four labels are tied
    X_train, Y_train, X_test, Y_test = X[:300], Y[:300], X[300:], Y[300:]
    strict_model = clone(ranker).set_params(random_state=0).fit(X_train, Y_train)
    model = clone(strict_model).set_params(allow_ties=True).fit(X_train, Y_train)

    predicted = model.predict(X_test)
    assert predicted.dtype.kind == "i"
    last_group_sizes = (predicted == predicted.max(axis=1, keepdims=True)).sum(axis=1)
    assert np.median(last_group_sizes) == 4
    assert tau_x(Y_test, predicted) > tau_x(Y_test, strict_model.predict(X_test)) + 0.25
    assert_array_equal(predicted, from_scores(model.decision_function(X_test)))
    assert model.predict_orderings(X_test) == to_orderings(predicted)
    assert model.predict(X[:0]).shape == (0, 6)


def test_allow_ties_recovers_list_length_with_many_labels():
    X, Y = make_label_ranking(400, 2, 60, noise=0.01, random_state=0)
    Y = np.minimum(Y, 6)
    model = lr.ForestRanker(allow_ties=True, random_state=0).fit(X[:300], Y[:300])
    assert 4 <= np.median(model.predict(X[300:]).max(axis=1)) <= 8


@pytest.mark.parametrize(
    ("Y", "expected"),
    [
        ([[1, 2, 2, 3]] * 20, [1, 2, 2, 3]),
        ([[1, 2, 3], [2, 1, 3]] * 9 + [[1, 2, 3]], [1, 2, 3]),
        ([[1, 2]], [1, 2]),
    ],
)
def test_allow_ties_predicts_only_ties_seen_in_training(Y, expected):
    model = lr.ConsensusRanker(allow_ties=True).fit(np.ones((len(Y), 1)), Y)
    assert_array_equal(model.predict([[1]]), [expected])


def test_partial_fit_with_allow_ties_requires_prior_fit():
    with pytest.raises(ValueError, match="call fit before partial_fit"):
        lr.PNNRanker(allow_ties=True).partial_fit(*make_label_ranking(20, random_state=0))
