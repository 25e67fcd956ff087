"""Parsers of targets that list label names, best first: "tea>coffee=juice", lists or choices.

Each parser takes cells indexed by 1-based row number, and `labels`, the expected label names. If
`labels` is empty, the names are inferred and sorted. Each returns a DataFrame of positions of shape
(n_samples, n_labels), in which 1 is best and NaN is unknown.

The cells are first parsed to `entries`, one per occurrence of a label: entry `i` has the row
`rows[i]`, the 0-based position `values[i]` and one of the distinct `names`. `entries.expand(f)`
replaces each name with the tied names in `f(name)`.
"""

from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np
import pandas as pd

from labelrank.io.tables._cells import format_location
from labelrank.io.tables._labels import canonicalize_labels, clean_label_column, sort_labels
from labelrank.preprocessing._text import MISSING_MARKERS, normalize_name, to_text
from labelrank.rankings._orderings import (
    RowDescriber,
    convert_to_positions,
    parse_orderings,
    read_ordering_rows,
)
from labelrank.rankings._sparse import SparseRankings


def parse_ranking_strings(column: pd.Series, labels: list[str], *, is_top_k: bool) -> pd.DataFrame:
    """Parse cells such as "b>a=c". Unless `is_top_k` is True, some cell must contain ">"."""
    cells = column.fillna("").tolist()
    text = "\n".join(cells)
    if not is_top_k and ">" not in text:
        actual = next((f", got {cell!r}" for cell in cells if cell.strip()), "")
        raise ValueError(
            f"Column {column.name!r} contains no rankings. Expected values such as "
            f"'b>a=c'{actual}. If the column contains first choices, add --rest last."
        )
    # "->" is the separator only if every ">" is part of one, because a label may end with "-".
    if text.count("->") == text.count(">"):
        cells = [cell.replace("->", ">") for cell in cells]
    cells = [
        cell if ">" in cell or normalize_name(cell) not in MISSING_MARKERS else "" for cell in cells
    ]
    describe_row = _make_row_describer(column.index, [column.name])
    entries = parse_orderings(cells, describe_row)
    if all(len(label) == 1 for label in labels) if labels else _has_letter_ties(entries):
        entries = entries.expand(list)  # Split each name into tied one-letter labels.
    return _build_positions(entries, labels, describe_row, column.index)


def parse_ranking_lists(column: pd.Series, labels: list[str]) -> pd.DataFrame:
    """Parse lists of labels, in which a nested list is a tie. A label may contain ">" or "="."""
    describe_row = _make_row_describer(column.index, [column.name])
    entries = read_ordering_rows(column.tolist(), describe_row)
    entries = entries.expand(lambda name: [" ".join(to_text(name).split())])
    return _build_positions(entries, labels, describe_row, column.index)


def parse_choice_columns(cells: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """Parse a column of first choices, a column of second choices, and so on."""
    choices = np.column_stack([clean_label_column(column, labels) for _, column in cells.items()])
    row_lengths = np.full(len(cells), cells.shape[1])
    entries = SparseRankings.from_orderings(row_lengths, *pd.factorize(choices.ravel()))
    entries = entries.expand(lambda name: [name] if name else [])
    describe_row = _make_row_describer(cells.index, cells.columns)
    return _build_positions(entries, labels, describe_row, cells.index)


def _make_row_describer(row_numbers: pd.Index, columns: Sequence[str]) -> RowDescriber:
    """Return a function that maps a 0-based row index to its location in the file."""
    return lambda row_index: format_location(row_numbers[row_index], columns)


def _build_positions(
    entries: SparseRankings, labels: list[str], describe_row: RowDescriber, row_numbers: pd.Index
) -> pd.DataFrame:
    canonical = canonicalize_labels(entries, labels, lambda i: describe_row(entries.rows[i]))
    labels = labels or sort_labels(canonical.names)
    return convert_to_positions(canonical, labels, "unknown", describe_row, row_numbers)


def _has_letter_ties(entries: SparseRankings) -> bool:
    """Return whether each name is a tie of one-letter labels, as "abcdg" is in "e>f>abcdg"."""
    names = {name.lower() for name in entries.names}
    if not all(name.isalpha() and len(set(name)) == len(name) for name in names):
        return False
    has_explicit_ties = ((np.diff(entries.rows) == 0) & (np.diff(entries.values) == 0)).any()
    # `entries.values` is all zero if no row contains ">".
    if has_explicit_ties or not entries.values.any() or max(map(len, names)) == 1:
        return False
    letters = entries.expand(lambda name: list(name.lower()))
    if letters.find_duplicates().any():
        return False
    alphabet = "".join(sorted(letters.names))
    # Either the rows partition the same letters in different ways, as "xy>z" and "zx>y" do,
    are_rows_complete = np.isin(np.bincount(letters.rows), [0, len(alphabet)]).all()
    if are_rows_complete and sum(map(len, names)) > len(alphabet):
        return True
    # or the letters are a, b, c and so on, each name is sorted, and one name is a single letter.
    return (
        ascii_lowercase.startswith(alphabet)
        and all(list(name) == sorted(name) for name in names)
        and min(map(len, names)) == 1
    )
