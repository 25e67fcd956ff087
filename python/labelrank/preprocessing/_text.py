"""Conversion of cells to text, text normalization and vectorized pattern matching."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from labelrank.utils._typing import BoolArray, IntArray

# Normalized texts that denote a missing value in a file, followed by spreadsheet error values.
MISSING_MARKERS = (
    *("", "-", "?", ".", "na", "n/a", "nan", "null", "none"),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?"),
)

# Characters that occur in codes, such as SMILES strings, and not in words.
_CODE_CHARACTERS = re.compile(r"[\d(\[=#]")


class CellError(ValueError):
    """Invalid cells of one column. The caller catches it and reports the row and column.

    Attributes
    ----------
    mask : ndarray of bool
        Mask of the invalid cells.
    problem : str
        Message text that follows the first invalid cell, such as "is not a date.".
    expected : str
        Description of valid cells, such as "dates".
    """

    def __init__(self, mask: BoolArray, problem: str, expected: str = "numbers") -> None:
        super().__init__(mask, problem, expected)
        self.mask, self.problem, self.expected = mask, problem, expected


def raise_for_cells(mask: BoolArray, problem: str) -> None:
    """Raise `CellError` if `mask` selects any cell."""
    if mask.any():
        raise CellError(mask, problem)


def factorize_cells(column: pd.Series) -> tuple[IntArray, np.ndarray]:
    """Return each cell's index among the distinct values (-1 if missing), and those values."""
    cells = column.to_numpy(object)
    try:
        value_indices, values = pd.factorize(cells)
    except TypeError:
        is_nested = np.array([not pd.api.types.is_hashable(cell) for cell in cells])
        raise CellError(is_nested, "contains multiple values.", "one value in each cell") from None
    return value_indices, values


def normalize_name(name: str) -> str:
    """Apply NFKC normalization and case folding, and collapse whitespace."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def get_spelling_key(cell: str) -> str:
    """Return a key that is equal for spelling variants of one value.

    Letter case and trailing periods are ignored in words, but are significant in codes.
    """
    if _CODE_CHARACTERS.search(cell):
        return unicodedata.normalize("NFC", cell.strip())
    word = normalize_name(cell)
    return word.rstrip(".") or word


def to_text(cell: object) -> str:
    """Format a cell as in a CSV file. A list is a ranking: ["a", ["b", "c"]] becomes "a>b=c"."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, list | np.ndarray):
        return ">".join(to_text(item).replace(">", "=") for item in cell)
    if pd.isna(cell):
        return ""
    return str(cell).removesuffix(".0").removesuffix(" 00:00:00")


def normalize_cell(cell: object) -> str:
    return normalize_name(to_text(cell))


def normalize_texts(cells: np.ndarray) -> pa.Array:
    """Convert `cells` to stripped NFKC text, and replace Unicode minus signs with hyphens."""
    texts = compute.utf8_normalize(pa.array(map(to_text, cells), pa.large_string()), "NFKC")
    return compute.utf8_trim_whitespace(compute.replace_substring(texts, "\N{MINUS SIGN}", "-"))


def match_texts(texts: pa.Array, pattern: str) -> BoolArray:
    """Return the mask of `texts` that fully match the RE2 `pattern`, ignoring case."""
    matches = compute.match_substring_regex(texts, f"(?i)^(?:{pattern})$")
    return np.asarray(matches.fill_null(False))


def extract_fields(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Return the named groups of a case-insensitive full RE2 match, with null for no match."""
    groups = compute.extract_regex(texts, f"(?i)^(?:{pattern})$")
    return dict(zip(groups.type.names, groups.flatten(), strict=True))


def cast_to_floats(texts: pa.Array) -> np.ndarray:
    """Convert numeric `texts` to float64, with NaN for null and empty strings."""
    nullable_texts = compute.if_else(compute.equal(texts, ""), None, texts)
    return np.array(nullable_texts.cast(pa.float64()))
