"""Conversion and validation of table cells, with error messages that name the row and column.

Every Series and DataFrame in this module is indexed by 1-based row number in the file.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd

from labelrank.preprocessing._columns import ColumnType, infer_column
from labelrank.preprocessing._numbers import Amounts
from labelrank.preprocessing._text import (
    CellError,
    get_spelling_key,
    normalize_texts,
    raise_for_cells,
    to_text,
)
from labelrank.utils._typing import BoolArray


def format_location(row_number: int, columns: Sequence[str]) -> str:
    """Format the location of one cell, or of several cells in a row, for an error message."""
    if len(columns) == 1:
        return f"Row {row_number}, column {columns[0]!r}"
    return f"Row {row_number}, columns {columns[0]!r} to {columns[-1]!r}"


@contextmanager
def locate_errors(column: pd.Series, advice: str = "") -> Iterator[None]:
    """Convert a CellError to a ValueError that names the first invalid cell of `column`.

    A CellError has a `mask` of the invalid cells and a `problem`, such as "is not a date.".
    """
    try:
        yield
    except CellError as error:
        index = int(error.mask.argmax())
        location = format_location(column.index[index], [column.name])
        message = f"{location}: {to_text(column.iloc[index])[:100]!r} {error.problem} {advice}"
        raise ValueError(message.rstrip()) from None


def check_cells(column: pd.Series, is_invalid: BoolArray, problem: str) -> None:
    """Raise ValueError for the first invalid cell. `problem` follows its value in the message."""
    with locate_errors(column):
        raise_for_cells(is_invalid, problem)


def check_finite(column: pd.Series) -> None:
    """Raise ValueError if `column` contains an infinite number. NaN is allowed."""
    if column.dtype.kind == "f":
        problem = "is infinite. Replace it with a finite number, or leave the cell empty."
        check_cells(column, np.isinf(column.to_numpy()), problem)


def convert_to_text(column: pd.Series) -> pd.Series:
    """Convert each cell to a string, or to NaN if it is empty."""
    texts = [to_text(cell) or np.nan for cell in column.tolist()]
    return pd.Series(texts, column.index, object, column.name)


def parse_feature_column(column: pd.Series, decimal: str) -> tuple[ColumnType, pd.Series]:
    """Infer the type of `column`, and return that type and the converted values."""
    with locate_errors(column, "Correct it, or use --categorical or --drop."):
        column_type, values = infer_column(column, decimal, is_file=True)
    if column_type.kind == "category":
        return column_type, _canonicalize_categories(values)
    check_finite(values)
    return column_type, values


def detect_decimal_mark(cells: pd.DataFrame, may_use_thousands_point: bool) -> str:
    """Return the decimal mark, "." or ",", with which more of the text cells parse as numbers.

    If the counts are equal, return ".", but raise ValueError for an ambiguous cell: "1,250", or
    "1.250" if `may_use_thousands_point` is True.
    """
    table = cells.to_numpy(object)
    rows, columns = np.nonzero(np.vectorize(lambda cell: isinstance(cell, str), [bool])(table))
    texts = table[rows, columns]
    # An amount is a number with an optional unit. `parse` returns NaN for any other text.
    amounts = Amounts.from_texts(normalize_texts(texts))
    point_values, comma_values = amounts.parse("."), amounts.parse(",")
    # Dollar and pound amounts have a decimal point whatever the locale of the file.
    is_ignored = np.isin(amounts.units, ["$", "£"])
    point_values[is_ignored] = comma_values[is_ignored] = np.nan
    point_failures, comma_failures = np.isnan(point_values).sum(), np.isnan(comma_values).sum()
    if point_failures != comma_failures:
        return "," if comma_failures < point_failures else "."
    is_ambiguous = (point_values != comma_values) & ~np.isnan(point_values * comma_values)
    for i in np.flatnonzero(is_ambiguous):
        if may_use_thousands_point or "," in texts[i]:
            location = format_location(cells.index[rows[i]], [cells.columns[columns[i]]])
            raise ValueError(
                f"{location}: {texts[i]!r} may contain a decimal mark or a thousands separator. "
                "Specify the decimal mark with --decimal."
            )
    return "."


def find_canonical_spellings(counts: Counter[str], get_key: Callable[[str], str]) -> dict[str, str]:
    """Group the spellings in `counts` by `get_key`, and map each key to its most frequent one."""
    return {get_key(spelling): spelling for spelling, _ in reversed(counts.most_common())}


def _canonicalize_categories(column: pd.Series) -> pd.Series:
    """Replace each cell with the most frequent spelling of its category."""
    codes, unique_cells = pd.factorize(column.to_numpy(object), use_na_sentinel=False)
    texts = pd.Series(list(map(to_text, unique_cells)), dtype=object)
    texts = texts.str.strip().str.normalize("NFC")
    counts = Counter(pd.Series(np.bincount(codes)).groupby(texts, sort=False).sum().to_dict())
    canonical = texts.map(get_spelling_key).map(find_canonical_spellings(counts, get_spelling_key))
    return canonical.where(canonical != "").take(codes).set_axis(column.index).rename(column.name)
