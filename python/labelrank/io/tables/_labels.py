"""Label names in table cells: cleaning, merging of spelling variants and detection of typos.

`entries` has one entry per occurrence of a label: entry `i` is the label `names[codes[i]]` in row
`rows[i]`. `entries.expand(f)` replaces each name with the names in `f(name)`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from difflib import get_close_matches

import numpy as np
import pandas as pd

from labelrank.io.tables._cells import find_canonical_spellings
from labelrank.preprocessing._text import MISSING_MARKERS, normalize_name
from labelrank.rankings._sparse import SparseRankings
from labelrank.rankings._validation import check_label_count
from labelrank.utils._typing import IntArray

# The minimum difflib similarity ratio between a typo and the intended label.
_MIN_TYPO_SIMILARITY = 0.75


def clean_label_column(column: pd.Series, labels: list[str]) -> pd.Series:
    """Return the label name in each cell, or "" if the cell is empty or a missing-value marker.

    Whitespace is collapsed, and "9.0" becomes "9". A name in `labels` is never a marker.
    """
    # "None" is a valid survey answer and "Na" is sodium, so only the spelling "NA" is a marker.
    markers = set(MISSING_MARKERS) - {"none", "na"} - set(map(normalize_name, labels))

    def clean_cell(cell: str) -> str:
        if normalize_name(cell) in markers or (cell.strip() == "NA" and "NA" not in labels):
            return ""
        return re.sub(r"^(\d+)[.,]0$", r"\1", " ".join(cell.split()))

    codes, unique_cells = pd.factorize(column.fillna("").to_numpy(object))
    names = np.array(list(map(clean_cell, unique_cells)), object)
    return pd.Series(names[codes], column.index, object, column.name)


def canonicalize_labels(
    entries: SparseRankings, labels: list[str], describe_entry: Callable[[int], str]
) -> SparseRankings:
    """Merge the label names that differ only in letter case, spacing or Unicode form.

    The canonical spelling is the one in `labels`. If `labels` is empty, it is the most frequent
    one, and a probable typo raises ValueError. Spellings that occur in the same row, such as "CO"
    and "Co", remain distinct. `describe_entry` maps an entry index to its location in the file.
    """
    normalized = entries.expand(lambda name: [normalize_name(name)])
    check_label_count(len(normalized.names))
    counts = Counter(dict(zip(entries.names, _count_occurrences(entries).tolist(), strict=True)))
    spellings = find_canonical_spellings(Counter(labels) if labels else counts, normalize_name)
    if len(normalized.names) < len(entries.names):
        # A collision is a label that repeats within a row only after normalization.
        is_collision = normalized.find_duplicates() & ~entries.find_duplicates()
        for code in np.unique(normalized.codes[is_collision]):
            spellings.pop(normalized.names[int(code)], None)
    canonical = entries.expand(lambda name: [spellings.get(normalize_name(name), name)])
    if not labels:
        _check_label_typos(canonical, describe_entry)
    return canonical


def sort_labels(names: Iterable[str]) -> list[str]:
    """Sort the unique names: numerically if all are integers, otherwise lexicographically."""
    names = sorted(set(names))
    return sorted(names, key=int) if all(map(str.isdecimal, names)) else names


def _count_occurrences(entries: SparseRankings) -> IntArray:
    """Count the entries of each name in `entries.names`."""
    return np.bincount(entries.codes, minlength=len(entries.names))


def _check_label_typos(entries: SparseRankings, describe_entry: Callable[[int], str]) -> None:
    """Raise ValueError if a rare label resembles a frequent label that is absent from its row.

    A frequent label occurs in more than half of the non-empty rows, and a rare one in at most 1%
    of them plus one. Resembling means a similar spelling, or containing the label as a word.
    """
    names, rows, codes = entries.names, entries.rows, entries.codes
    counts = _count_occurrences(entries)
    row_count = np.count_nonzero(np.bincount(rows))
    frequent_codes = {names[code]: code for code in np.flatnonzero(counts > row_count / 2).tolist()}
    if not frequent_codes:
        return
    max_rare_count = min(1 + row_count / 100, row_count / 2)
    for code in np.flatnonzero(counts <= max_rare_count).tolist():
        name = names[code]
        similar = get_close_matches(name, frequent_codes, len(frequent_codes), _MIN_TYPO_SIMILARITY)
        contained = sorted(set(re.split(r"\W+", name)).intersection(frequent_codes))
        for candidate in similar + contained:
            entry_indices = np.flatnonzero(codes == code)
            candidate_rows = rows[codes == frequent_codes[candidate]]
            typo_indices = entry_indices[~np.isin(rows[entry_indices], candidate_rows)]
            if len(typo_indices):
                raise ValueError(
                    f"{describe_entry(typo_indices[0])}: the label {name!r} looks like a typo for "
                    f"{candidate!r}. Correct it, or list the valid labels with --labels."
                )
