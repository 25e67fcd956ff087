"""Tests of `search_networks`, with `GridSearchCV` and individual fits as references."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold

from labelrank import ForestRanker, PNNRanker, _core
from labelrank.datasets import drop_labels, make_label_ranking
from labelrank.metrics import get_scorer
from labelrank.model_selection import _grid, search_networks, shuffled_folds

X, Y = make_label_ranking(90, 4, 5, random_state=0)
ESTIMATOR = PNNRanker(8, max_epochs=4, random_state=0)
SINGLE_NETWORK = PNNRanker(8, max_epochs=4, random_state=0, n_networks=1, early_stopping=False)
PARAM_GRID = [
    {"learning_rate": [0.003, 0.1], "n_hidden": [3, 40], "boundary": [None, "labels"]},
    {"n_bins": [4], "dropout": [0.2], "random_state": [1, 2]},
]


@pytest.fixture
def networks_per_call(monkeypatch):
    """A list that records the number of networks in each `_core.train_grid` call."""
    counts = []
    train_grid = _core.train_grid

    def count_networks(tasks, *arguments):
        counts.append(sum(len(task.templates) for task in tasks))
        return train_grid(tasks, *arguments)

    monkeypatch.setattr(_core, "train_grid", count_networks)
    return counts


@pytest.mark.filterwarnings("ignore:Column 'kind' has an unseen category")
@pytest.mark.parametrize("scoring", ["kendall_tau", "regret"])
def test_results_match_grid_search_cv(scoring):
    table = pd.DataFrame(X).assign(kind=list("abc" * 29 + "xyz"))
    table.columns = table.columns.astype(str)
    # The rare categories, this missing value and this outlier are absent from some training sets.
    table.iloc[0, 0], table.iloc[1, 1] = np.nan, 50
    rankings = pd.DataFrame(drop_labels(Y, 0.3, random_state=0), columns=list("vwxyz"))
    folds = list(shuffled_folds(rankings, 3))
    expected = GridSearchCV(SINGLE_NETWORK, PARAM_GRID, cv=folds, scoring=get_scorer(scoring))
    expected.fit(table, rankings)
    actual = search_networks(ESTIMATOR, table, rankings, PARAM_GRID, cv=3, scoring=scoring)

    assert set(actual.cv_results_) == {key for key in expected.cv_results_ if "time" not in key}
    for key, values in actual.cv_results_.items():
        if key.startswith("param"):
            assert list(values) == list(expected.cv_results_[key])
        else:
            assert_allclose(values, expected.cv_results_[key], atol=1e-12)
    assert len(set(actual.cv_results_["mean_test_score"])) > 5
    for name in "best_index_", "best_params_", "best_score_", "n_splits_":
        assert getattr(actual, name) == pytest.approx(getattr(expected, name))
    unpickled_model = pickle.loads(pickle.dumps(actual)).best_estimator_
    assert_array_equal(unpickled_model.decision_function(table), expected.decision_function(table))
    assert not hasattr(ESTIMATOR, "labels_")


def test_default_grid_trains_in_one_native_call(networks_per_call):
    search = search_networks(PNNRanker.paper(max_epochs=1), X, Y, refit=False)
    assert networks_per_call == [600]
    assert search.best_estimator_ is None
    assert set(pd.DataFrame(search.cv_results_)["param_n_hidden"]) == {9, 14, 54, 104, 204}


def test_memory_limit_splits_native_call_without_changing_scores(networks_per_call, monkeypatch):
    expected = search_networks(ESTIMATOR, X, Y, PARAM_GRID, cv=3, refit=False)
    monkeypatch.setattr(_grid, "_MAX_CALL_BYTES", 20_000)
    actual = search_networks(ESTIMATOR, X, Y, PARAM_GRID, cv=3, refit=False)
    assert networks_per_call[0] == sum(networks_per_call[1:]) > max(networks_per_call[1:])
    assert_array_equal(
        actual.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"]
    )


def test_scores_with_groups_and_weights_match_individual_fits():
    groups, weights = np.arange(90) // 9, np.random.default_rng(0).random(90)
    search = search_networks(
        ESTIMATOR, X, Y, {}, cv=GroupKFold(2), groups=groups, sample_weight=weights
    )
    for fold, (train, test) in enumerate(GroupKFold(2).split(X, Y, groups)):
        model = clone(SINGLE_NETWORK).fit(X[train], Y[train], weights[train])
        expected = model.score(X[test], Y[test], weights[test])
        assert_allclose(search.cv_results_[f"split{fold}_test_score"], [expected])


def test_diverged_candidate_ranks_last():
    with pytest.warns(UserWarning, match="diverged for 1 of the 2"):
        search = search_networks(ESTIMATOR, X, Y, {"learning_rate": [1e9, 0.01]}, cv=2)
    assert search.best_params_ == {"learning_rate": 0.01}
    assert_array_equal(search.cv_results_["rank_test_score"], [2, 1])
    assert np.isnan(search.cv_results_["mean_test_score"][0])


def test_fold_with_only_tied_labels_is_excluded_from_mean():
    search = search_networks(ESTIMATOR, X[:5], [[1] * 5, *Y[:4]], {})
    assert search.n_splits_ == 5
    assert np.isfinite(search.best_score_)


def test_empty_test_fold_is_excluded_from_mean():
    rows = np.arange(90)
    search = search_networks(ESTIMATOR, X, Y, {}, cv=[(rows, rows[:0]), (rows[:60], rows[60:])])
    assert np.isnan(search.cv_results_["split0_test_score"][0])
    assert search.best_score_ == search.cv_results_["split1_test_score"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimator": PNNRanker(n_networks=4)}, "n_networks must be 'auto' or 1, got 4"),
        ({"estimator": PNNRanker(allow_ties=True)}, "allow_ties must be False, got True"),
        ({"param_grid": {"hidden": [1]}}, "cannot vary hidden.* n_hidden"),
        ({"param_grid": {"device": ["cpu"]}}, "cannot vary device"),
        ({"param_grid": {"n_hidden": [8, 0]}}, "n_hidden must be"),
        ({"param_grid": []}, "at least one candidate"),
        ({"param_grid": {"learning_rate": [1e9]}}, "diverged for every candidate"),
        ({"cv": 1}, "n_folds must be an integer >= 2, got 1"),
        ({"cv": []}, "at least one split"),
        ({"groups": np.zeros(90)}, "two groups"),
        ({"scoring": "r2"}, "no metric 'r2'"),
        ({"y": Y[1:]}, "90 rows and y has 89"),
    ],
)
def test_invalid_argument_raises(arguments, message):
    with pytest.raises(ValueError, match=message):
        search_networks(**{"estimator": ESTIMATOR, "X": X, "y": Y, "param_grid": {}} | arguments)


def test_estimator_of_other_type_raises():
    with pytest.raises(TypeError, match="must be a PNNRanker, got ForestRanker"):
        search_networks(ForestRanker(), X, Y, {})
