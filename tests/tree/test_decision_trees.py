"""MMDTRanker and IGDTRanker: tree growth, regularization and text export."""

import numpy as np
import pandas as pd
import pytest
from numpy import nan

from labelrank import ForestRanker, IGDTRanker, MMDTRanker
from labelrank.datasets import make_label_ranking
from labelrank.rankings import from_orderings
from reference.trees import compute_node_depths

pytestmark = pytest.mark.native

TREE_CLASSES = [MMDTRanker, IGDTRanker]


@pytest.mark.parametrize("ranker_class", TREE_CLASSES)
def test_rules_show_feature_category_and_label_names(ranker_class):
    X = pd.DataFrame(
        {"age": [20, 30, 60, nan] * 10, "city": ["Lyon"] * 20 + ["Porto"] * 20, "constant": 0}
    ).sample(frac=1, random_state=0)
    orderings_by_city = np.where(X.city == "Lyon", "juice>tea>coffee", "tea>juice>coffee")
    orderings = np.where(X.age < 45, orderings_by_city, "coffee>tea>juice")
    model = ranker_class(random_state=0).fit(X, from_orderings(orderings).set_axis(X.index))
    assert model.rules().splitlines() == [
        "if age <= 45:",
        "    if city is not Lyon: tea > juice > coffee  (weight 10)",
        "    if city is Lyon: juice > tea > coffee  (weight 10)",
        "if age > 45 or empty: coffee > tea > juice  (weight 20)",
    ]
    assert model.rules(max_depth=1).splitlines()[0].endswith("(weight 20, with more splits)")
    age_importance, city_importance, constant_importance = model.feature_importances_
    assert age_importance > city_importance > constant_importance == 0


def test_rules_format_date_thresholds():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=20)})
    model = IGDTRanker(random_state=0).fit(X, [[1, 2]] * 10 + [[2, 1]] * 10)
    assert "if day <= 2024-01-10 12:00:00: 0 > 1" in model.rules()


def test_rules_of_single_leaf_are_one_line():
    model = IGDTRanker(random_state=0).fit(np.arange(20)[:, None], [[2, 1]] * 20)
    assert model.rules() == "always: 1 > 0  (weight 20)"


@pytest.mark.parametrize("ranker_class", TREE_CLASSES)
def test_consistent_partial_rankings_are_not_split(ranker_class):
    Y = [[1, 2, nan], [1, nan, 2], [nan, 1, 2], [1, 2, 3]] * 5
    model = ranker_class(random_state=0).fit(np.arange(20)[:, None], Y)
    assert len(model.trees_.nodes) == 1


@pytest.mark.parametrize("ranker_class", TREE_CLASSES)
def test_alternating_rankings_are_fitted_with_bounded_depth(ranker_class):
    # A purely greedy builder would split off one row per level.
    X, Y = np.arange(30_000)[:, None], np.tile([[1, 2], [2, 1]], (15_000, 1))
    model = ranker_class(shrinkage=0, random_state=0).fit(X, Y)
    assert model.score(X, Y) == 1
    assert compute_node_depths(model.trees_).max() < 200


def test_degenerate_tree_is_fully_grown_and_exported():
    # Each feature separates a single row, so no balanced split exists.
    X, Y = np.eye(310, 300), [[1, 2]] * 300 + [[2, 1]] * 10
    model = IGDTRanker(shrinkage=0, random_state=0).fit(X, Y)
    assert compute_node_depths(model.trees_).max() == 300
    assert len(model.rules(max_depth=None).splitlines()) == 600


@pytest.mark.parametrize("ranker_class", [*TREE_CLASSES, ForestRanker])
def test_shrinkage_improves_test_score_on_noisy_rankings(ranker_class):
    X, Y = make_label_ranking(3000, 4, 4, noise=1.5, random_state=0)
    regularized_model, unregularized_model = (
        ranker_class(shrinkage=shrinkage, random_state=0).fit(X[:1000], Y[:1000])
        for shrinkage in ("auto", 0)
    )
    X_test, Y_test = X[1000:], Y[1000:]
    assert regularized_model.score(X_test, Y_test) > unregularized_model.score(X_test, Y_test)


@pytest.mark.parametrize("ranker_class", [*TREE_CLASSES, ForestRanker])
def test_trees_respect_max_depth_and_min_samples_leaf(ranker_class):
    X, Y = make_label_ranking(3000, 4, 4, noise=1.5, random_state=0)
    trees = ranker_class(max_depth=3, min_samples_leaf=60, random_state=0).fit(X, Y).trees_
    assert compute_node_depths(trees).max() == 3
    assert trees.nodes["weight"].min() >= 60


def test_rankings_criterion_learns_from_complete_rankings():
    X, Y = make_label_ranking(600, 2, 3, random_state=0)
    model = IGDTRanker(criterion="rankings", random_state=0).fit(X[:400], Y[:400])
    assert model.score(X[400:], Y[400:]) > 0.7


def test_rankings_criterion_raises_without_complete_rankings():
    with pytest.raises(ValueError, match="needs complete rankings"):
        IGDTRanker(criterion="rankings").fit([[0], [1]], [[1, 2, nan], [nan, 1, 2]])


@pytest.mark.parametrize(
    ("ranker_class", "name", "value"),
    [
        (MMDTRanker, "max_depth", 0),
        (MMDTRanker, "pseudo_labels", "class_means"),
        (IGDTRanker, "criterion", "gini"),
        (IGDTRanker, "shrinkage", -1),
        (IGDTRanker, "semi_supervised", "no"),
    ],
)
def test_invalid_parameter_is_named_in_error(ranker_class, name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        ranker_class(**{name: value}).fit(*make_label_ranking(20, random_state=0))
