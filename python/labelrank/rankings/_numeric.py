"""Conversion of scores, positions with missing-value codes and long-format tables to positions."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from labelrank import _core
from labelrank.rankings._sparse import SparseRankings
from labelrank.rankings._validation import (
    check_label_count,
    check_label_matrix,
    check_positions,
    format_names,
)
from labelrank.utils._frames import to_pandas, wrap_output
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import TableLike


def from_scores(S: TableLike, higher_is_better: bool = True) -> TableLike:
    """Convert scores, such as yields, ratings or run times, to positions.

    Parameters
    ----------
    S : array-like or DataFrame of shape (n_samples, n_labels) or (n_labels,)
        Score of each label. Equal scores are tied, NaN is unknown, and an infinite score ranks
        first or last.
    higher_is_better : bool, default=True
        Whether the highest score gets position 1. Use False for costs and 0-based positions.

    Returns
    -------
    Y : ndarray, DataFrame or Series of the same shape as `S`
        Positions without gaps: 1 is best, tied labels have equal values and NaN is unknown. A data
        frame or pandas Series keeps its type, index and names.

    Examples
    --------
    >>> from labelrank.rankings import from_scores
    >>> from_scores([[87, 12, 40]])
    array([[1., 3., 2.]])
    >>> from_scores([[0.5, 0.5, 2.0, None]], higher_is_better=False)
    array([[ 1.,  1.,  2., nan]])
    """
    scores = check_label_matrix(S, "S", allow_1d=True)
    positions = _core.dense_positions(scores if higher_is_better else -scores, get_thread_count())
    if isinstance(S, pd.Series):
        return pd.Series(positions[0], index=S.index, name=S.name)
    return wrap_output(S, positions.reshape(np.shape(S)))


def from_positions(Y: TableLike, missing: float | Iterable[float]) -> TableLike:
    """Replace the missing-value codes in a position matrix with NaN.

    Parameters
    ----------
    Y : array-like or DataFrame of shape (n_samples, n_labels) or (n_labels,)
        Label positions, where 1 is best, with a code from `missing` for each unknown label.
    missing : float or iterable of float
        The values that mark an unknown label, such as 0 or -1.

    Returns
    -------
    positions : ndarray or DataFrame of the same shape as `Y`
        A copy of `Y` with NaN for each code. The other values are not renumbered.

    Raises
    ------
    ValueError
        If a remaining value is not a multiple of 0.5 from 1 to `n_labels`.

    Examples
    --------
    >>> from labelrank.rankings import from_positions
    >>> from_positions([[2, 0, 1]], missing=(0, -1))
    array([[ 2., nan,  1.]])
    """
    values = check_label_matrix(Y, "Y", allow_1d=True)
    missing_codes = list(missing) if isinstance(missing, Iterable) else [missing]
    values = np.where(np.isin(values, missing_codes), np.nan, values)
    positions = wrap_output(Y, values.reshape(np.shape(Y)))
    check_positions(positions, allow_1d=True)
    return positions


def from_long(
    frame: TableLike,
    *,
    id: Hashable,
    label: Hashable,
    value: Hashable,
    higher_is_better: bool = True,
) -> pd.DataFrame:
    """Convert a long-format table, with one row per (id, label) pair, to positions.

    Parameters
    ----------
    frame : DataFrame
        Table that contains the columns `id`, `label` and `value`.
    id : hashable
        Name of the column that identifies the ranking to which a row belongs.
    label : hashable
        Name of the column of label names.
    value : hashable
        Name of the column of numeric scores.
    higher_is_better : bool, default=True
        Whether the highest score gets position 1.

    Returns
    -------
    Y : pandas.DataFrame of shape (n_ids, n_labels)
        Positions, indexed by id in order of first appearance, with the labels as sorted columns.
        An (id, label) pair that is not in `frame` is NaN.

    Raises
    ------
    ValueError
        If a column is absent, an id or label is missing, a score is not numeric, or an
        (id, label) pair occurs more than once.

    Examples
    --------
    >>> import pandas as pd
    >>> from labelrank.rankings import from_long
    >>> frame = pd.DataFrame(
    ...     {"run": [1, 1, 2, 2], "base": ["a", "b", "b", "c"], "yield": [90, 50, 10, 20]}
    ... )
    >>> from_long(frame, id="run", label="base", value="yield")
           a    b    c
    run
    1    1.0  2.0  NaN
    2    NaN  2.0  1.0
    """
    frame = to_pandas(frame)
    missing_columns = [name for name in (id, label, value) if name not in frame.columns]
    if missing_columns:
        raise ValueError(
            f"frame has no column {format_names(missing_columns)}; its columns are "
            f"{format_names(frame.columns)}."
        )
    id_codes, ids = pd.factorize(frame[id])
    label_codes, labels = pd.factorize(frame[label])
    if (id_codes < 0).any() or (label_codes < 0).any():
        raise ValueError(
            f"Columns {id!r} and {label!r} of frame must not contain missing values. Fill in or "
            "drop those rows."
        )
    check_label_count(len(labels))
    try:
        values = frame[value].to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {value!r} of frame must be numeric ({error}).") from None

    # One (id, score, label) entry per row of frame.
    entries = SparseRankings(len(ids), id_codes, values, label_codes, labels)
    if (is_duplicate := entries.find_duplicates()).any():
        entry = is_duplicate.argmax()
        pair = format_names([ids[id_codes[entry]], labels[label_codes[entry]]])
        raise ValueError(
            f"The (id, label) pair ({pair}) occurs in more than one row of frame. Aggregate the "
            f"duplicates first, for example with frame.groupby([{id!r}, {label!r}], "
            "as_index=False).mean()."
        )
    column_indices, sorted_labels = pd.factorize(labels.to_numpy(), sort=True)
    scores = pd.DataFrame(
        entries.to_dense(column_indices, len(sorted_labels)),
        index=pd.Index(ids, name=id),
        columns=sorted_labels,
        copy=False,
    )
    return from_scores(scores, higher_is_better)
