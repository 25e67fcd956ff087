"""Tests of the rank aggregation functions and of the Mallows and Plackett-Luce fits.

A position matrix has one ranking per row and one column per label: 1 is best, equal values are
tied and NaN is unknown.
"""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.special import logsumexp
from scipy.stats import rankdata

from data.strategies import position_matrices, sample_positions
from labelrank import ConsensusRanker, _core, aggregate
from labelrank.metrics import kendall_distance
from reference.aggregate import (
    compute_borda_positions,
    compute_kemeny_cost,
    count_pair_wins,
    find_kemeny_order,
)

pytestmark = pytest.mark.native


def test_aggregation_methods_match_known_values():
    Y = [[1, 2, 3]] * 3 + [[3, 1, 2]] * 2
    assert_array_equal(aggregate.kemeny(Y), [1, 2, 3])
    assert_array_equal(aggregate.copeland(Y), [1, 2, 3])
    assert_array_equal(aggregate.borda(Y), [2, 1, 3])
    assert_array_equal(aggregate.kemeny(Y, sample_weight=[1, 1, 1, 2, 2]), [3, 1, 2])


@given(position_matrices())
def test_pair_wins_matches_reference(Y):
    weights = np.arange(1.0, len(Y) + 1)
    assert_allclose(aggregate.pair_wins(Y, weights), count_pair_wins(Y, weights))


@given(position_matrices())
def test_borda_matches_reference(Y):
    assert_array_equal(aggregate.borda(Y), compute_borda_positions(Y))


@given(position_matrices(label_counts=(2, 3, 5, 6)))
def test_kemeny_matches_exhaustive_search(Y):
    wins = count_pair_wins(Y)
    expected_order = find_kemeny_order(wins, range(Y.shape[1]))
    actual_order = np.argsort(aggregate.kemeny(Y))
    assert compute_kemeny_cost(wins, actual_order) == compute_kemeny_cost(wins, expected_order)


@pytest.mark.parametrize("n_labels", [21, 30, 300])
def test_kemeny_follows_acyclic_majority_graph(n_labels):
    rng, rows = np.random.default_rng(0), np.arange(n_labels - 1)
    for expected_order in (rng.permutation(n_labels) for _ in range(5)):
        # Each row compares only one pair of adjacent labels.
        Y = np.full((n_labels - 1, n_labels), nan)
        Y[rows, expected_order[:-1]], Y[rows, expected_order[1:]] = 1, 2
        assert_array_equal(np.argsort(aggregate.kemeny(Y)), expected_order)
        assert_array_equal(np.argsort(aggregate.fit_mallows(Y).center), expected_order)
        model = ConsensusRanker().fit(rows[:, None], Y)
        assert_array_equal(np.argsort(model.ranking_), expected_order)


def test_kemeny_is_exact_for_small_components():
    # Five blocks of six labels. Every row ranks the blocks in the same order.
    rng = np.random.default_rng(0)
    blocks = [sample_positions(rng, 5, 6) for _ in range(5)]
    Y = np.hstack([rankdata(block, axis=1) + 6 * i for i, block in enumerate(blocks)])
    wins = count_pair_wins(Y)
    expected_order = np.concatenate(
        [find_kemeny_order(wins, range(start, start + 6)) for start in range(0, 30, 6)]
    )
    actual_order = np.argsort(aggregate.kemeny(Y))
    assert compute_kemeny_cost(wins, actual_order) == compute_kemeny_cost(wins, expected_order)


def test_kemeny_is_locally_optimal_above_exact_limit():
    n_labels = aggregate.MAX_EXACT_KEMENY_LABELS + 10
    Y = sample_positions(np.random.default_rng(0), 15, n_labels)
    wins, order = count_pair_wins(Y), np.argsort(aggregate.kemeny(Y))
    neighbor_costs = (
        compute_kemeny_cost(wins, np.insert(np.delete(order, source), target, order[source]))
        for source, target in permutations(range(n_labels), 2)
    )
    assert compute_kemeny_cost(wins, order) <= min(neighbor_costs)


def test_fit_mallows_maximizes_enumerated_likelihood():
    Y = np.array([[1, 2, 3, 4]] * 4 + [[2, 1, 3, 4], [1, 3, 4, 2], [3, 2, 1, 4]])
    model = aggregate.fit_mallows(Y)

    def compute_distances(rows):
        return kendall_distance(rows, np.tile(model.center, (len(rows), 1)), per_row=True)

    def compute_log_likelihood(theta):
        log_normalizer = logsumexp(-theta * compute_distances(list(permutations([1, 2, 3, 4]))))
        return -theta * compute_distances(Y).sum() - len(Y) * log_normalizer

    expected = compute_log_likelihood(model.theta)
    assert_array_equal(model.center, [1, 2, 3, 4])
    assert model.log_likelihood == pytest.approx(expected)
    assert expected > max(compute_log_likelihood(model.theta + step) for step in (-1e-3, 1e-3))


@pytest.mark.parametrize(
    ("Y", "expected"), [([[1, 2], [2, 1]], 1e-7), ([[1, 2], [1, 2]], 20)], ids=["lower", "upper"]
)
def test_fit_mallows_clips_theta_to_bounds(Y, expected):
    assert aggregate.fit_mallows(Y).theta == expected


@pytest.mark.parametrize("fit", [aggregate.fit_mallows, aggregate.fit_plackett_luce])
def test_log_likelihood_is_finite_for_identical_long_rankings(fit):
    model = fit(np.tile(np.arange(1, 201), (3, 1)))
    assert_array_equal(model.center, np.arange(1, 201))
    assert np.isfinite(model.log_likelihood)


def test_fit_plackett_luce_recovers_true_worths():
    # Ranking log-worths plus Gumbel noise samples from the Plackett-Luce distribution.
    rng, expected = np.random.default_rng(0), np.array([0.5, 0.3, 0.15, 0.05])
    utilities = np.log(expected) + rng.gumbel(size=(20_000, 4))
    utilities[rng.random(utilities.shape) < 0.2] = nan
    model = aggregate.fit_plackett_luce(rankdata(-utilities, axis=1, nan_policy="omit"))
    assert_allclose(model.worths, expected, atol=0.01)


@given(position_matrices(label_counts=(2, 4, 7)))
def test_plackett_luce_gradient_matches_finite_differences(Y):
    def compute_value_and_gradient(log_worths):
        return _core.compute_plackett_luce_likelihood(Y, np.arange(1.0, len(Y) + 1), log_worths, 1)

    log_worths = np.sin(np.arange(Y.shape[1]))
    expected = approx_fprime(log_worths, lambda point: compute_value_and_gradient(point)[0])
    assert_allclose(compute_value_and_gradient(log_worths)[1], expected, atol=1e-4)


def test_aggregation_of_data_frame_is_indexed_by_label():
    assert aggregate.kemeny(pd.DataFrame({"b": [2], "a": [1]})).to_dict() == {"b": 2, "a": 1}


def test_aggregation_requires_row_with_two_known_labels():
    with pytest.raises(ValueError, match="two known labels"):
        aggregate.borda([[1, nan], [nan, 1]])
