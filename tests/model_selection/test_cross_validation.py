"""Tests of how cross-validation splits rows: duplicates, groups, time order and explicit `cv`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold

import labelrank as lr
from labelrank.model_selection import cross_val_predict, evaluate, shuffled_folds
from labelrank.model_selection._splits import resolve_splits
from labelrank.rankings import from_scores

# Used only at import time, so that the data does not depend on which tests run.
_rng = np.random.default_rng(0)
FOREST = lr.ForestRanker(20, random_state=0)
RANDOM_Y = from_scores(_rng.random((240, 5)))
DAYS = pd.date_range("2024-01-01", periods=240)
X = pd.DataFrame(_rng.normal(size=(240, 2)), columns=["a", "b"])


def compute_cv_tau(X, y, **options):
    return evaluate(FOREST, X, y, 5, **options)["kendall_tau"].mean()


FEATURES_TO_DUPLICATE = {
    "measurements": X[:60],
    "one measurement": X[["a"]][:60],
    "integers": (100 * X[:60]).astype(int),
    "with empty cells": X[:60].assign(c=np.nan, d=np.where(X["a"][:60] > 0, np.nan, 1)),
    "with a name": X[:60].assign(name=[f"sample {i}" for i in range(60)]),
    "many combinations": pd.DataFrame(_rng.choice(list("vwxyz"), (60, 8))),
    "few combinations": pd.DataFrame(_rng.choice(list("xyz"), (60, 3))),
}


@pytest.mark.parametrize("features", FEATURES_TO_DUPLICATE.values(), ids=FEATURES_TO_DUPLICATE)
@pytest.mark.parametrize("copy_count", [2, 3])
def test_duplicate_rows_are_held_out_together(features, copy_count):
    rows = np.random.default_rng(0).permutation(np.arange(60 * copy_count) % 60)
    cv = resolve_splits(features.iloc[rows], RANDOM_Y[rows], 5)
    assert "copies of a row" in cv.description
    assert not any(set(rows[train]) & set(rows[test]) for train, test in cv.splits)


_levels = _rng.integers(20, size=240)
# Features with few distinct rows, and each row's level: its index among the distinct rows.
DISCRETE_FEATURES = {
    "three categories": (pd.DataFrame({"city": list("abc") * 20}), np.arange(60) % 3),
    "twenty categories": (pd.DataFrame({"store": [f"s{i}" for i in _levels]}), _levels),
    "integer codes": (_levels[:, None], _levels),
    "one-hot": (np.eye(20)[_levels], _levels),
    "numeric and categorical": (X.iloc[_levels].assign(ligand=[f"L{i}" for i in _levels]), _levels),
    "factorial": (np.c_[_levels // 4, _levels % 4], _levels),
}


@pytest.mark.parametrize(("features", "levels"), DISCRETE_FEATURES.values(), ids=DISCRETE_FEATURES)
def test_repeated_discrete_rows_are_not_treated_as_duplicates(features, levels):
    # A perfect score requires that each test row's level also occurs in the training set.
    assert compute_cv_tau(features, RANDOM_Y[levels]) == 1


def test_id_column_with_repeated_values_defines_groups():
    group_ids = np.arange(240) // 6
    features, y = X.assign(a=X["a"].to_numpy()[group_ids]), RANDOM_Y[group_ids]
    assert compute_cv_tau(features, y) > 0.4
    assert compute_cv_tau(features.set_axis(pd.Index(group_ids, name="userId")), y) < 0.15
    with pytest.warns(UserWarning, match="'respondent_id' is an id that repeats"):
        folds = evaluate(FOREST, features.assign(respondent_id=group_ids), y, 5)
    assert folds["kendall_tau"].mean() < 0.15
    assert "40 groups of 'respondent_id'" in folds.attrs["split"]
    assert compute_cv_tau(features.assign(store_id=pd.Categorical(group_ids)), y) > 0.9


TIME_ORDERED_FEATURES = {
    "ascending": X.assign(day=DAYS),
    "descending": X.assign(day=DAYS[::-1]),
    "text": X.assign(day=DAYS.strftime("%d.%m.%Y")),
    "number": X.assign(timestamp=DAYS.astype("int64")).set_axis(DAYS.astype("int64")),
    "index": X.set_axis(DAYS),
    "index of text": X.set_axis(DAYS.strftime("%Y-%m-%d")),
    "one out of order": X.assign(day=DAYS.insert(100, DAYS[0])[:-1]),
}


@pytest.mark.parametrize(
    ("name", "features"), TIME_ORDERED_FEATURES.items(), ids=TIME_ORDERED_FEATURES
)
def test_rows_sorted_by_date_use_forward_chaining(name, features):
    cv = resolve_splits(features, RANDOM_Y, 5)
    days = pd.to_datetime(features.get("day", features.index), dayfirst=name == "text").to_numpy()
    assert cv.description.startswith("forward chaining, because the rows are in the order of")
    assert [len(test) for _, test in cv.splits] == pytest.approx([40] * 5, abs=1)
    assert all(days[train].max() < days[test].min() for train, test in cv.splits)


def test_time_parameter_enables_or_disables_forward_chaining():
    order = np.random.default_rng(0).permutation(240)
    y = RANDOM_Y[np.arange(240) // 8]  # Each ranking repeats on eight consecutive days.
    X_dates, X_steps = pd.DataFrame({"day": DAYS}), pd.DataFrame({"step": order})
    assert compute_cv_tau(X_dates, y) < 0.2
    assert compute_cv_tau(X_dates, y, time=False) > 0.7
    assert compute_cv_tau(X_steps, y[order]) > 0.7
    assert compute_cv_tau(X_steps, y[order], time="step") < 0.2
    assert compute_cv_tau(X_steps.to_numpy(), y[order], time=DAYS[order]) < 0.2
    assert FOREST.fit(X_dates, y).oob_score_ < 0.2
    assert FOREST.fit(X_dates, y, time=False).oob_score_ > 0.7
    summary = lr.AutoRanker(random_state=0).fit(X_dates, y).summary_
    assert summary["tau"].max() < 0.25


@pytest.mark.parametrize(
    "groups", [np.arange(240) // 7, np.arange(240) % 20], ids=["consecutive", "interleaved"]
)
def test_splits_respect_both_groups_and_time(groups):
    cv = resolve_splits(X.assign(day=DAYS), RANDOM_Y, 5, groups=groups)
    assert len(cv.splits) == 5
    for train, test in cv.splits:
        assert train.max() < test.min()
        assert not set(groups[train]) & set(groups[test])


def test_evaluate_accepts_every_form_of_cv():
    splitter = KFold(3)
    expected = [
        FOREST.fit(X.iloc[train], RANDOM_Y[train]).score(X.iloc[test], RANDOM_Y[test])
        for train, test in splitter.split(X)
    ]
    for cv in splitter, splitter.split(X), list(splitter.split(X)), np.arange(240) // 80:
        assert_allclose(evaluate(FOREST, X, RANDOM_Y, cv=cv)["kendall_tau"], expected)
    assert len(evaluate(FOREST, X, RANDOM_Y, cv=4)) == 4
    assert len(evaluate(FOREST, X, RANDOM_Y, cv=["a", "b", None] * 80)) == 2


def test_cross_val_predict_returns_out_of_fold_scores():
    model, splitter = lr.LinearRanker(random_state=0), KFold(3, shuffle=True, random_state=0)
    scores = cross_val_predict(model, X, RANDOM_Y, cv=splitter, method="decision_function")
    for train, test in splitter.split(X):
        expected = model.fit(X.iloc[train], RANDOM_Y[train]).decision_function(X.iloc[test])
        assert_array_equal(scores[test], expected)


def test_cross_val_predict_returns_nan_for_untested_rows():
    model = lr.LinearRanker(random_state=0)
    # Forward chaining never tests the first of its six periods.
    is_nan = np.isnan(cross_val_predict(model, X.assign(day=DAYS), RANDOM_Y, cv=5)).all(axis=1)
    assert_array_equal(is_nan, np.arange(240) < 40)


def test_cross_val_predict_rejects_overlapping_test_sets():
    with pytest.raises(ValueError, match="overlapping test sets"):
        cross_val_predict(FOREST, X, RANDOM_Y, cv=[([0, 1], [2, 3]), ([0, 1], [3, 4])])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "week"}, "time must be a column of X, an array or False, got 'week'"),
        ({"time": [1, 2]}, "one value for each of the 240 rows"),
        ({"time": ["soon", "later"] * 120}, "two different dates or numbers"),
        ({"cv": [0, 1]}, "a fold id for each of the 240 rows, got 2"),
        ({"cv": [0] * 240}, "at least two folds"),
        ({"cv": []}, "at least one split"),
    ],
)
def test_invalid_split_parameter_raises(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(FOREST, X, RANDOM_Y, **options)


def test_shuffled_folds_tests_each_ranked_row_once():
    Y = np.tile([1.0, 2.0], (23, 1))
    Y[[3, 8]] = np.nan
    folds = list(shuffled_folds(Y, 5))
    assert sorted(np.concatenate([test for _, test in folds])) == sorted({*range(23)} - {3, 8})
    assert all(sorted([*train, *test]) == list(range(23)) for train, test in folds)


def test_evaluate_excludes_test_row_from_training():
    # The two rankings are opposite, so a model that is fitted on only the other row scores -1.
    folds = evaluate(lr.ConsensusRanker(), [[0], [0]], [[1, 2], [2, 1]])
    assert folds["kendall_tau"].tolist() == [-1, -1]


def test_evaluate_rejects_scores_with_wrong_row_count():
    with pytest.raises(ValueError, match="scores must have the 240 rows of y, got 241"):
        evaluate(FOREST, X, RANDOM_Y, scores=np.ones((241, 5)))
