"""Tests that validation never puts rows of one group in both the training and the test set."""

import numpy as np
import pandas as pd
import pytest

from labelrank import AutoRanker, ConformalRanker, ForestRanker, IBLRanker, MMDTRanker, PNNRanker
from labelrank.model_selection import evaluate, shuffled_folds
from labelrank.neighbors._holdout import Holdout
from labelrank.neighbors._index import NeighborIndex
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.rankings import from_scores

# 60 groups of 5 near-duplicate rows. Each group has one random ranking, so a validation score
# well above 0 indicates leakage.
_rng = np.random.default_rng(0)
GROUPS = np.repeat([f"group {i}" for i in range(60)], 5)
X = _rng.normal(size=(60, 5)).repeat(5, axis=0) + 0.01 * _rng.normal(size=(300, 5))
Y = from_scores(_rng.random((60, 5)).repeat(5, axis=0))


@pytest.mark.parametrize(
    ("ranker_class", "get_validation_score"),
    [
        (PNNRanker, lambda model: model.search_results_["tau"].max()),
        (ForestRanker, lambda model: model.oob_score_),
        (AutoRanker, lambda model: model.summary_["tau"].max()),
        # A tree has no validation score, but it selects strong shrinkage if it validates poorly.
        (MMDTRanker, lambda model: 1 / (1 + model.shrinkage_)),
    ],
)
def test_groups_prevent_leakage_in_internal_validation(ranker_class, get_validation_score):
    assert get_validation_score(ranker_class(random_state=0).fit(X, Y)) > 0.45
    assert get_validation_score(ranker_class(random_state=0).fit(X, Y, groups=GROUPS)) < 0.25


@pytest.mark.parametrize("groups", [GROUPS, np.arange(300) // 50], ids=["small", "large"])
def test_holdout_neighbors_belong_to_other_groups(groups):
    # A Holdout is a sample of rows (queries) that the nearest-neighbor ranker validates on.
    data = IBLRanker()._validate_fit_data(X, Y, None, groups)
    samples = LabeledSamples.from_training_set(data)
    holdout = Holdout.sample_queries(samples, 40, np.random.RandomState(0))
    neighborhoods = holdout.find_neighbors(NeighborIndex(X), 10, 1)
    neighbors, queries = neighborhoods.indices, holdout.queries[:, None]
    assert (groups[neighbors] != groups[queries]).all()
    assert np.allclose(neighborhoods.distances, np.linalg.norm(X[neighbors] - X[queries], axis=2))


def test_shortlists_are_calibrated_on_held_out_groups():
    # A shortlist is a set of labels that should contain the best one. X + 3 belongs to no training
    # group, so its rankings are unpredictable and a valid shortlist has most of the 5 labels.
    model = ConformalRanker(ForestRanker(), random_state=0)
    assert np.mean(list(map(len, model.fit(X, Y).predict_set(X + 3)))) < 2
    assert np.mean(list(map(len, model.fit(X, Y, groups=GROUPS).predict_set(X + 3)))) > 3.5


def test_evaluate_holds_out_groups_and_passes_them_to_fit():
    class GroupCheckingRanker(ForestRanker):
        def fit(self, X, y, sample_weight=None, groups=None):
            assert set(pd.Series(groups).value_counts()) == {5}
            return super().fit(X, y)

    model = GroupCheckingRanker(random_state=0)
    assert evaluate(model, X, Y, 5, groups=GROUPS)["kendall_tau"].mean() < 0.2
    assert evaluate(ForestRanker(random_state=0), X, Y, 5)["kendall_tau"].mean() > 0.9


def test_shuffled_folds_yields_one_fold_per_group_if_groups_are_few():
    test_sets = [test for _, test in shuffled_folds(Y, 10, groups=np.arange(300) % 3)]
    assert [set(test % 3) for test in sorted(test_sets, key=min)] == [{0}, {1}, {2}]


@pytest.mark.parametrize("ranker_class", [AutoRanker, IBLRanker, MMDTRanker])
@pytest.mark.parametrize(
    "groups",
    [[0] * 40, [0] * 39 + [1], [None] * 20 + ["a", "b"] * 10, np.arange(40) % 2],
    ids=["one group", "singleton group", "missing ids", "two groups"],
)
def test_fit_accepts_degenerate_groups(ranker_class, groups):
    model = ranker_class(allow_ties=True, random_state=0).fit(X[:40], Y[:40], groups=groups)
    assert model.predict(X).shape == Y.shape


def test_invalid_groups_raise():
    with pytest.raises(ValueError, match="one value for each of the 300 rows"):
        AutoRanker().fit(X, Y, groups=GROUPS[1:])
    with pytest.raises(ValueError, match="at least two groups"):
        evaluate(ForestRanker(), X, Y, groups=[1] * 300)
