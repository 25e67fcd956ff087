"""Validation of position matrices, label names and sample weights.

A position matrix has one ranking per row and one column per label: 1 is best, equal values are tied
and NaN is unknown.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from labelrank import _core
from labelrank.utils._frames import (
    get_column_names,
    have_different_indexes,
    take_columns,
    to_pandas,
)
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import BoolArray, FloatArray, IntArray, NameArray, TableLike

MAX_LABELS = 10_000

_CONVERSION_HINT = (
    "Convert scores (yields, ratings, times) or 0-based positions with "
    "labelrank.rankings.from_scores, and missing-value codes with "
    "labelrank.rankings.from_positions."
)


def format_names(names: Iterable[Any], max_count: int = 12) -> str:
    """Join the reprs of the first `max_count` names for a message, and count the omitted ones."""
    texts = [repr(name.item() if isinstance(name, np.generic) else name) for name in names]
    suffix = f" and {len(texts) - max_count} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + suffix


def check_label_count(n_labels: int) -> None:
    """Raise ValueError if `n_labels` exceeds `MAX_LABELS`."""
    if n_labels > MAX_LABELS:
        raise ValueError(
            f"Got {n_labels:,} labels, but the limit is {MAX_LABELS:,}. Check that each row is one "
            "ranking, and that ids or free text are not being read as labels."
        )


def check_unique(names: pd.Index, input_name: str) -> None:
    """Raise ValueError if `names` has duplicates. `input_name` is the subject of the message."""
    if not names.is_unique:
        duplicates = format_names(names[names.duplicated()].unique())
        raise ValueError(
            f"{input_name} contains the name {duplicates} more than once. Rename or drop the "
            "duplicates."
        )


def convert_to_floats(table: TableLike) -> FloatArray:
    """Convert `table` to a floating-point array, with NaN for None, `pd.NA` and masked entries."""
    table = to_pandas(table)
    values = np.asarray(table)
    if values.dtype.kind == "O":
        values = np.where(pd.isna(values), np.nan, values)
    elif values.dtype.kind not in "biuf":
        raise TypeError(f"its values are of type {values.dtype}")
    if values.dtype.kind != "f":
        values = values.astype(np.float64)
    if isinstance(table, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(table), np.nan, values)
    return values


def check_label_matrix(table: TableLike, input_name: str, *, allow_1d: bool = False) -> FloatArray:
    """Validate a numeric table and return it as a float64 array of shape (n_samples, n_labels).

    `input_name` is used in error messages. With `allow_1d`, a 1-D input is treated as one row.
    """
    if len(getattr(table, "shape", ())) == 2:
        check_label_count(table.shape[1])  # Fail before the conversion allocates a copy.
    try:
        values = convert_to_floats(table)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{input_name} must be a table of numbers with one column per label ({error}). Convert "
            "strings such as 'b>a>c', or lists of names, with labelrank.rankings.from_orderings."
        ) from None
    if allow_1d and values.ndim == 1:
        values = values[None]
    if values.ndim != 2 or values.shape[1] < 2:
        raise ValueError(
            f"{input_name} must have shape (n_samples, n_labels) with at least two labels, got "
            f"shape {values.shape}."
        )
    check_label_count(values.shape[1])
    if (names := get_column_names(table)) is not None:
        check_unique(names, input_name)
    return values.astype(np.float64, copy=False)


def get_label_names(table: TableLike, n_labels: int) -> NameArray:
    """Return the column names of a data frame, or the column indices of any other table."""
    names = get_column_names(table)
    return np.arange(n_labels) if names is None else np.asarray(names)


def check_positions(
    Y: TableLike, input_name: str = "Y", *, reject_ratings: bool = False, allow_1d: bool = False
) -> FloatArray:
    """Validate positions and return them as a float64 array of shape (n_samples, n_labels).

    Each value must be NaN or a multiple of 0.5 from 1 to `n_labels`. With `reject_ratings`, a row
    without NaN must also be numbered as dense (1, 1, 2), competition (1, 1, 3) or average
    (1.5, 1.5, 3) ranks, which rejects ratings. `input_name` and `allow_1d` are as in
    `check_label_matrix`.
    """
    positions = check_label_matrix(Y, input_name, allow_1d=allow_1d)
    invalid_index = _core.find_invalid_position(positions, reject_ratings, get_thread_count())
    if invalid_index is None:
        return positions
    row, column = invalid_index
    n_labels = positions.shape[1]
    if column < 0:  # Each value is valid, but the row is not a ranking.
        raise ValueError(
            f"Row {row} of {input_name}, [{format_names(positions[row])}], is not numbered as "
            f"dense, competition or average ranks: it looks like ratings. {_CONVERSION_HINT}"
        )
    hint = _CONVERSION_HINT
    # A minimum of 0 in every column suggests that y was label-encoded column by column.
    if input_name == "y" and positions.min() == 0 and not positions.min(axis=0).any():
        hint += (
            " scikit-learn's cross_val_predict encodes y as 0-based classes; use "
            "labelrank.model_selection.cross_val_predict instead."
        )
    raise ValueError(
        f"{input_name} must contain positions from 1 (best) to {n_labels}, or NaN for unknown, but "
        f"row {row} has {positions[row, column]:g} for label "
        f"{format_names([get_label_names(Y, n_labels)[column]])}. {hint}"
    )


def match_labels(table: TableLike, labels: Iterable[Any], input_name: str) -> TableLike:
    """Reorder the columns of a data frame to match `labels`. Return other inputs unchanged."""
    actual, expected = get_column_names(table), pd.Index(labels)
    if actual is None:
        return table
    check_unique(actual, input_name)
    if set(actual) != set(expected):
        raise ValueError(
            f"{input_name} has the labels {format_names(actual)}, expected "
            f"{format_names(expected)}. Rename the columns, or pass an array to match them by "
            "column order."
        )
    return table if actual.equals(expected) else take_columns(table, list(expected))


def check_rows(X: TableLike, y: TableLike, n_feature_rows: int, n_rankings: int) -> None:
    """Raise ValueError if `X` and `y` differ in row count or in their pandas index."""
    if n_feature_rows != n_rankings:
        raise ValueError(
            f"X has {n_feature_rows} rows and y has {n_rankings}; the row counts must be equal."
        )
    if have_different_indexes(X, y):
        raise ValueError(
            "X and y have different indexes, so their rows may not correspond. Align them with "
            "y.loc[X.index], or call reset_index(drop=True) on both to match them by row order."
        )


def check_weights(sample_weight: TableLike, n_rows: int) -> FloatArray:
    """Validate `sample_weight` and return it as an array of shape (n_rows,). None gives ones."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must contain one number for each of the {n_rows} rows, got shape "
            f"{weights.shape}."
        )
    is_valid = np.isfinite(weights) & (weights >= 0)
    if not is_valid.all():
        row = is_valid.argmin()
        raise ValueError(
            f"sample_weight must be finite and non-negative, got {weights[row]:g} for row {row}."
        )
    if not weights.any():
        raise ValueError("sample_weight must contain a positive value, but it is all zero.")
    return weights


def find_ranked_rows(positions: FloatArray) -> BoolArray:
    """Return a mask of the rows that have at least two known labels."""
    is_ranked: BoolArray = count_known_labels(positions) >= 2
    return is_ranked


def count_known_labels(positions: FloatArray) -> IntArray:
    """Return the number of values that are not NaN in each row."""
    return np.asarray(np.count_nonzero(positions == positions, axis=1))


def find_training_rows(positions: FloatArray, weights: FloatArray) -> BoolArray:
    """Return a mask of the ranked rows with positive weight. Raise ValueError if there are none."""
    is_usable = find_ranked_rows(positions) & (weights > 0)
    if not is_usable.any():
        raise ValueError(
            "At least one ranking is required, but no row of y has two known labels and a positive "
            "weight. If the rows are top-k lists, convert them with from_orderings(..., "
            "rest='last')."
        )
    return is_usable
