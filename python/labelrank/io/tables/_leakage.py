"""Detection of target leakage: feature columns that contain the ranking or a part of it."""

import re
import shlex
from collections import defaultdict

import numpy as np
import pandas as pd

from labelrank.metrics import kendall_tau
from labelrank.preprocessing._text import normalize_name, to_text
from labelrank.rankings import from_scores
from labelrank.rankings._validation import find_ranked_rows, format_names
from labelrank.utils._typing import FloatArray, IntArray

_MAX_SAMPLE_ROWS = 500
_MAX_CELL_LENGTH = 100_000
# With fewer rows, agreement with the ranking may be a coincidence.
_MIN_ROWS = 10
_MIN_SINGLE_LABEL_ROWS = 30
# The fraction of cells that must agree with the ranking, for cells that contain one label and for
# cells that contain an ordering. A valid feature, such as the previous purchase, agrees less often.
# The fractions are below 1 because a copy may contain typos.
_MIN_LABEL_AGREEMENT = 0.97
_MIN_ORDER_AGREEMENT = 0.9
# Numeric columns that are named after the labels leak the ranking if their absolute Kendall tau
# with it exceeds this value.
_MAX_KENDALL_TAU = 0.99


def check_target_leakage(X: pd.DataFrame, Y: pd.DataFrame) -> None:
    """Raise ValueError if columns of `X` reproduce the positions `Y` in a sample of the rows."""
    rows = np.flatnonzero(find_ranked_rows(Y.to_numpy()))
    rows = np.random.RandomState(0).permutation(rows)[:_MAX_SAMPLE_ROWS]
    X, Y = X.iloc[rows], Y.iloc[rows]
    label_indices = {normalize_name(str(label)): index for index, label in enumerate(Y.columns)}
    # The pattern matches the longest label name that is not adjacent to a letter or a digit.
    alternatives = "|".join(map(re.escape, sorted(label_indices, key=len, reverse=True)))
    label_pattern = re.compile(rf"(?<![^\W_])(?:{alternatives})(?![^\W_])")
    # A numeric column can contain label names only if those names are numbers.
    candidates = X if all(map(str.isdecimal, label_indices)) else X.select_dtypes(exclude="number")
    leaking_columns = [
        name
        for name, column in candidates.items()
        if _leaks_labels(_extract_labels(column, label_indices, label_pattern), Y.to_numpy())
    ]
    leaking_columns += _find_numeric_copies(X.select_dtypes("number"), Y)
    if leaking_columns:
        raise ValueError(
            f"The columns {format_names(leaking_columns)} repeat the ranking, so a model would "
            f"only copy them. Exclude them with --drop {shlex.quote(','.join(leaking_columns))}."
        )


def _extract_labels(
    column: pd.Series, label_indices: dict[str, int], label_pattern: re.Pattern[str]
) -> list[list[int]]:
    """Return, for each cell, the indices of the labels that it contains, in order of occurrence."""
    if column.dtype.kind == "f":
        matches = column.map({float(name): [index] for name, index in label_indices.items()})
        return [match if isinstance(match, list) else [] for match in matches]
    texts = (normalize_name(to_text(cell)[:_MAX_CELL_LENGTH]) for cell in column)
    return [[label_indices[name] for name in label_pattern.findall(text)] for text in texts]


def _leaks_labels(row_labels: list[list[int]], positions: FloatArray) -> bool:
    """Return whether `row_labels`, the label indices in each cell, reveal part of `positions`."""
    if _matches_ordering(row_labels, positions):
        return True
    rows = [row for row, labels in enumerate(row_labels) if labels]
    first_labels = np.array([row_labels[row][0] for row in rows], int)
    return _matches_fixed_position(first_labels, positions[rows])


def _matches_ordering(row_labels: list[list[int]], positions: FloatArray) -> bool:
    """Return whether most rows list several labels, in the order of their ranking or reversed."""
    rows = [row for row, labels in enumerate(row_labels) if len(set(labels)) > 1]
    # A constant column leaks nothing, even if its ordering agrees with most of the rankings.
    is_constant = len(rows) >= _MIN_ROWS and len({tuple(row_labels[row]) for row in rows}) == 1
    if len(rows) <= len(row_labels) / 2 or is_constant:
        return False
    row_diffs = (np.nan_to_num(np.diff(positions[row, row_labels[row]])) for row in rows)
    # One (is ascending, is descending) pair per row that orders at least two of its labels.
    is_sorted = [[(diffs >= 0).all(), (diffs <= 0).all()] for diffs in row_diffs if diffs.any()]
    return bool(is_sorted) and bool(np.mean(is_sorted, axis=0).max() >= _MIN_ORDER_AGREEMENT)


def _matches_fixed_position(labels: IntArray, positions: FloatArray) -> bool:
    """Return whether, in almost every row `i`, the label `labels[i]` has the same position.

    An example is a column that names each row's best label. The position is counted from either
    end of the ranking. Return False if `labels` is almost constant.
    """
    min_count = _MIN_LABEL_AGREEMENT * len(labels)
    if len(labels) < _MIN_SINGLE_LABEL_ROWS or np.bincount(labels).max() >= min_count:
        return False
    label_positions = np.take_along_axis(positions, labels[:, None], axis=1)
    # `n_tied` includes the label itself, so it is 0 only if the label's position is unknown.
    n_better, n_tied, n_worse = (
        compare(positions, label_positions).sum(axis=1)
        for compare in (np.less, np.equal, np.greater)
    )
    best_count = np.sum((n_better == 0) & (n_tied > 0))
    # A label that is tied with most others, as in the tail of a top-1 list, is uninformative.
    is_informative = (n_tied > 0) & (n_tied <= n_better + n_worse)
    mode_counts = [
        np.bincount(offsets[is_informative], minlength=1).max() for offsets in (n_better, n_worse)
    ]
    return bool(max(best_count, *mode_counts) >= min_count)


def _find_numeric_copies(X: pd.DataFrame, Y: pd.DataFrame) -> list[str]:
    """Return one column of `X` per label if together they reproduce `Y`, else an empty list.

    The columns either are named after the labels and sort like them, or equal the positions up to
    a constant offset.
    """
    if len(Y) < _MIN_ROWS or X.shape[1] < Y.shape[1] or len(Y.drop_duplicates()) < 2:
        return []
    for columns in _find_per_label_columns(Y.columns, X.columns):
        if abs(kendall_tau(Y.to_numpy(), from_scores(X[columns].to_numpy()))) > _MAX_KENDALL_TAU:
            return columns
    columns_by_key = dict(zip(_compute_column_keys(X), X.columns, strict=True))
    columns = [columns_by_key.get(key, "") for key in _compute_column_keys(Y)]
    return columns if all(columns) and Y.shape[1] > 2 else []


def _find_per_label_columns(labels: pd.Index, columns: pd.Index) -> list[list[str]]:
    """Return each complete set of columns named after the labels, in the order of `labels`.

    The names of a set may share a prefix or a suffix, as in "yield_tea" and "yield_ale".
    """
    label_keys = [normalize_name(label) for label in labels]
    # Maps (prefix, suffix) to {remainder of the name: column}.
    columns_by_affix: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for column in columns:
        name = normalize_name(column)
        columns_by_affix["", ""][name] = column
        for separator in re.finditer(r"[\W_]", name):
            start, end = separator.span()
            columns_by_affix[name[:end], ""][name[end:]] = column
            columns_by_affix["", name[start:]][name[:start]] = column
    return [
        [column_set[key] for key in label_keys]
        for column_set in columns_by_affix.values()
        if all(key in column_set for key in label_keys)
    ]


def _compute_column_keys(table: pd.DataFrame) -> list[bytes]:
    """Return one key per column. Columns that differ by a constant offset have equal keys."""
    values = table.to_numpy(np.float64)
    shifted = np.nan_to_num(values - np.fmin.reduce(values), nan=-1)
    return [column.tobytes() for column in shifted.T]
