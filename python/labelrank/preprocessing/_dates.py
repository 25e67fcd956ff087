"""Parsing of dates, months, quarters and times in common text formats."""

import calendar
import datetime
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from labelrank.preprocessing._text import (
    cast_to_floats,
    extract_fields,
    match_texts,
    raise_for_cells,
)
from labelrank.utils._typing import BoolArray, FloatArray

_MONTHS = [name[:3].lower() for name in calendar.Month.__members__]
_MONTH = rf"(?P<month_name>{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+)?"
_YEAR, _RECENT_YEAR = r"(?P<year>\d{4}|\d\d)", r"(?P<year>(?:19|20|21)\d\d)"
_TIME_OF_DAY = r"(?P<time>(?:t|\W+(?:at )?)\d\d?(?::\d\d| ?[ap]m).*|)"
# Tried in order. The groups `first` and `second` are the day and the month in an order that is
# inferred per column. `dotted_day` is the day of 25.03.2024, a format that implies day first.
_DATE_PATTERNS = (
    rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d)[-/.](?P<day>\d\d){_TIME_OF_DAY}",
    # The year is restricted so that CAS registry numbers such as 7440-09-7 do not match.
    rf"{_RECENT_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_TIME_OF_DAY}",
    rf"(?P<dotted_day>\d\d?)\.(?P<month>\d\d?)\.{_YEAR}{_TIME_OF_DAY}",
    rf"(?P<first>\d\d?)/(?P<second>\d\d?)/{_YEAR}{_TIME_OF_DAY}",
    rf"(?P<first>\d\d?)-(?P<second>\d\d?)-(?P<year>\d{{4}}){_TIME_OF_DAY}",
    rf"{_WEEKDAY}{_DAY}\W+{_MONTH}\W+{_YEAR}{_TIME_OF_DAY}",
    rf"{_WEEKDAY}{_MONTH}\W+{_DAY}\W+{_YEAR}{_TIME_OF_DAY}",
    rf"{_RECENT_YEAR}[-/m](?P<month>\d\d)",
    rf"(?P<month>\d\d?)[-/]{_RECENT_YEAR}",
    rf"{_MONTH}\W+{_RECENT_YEAR}",
    rf"{_MONTH}-(?P<year>\d\d)",
    rf"{_RECENT_YEAR}\W?q(?P<quarter>[1-4])",
    rf"q(?P<quarter>[1-4])\W{_RECENT_YEAR}",
)
_NUMERIC_FIELDS = "year", "month", "day", "dotted_day", "first", "second", "quarter"
_TIME_PATTERN = (
    r"(?:(?P<days>\d+) days?,? )?(?P<hours>\d{1,3})(?::(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?)? ?(?:(?P<meridiem>[ap])\.?m\.?)?"
)
# In training, a two-digit year resolves to a year at most this far in the future.
_MAX_FUTURE_YEARS = 10
# Two-digit years wrap around at that cutoff. Their century is ambiguous if the interval without
# dates at the cutoff is shorter than this many years, and the column has a longer such interval.
_MIN_YEAR_GAP = 20


@dataclass(frozen=True)
class DateFields:
    """The date components extracted from an array of texts.

    Attributes
    ----------
    components : DataFrame of shape (n_texts, len(_NUMERIC_FIELDS))
        Numeric components, with NaN for those that a text's format does not have. All are NaN if
        the text is not a date.
    time_texts : ndarray of shape (n_texts,)
        Unparsed time of day that follows the date, or "".
    """

    components: pd.DataFrame
    time_texts: np.ndarray

    @classmethod
    def from_texts(cls, texts: pa.Array) -> Self:
        components = np.full((len(_NUMERIC_FIELDS), len(texts)), np.nan)
        time_texts, unmatched = np.full(len(texts), "", object), np.arange(len(texts))
        for pattern in _DATE_PATTERNS:
            fields = extract_fields(texts.take(unmatched), pattern)
            if "month_name" in fields:
                names = compute.utf8_lower(fields.pop("month_name"))
                fields["month"] = compute.index_in(names, pa.array(["", *_MONTHS])).cast("string")
            if "time" in fields:
                time_texts[unmatched] = np.asarray(fields.pop("time").fill_null(""))
            for name, field in fields.items():
                components[_NUMERIC_FIELDS.index(name), unmatched] = cast_to_floats(field)
            # Every pattern captures the year, which is field 0.
            unmatched = unmatched[np.isnan(components[0, unmatched])]
            if len(unmatched) == 0:
                break
        return cls(pd.DataFrame(components.T, columns=_NUMERIC_FIELDS), time_texts)

    @property
    def is_date(self) -> BoolArray:
        return np.asarray(self.components["year"].notna())

    @property
    def has_day(self) -> BoolArray:
        return np.asarray(self.components[["day", "dotted_day", "first"]].notna().any(axis=1))

    def infer_day_first(self) -> bool | None:
        """Return whether the day precedes the month, or None if the order affects no date.

        Raise `CellError` if the order matters and the dates support both orders or neither.
        """
        first, second = self.components["first"].to_numpy(), self.components["second"].to_numpy()
        day_first = bool((first > 12).any() or self.components["dotted_day"].notna().any())
        if day_first != (second > 12).any():
            return day_first
        problem = "may have the day or the month first. Write dates as 2024-01-31."
        raise_for_cells(np.abs(first - second) > 0, problem)
        return None

    def infer_reference_year(self) -> int:
        """Return a year in the center of the column's range, used to resolve two-digit years."""
        years = self.components["year"].to_numpy()
        max_year = datetime.date.today().year + _MAX_FUTURE_YEARS
        full_years = np.unique(max_year - (max_year - years[years < 100]) % 100)
        if len(full_years) == 0:
            return int(np.nanmedian(years))
        cutoff_gap = 100 - np.ptp(full_years)
        problem = "has a two-digit year that may be of either century. Write dates as 2024-01-31."
        if cutoff_gap < min(_MIN_YEAR_GAP, np.diff(full_years).max(initial=0)):
            raise_for_cells(years == full_years[0] % 100, problem)
        return int(full_years[0] + full_years[-1]) // 2

    def parse(self, day_first: bool | None, reference_year: int) -> pd.Series:
        """Return UTC timestamps, with NaT for invalid dates and for texts that are not dates."""
        fields = self.components
        day_field, month_field = ("first", "second") if day_first else ("second", "first")
        min_year = reference_year - 49
        years = fields["year"]
        years = years.mask(years < 100, min_year + (years - min_year) % 100)
        months = fields["month"].fillna(fields[month_field]).fillna(3 * fields["quarter"] - 2)
        days = fields["day"].fillna(fields["dotted_day"]).fillna(fields[day_field]).fillna(1)
        digits = (10_000 * years + 100 * months + days).astype("Int64").astype("str").str.zfill(8)
        times = pd.Series(self.time_texts, dtype="str").str.replace(r"(?i)^\D+", "T", regex=True)
        texts = digits + times
        dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
        # Times that are not ISO 8601, such as 9:30 PM, need the slower general parser.
        if (is_unparsed := dates.isna() & (times != "")).any():
            parsed = pd.to_datetime(texts[is_unparsed], format="mixed", utc=True, errors="coerce")
            dates[is_unparsed] = parsed.dt.as_unit("us")
        return dates


def parse_times(texts: pa.Array) -> FloatArray:
    """Convert times and durations such as `9:30 PM` or `1:02:03` to seconds, other text to NaN."""
    fields = extract_fields(texts, _TIME_PATTERN)
    is_am, is_pm = (match_texts(fields["meridiem"], letter) for letter in "ap")
    days, hours, minutes, seconds = (
        cast_to_floats(fields[name]) for name in ("days", "hours", "minutes", "seconds")
    )
    has_meridiem = is_am | is_pm
    hours[np.where(has_meridiem, hours > 12, np.isnan(minutes))] = np.nan
    hours = np.where(has_meridiem, hours % 12 + 12 * is_pm, hours)
    if not np.isnan(seconds).all():
        problem = "may be hours and minutes, or minutes and seconds. Write all times as 0:59:30."
        raise_for_cells((hours > 24) & np.isnan(seconds), problem)
    days, minutes, seconds = np.nan_to_num([days, minutes, seconds])
    return np.asarray(((24 * days + hours) * 60 + minutes) * 60 + seconds)


def to_seconds(dates: pd.Series) -> FloatArray:
    """Return the Unix time of time zone-aware `dates`, with NaN for NaT."""
    # The arithmetic avoids nanosecond resolution, which overflows in the year 2262.
    values = dates.dt.tz_convert(None).to_numpy()
    return np.asarray((values - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
