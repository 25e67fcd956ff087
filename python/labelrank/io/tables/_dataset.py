"""The `Dataset` class, and the steps that build one from a table file.

A column's role is its use: target, feature, id, groups, fold or time. `options.target_option` is
the format of the target: "ranking", "orderings", "positions", "scores", or "value" for a
long-format table, which has one row per id and label.
"""

from dataclasses import dataclass, field, replace
from typing import Literal

import pandas as pd

from labelrank.io.tables._base import TableReader
from labelrank.io.tables._cells import convert_to_text, parse_feature_column
from labelrank.io.tables._formats import MAX_CHUNK_SIZE, open_table_reader
from labelrank.io.tables._leakage import check_target_leakage
from labelrank.io.tables._long_format import collapse_rows_by_id, pivot_scores
from labelrank.io.tables._numeric_targets import (
    assign_label_names,
    check_higher_is_better,
    check_position_columns,
    parse_numeric_columns,
)
from labelrank.io.tables._options import ReadOptions
from labelrank.io.tables._ordering_targets import (
    parse_choice_columns,
    parse_ranking_lists,
    parse_ranking_strings,
)
from labelrank.io.tables._roles import ColumnRoles
from labelrank.io.tables._row_filter import RowFilter
from labelrank.io.tables._selectors import split_name_list
from labelrank.preprocessing._columns import ColumnType
from labelrank.preprocessing._schema import set_file_format
from labelrank.preprocessing._text import get_spelling_key
from labelrank.rankings import from_scores
from labelrank.rankings._orderings import renumber_positions
from labelrank.utils._frames import wrap_output


@dataclass(frozen=True)
class Dataset:
    """Features and rankings, with the data that validation needs, as returned by `read_dataset`.

    Each parameter is also a read-only attribute. `read_dataset` gives all DataFrames and Series
    the same index.

    Parameters
    ----------
    X : DataFrame of shape (n_samples, n_features)
        Features.
    Y : DataFrame of shape (n_samples, n_labels)
        Label positions: 1 is best, equal values are tied and NaN is unknown.
    scores : DataFrame of shape (n_samples, n_labels), default=None
        The scores from which `Y` was derived. None if the file contains only rankings.
    higher_is_better : bool, default=True
        Whether a higher value in `scores` gives a better position.
    groups : Series of shape (n_samples,), default=None
        Group of each row, for validation that holds out entire groups: the column selected by the
        `groups` option, or else an id column whose values repeat. None if there is neither.
    time : Series of shape (n_samples,) or False, default=None
        Time of each row, for forward-chaining validation. False if the `time` option disables
        the time order, and None if that option is unset.
    folds : Series of shape (n_samples,), default=None
        Predefined fold of each row, from the column selected by the `fold` option.
    unused_columns : dict of str to str, default={}
        Maps each column that is neither a feature nor part of the target to the reason: "id",
        "groups", "folds" or "dropped".
    skipped_rows : dict of str to list of int, default={}
        Maps a reason, such as "empty", to the 1-based numbers of the file rows skipped for it.

    Examples
    --------
    >>> from pathlib import Path
    >>> from labelrank.io import read_dataset
    >>> lines = ["id,age,ranking", "u,34,tea>coffee", "", "v,51,coffee>tea"]
    >>> _ = Path("drinks.csv").write_text("\\n".join(lines))
    >>> dataset = read_dataset("drinks.csv")
    >>> dataset.X.shape, dataset.Y.shape
    ((2, 1), (2, 2))
    >>> dataset.unused_columns, dataset.skipped_rows
    ({'id': 'id'}, {'empty': [3]})
    """

    X: pd.DataFrame
    Y: pd.DataFrame
    scores: pd.DataFrame | None = None
    higher_is_better: bool = True
    groups: pd.Series | None = None
    time: pd.Series | Literal[False] | None = None
    folds: pd.Series | None = None
    unused_columns: dict[str, str] = field(default_factory=dict)
    skipped_rows: dict[str, list[int]] = field(default_factory=dict)


def build_dataset(options: ReadOptions, *, keep_inferred_groups: bool) -> Dataset:
    """Read the file `options.path`.

    Without the `groups` option, a column such as "user_id" whose values repeat defines the groups.
    If `keep_inferred_groups` is True, that column stays in `X`, unless it is also the id column.
    """
    expected_columns = [
        *options.target_selectors,
        *options.get_strings("label"),
        *options.get_strings("id"),
    ]
    reader = open_table_reader(
        options.path, expected_columns, options.header, options.sheet, options.encoding
    )
    header_roles = ColumnRoles.from_options(options, reader)
    cells, decimal, skipped_rows = _read_data_rows(reader, options, header_roles)
    roles = header_roles.infer_id_roles(cells)
    if keep_inferred_groups and roles.groups != roles.id:
        kept_columns = {*roles.features, roles.groups}
        features = [name for name in header_roles.features if name in kept_columns]
        roles = replace(roles, features=features)
    unused_columns = roles.describe_unused_columns(reader.header.names)

    X, column_types = _parse_features(cells, reader, roles, decimal, unused_columns)
    metadata = _parse_row_metadata(cells, roles, decimal)
    Y, scores, higher_is_better = _parse_target(
        cells, metadata.get("id"), reader, options, roles, decimal
    )
    if Y.shape[1] < 2:
        raise ValueError(f"The target must contain at least two labels, got {Y.shape[1]}.")
    if options.target_option == "value":
        ids = metadata["id"]
        X = collapse_rows_by_id(X, ids, "If the column describes the label, use --drop.")
        for role, column in metadata.items():
            metadata[role] = collapse_rows_by_id(column.to_frame(), ids).iloc[:, 0]
    # In a top-k list, the labels that a row omits are tied last instead of unknown.
    if options.rest == "last" or (options.rest is None and options.target_option == "orderings"):
        Y = wrap_output(Y, renumber_positions(Y.to_numpy(), "last"))
    check_target_leakage(X, Y)

    # Until here, the index holds the row numbers that error messages report.
    index = pd.RangeIndex(len(X))
    if "id" in metadata and (ids := metadata["id"]).notna().any():
        index_name = None if roles.id in reader.header.unnamed_columns else roles.id
        index = pd.Index(ids).rename(index_name)
        if index_name and 1 < ids.nunique() < ids.count():  # Repeated ids are the default groups.
            metadata.setdefault("groups", ids)
    metadata = {role: column.set_axis(index) for role, column in metadata.items()}
    groups = metadata.get("groups")
    X = X.set_axis(index)
    set_file_format(X, column_types, roles.label)
    return Dataset(
        X=X,
        Y=Y.set_axis(index),
        scores=None if scores is None else scores.set_axis(index),
        higher_is_better=higher_is_better,
        groups=None if groups is None else groups.map(get_spelling_key, na_action="ignore"),
        time=False if roles.time is False else metadata.get("time"),
        folds=metadata.get("fold"),
        unused_columns=unused_columns,
        skipped_rows=skipped_rows,
    )


def _read_data_rows(
    reader: TableReader, options: ReadOptions, roles: ColumnRoles
) -> tuple[pd.DataFrame, str, dict[str, list[int]]]:
    """Return the data rows, the decimal mark, and the numbers of the skipped rows by reason."""
    numeric_columns = [name for name in roles.features if name not in roles.categorical]
    if options.target_option not in ("ranking", "orderings"):
        numeric_columns += roles.target
    text_columns = set(reader.header.names) - set(numeric_columns)
    decimal = reader.resolve_decimal_mark(options.decimal, numeric_columns)
    row_filter = RowFilter(reader.header, decimal, roles.id)
    chunks = list(reader.iter_chunks(text_columns, decimal, MAX_CHUNK_SIZE))
    cells = next(row_filter.filter_chunks([pd.concat(chunks)])) if chunks else pd.DataFrame()
    if cells.empty:
        raise ValueError("The file has a header but no data rows.")
    return cells, decimal, dict(row_filter.skipped_rows)


def _parse_row_metadata(
    cells: pd.DataFrame, roles: ColumnRoles, decimal: str
) -> dict[str, pd.Series]:
    """Map each of the roles "id", "groups", "fold" and "time" that has a column to its values."""
    columns = {"id": roles.id, "groups": roles.groups, "fold": roles.fold}
    metadata = {
        role: convert_to_text(cells[name]).str.strip() for role, name in columns.items() if name
    }
    if roles.time:
        _, metadata["time"] = parse_feature_column(cells[roles.time], decimal)
    return metadata


def _parse_features(
    cells: pd.DataFrame,
    reader: TableReader,
    roles: ColumnRoles,
    decimal: str,
    unused_columns: dict[str, str],
) -> tuple[pd.DataFrame, dict[str, ColumnType]]:
    """Return the features and their inferred types. Empty unnamed columns are omitted."""
    features, column_types = {}, {}
    for name in roles.features:
        if name in roles.categorical:
            features[name] = cells[name].str.strip().astype("category")
        elif name not in reader.header.unnamed_columns or cells[name].notna().any():
            column_types[name], features[name] = parse_feature_column(cells[name], decimal)
    if not features:
        unused = ", ".join(f"{name!r} ({reason})" for name, reason in unused_columns.items())
        raise ValueError(
            f"The file has no feature columns, only the target{unused and f' and {unused}'}. If "
            "new rows will have the same values in an id column, add that column to --categorical."
        )
    return pd.DataFrame(features), column_types


def _parse_target(
    cells: pd.DataFrame,
    ids: pd.Series | None,
    reader: TableReader,
    options: ReadOptions,
    roles: ColumnRoles,
    decimal: str,
) -> tuple[pd.DataFrame, pd.DataFrame | None, bool]:
    """Return the positions, the scores (None for other targets) and `higher_is_better`."""
    option, labels = options.target_option, options.get_label_names()
    target = cells[list(roles.target)]
    if option == "ranking":
        column = target.iloc[:, 0]
        if column.name in reader.nested_columns:
            return parse_ranking_lists(column, labels), None, True
        return parse_ranking_strings(column, labels, is_top_k=options.rest == "last"), None, True
    if option == "orderings":
        return parse_choice_columns(target, labels), None, True

    missing_values = split_name_list(options.get_strings("missing"))
    numbers = parse_numeric_columns(target, decimal, missing_values)
    default_names = list(roles.target.values())
    if option == "positions":
        check_position_columns(numbers)
        return assign_label_names(numbers, default_names, labels), None, True
    if option == "value":
        scores = pivot_scores(ids, cells[roles.label], numbers.iloc[:, 0], labels)
    else:
        scores = assign_label_names(numbers, default_names, labels)
    higher_is_better = options.higher_is_better
    if higher_is_better is None:
        check_higher_is_better(scores, list(roles.target))
        higher_is_better = True
    return from_scores(scores, higher_is_better), scores, higher_is_better
