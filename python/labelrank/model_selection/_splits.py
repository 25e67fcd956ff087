"""Conversion of the `cv`, `groups` and `time` parameters to train/test splits.

A row is ranked if it has at least two known labels. Only ranked rows can be scored.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from labelrank.preprocessing._schema import FeatureSchema
from labelrank.preprocessing._structure import build_splitter
from labelrank.rankings._validation import check_positions, check_rows, find_training_rows
from labelrank.utils._frames import to_pandas
from labelrank.utils._splits import Split, Splitter
from labelrank.utils._typing import BoolArray, FloatArray, IntArray, RandomStateLike, TableLike


@dataclass(frozen=True)
class ResolvedSplits:
    """The train/test splits of one cross-validation."""

    splits: list[Split]
    description: str  # How the rows were split and why, for display.
    splitter: Splitter  # The rows' groups and times, for the estimator's internal validation.


def shuffled_folds(
    Y: TableLike, n_folds: int = 10, random_state: RandomStateLike = 0, groups: TableLike = None
) -> Iterator[tuple[IntArray, IntArray]]:
    """Generate the train and test indices of shuffled k-fold cross-validation.

    Rows with fewer than two known labels cannot be scored, so they are in every training set.
    Unlike `evaluate`, this function has no features in which to detect duplicates or a time order.

    Parameters
    ----------
    Y : array-like or DataFrame of shape (n_samples, n_labels)
        Label positions: 1 is best, equal values are tied and NaN is unknown.
    n_folds : int, default=10
        Number of folds, at least 2. If there are fewer ranked rows or groups, each is one fold.
    random_state : int, RandomState instance or None, default=0
        Seed of the fold assignment.
    groups : array-like of shape (n_samples,), default=None
        Group id of each row. The ranked rows of a group are in the same fold.

    Yields
    ------
    train : ndarray of int
        Sorted indices of the training rows.
    test : ndarray of int
        Sorted indices of the test rows.

    Examples
    --------
    >>> from labelrank.model_selection import shuffled_folds
    >>> Y = [[1, 2], [2, 1], [1, 2], [2, 1]]
    >>> for train, test in shuffled_folds(Y, n_folds=2, groups=["a", "a", "b", "b"]):
    ...     print(train, test)
    [0 1] [2 3]
    [2 3] [0 1]
    """
    yield from resolve_splits(None, Y, n_folds, random_state, groups=groups).splits


def resolve_splits(
    X: TableLike,
    y: TableLike,
    cv: Any,
    random_state: RandomStateLike = 0,
    *,
    groups: TableLike = None,
    time: TableLike = None,
    schema_and_values: tuple[FeatureSchema, FloatArray] | None = None,
) -> ResolvedSplits:
    """Return the splits that `cv` specifies.

    `cv` is a number of folds, a scikit-learn splitter, an iterable of `(train, test)` pairs or a
    fold id per row. The other parameters are those of `infer_splitter`.
    """
    splitter, is_ranked = infer_splitter(X, y, groups, time, schema_and_values)
    if not (isinstance(cv, Iterable) or hasattr(cv, "split")) or isinstance(cv, str):
        splits = _split_into_folds(splitter, is_ranked, cv, random_state, groups is not None)
        return ResolvedSplits(splits, splitter.description, splitter)

    if hasattr(cv, "split"):
        train_test_pairs = cv.split(X, y, groups)
        description = f"the folds of {type(cv).__name__}"
    else:
        column_name = getattr(cv, "name", None)
        description = f"the given folds of {column_name!r}" if column_name else "the given folds"
        items = list(to_pandas(cv))
        has_fold_ids = bool(items) and not isinstance(items[0], tuple | list | np.ndarray)
        train_test_pairs = _split_by_fold_id(items, is_ranked) if has_fold_ids else items
    rows = np.arange(len(is_ranked))
    splits = [Split(rows[train], rows[test]) for train, test in train_test_pairs]
    if not splits:
        raise ValueError("cv must yield at least one split, got none.")
    return ResolvedSplits(splits, description, splitter)


def infer_splitter(
    X: TableLike,
    y: TableLike,
    groups: TableLike,
    time: TableLike,
    schema_and_values: tuple[FeatureSchema, FloatArray] | None = None,
) -> tuple[Splitter, BoolArray]:
    """Return the splitter that a ranker's `fit` uses for this data, and a mask of ranked rows.

    The splitter holds the group and time of each row, if any, and generates folds that respect
    them. `schema_and_values` is the result of `FeatureSchema.from_table(X)`, the column types and
    the cells as floats, if the caller has already computed it.
    """
    positions = check_positions(y, "y")
    if X is not None:
        check_rows(X, y, X.shape[0] if hasattr(X, "shape") else len(X), len(positions))
    is_ranked = find_training_rows(positions, np.ones(len(positions)))
    if schema_and_values is None:
        # X need not be a table: a Pipeline may accept other input, such as a list of documents.
        with suppress(ValueError):
            schema_and_values = FeatureSchema.from_table(X)
    return build_splitter(X, schema_and_values, positions, is_ranked, groups, time), is_ranked


def _split_into_folds(
    splitter: Splitter,
    is_ranked: BoolArray,
    n_folds: Any,
    random_state: RandomStateLike,
    has_groups: bool,
) -> list[Split]:
    """Split the ranked rows into up to `n_folds` folds. Unranked rows join every training set."""
    if not isinstance(n_folds, Integral) or n_folds < 2:
        raise ValueError(f"n_folds must be an integer >= 2, got {n_folds!r}.")
    ranked_rows, unranked_rows = np.flatnonzero(is_ranked), np.flatnonzero(~is_ranked)
    if len(ranked_rows) < 2 or (has_groups and splitter.take(ranked_rows).groups is None):
        unit = "groups" if has_groups else "ranked rows"
        raise ValueError(f"Cross-validation requires at least two {unit}, got 1.")
    rng = check_random_state(random_state)
    splits = [
        Split(np.sort(np.concatenate([train, unranked_rows])), np.sort(test))
        for train, test in splitter.split(ranked_rows, int(n_folds), rng)
    ]
    # Forward chaining yields the latest split first; return the splits in chronological order.
    return splits if splitter.times is None else splits[::-1]


def _split_by_fold_id(
    fold_ids: list[Any], is_ranked: BoolArray
) -> Iterator[tuple[BoolArray, BoolArray]]:
    """Yield train and test masks per fold id. Unranked rows and missing ids are never tested."""
    if len(fold_ids) != len(is_ranked):
        raise ValueError(
            f"cv must contain a fold id for each of the {len(is_ranked)} rows, got {len(fold_ids)}."
        )
    codes = np.where(is_ranked, pd.factorize(pd.Series(fold_ids), sort=True)[0], -1)
    if len(np.unique(codes[is_ranked])) < 2:
        raise ValueError("cv must assign the ranked rows to at least two folds, got 1.")
    for code in np.unique(codes[codes >= 0]):
        yield codes != code, codes == code
