"""Selection of a column's categories, and encoding of cells as category indices."""

from collections import Counter
from difflib import get_close_matches
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from labelrank.preprocessing._columns import MAX_LOW_CARDINALITY, ColumnType
from labelrank.preprocessing._text import (
    factorize_cells,
    get_spelling_key,
    normalize_cell,
    normalize_name,
    to_text,
)
from labelrank.utils._typing import FloatArray

MAX_CATEGORIES = 256
UNSEEN = -1  # the code (category index) of a value that matches no category
_MAX_REPORTED_VALUES = 3


def fit_categories(column: pd.Series) -> tuple[ColumnType, FloatArray]:
    """Return the type of a categorical training column, and its codes as `encode_categories` would.

    The categories are the `MAX_CATEGORIES` most frequent values. In a high-cardinality column, a
    value that occurs once is treated as an identifier and is not a category.
    """
    value_indices, values = factorize_cells(column)
    counts = np.bincount(value_indices + 1)[1:]
    selected = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
    if len(values) > MAX_LOW_CARDINALITY:
        selected = selected[counts[selected] > 1]
    categories = tuple(sorted(values[selected], key=str))
    column_type = ColumnType(
        "category", categories=categories, has_rare_values=len(selected) < len(values)
    )
    return column_type, _encode_distinct_values(values, categories)[value_indices]


def encode_categories(column: pd.Series, categories: tuple[Any, ...]) -> FloatArray:
    """Return each cell's index in `categories`, `UNSEEN` if none matches, or NaN if it is missing.

    A value that equals no category still matches a spelling variant: 1 matches "1", and "LYON"
    matches "Lyon".
    """
    value_indices, values = factorize_cells(column)
    return _encode_distinct_values(values, categories)[value_indices]


def describe_unseen(name: Any, counts: Counter[str], categories: tuple[Any, ...]) -> str:
    """Return a warning that lists the most frequent unseen values and their nearest categories.

    `name` is the column name, and `counts` maps each unseen value to its row count.
    """
    category_texts = {normalize_cell(category): to_text(category) for category in categories}
    examples = []
    for text, _ in counts.most_common(_MAX_REPORTED_VALUES):
        (nearest,) = get_close_matches(normalize_name(text)[:100], category_texts, 1, cutoff=0)
        examples.append(f"{text[:100]!r} (nearest: {category_texts[nearest]!r})")
    suffix = " and others" if len(counts) > _MAX_REPORTED_VALUES else ""
    return (
        f"Column {name!r} has an unseen category in {counts.total():,} "
        f"row{'s' * (counts.total() > 1)}: {', '.join(examples)}{suffix}."
    )


def _encode_distinct_values(values: np.ndarray, categories: tuple[Any, ...]) -> FloatArray:
    """Return the code of each of `values`, followed by NaN so that index -1 encodes as missing."""
    category_indices = {category: index for index, category in enumerate(categories)}
    codes = [category_indices.get(value, UNSEEN) for value in values]
    if categories and UNSEEN in codes:
        spellings = _build_spelling_index(categories)
        for i in np.flatnonzero(np.equal(codes, UNSEEN)):
            text = to_text(values[i]).strip()
            keys = [values[i]] if isinstance(values[i], Real) else []
            keys += [text, get_spelling_key(text)]
            codes[i] = next((spellings[key] for key in keys if key in spellings), UNSEEN)
    return np.array([*codes, np.nan])


def _build_spelling_index(categories: tuple[Any, ...]) -> dict[Any, int]:
    """Map each category's numeric value, spelling key and exact text to the category's index.

    If a spelling key equals the exact text of another category, the exact text takes precedence.
    """
    texts = list(map(to_text, categories))
    numbers = pd.to_numeric(pd.Series(texts), errors="coerce").dropna()  # "01" is parsed as 1
    spellings: dict[Any, int] = {number: index for index, number in numbers.items()}
    spellings |= {get_spelling_key(text): index for index, text in enumerate(texts)}
    return spellings | {text: index for index, text in enumerate(texts)}
