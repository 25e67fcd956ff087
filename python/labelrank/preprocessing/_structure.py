"""Detection of the groups, duplicates and time order that constrain validation splits.

The rows of a group, such as one user's, are held out together. Forward chaining splits rows that
have a time order, so that each test set is later than its training set.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from labelrank.preprocessing._columns import infer_column
from labelrank.preprocessing._dates import to_seconds
from labelrank.preprocessing._duplicates import find_duplicates
from labelrank.preprocessing._schema import FeatureSchema
from labelrank.preprocessing._text import CellError, to_text
from labelrank.utils._frames import get_column_names, get_index, to_pandas
from labelrank.utils._splits import Splitter
from labelrank.utils._typing import BoolArray, FloatArray, IntArray, TableLike
from labelrank.utils._warnings import warn_user

_ID_NAME_PATTERN = re.compile(r"(?:^|[\W_])(?i:id|uuid)$|[a-z]I[dD]$|^(?i:id)[\W_]")
# Names of numeric columns that hold dates, as serial day numbers, 20240131 or Unix time.
_DATE_NAME_PATTERN = re.compile(r"(?i)(?:^|[\W_])(?:date|datetime|timestamp)$")
# An id column with fewer distinct values, such as treatment_id, is a category and not a grouping.
_MIN_GROUP_COUNT = 8
# Fewer rows or distinct dates can be sorted by coincidence.
_MIN_ORDERED_ROWS = 20
_MIN_ORDERED_DATES = 4
_MIN_ORDER_CORRELATION = 0.99


def is_id_name(name: Any) -> bool:
    """Return whether a column name denotes an identifier, as user_id, userID and uuid do."""
    return isinstance(name, str) and bool(_ID_NAME_PATTERN.search(name))


def find_group_column(table: pd.DataFrame, names: Iterable[Any]) -> Any:
    """Return the id column among `names` that has repeated values, or None.

    If several qualify, return the one with the most distinct values, unless its groups are nested
    in those of another, as sessions are in users. In that case, return the outer one.
    """
    distinct_counts = {name: table[name].nunique() for name in names if is_id_name(name)}
    group_name = None
    for name in sorted(distinct_counts, key=distinct_counts.__getitem__, reverse=True):
        if _MIN_GROUP_COUNT <= distinct_counts[name] < table[name].count() and (
            group_name is None or table.groupby(group_name)[name].nunique().max() == 1
        ):
            group_name = name
    return group_name


def encode_groups(groups: TableLike, row_count: int) -> IntArray:
    """Return an integer code per row. Each row with a missing group gets a unique code."""
    group_codes = pd.factorize(_to_series(groups, row_count, "groups"))[0]
    return np.where(group_codes < 0, row_count + np.arange(row_count), group_codes)


def build_splitter(
    X: TableLike,
    converted: tuple[FeatureSchema, FloatArray] | None,
    positions: FloatArray,
    is_ranked: BoolArray,
    groups: TableLike,
    time: TableLike,
) -> Splitter:
    """Return a splitter that respects the groups, duplicates and time order of the rows of `X`.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_samples, n_columns)
        Input table as passed to `fit`.
    converted : tuple of (FeatureSchema, ndarray) or None
        Result of `FeatureSchema.from_table(X)`. If None, duplicates and date columns are not
        detected.
    positions : ndarray of shape (n_samples, n_labels)
        Label positions.
    is_ranked : ndarray of shape (n_samples,)
        Mask of the rows that have a ranking. Only those are searched for duplicates.
    groups : array-like of shape (n_samples,) or None
        Group of each row. If None, an index or id column with repeated values is used.
    time : array-like of shape (n_samples,), str, False or None
        Time of each row, or the name of a column of `X`. If None, an index or column of dates is
        used if the rows are sorted by it. False disables time-ordered splits.
    """
    rows = np.flatnonzero(is_ranked)
    group_codes, group_descriptions = _find_groups(X, groups, len(positions))
    if converted is not None:
        schema, values = converted
        is_category = np.isin(np.arange(schema.column_count), list(schema.categories))
        duplicate_ids = find_duplicates(
            values, positions, rows, is_category, has_groups=group_codes is not None
        )
        if duplicate_ids is not None and (
            merged := _merge_duplicates(group_codes, duplicate_ids, rows, len(positions))
        ):
            group_codes, duplicate_count = merged
            group_descriptions.append(f"copies of a row ({duplicate_count:,}) are held out with it")
    times, time_description = _find_times(X, converted, time, len(positions))
    description = "; ".join([time_description or "shuffled rows", *group_descriptions])
    return Splitter(group_codes, times, description)


def _find_groups(
    X: TableLike, groups: TableLike, row_count: int
) -> tuple[IntArray | None, list[str]]:
    """Return the group codes and their description, or `(None, [])` if there are no groups."""
    index, names = get_index(X), get_column_names(X)
    if groups is None and index is not None and is_id_name(index.name):
        groups = index if 1 < index.nunique() < index.notna().sum() else None
    if groups is None and names is not None and len(names) > 1 and any(map(is_id_name, names)):
        frame = to_pandas(X)
        name = find_group_column(frame, frame.select_dtypes(exclude="category"))
        if name is not None:
            groups = frame[name]
            warn_user(
                f"Column {name!r} is an id that repeats, so validation holds out all rows of an id "
                "together, to estimate performance on unseen ids. If new rows will have the same "
                "ids, convert the column to the dtype 'category'."
            )
    if groups is None:
        return None, []
    group_codes, name = encode_groups(groups, row_count), getattr(groups, "name", None)
    source = f" of {name!r}" if name else ""
    group_count = np.count_nonzero(np.bincount(group_codes))
    return group_codes, [f"each of the {group_count:,} groups{source} is held out whole"]


def _merge_duplicates(
    groups: IntArray | None, duplicate_ids: IntArray, rows: IntArray, row_count: int
) -> tuple[IntArray, int] | None:
    """Merge the groups that share a duplicate, where `duplicate_ids[i]` is the id of `rows[i]`.

    Return the new group codes and the number of redundant rows, or None to keep `groups`.
    """
    duplicate_count = len(rows) - np.count_nonzero(np.bincount(duplicate_ids))
    if groups is None:
        groups = duplicate_ids.max() + 1 + np.arange(row_count)
        groups[rows] = duplicate_ids
        return (groups, int(duplicate_count)) if duplicate_count else None
    # The merged groups are the components of the bipartite graph of groups and duplicate ids.
    node_count = groups.max() + duplicate_ids.max() + 2
    edges = groups[rows], groups.max() + 1 + duplicate_ids
    graph = coo_array((np.ones(len(rows), bool), edges), (node_count, node_count))
    merged = connected_components(graph, directed=False)[1][groups]
    old_sizes = np.unique_counts(groups[rows]).counts
    new_sizes = np.unique_counts(merged[rows]).counts
    # Merging is transitive, so it can produce one group that is too large to hold out.
    max_size = max(2.0 * old_sizes.max(), len(rows) / 5)
    if len(new_sizes) == len(old_sizes) or new_sizes.max() > max_size:
        return None
    return merged, int(duplicate_count)


def _find_times(
    X: TableLike,
    converted: tuple[FeatureSchema, FloatArray] | None,
    time: TableLike,
    row_count: int,
) -> tuple[FloatArray | None, str | None]:
    """Return each row's time and a description of the split, or `(None, None)` if unordered."""
    if time is False:
        return None, None
    if time is not None:
        column = _get_time_column(X, time, row_count)
        source = "the time argument" if column.name is None else repr(column.name)
        return _parse_times(column), f"forward chaining by {source}"
    candidates = {}
    if (index := get_index(X)) is not None and (dates := _parse_date_index(index)) is not None:
        candidates["the index" if index.name is None else repr(index.name)] = dates
    if converted is not None:
        schema, values = converted
        for i, name in enumerate(schema.names or []):
            kind = schema.get_type(i).kind
            if kind == "date" or (kind == "number" and _DATE_NAME_PATTERN.search(str(name))):
                candidates[repr(name)] = values[:, i]
    for source, times in candidates.items():
        if _is_ordered(times):
            description = f"forward chaining, because the rows are in the order of {source}"
            return np.nan_to_num(times, nan=-np.inf), description
    return None, None


def _parse_date_index(index: pd.Index) -> FloatArray | None:
    """Return the Unix times of an index of dates or date strings, and None for any other index."""
    if index.dtype.kind in "biuf" or not re.search(r"\d\d\W\w|\dQ", to_text(index[0])):
        return None
    with suppress(CellError):
        if infer_column(index[:50].to_series())[0].kind == "date":
            return to_seconds(infer_column(index.to_series())[1])
    return None


def _get_time_column(X: TableLike, time: TableLike, row_count: int) -> pd.Series:
    if not isinstance(time, str):
        return _to_series(time, row_count, "time")
    names = get_column_names(X)
    if names is None or time not in names:
        raise ValueError(f"time must be a column of X, an array or False, got {time!r}.")
    return to_pandas(X)[time]


def _parse_times(column: pd.Series) -> FloatArray:
    """Convert dates or numbers to float sort keys, with -inf for missing values."""
    try:
        column_type, values = infer_column(column, is_file=True)
    except CellError as error:
        cell = to_text(column.iloc[error.mask.argmax()])
        raise ValueError(f"time must hold {error.expected}, but {cell!r} {error.problem}") from None
    if column_type.kind == "category" or values.nunique() < 2:
        raise ValueError(
            "time must hold at least two different dates or numbers, got values such as "
            f"{to_text(column.iloc[0])!r}."
        )
    times = to_seconds(values) if column_type.kind == "date" else values.to_numpy()
    return np.where(np.isnan(times), -np.inf, times)


def _is_ordered(times: FloatArray) -> bool:
    """Return whether the non-missing `times` are almost sorted, in either direction."""
    known_times = times[~np.isnan(times)]
    if len(known_times) < max(_MIN_ORDERED_ROWS, len(times) / 2):
        return False
    known_times = known_times[:: len(known_times) // 10_000 + 1]
    if len(np.unique(known_times)) < _MIN_ORDERED_DATES:
        return False
    orders = (np.argsort(sign * known_times, kind="stable") for sign in (1, -1))
    correlations = (np.corrcoef(order, np.arange(len(order)))[0, 1] for order in orders)
    return bool(max(correlations) >= _MIN_ORDER_CORRELATION)


def _to_series(values: TableLike, row_count: int, name: str) -> pd.Series:
    values = to_pandas(values)
    if np.shape(values) != (row_count,):
        raise ValueError(
            f"{name} must hold one value for each of the {row_count} rows, got shape "
            f"{np.shape(values)}."
        )
    return pd.Series(values)
