"""Parsing and validation of numeric targets: columns of positions or scores.

A position is a label's rank in its row, where 1 is best. A score is a measurement by which labels
are ranked. Every DataFrame in this module is indexed by 1-based row number in the file.
"""

import re

import numpy as np
import pandas as pd

from labelrank import _core
from labelrank.io.tables._cells import check_cells, format_location, locate_errors
from labelrank.preprocessing._columns import read_target_column
from labelrank.preprocessing._numbers import get_unit_key, is_currency
from labelrank.preprocessing._text import normalize_name
from labelrank.rankings import from_scores
from labelrank.rankings._validation import check_label_count, check_unique, format_names
from labelrank.utils._typing import FloatArray

# Words in a column name that suggest that lower values are better.
_COST_WORD_PATTERN = re.compile(
    r"(cost|(run|wall|cpu)?time|duration|latenc(y|ie)|delay|second|sec|ms|minute|hour|price|expense"
    r"|err(or)?|loss(e)?|penalt(y|ie)|regret|distance|deviation|r?mse|map?e|par|rank)s?"
)
_DIRECTION_ADVICE = "Specify which values are better with --lower-is-better or --higher-is-better."


def parse_numeric_columns(
    cells: pd.DataFrame, decimal: str, missing_values: list[str]
) -> pd.DataFrame:
    """Parse `cells` as floats. A cell equal to a word or number in `missing_values` becomes NaN."""
    missing_words = set(map(normalize_name, missing_values))
    missing_numbers = pd.to_numeric(pd.Series(missing_values), errors="coerce").dropna().tolist()
    columns, units = {}, {}
    for name, column in cells.items():
        if missing_words and column.dtype.kind == "O":
            is_missing = column.map(lambda cell: normalize_name(str(cell)) in missing_words)
            column = column.mask(is_missing.astype(bool))
        with locate_errors(column, "Correct it, leave the cell empty, or add it to --missing."):
            units[name], columns[name] = read_target_column(column, decimal)
    numbers = pd.DataFrame(columns)
    numbers = numbers.mask(numbers.isin(missing_numbers))
    _check_common_unit(cells, numbers, units)
    return numbers


def _check_common_unit(cells: pd.DataFrame, numbers: pd.DataFrame, units: dict[str, str]) -> None:
    """Raise ValueError if the columns, which are compared within each row, differ in unit.

    A zero needs no unit, and a currency symbol may be omitted.
    """
    expected_unit = next(filter(None, units.values()), "")
    for name, unit in units.items():
        if get_unit_key(unit) == get_unit_key(expected_unit):
            continue
        if unit:
            problem = f"is in {unit}, but other target columns are in {expected_unit}."
        elif is_currency(expected_unit):
            continue
        else:
            problem = f"has no unit, but other target columns are in {expected_unit}."
        is_nonzero = (numbers[name].abs() > 0).to_numpy()
        check_cells(cells[name], is_nonzero, f"{problem} Use the same unit for all values.")


def check_position_columns(positions: pd.DataFrame) -> None:
    """Raise ValueError for the first cell that is not a position or row that is not a ranking."""
    invalid_location = _find_invalid_position(positions.to_numpy())
    if invalid_location is None:
        return
    row_index, column_index = invalid_location
    advice = (
        "For ratings, use --scores. For positions that start at 0, use --scores with "
        "--lower-is-better."
    )
    if column_index < 0:
        raise ValueError(
            f"{format_location(positions.index[row_index], positions.columns)}: "
            f"{format_names(positions.iloc[row_index].convert_dtypes())} is not a ranking. {advice}"
        )
    check_cells(
        positions.iloc[:, column_index],
        np.arange(len(positions)) == row_index,
        f"is not a position from 1 to {positions.shape[1]}. If it means unknown, add it to "
        f"--missing. {advice}",
    )


def _find_invalid_position(positions: FloatArray) -> tuple[int, int] | None:
    """Return the first invalid (row, column) index. The column is negative for an invalid row."""
    reject_ratings, thread_count = True, 1
    return _core.find_invalid_position(positions, reject_ratings, thread_count)


def check_higher_is_better(scores: pd.DataFrame, column_names: list[str]) -> None:
    """Raise ValueError if `scores` or their `column_names` suggest that lower values are better."""
    if all(map(_is_cost_name, column_names)):
        raise ValueError(
            f"{format_names(column_names, 3)} may be costs, for which the lowest value is the "
            f"best. {_DIRECTION_ADVICE}"
        )
    if _resembles_ranks(scores.to_numpy()):
        raise ValueError(
            "The scores look like ranks, for which the lowest value may be the best. "
            f"{_DIRECTION_ADVICE}"
        )


def _is_cost_name(name: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)  # Also splits camelCase.
    return any(_COST_WORD_PATTERN.fullmatch(word.lower()) for word in words)


def _resembles_ranks(scores: FloatArray) -> bool:
    """Return whether `scores` look like 0-based or 1-based positions.

    Every row must be a valid ranking, and over 90% of them must contain the first position. Some
    row must have three distinct values, so that binary scores do not count as ranks.
    """
    dense_positions = from_scores(scores, higher_is_better=False)
    min_score = np.fmin.reduce(scores, axis=None)
    if min_score not in (0, 1) or not (dense_positions >= 3).any():
        return False
    positions = scores + 1 - min_score
    row_minima = np.fmin.reduce(positions, axis=1)
    return _find_invalid_position(positions) is None and bool(
        (row_minima[row_minima > 0] < 2).mean() > 0.9  # "> 0" excludes the all-NaN rows.
    )


def assign_label_names(
    table: pd.DataFrame, default_names: list[str], labels: list[str]
) -> pd.DataFrame:
    """Name the columns of `table` after their labels.

    If `labels` is empty, the names are `default_names`. If it is a permutation of them, ignoring
    letter case, the columns are reordered to match it. Otherwise it renames the columns in order.
    """
    check_label_count(len(default_names))
    if labels and len(labels) != len(default_names):
        raise ValueError(
            f"--labels must have one name for each of the {len(default_names)} target columns, "
            f"got {len(labels)}."
        )
    names = default_names
    labels_by_key = {normalize_name(label): label for label in labels}
    if set(labels_by_key) == set(map(normalize_name, names)) and set(labels) != set(names):
        names = [labels_by_key[normalize_name(name)] for name in names]
    table = table.set_axis(names if not labels or set(labels) == set(names) else labels, axis=1)
    check_unique(table.columns, "The list of labels")
    return table[labels] if labels else table
