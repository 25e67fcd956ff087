"""The native functions that complete rankings and fit a ranking model to each neighborhood.

A center is a complete ranking without ties. A completion fills in the unknown (NaN) labels of a
ranking as near to a center as possible. A worth is a label's Plackett-Luce parameter.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from data.strategies import sample_positions, seeds
from labelrank import _core
from labelrank.aggregate import borda, pair_wins
from labelrank.rankings import from_scores
from reference import neighbors as reference

pytestmark = pytest.mark.native


def fit_single_neighborhood(fit_function, Y, weights, *args):
    """Call a native `fit_function` on one thread, for one query whose neighbors are all rows."""
    return fit_function(Y, np.arange(len(Y))[None], weights[None], *args, 1)[0]


@given(seeds, st.integers(2, 6))
def test_completion_minimizes_kendall_distance_to_center(seed, n_labels):
    rng = np.random.default_rng(seed)
    Y = sample_positions(rng, 8, n_labels, ties=False, missing=0.45)
    centers = rng.permuted(np.tile(np.arange(n_labels) + 1, (8, 1)), axis=1)
    completions = _core.complete_rankings(Y, centers, 1)
    for ranking, center, actual in zip(Y, centers, completions, strict=True):
        assert actual.tolist() in reference.find_nearest_completions(ranking, center).tolist()


@given(seeds, st.sampled_from([3, 9, 70]))
def test_completion_preserves_ties_and_has_dense_positions(seed, n_labels):
    rng = np.random.default_rng(seed)
    Y = sample_positions(rng, 5, n_labels)
    centers = sample_positions(rng, 5, n_labels, ties=False, missing=0)
    completions = _core.complete_rankings(Y, centers, 1)
    assert_array_equal(from_scores(np.where(np.isnan(Y), np.nan, completions)), from_scores(Y))
    assert_array_equal(from_scores(-completions), completions)


def test_mallows_center_is_local_optimum_and_usually_global_optimum():
    rng, rankings = np.random.default_rng(0), reference.enumerate_rankings(5)
    global_optimum_count = 0
    for _ in range(200):
        Y = sample_positions(rng, 9, 5, missing=rng.choice([0, 0.3]))
        weights = rng.random(9)
        center = fit_single_neighborhood(_core.fit_mallows_centers, Y, weights)
        wins = pair_wins(Y, weights)
        actual = reference.compute_agreement(center, wins)
        agreements = reference.compute_agreement(rankings, wins)
        assert actual >= agreements[reference.is_within_one_move(rankings, center)].max() - 1e-9
        global_optimum_count += actual >= agreements.max() - 1e-9
    assert global_optimum_count >= 190


@given(seeds)
def test_mallows_center_of_many_labels_equals_borda_ranking_of_completions(seed):
    rng = np.random.default_rng(seed)
    Y, weights = sample_positions(rng, 6, 40, missing=0.4), rng.random(6)
    center = fit_single_neighborhood(_core.fit_mallows_centers, Y, weights)
    completions = _core.complete_rankings(Y, np.tile(center, (6, 1)), 1)
    assert_array_equal(borda(completions, weights), center)


@given(seeds)
def test_plackett_luce_worths_maximize_posterior(seed):
    rng = np.random.default_rng(seed)
    Y, weights, prior = sample_positions(rng, 25, 4), rng.random(25), 0.5
    actual = fit_single_neighborhood(_core.fit_plackett_luce_worths, Y, weights, prior)
    assert_allclose(actual, reference.fit_plackett_luce_log_worths(Y, weights, prior), atol=0.01)


POSITIONS = np.array([[1, 2, 3], [3, 2, 1]])


@pytest.mark.parametrize(
    ("positions", "centers", "message"),
    [
        pytest.param(POSITIONS, np.ones((2, 3)), "strict", id="tied_center"),
        pytest.param(POSITIONS, POSITIONS[:1], "row|shape", id="too_few_centers"),
        pytest.param(POSITIONS * 9, POSITIONS, "position", id="position_out_of_range"),
    ],
)
def test_complete_rankings_rejects_invalid_arguments(positions, centers, message):
    with pytest.raises(ValueError, match=message):
        _core.complete_rankings(positions, centers, 1)


@pytest.mark.parametrize(
    ("neighbor_rows", "weights", "message"),
    [
        pytest.param([[2]], [[1]], "index|indices", id="row_out_of_range"),
        pytest.param([[0]], [[np.nan]], "weight.*(range|finite|negative)", id="nan_weight"),
        pytest.param([[0, 1]], [[1]], "weight.*(neighbo|shape)", id="too_few_weights"),
    ],
)
def test_local_models_reject_invalid_neighborhoods(neighbor_rows, weights, message):
    with pytest.raises(ValueError, match=message):
        _core.fit_mallows_centers(POSITIONS, neighbor_rows, weights, 1)
    with pytest.raises(ValueError, match=message):
        _core.fit_plackett_luce_worths(POSITIONS, neighbor_rows, weights, prior=1, n_threads=1)
