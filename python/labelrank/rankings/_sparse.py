"""A coordinate (COO) representation of rankings whose labels are identified by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labelrank.utils._typing import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class SparseRankings:
    """Rankings as (row, label, value) entries.

    Entry `i` assigns the position or score `values[i]` to the label `names[codes[i]]` in row
    `rows[i]`. Names are dictionary-encoded, so text processing runs once per distinct name instead
    of once per entry.
    """

    n_rows: int
    rows: IntArray
    values: NDArray[Any]
    codes: IntArray
    names: Sequence[Any]

    @classmethod
    def from_orderings(cls, lengths: IntArray, codes: IntArray, names: Sequence[Any]) -> Self:
        """Build entries from concatenated orderings, of which row `i` has `lengths[i]` codes.

        Each ordering lists its best label first. The values are 0-based positions.
        """
        rows = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        return cls(len(lengths), rows, _concatenate_ranges(lengths), codes, names)

    def expand(self, get_replacements: Callable[[Any], Sequence[Any]]) -> Self:
        """Replace each entry with one entry per name in `get_replacements(name)`.

        The new entries keep the row and value, so they are tied. An empty result drops the entry.
        """
        replacements = list(map(get_replacements, self.names))
        code_by_name: dict[Any, int] = {}
        flat_names = (name for group in replacements for name in group)
        flat_codes = np.array(
            [code_by_name.setdefault(name, len(code_by_name)) for name in flat_names], np.int32
        )
        group_sizes = np.array(list(map(len, replacements)), np.int32)
        if (group_sizes == 1).all():
            return replace(self, codes=flat_codes[self.codes], names=list(code_by_name))
        repeats = group_sizes[self.codes]
        rows, values = np.repeat(self.rows, repeats), np.repeat(self.values, repeats)
        group_starts = np.repeat((np.cumsum(group_sizes) - group_sizes)[self.codes], repeats)
        codes = flat_codes[group_starts + _concatenate_ranges(repeats)]
        return type(self)(self.n_rows, rows, values, codes, list(code_by_name))

    def find_duplicates(self) -> BoolArray:
        """Return a mask of the entries that have the same row and name as an earlier entry."""
        keys = self.rows.astype(np.int64) * len(self.names) + self.codes
        # Fast path: a sort is enough to show that all keys are distinct.
        if np.diff(np.sort(keys)).all():
            return np.zeros(len(keys), dtype=bool)
        return np.asarray(pd.Index(keys).duplicated())

    def to_dense(self, column_indices: IntArray, n_columns: int) -> FloatArray:
        """Return the values as a dense (n_rows, n_columns) matrix, with NaN where no entry exists.

        `column_indices[code]` is the output column of `names[code]`.
        """
        matrix = np.full((self.n_rows, n_columns), np.nan)
        matrix[self.rows, column_indices[self.codes]] = self.values
        return matrix


def _concatenate_ranges(lengths: IntArray) -> IntArray:
    """Concatenate `range(length)` for each length: [2, 3] gives [0, 1, 0, 1, 2]."""
    starts = np.cumsum(lengths) - lengths
    return np.asarray(np.arange(lengths.sum()) - np.repeat(starts, lengths), dtype=np.int32)
