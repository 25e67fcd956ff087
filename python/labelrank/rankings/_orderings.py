"""Conversion between positions and orderings, which list label names from best to worst.

Orderings are parsed to entries, one per occurrence of a label: entry `i` is the label
`names[codes[i]]` in row `rows[i]`. `entries.expand(f)` replaces each name with the tied names in
`f(name)`. A tie group is the labels that share one position, such as "a=c" in "b>a=c".
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from itertools import chain, groupby
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from labelrank import _core
from labelrank.rankings._sparse import SparseRankings
from labelrank.rankings._validation import (
    check_label_count,
    check_positions,
    check_unique,
    format_names,
    get_label_names,
    match_labels,
)
from labelrank.utils._constraints import StrOptions, validate_params
from labelrank.utils._frames import get_column_names, to_pandas
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import FloatArray, IntArray, NameArray, TableLike

# Maps a row index to the location that starts an error message, such as "Row 3, column 'ranking'".
RowDescriber = Callable[[int], str]


def from_orderings(
    rows: Iterable[Any],
    labels: Iterable[Hashable] | None = None,
    rest: Literal["unknown", "last"] = "unknown",
) -> pd.DataFrame:
    """Convert orderings, which list label names from best to worst, to positions.

    Parameters
    ----------
    rows : iterable, Series or DataFrame of length n_samples
        One ordering per row: a string such as `"b>a=c"`, or a sequence such as `["b", "a", "c"]`
        or `["b", ("a", "c")]`. An equals sign or a nested sequence marks a tie. A DataFrame has
        either one column of orderings or one column per choice, best first. An empty or missing
        ordering is an unlabeled row.
    labels : iterable of hashable, default=None
        Columns of the result, in order. If None, the sorted names that occur in `rows`.
    rest : {"unknown", "last"}, default="unknown"
        Treatment of the labels that an ordering omits: "unknown" sets them to NaN, and "last" ties
        them after the listed labels, as in a top-k list. Unlabeled rows stay NaN in both cases.

    Returns
    -------
    Y : pandas.DataFrame of shape (n_samples, n_labels)
        Positions without gaps: 1 is best, tied labels have equal values and NaN is unknown. The
        index of a pandas input is preserved.

    Raises
    ------
    ValueError
        If an ordering is malformed, repeats a label, or contains a label that is not in `labels`.

    Examples
    --------
    >>> from labelrank.rankings import from_orderings
    >>> from_orderings(["b>c>a", "b>a=c", "c>a"])
         a    b    c
    0  3.0  1.0  2.0
    1  2.0  1.0  2.0
    2  2.0  NaN  1.0
    >>> from_orderings([["c"]], labels=["a", "b", "c"], rest="last")
         a    b    c
    0  2.0  2.0  1.0
    """
    validate_params({"rest": rest}, {"rest": StrOptions("unknown", "last")})
    rows = to_pandas(rows)
    if not _is_sequence_type(type(rows)):
        raise ValueError(
            f"rows must be an iterable with one ordering per row, such as [{rows!r}], got {rows!r}."
        )
    index = rows.index if isinstance(rows, pd.Series | pd.DataFrame) else None
    if isinstance(rows, pd.DataFrame):
        rows = rows.squeeze(axis=1).to_numpy()
    orderings = rows.tolist() if hasattr(rows, "tolist") else list(rows)
    describe_row = "Row {}".format
    entries = read_ordering_rows(orderings, describe_row)
    return convert_to_positions(entries, labels, rest, describe_row, index)


def to_orderings(Y: TableLike, labels: Iterable[Hashable] | None = None) -> list[list[Any]]:
    """Convert positions to orderings, which list label names from best to worst.

    Parameters
    ----------
    Y : array-like or DataFrame of shape (n_samples, n_labels)
        Label positions: 1 is best, equal values are tied and NaN is unknown.
    labels : iterable of hashable of length n_labels, default=None
        Name of each column of `Y`. If None, the column names of a data frame, or else the column
        indices. If `labels` is a permutation of a data frame's column names, the columns are
        matched by name.

    Returns
    -------
    orderings : list of list
        The label names of each row, best first. Tied labels form a tuple, and unknown labels are
        omitted.

    Examples
    --------
    >>> from labelrank.rankings import to_orderings
    >>> to_orderings([[3, 1, 2], [2, 1, 2]], labels=["a", "b", "c"])
    [['b', 'c', 'a'], ['b', ('a', 'c')]]
    """
    positions = check_positions(Y)
    n_labels = positions.shape[1]
    names = get_label_names(Y, n_labels)
    if labels is not None:
        names = np.fromiter(labels, dtype=object)
        if len(names) != n_labels:
            raise ValueError(
                f"labels must have one name for each of the {n_labels} columns of Y, got "
                f"{len(names)}."
            )
        if (columns := get_column_names(Y)) is not None and set(names) == set(columns):
            positions = check_positions(match_labels(Y, names, "Y"))
    return list_orderings(positions, names)


def parse_orderings(texts: Any, describe_row: RowDescriber) -> SparseRankings:
    """Parse a sequence of strings such as `"b>a=c"`. A blank string produces no entries."""
    texts = pa.array(texts, pa.large_string())
    split_rows = compute.split_pattern(texts, ">")
    tie_groups = split_rows.flatten().dictionary_encode()
    entries = SparseRankings.from_orderings(
        split_rows.value_lengths().to_numpy(),
        tie_groups.indices.to_numpy(),
        tie_groups.dictionary.to_pylist(),
    ).expand(_split_tie_group)
    if "" not in entries.names:
        return entries
    # An empty name is valid only as the single entry of a blank row.
    empty_name_rows = entries.rows[entries.codes == entries.names.index("")]
    invalid_rows = empty_name_rows[np.bincount(entries.rows)[empty_name_rows] > 1]
    if len(invalid_rows):
        row_index = invalid_rows[0]
        raise _make_empty_label_error(describe_row(row_index), texts[row_index].as_py())
    return entries.expand(lambda name: [name] if name else [])


def read_ordering_rows(rows: list[Any], describe_row: RowDescriber) -> SparseRankings:
    """Convert orderings to entries. Each row is a string, a sequence or a missing value."""
    # Type checks run once per distinct type, because an isinstance call per item is slow.
    if not any(map(_is_sequence_type, set(map(type, rows)))):
        texts = [_check_ordering_text(row, i, describe_row) for i, row in enumerate(rows)]
        return parse_orderings(texts, describe_row)
    orderings = [
        row if type(row) is list else _convert_to_list(row, i, describe_row)
        for i, row in enumerate(rows)
    ]
    items = list(chain.from_iterable(orderings))
    if sequence_types := set(filter(_is_sequence_type, set(map(type, items)))):
        # pd.factorize requires hashable items.
        items = [tuple(item) if type(item) in sequence_types else item for item in items]
    codes, tie_groups = pd.factorize(np.fromiter(items, object, len(items)), use_na_sentinel=False)
    lengths = np.fromiter(map(len, orderings), np.int64, len(orderings))
    return SparseRankings.from_orderings(lengths, codes, tie_groups).expand(_unpack_tie_group)


def convert_to_positions(
    entries: SparseRankings,
    labels: Iterable[Hashable] | None,
    rest: str,
    describe_row: RowDescriber,
    index: pd.Index | None,
) -> pd.DataFrame:
    """Convert ordering entries to a frame of positions with the row index `index`.

    `labels` and `rest` are as in `from_orderings`.
    """
    if labels is None:
        labels = sorted(entries.names, key=lambda name: (isinstance(name, str), name))
    names = pd.Index(list(labels))
    check_unique(names, "labels")
    check_label_count(len(names))
    # The string keys let text such as "2>0>1" refer to numeric labels.
    column_by_name: dict[Hashable, int] = {str(name): column for column, name in enumerate(names)}
    column_by_name |= {name: column for column, name in enumerate(names)}
    # In column_entries, each name is a column index, or -1 for a name that is not in labels.
    column_entries = entries.expand(lambda name: [column_by_name.get(name, -1)])
    column_indices = np.array(column_entries.names, np.int64)
    is_unexpected = (column_indices < 0)[column_entries.codes]
    if (is_invalid := is_unexpected | column_entries.find_duplicates()).any():
        entry = is_invalid.argmax()
        reason = f"is not in {format_names(names)}" if is_unexpected[entry] else "appears twice"
        name = entries.names[entries.codes[entry]]
        raise ValueError(f"{describe_row(entries.rows[entry])}: the label {name!r} {reason}.")

    positions = renumber_positions(column_entries.to_dense(column_indices, len(names)), rest)
    return pd.DataFrame(positions, index, names, copy=False)


def renumber_positions(positions: FloatArray, rest: str) -> FloatArray:
    """Renumber each row as 1, 2, 3, ... without gaps.

    With `rest="last"`, the unknown labels of a row are tied last, unless all of them are unknown.
    """
    scores = -positions
    if rest == "last":
        is_unknown = np.isnan(scores)
        scores[is_unknown & ~is_unknown.all(axis=1, keepdims=True)] = -np.inf
    return _core.dense_positions(scores, get_thread_count())


def format_orderings(positions: IntArray, names: list[str]) -> list[str]:
    """Format each row of `positions`, which has no unknown labels, as a string such as "b>a=c"."""
    order = np.argsort(positions, axis=1, kind="stable")
    sorted_positions = np.take_along_axis(positions, order, axis=1)
    # tokens lists every name three times: bare, after ">" and after "=". Offsetting all but the
    # first column of order selects the token with the correct separator.
    tokens = pa.array([separator + name for separator in ("", ">", "=") for name in names])
    order[:, 1:] += len(names) * (1 + (sorted_positions[:, 1:] == sorted_positions[:, :-1]))
    row_offsets = np.arange(len(order) + 1) * len(names)
    token_rows = pa.ListArray.from_arrays(row_offsets, tokens.take(order.ravel()))
    texts: list[str] = compute.binary_join(token_rows, "").to_pylist()
    return texts


def list_orderings(positions: FloatArray | IntArray, names: NameArray) -> list[list[Any]]:
    """Return the result of `to_orderings` for positions that are already validated."""
    order = np.argsort(positions, axis=1, kind="stable")
    sorted_positions = np.take_along_axis(positions, order, axis=1)
    orderings: list[list[Any]] = names[order].tolist()
    # Only rows with ties or unknown labels need the slow path. NaN sorts last and compares False.
    is_strict = (sorted_positions[:, :-1] < sorted_positions[:, 1:]).all(axis=1)
    for row in np.flatnonzero(~is_strict):
        known_positions = sorted_positions[row][~np.isnan(sorted_positions[row])].tolist()
        runs = groupby(zip(known_positions, orderings[row], strict=False), key=lambda pair: pair[0])
        tie_groups = [tuple(name for _, name in run) for _, run in runs]
        orderings[row] = [group if len(group) > 1 else group[0] for group in tie_groups]
    return orderings


def _is_sequence_type(value_type: type) -> bool:
    """Return whether `value_type` is an iterable type other than str."""
    return issubclass(value_type, Iterable) and not issubclass(value_type, str)


def _check_ordering_text(row: Any, row_index: int, describe_row: RowDescriber) -> str:
    """Return `row` if it is a string and "" if it is a missing value. Raise otherwise."""
    if isinstance(row, str):
        return row
    if _is_sequence_type(type(row)) or not pd.isna(row):
        raise ValueError(
            f"{describe_row(row_index)}: {row!r} is not an ordering. Expected a string such as "
            "'b>a=c' or a list of labels."
        )
    return ""


def _convert_to_list(row: Any, row_index: int, describe_row: RowDescriber) -> list[Any]:
    """Convert one ordering to a list of labels and tie groups. Sets and mappings are rejected."""
    if _is_sequence_type(type(row)) and not isinstance(row, Set | Mapping):
        return list(row)
    text = _check_ordering_text(row, row_index, describe_row)
    tie_groups = list(map(_split_tie_group, text.split(">"))) if text.strip() else []
    if any("" in group for group in tie_groups):
        raise _make_empty_label_error(describe_row(row_index), text)
    return tie_groups


def _split_tie_group(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split("="))


def _unpack_tie_group(item: Any) -> list[Any]:
    """Return the names in `item`, a label or a tuple of labels, except missing and empty ones."""
    names = item if isinstance(item, tuple) else [item]
    return [name for name in names if not pd.isna(name) and name != ""]


def _make_empty_label_error(location: str, text: str) -> ValueError:
    return ValueError(
        f"{location}: {text!r} has an empty label. Expected an ordering such as 'b>a=c'."
    )
