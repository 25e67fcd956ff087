"""Conversion of a long-format table, with one row per id and label, to one row per id.

The inputs are indexed by 1-based row number in the file. The outputs are indexed by the number of
each id's first row.
"""

import pandas as pd

from labelrank.io.tables._cells import check_cells, format_location
from labelrank.io.tables._labels import canonicalize_labels, clean_label_column, sort_labels
from labelrank.rankings._sparse import SparseRankings
from labelrank.rankings._validation import check_label_count, check_unique, format_names


def check_ids(ids: pd.Series) -> None:
    """Raise ValueError for the first empty id."""
    check_cells(ids, ids.isna().to_numpy(), "is empty, but each row requires an id.")


def pivot_scores(
    ids: pd.Series, label_column: pd.Series, scores: pd.Series, labels: list[str]
) -> pd.DataFrame:
    """Return the scores with one row per id and one column per label, and NaN for absent pairs.

    The columns are `labels` or, if it is empty, the sorted names in `label_column`.
    """
    names = clean_label_column(label_column, labels)
    check_ids(ids)
    check_cells(names, (names == "").to_numpy(), "is empty, but each row requires a label.")
    id_codes, unique_ids = pd.factorize(ids)
    name_codes, unique_names = pd.factorize(names.to_numpy())
    # One (id, score, label) entry per input row. `entries.codes` indexes `entries.names`.
    entries = SparseRankings(
        len(unique_ids), id_codes, scores.to_numpy(), name_codes, list(unique_names)
    )
    entries = canonicalize_labels(
        entries, labels, lambda i: format_location(names.index[i], [names.name])
    )
    labels = labels or sort_labels(entries.names)
    check_label_count(len(labels))
    check_unique(pd.Index(labels), "The list of labels")
    column_indices = pd.Index(labels).get_indexer(entries.names)
    check_cells(
        names,
        (column_indices < 0)[entries.codes],
        f"is not one of the labels {format_names(labels)}.",
    )
    check_cells(
        names,
        entries.find_duplicates(),
        "already has a row for this id. Keep one of the rows, or average them.",
    )
    score_matrix = entries.to_dense(column_indices, len(labels))
    return pd.DataFrame(score_matrix, ids.index[~ids.duplicated()], labels, copy=False)


def collapse_rows_by_id(table: pd.DataFrame, ids: pd.Series, advice: str = "") -> pd.DataFrame:
    """Return one row per id, with the first non-empty value of each column.

    Raise ValueError, with `advice` appended to the message, if an id has two different values.
    """
    id_codes = pd.factorize(ids)[0]
    collapsed = table.groupby(id_codes).first()
    problem = f"differs from an earlier row with the same id. {advice}".rstrip()
    for name, column in table.items():
        expected = collapsed[name].take(id_codes).set_axis(column.index)
        check_cells(column, (column.notna() & (column != expected)).to_numpy(bool), problem)
    return collapsed.set_axis(ids.index[~ids.duplicated()])
