"""Detection of a table's header row, which may follow title rows or be absent.

Title rows are any rows above the table, such as a caption. A selector is a column name, a wildcard
pattern or a column number by which the caller refers to a column.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from labelrank.io.tables._selectors import match_wildcard, split_name_list
from labelrank.preprocessing._text import normalize_name
from labelrank.rankings._validation import check_unique, format_names

# Up to 100 title rows may precede the header.
HEADER_SEARCH_ROWS = 101

type TextRows = list[list[str]]

_NUMBER_PATTERN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """Column names and location of a table.

    Attributes
    ----------
    names : list of str
        Unique column names. An unnamed column has a placeholder such as "column 3".
    unnamed_columns : set of str
        The placeholders in `names`.
    first_data_row : int
        1-based number of the first data row, as a spreadsheet displays it.
    index_column : str or None
        The column that stores a data frame index: an unnamed first column, or a Parquet index.
    title_row_count : int
        Number of rows above the table.
    """

    names: list[str]
    unnamed_columns: set[str]
    first_data_row: int
    index_column: str | None
    title_row_count: int = 0


class HeaderScore(NamedTuple):
    """Evidence that a row is the header. Scores compare lexicographically; higher is better."""

    match_count: int  # Number of cells that match an expected column.
    nonempty_count: int


class HeaderDetector:
    """Detector of the header among the first rows of a file.

    Parameters
    ----------
    expected_columns : iterable of str
        Names, wildcard patterns or comma-separated lists of columns that the table should have.
    has_header : bool or None
        Whether the table has a header row. If None, this is inferred from the rows.
    """

    def __init__(self, expected_columns: Iterable[str], has_header: bool | None) -> None:
        selectors = list(expected_columns)
        self._has_header = None if has_header is None else bool(has_header)  # may be numpy's bool
        # A comma may separate two names or be part of one, so both forms are kept.
        self._selectors = set(map(normalize_name, selectors + split_name_list(selectors)))
        # A numeric selector could match a data cell, so it does not identify the header.
        self._names = {name for name in self._selectors if not _NUMBER_PATTERN.fullmatch(name)}
        self._patterns = [name for name in self._names if "*" in name]

    def score_best_row(self, rows: TextRows) -> HeaderScore:
        """Return the score of the row that is most likely to be the header."""
        return max(map(self._score_row, rows), default=HeaderScore(0, 0))

    def detect_header(self, rows: TextRows) -> Header:
        """Return the header of the table in `rows`, which are the first rows of the file."""
        scores = list(map(self._score_row, rows))
        nonempty_counts = [score.nonempty_count for score in scores]
        if not any(nonempty_counts):
            raise ValueError("The file is empty.")
        best_score = max(scores)
        if self._has_header is not False and best_score.match_count:
            return _build_header(rows, scores.index(best_score), has_names=True)

        # No name matches, so the table starts at the first row that is more than half full.
        max_count = max(nonempty_counts)
        start = next(i for i, count in enumerate(nonempty_counts) if count > max_count / 2)
        has_names = self._has_header
        if has_names is None:
            next_row = rows[start + 1] if start + 1 < len(rows) else []
            has_names = not self._is_data_row(rows[start], next_row)
        # Without a header, preceding rows of two or more values are sparse data and not titles.
        while has_names is False and start and nonempty_counts[start - 1] > 1:
            start -= 1
        return _build_header(rows, start, has_names=has_names is not False)

    def _score_row(self, cells: list[str]) -> HeaderScore:
        names = list(map(normalize_name, cells))
        pattern_matches = (match_wildcard(pattern, names) for pattern in self._patterns)
        matches = self._names.intersection(names).union(*pattern_matches)
        return HeaderScore(len(matches), sum(bool(cell.strip()) for cell in cells))

    def _is_data_row(self, cells: list[str], next_row: list[str]) -> bool:
        """Return True for data and False for column names. Raise ValueError if ambiguous."""
        values = [cell.strip() for cell in cells if cell.strip()]
        numbers = [value for value in values if _NUMBER_PATTERN.fullmatch(value)]
        # Distinct non-negative integers, such as years, are plausible column names.
        may_be_names = all(map(str.isdigit, numbers)) and len(set(numbers)) == len(numbers)
        # A name such as "age>50" also contains ">", but the cell below it does not.
        has_ranking = any(
            ">" in cell and ">" in next_cell
            for cell, next_cell in zip(cells, next_row, strict=False)
        )
        if has_ranking or (numbers == values and not may_be_names):
            return True
        if not numbers or (may_be_names and self._selectors.issubset(map(normalize_name, values))):
            return False
        raise ValueError(
            f"The table starts with {format_names(values, 6)}, which may be column names or data. "
            "Use --header for column names or --no-header for data."
        )


def _build_header(rows: TextRows, start: int, *, has_names: bool) -> Header:
    """Build the header of a table whose first row, of names or of data, is `rows[start]`."""
    width = max(i + 1 for cells in rows[start:] for i, cell in enumerate(cells) if cell.strip())
    raw_names = [" ".join(cell.split()) if has_names else "" for cell in rows[start][:width]]
    names = [name or f"column {number}" for number, name in enumerate(raw_names, start=1)]
    check_unique(pd.Index(names), "The header")
    return Header(
        names,
        unnamed_columns=set(names) - set(raw_names),
        first_data_row=start + (2 if has_names else 1),
        index_column=names[0] if has_names and not raw_names[0] else None,
        title_row_count=start,
    )
