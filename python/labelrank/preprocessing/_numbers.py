"""Parsing of formatted numbers with optional units: `1.234,5`, `87%`, `$19.47`, `20 °C`."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from labelrank.preprocessing._text import cast_to_floats, extract_fields, match_texts
from labelrank.utils._typing import BoolArray, FloatArray, NameArray

_CURRENCY_PATTERN = (
    r"[a-z]{0,2}[$£¥€₹₩₽₺₪₫฿]|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|brl|kr"
)
_AMOUNT_PATTERN = (
    rf"(?P<sign>[-+(]?) ?(?P<prefix>{_CURRENCY_PATTERN}|) ?"
    r"(?P<digits>[-+]?(?:\d(?:[\d.,' ]*\d)?[.,]?|[.,]\d+)(?:e[-+]?\d+)?|inf|infinity) ?"
    r"(?P<suffix>[a-zµμΩåł%‰°/$£¥€₹₩₽₺₪₫฿元円][^\n,;:()<>=+\-]{0,13}|)(?P<end>[-)]?)"
)
_ORDINAL_SUFFIXES = {"st", "nd", "rd", "th"}
# For each decimal mark, the pattern of a number with optional thousands separators.
_NUMBER_PATTERNS = {
    mark: rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{separator} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:e[-+]?\d+)?|inf|infinity"
    for mark, separator in (".,", ",.")
}


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY_PATTERN, unit, re.IGNORECASE))


def get_unit_key(unit: str) -> str:
    """Return a key that equates `kg` with `KG` and `year` with `years`, but not `mW` with `MW`."""
    unit = unit.replace(" ", "")
    if len(unit) > 3:
        return unit.casefold().removesuffix("s")
    return "".join(letter if letter == "M" else letter.casefold() for letter in unit)


@dataclass(frozen=True)
class Amounts:
    """An array of texts, each split into a sign, digits and a unit.

    Attributes
    ----------
    digits : pyarrow.Array of length n_texts
        Unparsed number with its separators and exponent, or null if the text is not an amount.
    signs : ndarray of shape (n_texts,)
        1.0 or -1.0.
    units : ndarray of shape (n_texts,)
        Currency prefix or unit suffix as written, or "".
    """

    digits: pa.Array
    signs: FloatArray
    units: NameArray

    @classmethod
    def from_texts(cls, texts: pa.Array) -> Self:
        fields = extract_fields(texts, _AMOUNT_PATTERN)
        sign, prefix, suffix, end = (
            np.asarray(fields[name].fill_null("")) for name in ("sign", "prefix", "suffix", "end")
        )
        unit_indices, units = pd.factorize(prefix + suffix)
        is_ordinal = np.array([unit.lower() in _ORDINAL_SUFFIXES for unit in units], bool)
        is_ordinal = is_ordinal[unit_indices]
        # Accounting formats write a negative amount as (4.50) or 4.50-. They apply only with a
        # currency or a separator, so that codes such as (1) are not parsed.
        is_monetary = np.array(list(map(is_currency, units)), bool)[unit_indices]
        is_monetary |= match_texts(fields["digits"], r".*[.,].*")
        is_negated = is_monetary & np.isin(sign + end, ["()", "-"])
        is_valid = (is_negated | ((sign != "(") & (end == ""))) & ~is_ordinal
        digits = compute.if_else(is_valid, fields["digits"], None)
        return cls(digits, np.where((sign == "-") | is_negated, -1.0, 1.0), units[unit_indices])

    def parse(self, decimal: str) -> FloatArray:
        """Return the numbers without unit conversion, or NaN if invalid for the mark `decimal`."""
        is_valid = match_texts(self.digits, _NUMBER_PATTERNS[decimal])
        digits = compute.if_else(is_valid, self.digits, None)
        thousands_separator = ",.".replace(decimal, "")
        ungrouped = compute.replace_substring_regex(digits, f"[{thousands_separator} ']", "")
        return np.asarray(
            self.signs * cast_to_floats(compute.replace_substring(ungrouped, ",", "."))
        )

    @cached_property
    def unit_keys(self) -> NameArray:
        """The result of `get_unit_key` for each of `units`."""
        unit_indices, units = pd.factorize(self.units)
        keys: NameArray = np.array(list(map(get_unit_key, units)), object)[unit_indices]
        return keys

    @cached_property
    def is_unambiguous(self) -> BoolArray:
        """The mask of units that are empty, % or a currency. Others can belong to a code (4G)."""
        unit_indices, units = pd.factorize(self.units)
        flags = [unit in ("", "%") or is_currency(unit) for unit in units]
        mask: BoolArray = np.array(flags, bool).take(unit_indices)
        return mask
