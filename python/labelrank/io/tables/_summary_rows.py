"""Detection of a summary row: one that contains statistics, such as sums, of the preceding rows.

The title of a row is its only text cell, such as "Total" or "Mean".
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import numpy as np
import pandas as pd

from labelrank.preprocessing._numbers import Amounts
from labelrank.preprocessing._text import MISSING_MARKERS, normalize_cell, normalize_texts, to_text
from labelrank.utils._typing import BoolArray, FloatArray, IntArray

# Maps a title pattern to the statistics that the row may contain. A "Total" row often contains the
# mean or count of some columns.
_STATISTICS_BY_TITLE = {
    r"(grand |sub)?totals?|sum|overall": ("sum", "mean", "count"),
    r"mean|average|avg": ("mean",),
    r"sd|std?[. ]*(dev\w*)?|standard deviation": ("std", "sample std"),
    r"var(iance)?": ("variance", "sample variance"),
    r"median|\d\d%": ("quantile",),
    r"min(imum)?": ("min",),
    r"max(imum)?": ("max",),
    r"count|n": ("count",),
}
# A row with any other title, or none, is a summary only if all its numbers match one of these
# statistics and the probability that a data row would do so is below the maximum.
_FALLBACK_STATISTICS = "sum", "mean", "std", "sample std"
_MAX_FALSE_MATCH_PROBABILITY = 1e-3


@dataclass(frozen=True)
class ColumnStatistics:
    """Mergeable statistics of the finite values in each column. Arrays have shape (n_columns,)."""

    row_count: int
    counts: IntArray
    sums: FloatArray
    squared_deviations: FloatArray  # Sums of squared deviations from the column mean.
    minima: FloatArray
    maxima: FloatArray

    @classmethod
    def from_numbers(cls, numbers: FloatArray) -> Self:
        """Compute the statistics of an array of shape (n_rows, n_columns)."""
        is_finite = np.isfinite(numbers)
        counts, sums = is_finite.sum(axis=0), numbers.sum(axis=0, where=is_finite)
        deviations = numbers - sums / np.maximum(counts, 1)
        squared_deviations = np.square(deviations).sum(axis=0, where=is_finite)
        minima = numbers.min(axis=0, where=is_finite, initial=np.inf)
        maxima = numbers.max(axis=0, where=is_finite, initial=-np.inf)
        return cls(len(numbers), counts, sums, squared_deviations, minima, maxima)

    def merge(self, other: Self) -> Self:
        """Combine the statistics of two disjoint sets of rows, by the parallel variance formula."""
        counts = self.counts + other.counts
        correction = (
            (self.means - other.means) ** 2 * self.counts * other.counts / np.maximum(counts, 1)
        )
        return type(self)(
            self.row_count + other.row_count,
            counts,
            self.sums + other.sums,
            self.squared_deviations + other.squared_deviations + correction,
            np.minimum(self.minima, other.minima),
            np.maximum(self.maxima, other.maxima),
        )

    @property
    def means(self) -> FloatArray:
        return self.sums / np.maximum(self.counts, 1)

    def compute_statistic(self, name: str, row_values: FloatArray) -> FloatArray:
        """Return the statistic `name` of each column. The prefix "sample " selects ddof=1.

        Quantiles are not tracked, so "quantile" returns `row_values` clipped to the column ranges.
        """
        ddof = int(name.startswith("sample"))
        variances = self.squared_deviations / np.maximum(self.counts - ddof, 1)
        statistics = {
            "sum": self.sums,
            "mean": self.means,
            "count": self.counts,
            "std": np.sqrt(variances),
            "variance": variances,
            "min": self.minima,
            "max": self.maxima,
            "quantile": np.clip(row_values, self.minima, self.maxima),
        }
        return np.asarray(statistics[name.removeprefix("sample ")])


def extract_numbers(cells: pd.DataFrame, decimal: str) -> FloatArray:
    """Return the number in each cell, ignoring its unit ("10%" gives 10), or NaN if it has none."""
    numbers = np.full(cells.shape, np.nan, order="F")
    is_numeric = np.array([dtype.kind in "iuf" for dtype in cells.dtypes], bool)
    numbers[:, is_numeric] = cells.loc[:, is_numeric].to_numpy(np.float64)
    for index in np.flatnonzero(~is_numeric):
        column = cells.iloc[:, index]
        # Skip columns of names or rankings, whose first and last three values are not numbers.
        nonempty = column.dropna()
        sample = map(to_text, [*nonempty.iloc[:3], *nonempty.iloc[-3:]])
        if any(re.match(r"\W*\d[^>]*$", text) for text in sample):
            codes, unique_cells = pd.factorize(column.map(_replace_nested_cell).to_numpy(object))
            parsed = Amounts.from_texts(normalize_texts(unique_cells)).parse(decimal)
            # A cell that is already a float does not depend on the decimal mark.
            is_float = [isinstance(cell, float) for cell in unique_cells]
            parsed[is_float] = unique_cells[is_float]
            numbers[:, index] = np.append(parsed, np.nan)[codes]  # An empty cell has the code -1.
    return numbers


def find_row_title(row: pd.Series, row_values: FloatArray) -> tuple[int | None, str] | None:
    """Return the column index and normalized text of the only text cell in `row`.

    `row_values` holds the number in each cell, or NaN. Return (None, "") if the row has no text
    cell, and None if it has several, in which case it cannot be a summary.
    """
    texts = {i: normalize_cell(row.iloc[i]) for i in np.flatnonzero(np.isnan(row_values))}
    titles = [(int(i), text) for i, text in texts.items() if text not in MISSING_MARKERS]
    if len(titles) > 1:
        return None
    return titles[0] if titles else (None, "")


def is_summary_row(
    row: pd.Series,
    row_values: FloatArray,
    statistics: ColumnStatistics,
    known_categories: Collection[str],
) -> bool:
    """Return whether `row` summarizes the preceding rows, which `statistics` describes.

    `row_values` holds the number in each cell, or NaN. A row whose title is in `known_categories`
    is data.
    """
    title_cell = find_row_title(row, row_values)
    if title_cell is None or title_cell[1] in known_categories:
        return False
    title_index, title = title_cell
    is_comparable = np.isfinite(row_values) & (statistics.counts > 0)
    tolerances = np.array([_compute_rounding_error(value) for value in row_values[is_comparable]])

    def match_statistic(name: str) -> BoolArray:
        errors = np.abs(statistics.compute_statistic(name, row_values) - row_values)
        return np.asarray(errors[is_comparable] <= tolerances)

    for pattern, statistic_names in _STATISTICS_BY_TITLE.items():
        if re.fullmatch(rf"({pattern})\W*(\(.*\))?", title):
            # The title suffices if the row has no numbers, or if the title's column is numeric.
            if not is_comparable.any() or statistics.counts[title_index] > statistics.row_count / 2:
                return True
            is_match = np.any(list(map(match_statistic, statistic_names)), axis=0)
            return statistics.row_count >= 2 and bool(is_match.mean() >= 0.5)

    # The center point of a designed experiment also equals the column means. Unlike a summary, it
    # has a numbered title such as "run 5", or a number in every cell.
    if re.search(r"\d", title) or np.isfinite(row_values).all() or statistics.row_count < 3:
        return False
    # In each column, a data value matches with a probability of about 2 * tolerance / spread.
    spreads = np.maximum(
        statistics.compute_statistic("std", row_values), np.abs(row_values - statistics.means)
    )
    probability = np.prod(2 * tolerances / np.maximum(spreads[is_comparable], 2 * tolerances))
    return bool(probability < _MAX_FALSE_MATCH_PROBABILITY) and any(
        match_statistic(name).all() for name in _FALLBACK_STATISTICS
    )


def _compute_rounding_error(value: float) -> float:
    """Return half a unit in the last decimal digit of `value`, plus a relative error of 1e-9."""
    exponent = int(Decimal(repr(float(value))).normalize().as_tuple().exponent)
    return 0.5 * 10.0 ** min(exponent, 0) + 1e-9 * abs(value)


def _replace_nested_cell(cell: object) -> object:
    """Return None for a list, dict or array, which `pd.factorize` cannot hash, else `cell`."""
    return None if isinstance(cell, list | dict | np.ndarray) else cell
