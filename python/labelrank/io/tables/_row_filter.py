"""Removal of empty rows and of trailing summary rows, such as "Total", from a chunked table."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import pandas as pd

from labelrank.io.tables._header import Header
from labelrank.io.tables._summary_rows import (
    ColumnStatistics,
    extract_numbers,
    find_row_title,
    is_summary_row,
)
from labelrank.preprocessing._text import MISSING_MARKERS, normalize_cell, to_text
from labelrank.utils._typing import FloatArray

_MAX_SUMMARY_ROWS = 10


class RowFilter:
    """Filter that removes the non-data rows from the chunks of one file, and records them.

    Parameters
    ----------
    header : Header
        The table's header. The rows above it are recorded as skipped.
    decimal : {".", ","}
        The decimal mark of numbers in text cells.
    id_column : str or None
        The column of row ids, which is excluded from the column statistics.
    known_categories : collection of str, default=()
        Normalized category names. A row whose only text cell (its title) is one of them is never a
        summary.
    keep_missing_rows : bool, default=False
        Whether to keep a row that contains only missing-value markers such as "NA".

    Attributes
    ----------
    skipped_rows : dict of str to list of int
        The 1-based numbers of the rows skipped so far, by reason.
    """

    def __init__(
        self,
        header: Header,
        decimal: str,
        id_column: str | None,
        known_categories: Collection[str] = (),
        *,
        keep_missing_rows: bool = False,
    ) -> None:
        self._decimal = decimal
        self._id_column = id_column
        self._known_categories = known_categories
        self._empty_markers = [""] if keep_missing_rows else MISSING_MARKERS
        self.skipped_rows: dict[str, list[int]] = defaultdict(list)
        if header.title_row_count:
            self.skipped_rows["above the table"] = list(range(1, header.title_row_count + 1))

    def filter_chunks(self, chunks: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """Yield the data rows of `chunks`, which are indexed by row number.

        A chunk is buffered until a chunk of at least `_MAX_SUMMARY_ROWS` rows follows it, because
        until then it may contain a summary row.
        """
        statistics, buffered = None, None
        for chunk in map(self._drop_empty_rows, chunks):
            if buffered is not None and len(chunk) >= _MAX_SUMMARY_ROWS:
                statistics = _update_statistics(statistics, self._extract_numbers(buffered))
                yield buffered
                buffered = None
            buffered = chunk if buffered is None else pd.concat([buffered, chunk])
        if buffered is not None:
            yield self._drop_summary_rows(buffered, statistics)

    def _drop_empty_rows(self, cells: pd.DataFrame) -> pd.DataFrame:
        empty_rows = cells.index
        # Numeric columns are checked first: they are fast, and exclude most rows.
        for index in np.argsort([dtype.kind == "O" for dtype in cells.dtypes], kind="stable"):
            column = cells.iloc[:, index].loc[empty_rows]
            if column.dtype.kind == "O":
                is_empty = column.map(normalize_cell).isin(self._empty_markers)
            else:
                is_empty = column.isna()
            empty_rows = empty_rows[is_empty.to_numpy()]
            if empty_rows.empty:
                return cells
        self.skipped_rows["empty"] += empty_rows.tolist()
        return cells.drop(index=empty_rows)

    def _drop_summary_rows(
        self, cells: pd.DataFrame, statistics: ColumnStatistics | None
    ) -> pd.DataFrame:
        """Drop the longest suffix of the last chunk whose rows all summarize the rows before it.

        `statistics` covers the earlier chunks, and is None if there are none.
        """
        tail = cells.iloc[-_MAX_SUMMARY_ROWS:]
        # Avoid parsing the whole chunk if its last row cannot be a summary.
        if cells.empty or not find_row_title(cells.iloc[-1], self._extract_numbers(tail)[-1]):
            return cells
        numbers, tail_start = self._extract_numbers(cells), len(cells) - len(tail)
        statistics = _update_statistics(statistics, numbers[:tail_start])
        tail_rows = [tail.iloc[i] for i in range(len(tail))]
        for start in range(tail_start, len(cells)):
            candidates = tail_rows[start - tail_start :]
            if all(
                is_summary_row(row, row_values, statistics, self._known_categories)
                for row, row_values in zip(candidates, numbers[start:], strict=True)
            ):
                for row_number, row in zip(cells.index[start:], candidates, strict=True):
                    title = next(filter(None, map(to_text, row)))
                    self.skipped_rows[f"the summary {title.strip()!r}"].append(row_number)
                return cells.iloc[:start]
            statistics = _update_statistics(statistics, numbers[start : start + 1])
        return cells

    def _extract_numbers(self, cells: pd.DataFrame) -> FloatArray:
        """Return the number in each cell, with NaN in the id column."""
        if self._id_column is not None:
            cells = cells.assign(**{self._id_column: np.nan})
        return extract_numbers(cells, self._decimal)


def _update_statistics(
    statistics: ColumnStatistics | None, numbers: FloatArray
) -> ColumnStatistics:
    """Return `statistics`, or empty statistics if it is None, extended by the rows of `numbers`."""
    with np.errstate(over="ignore", invalid="ignore"):
        new_statistics = ColumnStatistics.from_numbers(numbers)
        return new_statistics if statistics is None else statistics.merge(new_statistics)
