"""The native tree builder and predictor, compared with a reference implementation.

A bag is the set of rows on which one tree trains. A node's margins are the mean outcomes of the
label pairs, from -1 (loss) to 1 (win), in fixed point with `_core.WIN` for 1. `left` is the index
of a node's left child, or 0 in a leaf.
"""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from data.strategies import sample_positions, seeds
from labelrank import _core
from labelrank.preprocessing._label_pairs import LabelPairEncoder
from labelrank.rankings import from_scores
from labelrank.tree._decision_trees import _build_theta_table
from labelrank.tree._trees import Bags, Trees, TreeSettings
from reference import trees as reference

pytestmark = pytest.mark.native


def make_training_data(seed, n_rows, n_features, n_labels):
    """Return X, Y and row weights. `seed` determines whether there are repeats, NaN and ties."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_features)).round(rng.integers(0, 3))
    X[rng.random(X.shape) < rng.choice([0, 0.2])] = np.nan
    Y = sample_positions(rng, n_rows, n_labels, ties=seed % 2, missing=rng.choice([0, 0.2]))
    Y = from_scores(-Y)
    Y[np.isfinite(Y).sum(axis=1) < 2] = np.arange(n_labels) + 1
    return X, Y, rng.uniform(0.2, 2, n_rows)


def grow_trees(X, Y, weights, criterion="pairs", bags=None, **options):
    """Grow one tree per bag, or by default one tree on all rows."""
    thetas = _build_theta_table(Y.shape[1])
    tree_settings = TreeSettings(criterion, thetas=thetas, prior_weight=0.5, **options)
    bags = bags or Bags(np.zeros(len(X), np.uint8), np.ones((1, 1), bool))
    encoder = LabelPairEncoder.from_rankings(Y, np.random.RandomState(0))
    return Trees.grow(X, Y, weights, encoder, tree_settings, bags, n_threads=2)


@pytest.mark.parametrize("criterion", ["pairs", "rankings", "mallows", "gini"])
@settings(max_examples=12)
@given(seeds, st.sampled_from([9, 40, 90]), st.integers(2, 4))
def test_every_splittable_node_has_best_split(criterion, seed, n_rows, n_labels):
    X, Y, weights = make_training_data(seed, n_rows, 2, n_labels)
    max_depth = 2
    tree = grow_trees(X, Y, weights, criterion, max_depth=max_depth)
    depths = reference.compute_node_depths(tree)
    for index, mask in reference.compute_node_masks(tree, 0, X).items():
        node, node_X, node_Y, node_weights = tree.nodes[index], X[mask], Y[mask], weights[mask]
        candidates = [
            left_mask
            for feature in (node_X.T if depths[index] < max_depth else [])
            for left_mask in reference.iter_candidate_splits(feature, node_Y)
        ]
        is_splittable = bool(candidates) and reference.has_conflict(node_Y, node_weights)
        assert (node["left"] > 0) == is_splittable
        if is_splittable:
            actual_score, *candidate_scores = (
                reference.compute_split_score(criterion, node_Y, node_weights, left_mask)
                for left_mask in [reference.compute_left_mask(node, node_X), *candidates]
            )
            assert actual_score > max(candidate_scores) - 1e-3


def test_random_thresholds_select_best_binary_feature():
    # All thresholds on a binary feature give the same split, so the result is not random.
    rng = np.random.default_rng(0)
    for n_features, n_labels in [(3, 3), (21, 7), (40, 5)]:
        X = rng.integers(0, 2, (150, n_features))
        _, Y, weights = make_training_data(1, 150, 1, n_labels)
        root = grow_trees(X, Y, weights, "gini", random_thresholds=True).nodes[0]
        scores = [reference.compute_split_score("gini", Y, weights, x == 0) for x in X.T]
        assert root["left"] > 0
        assert root["feature"] == np.argmax(scores)


@settings(max_examples=25)
@given(seeds, st.booleans(), st.sampled_from([1, 3]), st.sampled_from([2, 5, 7]))
def test_node_margins_shrinkage_and_predictions_match_reference(
    seed, random_thresholds, min_leaf_rows, n_labels
):
    n_rows, n_trees, shrinkage = 300, 3, 5.0
    X, Y, weights = make_training_data(seed, n_rows, 1 + seed % 19, n_labels)
    # Tree i trains on all groups except group i.
    bags = Bags((np.arange(n_rows) % n_trees).astype(np.uint8), ~np.eye(n_trees, dtype=bool))
    trees = grow_trees(
        X, Y, weights, bags=bags, random_thresholds=random_thresholds, min_leaf_rows=min_leaf_rows
    )
    assert trees.nodes["left"][trees.roots].all()
    shrunk_margins = trees.apply_shrinkage(shrinkage, np.empty_like(trees.margins), 2).margins
    leaf_margins = np.zeros((n_trees, n_rows, trees.margins.shape[1]))

    for tree_index in range(n_trees):
        is_in_bag = bags.in_bag_mask[tree_index, bags.groups]
        for index, mask in reference.compute_node_masks(trees, tree_index, X).items():
            node, margins = trees.nodes[index], trees.margins[index] / _core.WIN
            node_Y, node_weights = Y[mask & is_in_bag], weights[mask & is_in_bag]
            wins, losses = reference.count_wins_and_losses(node_Y, node_weights)
            assert len(node_Y) >= min_leaf_rows
            assert node["weight"] == pytest.approx(node_weights.sum(), rel=1e-5)
            errors = margins * (wins + losses) - (wins - losses)
            assert (abs(errors) <= 1e-4 * (wins + losses)).all()
            if not (child := node["left"]):
                leaf_margins[tree_index, mask] = margins
                continue
            assert (np.minimum(wins, losses) > 0).any()
            child_weight = trees.nodes["weight"][child]
            weighted_sum = child_weight * trees.margins[child] + shrinkage * shrunk_margins[index]
            expected = weighted_sum / (child_weight + shrinkage)
            assert abs(shrunk_margins[child] - expected).max() <= 0.51  # rounded to integers

    assert_allclose(trees.predict_margins(X, 2), leaf_margins.mean(axis=0), atol=1e-6)
    expected_out_of_bag = leaf_margins[bags.groups, np.arange(n_rows)]
    assert_allclose(trees.predict_margins(X, 2, bags), expected_out_of_bag, atol=1e-6)


@pytest.mark.parametrize("n_labels", [2, 3, 6])
def test_theta_table_matches_reference(n_labels):
    reversed_fractions = (np.arange(2, 257, 23) / 256) ** 2 / 2
    expected = [reference.solve_mallows_theta(x, n_labels) for x in reversed_fractions]
    assert_allclose(_build_theta_table(n_labels)[2::23], expected, atol=2e-3)


@pytest.mark.parametrize("random_thresholds", [False, True])
def test_thresholds_separate_adjacent_and_extreme_floats(random_thresholds):
    values = [-1.7e308, 0, 5e-324, 1, np.nextafter(1, 2), 1e12, 1e12 + 1e-3, 1.7e308]
    X, Y = np.array(values)[:, None], np.array([[1.0, 2], [2, 1]] * 4)
    tree = grow_trees(X, Y, np.ones(8), "gini", random_thresholds=random_thresholds)
    assert_array_equal(tree.predict_margins(X, 1).ravel(), [1, -1] * 4)


@pytest.fixture
def training_data():
    return make_training_data(0, n_rows=30, n_features=2, n_labels=3)


@pytest.fixture
def tree(training_data):
    return grow_trees(*training_data)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        pytest.param({"X": np.zeros((29, 2))}, "features.*(length|rows)", id="too_few_rows"),
        pytest.param(
            {"weights": np.full(30, np.nan)}, "weight.*(range|finite|negative)", id="nan_weights"
        ),
        pytest.param(
            {"bags": Bags(np.full(30, 1), np.ones((1, 1)))}, "index|indices", id="unknown_group"
        ),
        pytest.param({"min_leaf_rows": 0}, "positive", id="zero_min_leaf_rows"),
        pytest.param({"criterion": "invalid_name"}, "invalid_name", id="unknown_criterion"),
    ],
)
def test_grow_rejects_invalid_arguments(training_data, arguments, message):
    X, Y, weights = training_data
    with pytest.raises(ValueError, match=message):
        grow_trees(**{"X": X, "Y": Y, "weights": weights} | arguments)


@pytest.mark.parametrize(("field", "value"), [("left", 10**6), ("left", -1), ("feature", 2)])
def test_predict_rejects_out_of_bounds_node_field(tree, field, value):
    tree.nodes[field][0] = value
    with pytest.raises(ValueError, match=r"node.*(bounds|range)"):
        tree.predict_margins(np.zeros((30, 2)), 1)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        pytest.param({"roots": np.array([0, 999])}, "index|indices", id="root_out_of_range"),
        pytest.param({"margins": np.ones((2, 3))}, "margins.*node", id="too_few_margins"),
    ],
)
def test_predict_rejects_inconsistent_arrays(tree, arrays, message):
    with pytest.raises(ValueError, match=message):
        replace(tree, **arrays).predict_margins(np.zeros((30, 2)), 1)


def test_shrinkage_rejects_out_of_bounds_child(tree):
    tree.nodes["left"][0] = 2**31 - 1
    with pytest.raises(ValueError, match=r"node.*(bounds|range)"):
        tree.apply_shrinkage(1, tree.margins, 1)


def test_shrinkage_rejects_output_of_wrong_shape(tree):
    with pytest.raises(ValueError, match="shape"):
        tree.apply_shrinkage(1, tree.margins[1:], 1)
