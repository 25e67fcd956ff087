"""Tests that polars and pyarrow tables give the same results as pandas data frames."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import labelrank as lr
from labelrank import aggregate, metrics, model_selection, rankings

X, Y = lr.datasets.load_example("iris")
PERMUTATION = np.random.default_rng(0).permutation(150)
X_MIXED = X.assign(
    city=np.array(["Lyon", "Oslo", None])[PERMUTATION % 3],
    size=pd.Categorical(np.array(["S", "L"])[PERMUTATION % 2]),
    day=[datetime.date(1650 + 50 * int(value), 1, 1) for value in PERMUTATION],
    clock=[datetime.time(9, value % 60) for value in PERMUTATION],
    delay=pd.to_timedelta(PERMUTATION, "min"),
    flag=pd.array(np.array([True, False, None])[PERMUTATION % 3], "boolean"),
)


@pytest.fixture(params=[pl.from_pandas, pa.Table.from_pandas], ids=["polars", "pyarrow"])
def convert_frame(request):
    return request.param


@pytest.mark.parametrize(
    "model",
    [
        lr.LinearRanker(random_state=0),
        lr.ForestRanker(10, random_state=0),
        lr.IBLRanker(random_state=0),
        lr.ConformalRanker(lr.LinearRanker(), random_state=0),
        lr.SelfTrainingRanker(lr.LinearRanker(), random_state=0),
        lr.LabelwiseRanker(Ridge(), random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_rankers_match_columns_by_name(convert_frame, model):
    expected = clone(model).fit(X_MIXED, Y)
    actual = clone(model).fit(convert_frame(X_MIXED), convert_frame(Y))
    assert (list(actual.labels_), list(actual.feature_names_in_)) == (list(Y), list(X_MIXED))
    reversed_X, reversed_y = convert_frame(X_MIXED.iloc[:, ::-1]), convert_frame(Y.iloc[:, ::-1])
    for fitted in actual, expected:
        assert_allclose(fitted.decision_function(reversed_X), expected.decision_function(X_MIXED))
        assert fitted.score(reversed_X, reversed_y) == expected.score(X_MIXED, Y)
    assert actual.predict(reversed_X).equals(convert_frame(expected.predict(X_MIXED)))


def test_pipeline_estimator_matches_pandas_result(convert_frame):
    model = lr.LabelwiseRanker(make_pipeline(Ridge()), random_state=0)
    expected = model.fit(X, Y).decision_function(X)
    actual = model.fit(convert_frame(X), convert_frame(Y)).decision_function(
        convert_frame(X.iloc[:, ::-1])
    )
    assert_allclose(actual, expected)


def test_arrow_index_column_is_ignored():
    features, y = X.iloc[PERMUTATION], Y.iloc[PERMUTATION]
    model = lr.LinearRanker(random_state=0).fit(
        pa.Table.from_pandas(features), pa.Table.from_pandas(y)
    )
    assert (list(model.feature_names_in_), list(model.labels_)) == (list(X), list(Y))


def test_functions_preserve_label_names(convert_frame):
    y = convert_frame(Y)
    assert metrics.kendall_tau(y, convert_frame(Y.iloc[:, ::-1])) == 1
    assert aggregate.kemeny(y).equals(aggregate.kemeny(Y))
    assert rankings.to_orderings(y) == rankings.to_orderings(Y)
    assert rankings.from_scores(y, higher_is_better=False).equals(y)
    long_table = Y.reset_index().melt("index")
    columns = {"id": "index", "label": "variable", "value": "value"}
    assert rankings.from_long(convert_frame(long_table), **columns).equals(
        rankings.from_long(long_table, **columns)
    )
    texts = convert_frame(pd.DataFrame({"ranking": ["b>a", None]}))["ranking"]
    assert_array_equal(rankings.from_orderings(texts), [[2, 1], [np.nan, np.nan]])


def test_model_selection_scores_match_pandas(convert_frame):
    def compute_scores(X, y, groups):
        folds = model_selection.evaluate(lr.LinearRanker(random_state=0), X, y, 3, groups=groups)
        network = lr.PNNRanker(4, max_epochs=2, random_state=0)
        search = model_selection.search_networks(
            network, X, y, {"n_bins": [0]}, cv=3, groups=groups
        )
        return [*folds["kendall_tau"], search.best_score_]

    groups = pd.DataFrame({"batch": PERMUTATION % 9})
    actual = compute_scores(
        convert_frame(X_MIXED), convert_frame(Y), convert_frame(groups)["batch"]
    )
    assert_allclose(actual, compute_scores(X_MIXED, Y, groups["batch"]))


def test_lazy_frame_raises():
    with pytest.raises(ValueError, match=r"lazy LazyFrame\. Collect it"):
        lr.LinearRanker().fit(pl.from_pandas(X).lazy(), Y)
