"""Tests of the converters to and from position matrices.

A position matrix has one ranking per row and one column per label: 1 is best, equal values are
tied and NaN is unknown.
"""

import pandas as pd
import pytest
from hypothesis import given
from numpy import inf, nan
from numpy.testing import assert_array_equal
from scipy.stats import rankdata

from data.strategies import position_matrices
from labelrank.rankings import from_long, from_orderings, from_positions, from_scores, to_orderings

pytestmark = pytest.mark.native

LONG_TABLE = pd.DataFrame({"run": list("yyxx"), "base": list("babc"), "yield": [5, 9, 1, 2]})
LONG_COLUMNS = {"id": "run", "label": "base", "value": "yield"}


def compute_dense_ranks(table):
    return rankdata(table, "dense", axis=1, nan_policy="omit")


@pytest.mark.parametrize(
    ("row", "params", "expected"),
    [
        ("B>C>A", {}, [3, 1, 2]),
        (" b > a = c ", {}, [2, 1, 2]),
        (["b", ("a", "c")], {}, [2, 1, 2]),
        (["c"], {"labels": "abc", "rest": "last"}, [2, 2, 1]),
        (["c"], {"labels": "abc"}, [nan, nan, 1]),
        ("", {"labels": "abc", "rest": "last"}, [nan, nan, nan]),
        (None, {"labels": "ab"}, [nan, nan]),
        ("2>0>1", {"labels": [0, 1, 2]}, [2, 3, 1]),
    ],
)
def test_from_orderings_returns_expected_positions(row, params, expected):
    assert_array_equal(from_orderings([row], **params), [expected])


def test_from_orderings_preserves_index_and_sorts_labels():
    Y = from_orderings(pd.Series(["tea>ale", "ale>tea"], index=[7, 3]))
    assert Y.to_dict() == {"ale": {7: 2, 3: 1}, "tea": {7: 1, 3: 2}}
    assert list(Y) == ["ale", "tea"]


@pytest.mark.parametrize(
    ("rows", "params", "message"),
    [
        (["a>b", "a>b>a"], {}, "Row 1: the label 'a' appears twice"),
        (["a>>b"], {}, "Row 0: 'a>>b' has an empty label"),
        ([["a", "b"], "a>>b"], {}, "Row 1: 'a>>b' has an empty label"),
        (["a>x"], {"labels": "ab"}, "'x' is not in 'a', 'b'"),
        ([{"a", "b"}], {}, "not an ordering"),
        ("a>b", {}, "one ordering per row"),
        (["a>b"], {"rest": "first"}, "rest must be 'unknown' or 'last', got 'first'"),
        ([range(10_001)], {}, "the limit is 10,000"),
    ],
)
def test_from_orderings_rejects_invalid_input(rows, params, message):
    with pytest.raises(ValueError, match=message):
        from_orderings(rows, **params)


@given(position_matrices())
def test_orderings_round_trip_preserves_ranking(Y):
    actual = from_orderings(to_orderings(Y), labels=range(Y.shape[1]))
    assert_array_equal(actual, compute_dense_ranks(Y))


@given(position_matrices())
def test_from_scores_matches_scipy_rankdata(table):
    assert_array_equal(from_scores(table), compute_dense_ranks(-table))
    assert_array_equal(from_scores(table, higher_is_better=False), compute_dense_ranks(table))


def test_from_scores_accepts_negative_and_infinite_scores():
    assert_array_equal(from_scores([1, -2, 2]), [2, 3, 1])
    assert_array_equal(from_scores([[inf, 0, -inf, nan, inf]]), [[1, 2, 3, nan, 1]])


def test_from_positions_replaces_missing_codes_with_nan():
    assert_array_equal(from_positions([[2, 0, 1, -1]], missing=(0, -1)), [[2, nan, 1, nan]])
    with pytest.raises(ValueError, match="has -1"):
        from_positions([[2, 0, 1, -1]], missing=0)


def test_from_long_pivots_scores_to_positions():
    Y = from_long(LONG_TABLE, **LONG_COLUMNS)
    assert (list(Y.index), list(Y)) == (["y", "x"], ["a", "b", "c"])
    assert_array_equal(Y, [[1, 2, nan], [nan, 2, 1]])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (LONG_TABLE.iloc[[0, 1, 2, 1]], r"\('y', 'a'\) occurs in more than one row"),
        (LONG_TABLE.drop(columns="base"), "no column 'base'"),
        (LONG_TABLE.assign(run=["y", None, "x", "x"]), "must not contain missing values"),
        (LONG_TABLE.assign(**{"yield": "high"}), "'yield' of frame must be numeric"),
    ],
)
def test_from_long_rejects_invalid_table(frame, message):
    with pytest.raises(ValueError, match=message):
        from_long(frame, **LONG_COLUMNS)
