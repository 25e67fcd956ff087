"""Type inference and conversion for one column of a file or data frame."""

import datetime
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from labelrank.preprocessing._dates import DateFields, parse_times
from labelrank.preprocessing._numbers import Amounts, get_unit_key, is_currency
from labelrank.preprocessing._text import (
    MISSING_MARKERS,
    CellError,
    factorize_cells,
    match_texts,
    normalize_texts,
    raise_for_cells,
    to_text,
)
from labelrank.utils._typing import BoolArray, FloatArray

type Kind = Literal["number", "date", "time", "duration", "category"]

# A text column with at most this many distinct values is usable as a categorical feature.
MAX_LOW_CARDINALITY = 32
# A fraction can exceed 1 (1.04 for 104%), but a value above this limit is assumed to be in percent.
_MAX_FRACTION = 2.0
# Results of `pandas.api.types.infer_dtype`.
_NUMBER_DTYPES = {"empty", "boolean", "integer", "floating", "mixed-integer-float", "decimal"}
_DATE_DTYPES = {"date", "datetime", "datetime64"}


@dataclass(frozen=True)
class ColumnType:
    """The data type and text format of a column.

    Attributes
    ----------
    kind : {"number", "date", "time", "duration", "category"}
        Data type of the values.
    unit : str
        Unit of a numeric column, such as "kg", "$" or "%". Empty if there is none.
    decimal : {".", ","}
        Decimal mark of numbers that are written as text.
    day_first : bool or None
        Whether 04/03/2024 is the 4th of March. None if no date has determined the order.
    reference_year : int or None
        A two-digit year resolves to the year nearest to this one.
    categories : tuple
        Categories of a categorical column, sorted by their text.
    has_rare_values : bool
        Whether the training column had values that are not in `categories`.
    """

    kind: Kind = "number"
    unit: str = ""
    decimal: str = "."
    day_first: bool | None = None
    reference_year: int | None = None
    categories: tuple[Any, ...] = ()
    has_rare_values: bool = False

    def describe(self) -> str:
        """Return a description for reports, such as "number in kg" or "date, day first"."""
        if self.kind == "category":
            suffix = " and rare ones" if self.has_rare_values else ""
            return f"category, {len(self.categories)} values{suffix}"
        if self.day_first is not None:
            return f"date, {'day' if self.day_first else 'month'} first"
        return f"{self.kind} in {self.unit}" if self.unit else self.kind


def infer_column(
    column: pd.Series, decimal: str = ".", *, is_file: bool = False
) -> tuple[ColumnType, pd.Series]:
    """Return a training column's type, and its values as floats, timestamps or unchanged cells.

    If at least half of a text column's cells are numbers, dates or times, a cell that does not
    parse raises `CellError`. A low-cardinality column becomes categorical instead, unless it comes
    from a file (`is_file`) and its format is unambiguously that of numbers or dates.
    """
    if not is_file and isinstance(column.dtype, pd.CategoricalDtype):
        return ColumnType("category"), column
    if (converted := _convert_typed_column(column)) is not None:
        kind, values = converted
        has_dates = kind == "date" and values.notna().any()
        median_year = int(values.dt.year.median()) if has_dates else None
        return ColumnType(kind, reference_year=median_year), values
    parser = _TextColumnParser(column, is_file)
    kind, is_unambiguous = parser.infer_kind(decimal)
    if kind != "category":
        try:
            return parser.convert(ColumnType(kind, decimal=decimal), is_training=True)
        except CellError:
            if (is_file and is_unambiguous) or parser.is_present.sum() > MAX_LOW_CARDINALITY:
                raise
    return ColumnType("category"), column


def convert_column(
    column: pd.Series, expected: ColumnType, magnitude: float | None, *, is_file: bool = False
) -> tuple[ColumnType, pd.Series]:
    """Convert a prediction-time column to the non-categorical type `expected`.

    `magnitude` estimates the largest absolute training value, which distinguishes fractions from
    percentages; it is None if unknown. Return `(column_type, values)`, where `column_type` is
    `expected` with an unset `day_first` or `reference_year` inferred from `column` if possible.
    """
    if column.isna().all():
        column = pd.Series(np.nan, column.index, name=column.name)
        return expected, pd.to_datetime(column, utc=True) if expected.kind == "date" else column
    if (converted := _convert_typed_column(column)) is None:
        return _TextColumnParser(column, is_file).convert(expected, magnitude=magnitude)
    kind, values = converted
    if (kind == "date") != (expected.kind == "date"):
        raise CellError(
            values.notna().to_numpy(), f"is not a {expected.kind}.", f"{expected.kind}s"
        )
    if expected.unit == "%":  # a workbook or data frame stores 10% as 0.1
        is_too_large = (values.abs() > _MAX_FRACTION * max(magnitude or 1, 1)).to_numpy()
        raise_for_cells(is_too_large, _describe_missing_percent(values[is_too_large]))
    return expected, values


def read_target_column(column: pd.Series, decimal: str) -> tuple[str, pd.Series]:
    """Return the unit and values of a file's score column. Times such as 1:02:03 become seconds."""
    converted = _convert_typed_column(column)
    if converted is not None and converted[0] != "date":
        return "", converted[1]
    parser = _TextColumnParser(column, is_file=True)
    kind: Kind = "time" if parser.infer_kind(decimal)[0] == "time" else "number"
    column_type, values = parser.convert(ColumnType(kind, decimal=decimal), is_training=True)
    return column_type.unit, values


def _describe_missing_percent(cells: Any) -> str:
    text = to_text(next(iter(cells), ""))
    return f"has no %, unlike the training values. Write '{text}%' if it is a percentage."


def _convert_typed_column(column: pd.Series) -> tuple[Kind, pd.Series] | None:
    """Return the kind and values of a column of numeric or temporal objects, or None for text."""
    if column.dtype.kind == "c":
        problem = "is complex. Split the column into its real and imaginary parts."
        raise CellError(np.ones(len(column), bool), problem)
    inferred_dtype = pd.api.types.infer_dtype(column) if column.dtype.kind == "O" else None
    if column.dtype.kind in "biuf" or inferred_dtype in _NUMBER_DTYPES:
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        return "number", pd.Series(numbers, column.index, name=column.name, copy=False)
    if inferred_dtype == "period":
        start_times = column.map(lambda period: period.to_timestamp(), "ignore").astype(object)
        return "date", pd.to_datetime(start_times, utc=True)
    if column.dtype.kind == "M" or inferred_dtype in _DATE_DTYPES:
        dates = column.astype(object) if isinstance(column.dtype, pd.ArrowDtype) else column
        return "date", pd.to_datetime(dates, utc=True)
    if column.dtype.kind == "m" or inferred_dtype in ("timedelta", "timedelta64"):
        return "duration", pd.to_timedelta(column).dt.total_seconds().astype(np.float64)
    if inferred_dtype == "time":
        seconds = column.astype(object).map(_get_seconds_since_midnight, "ignore")
        return "time", seconds.astype("Float64").astype(float)
    return None


def _get_seconds_since_midnight(time: datetime.time) -> float:
    return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6


class _TextColumnParser:
    """Parses a text column, processing each distinct value once.

    All masks and intermediate arrays, including `is_present`, have one entry per distinct value.
    Only `convert` maps its result back to rows.
    """

    def __init__(self, column: pd.Series, is_file: bool) -> None:
        value_indices, values = factorize_cells(column)
        # Missing cells have index -1, which wraps around to the appended NaN.
        self._value_indices = value_indices % (len(values) + 1)
        self._values = np.append(values, np.nan)
        self._column, self._is_file = column, is_file
        self._texts = normalize_texts(self._values)
        missing_pattern = (
            "|".join(f"\\Q{marker}\\E" for marker in MISSING_MARKERS) if is_file else "|nan"
        )
        self.is_present = ~match_texts(self._texts, missing_pattern)
        row_counts = np.bincount(self._value_indices, minlength=len(self._values))
        self._row_counts = row_counts * self.is_present

    def infer_kind(self, decimal: str) -> tuple[Kind, bool]:
        """Return the kind of at least half of the cells, and whether their format is unambiguous.

        "$5" and "2024-01-31" are unambiguous, whereas "4G" and "2024Q1" could be categories.
        """
        if self._is_file and self._is_boolean:
            return "number", True
        if not self._is_majority(match_texts(self._texts, r"(?s).*\d.*|[-+]?inf(?:inity)?")):
            return "category", False
        if self._is_majority(self._dates.is_date):
            return "date", self._is_majority(self._dates.has_day)
        if self._is_majority(match_texts(self._texts, r"(?:\d+ days?,? )?\d+(?::\d\d.*| ?[ap]m)")):
            return "time", False
        amounts, is_number = self._amounts, ~np.isnan(self._parse_numbers(decimal)[1])
        if self._is_majority(is_number & amounts.is_unambiguous):
            # In a data frame, low-cardinality unitless numbers stored as text are category codes.
            is_code = not any(amounts.units[is_number]) and is_number.sum() <= MAX_LOW_CARDINALITY
            return "category" if is_code and not self._is_file else "number", True
        top_units = self._sort_units_by_frequency(is_number)[:3]
        # Several one-letter suffixes, as in 1a, 1b and 2a, indicate codes and not units.
        has_code_suffixes = len(top_units) > 1 and all(len(unit) <= 1 for unit in top_units)
        is_amount = self._is_majority(is_number & np.isin(amounts.unit_keys, top_units))
        return "number" if is_amount and not has_code_suffixes else "category", False

    def convert(
        self, expected: ColumnType, *, magnitude: float | None = None, is_training: bool = False
    ) -> tuple[ColumnType, pd.Series]:
        """Return `expected`, updated with the format that was inferred, and the parsed column."""
        try:
            if expected.kind == "date":
                expected, values = self._convert_dates(expected)
            elif expected.kind == "number":
                expected, values = self._convert_numbers(expected, magnitude, is_training)
            else:
                values = self._convert_times(expected)
        except CellError as error:
            row_mask = error.mask[self._value_indices]
            raise CellError(row_mask, error.problem, f"{expected.kind}s") from None
        column = pd.Series(values).take(self._value_indices)
        return expected, column.set_axis(self._column.index).rename(self._column.name)

    @cached_property
    def _amounts(self) -> Amounts:
        """The distinct values, each split into a sign, digits and a unit."""
        return Amounts.from_texts(self._texts)

    @cached_property
    def _dates(self) -> DateFields:
        return DateFields.from_texts(self._texts)

    @cached_property
    def _is_boolean(self) -> bool:
        return bool(match_texts(self._texts, "true|false")[self.is_present].all())

    def _is_majority(self, mask: BoolArray) -> bool:
        """Return whether the values in `mask` cover at least half of the non-missing rows."""
        return 2 * int(self._row_counts[mask].sum()) >= max(int(self._row_counts.sum()), 1)

    def _sort_units_by_frequency(self, mask: BoolArray) -> list[str]:
        """Return the normalized units of the values in `mask`, by descending row count."""
        row_counts = pd.Series(self._row_counts[mask]).groupby(self._amounts.unit_keys[mask]).sum()
        return list(row_counts.sort_values(ascending=False, kind="stable").index)

    def _parse_numbers(self, decimal: str) -> tuple[str, FloatArray]:
        """Return the decimal mark that parses more values (`decimal` if tied), and the values."""
        is_numeric = np.array([isinstance(cell, float | Decimal) for cell in self._values], bool)
        results = []
        for mark in decimal, ",.".replace(decimal, ""):
            numbers = self._amounts.parse(mark)
            numbers[is_numeric] = self._values[is_numeric]
            results.append((mark, numbers))
            if not np.isnan(numbers[self.is_present]).any():
                break
        return min(results, key=lambda result: np.isnan(result[1]).sum())

    def _convert_numbers(
        self, expected: ColumnType, magnitude: float | None, is_training: bool
    ) -> tuple[ColumnType, FloatArray]:
        if self._is_boolean:
            return expected, np.where(self.is_present, match_texts(self._texts, "true"), np.nan)
        decimal, numbers = self._parse_numbers(expected.decimal)
        raise_for_cells(self.is_present & np.isnan(numbers), "is not a number.")
        if is_training:
            expected = replace(expected, unit=self._infer_unit(), decimal=decimal)
        self._check_units(numbers, expected.unit, magnitude, is_training)
        return expected, np.where(self._amounts.units == "%", numbers / 100, numbers)

    def _infer_unit(self) -> str:
        """Return the most frequent unit. A percent sign or currency always takes precedence."""
        amounts = self._amounts
        has_symbol = self.is_present & (amounts.units != "") & amounts.is_unambiguous
        candidates = has_symbol if has_symbol.any() else self.is_present
        unit_key = self._sort_units_by_frequency(candidates)[0]
        return str(amounts.units[self.is_present & (amounts.unit_keys == unit_key)][0])

    def _check_units(
        self, numbers: FloatArray, expected_unit: str, magnitude: float | None, is_training: bool
    ) -> None:
        """Raise `CellError` for the values whose unit is incompatible with `expected_unit`."""
        units = self._amounts.units
        is_mismatch = self.is_present & (self._amounts.unit_keys != get_unit_key(expected_unit))
        # The unit is optional for zero, and for a currency, which is cell formatting in a workbook.
        is_mismatch &= (units != "") | ((numbers != 0) & (not is_currency(expected_unit)))
        if not expected_unit and not is_training:
            # A unitless feature accepts currencies, and percentages if it was trained on fractions.
            is_fraction = magnitude is None or magnitude <= _MAX_FRACTION
            is_mismatch &= ~np.where(units == "%", is_fraction, self._amounts.is_unambiguous)
        if not is_mismatch.any():
            return
        reference = "others" if is_training else "the training values"
        if actual_unit := units[is_mismatch][0]:
            expectation = f"are in {expected_unit}" if expected_unit else "have no unit"
            problem = f"is in {actual_unit}, but {reference} {expectation}."
        elif expected_unit == "%" and not is_training:
            problem = _describe_missing_percent(self._values[is_mismatch])
        else:
            problem = f"lacks the {expected_unit} that {reference} have."
        raise CellError(is_mismatch, problem)

    def _convert_dates(self, expected: ColumnType) -> tuple[ColumnType, pd.Series]:
        fields = self._dates
        raise_for_cells(self.is_present & ~fields.is_date, "is not a date.")
        order_hint = ""
        if expected.day_first is None:
            expected = replace(expected, day_first=fields.infer_day_first())
        else:
            first_field = "day" if expected.day_first else "month"
            order_hint = f" The training dates have the {first_field} first."
        if expected.reference_year is None and fields.is_date.any():
            expected = replace(expected, reference_year=fields.infer_reference_year())
        dates = fields.parse(expected.day_first, expected.reference_year or 0)
        raise_for_cells(self.is_present & dates.isna().to_numpy(), f"is not a date.{order_hint}")
        return expected, dates

    def _convert_times(self, expected: ColumnType) -> FloatArray:
        seconds = parse_times(self._texts)
        if expected.kind == "duration":  # a unitless number is a duration in seconds
            is_unitless = np.isnan(seconds) & (self._amounts.units == "")
            seconds = np.where(is_unitless, self._parse_numbers(expected.decimal)[1], seconds)
        raise_for_cells(self.is_present & np.isnan(seconds), f"is not a {expected.kind}.")
        return seconds
