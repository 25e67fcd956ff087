"""Assignment of a role, such as target, feature or id, to each column of a table."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import pandas as pd

from labelrank.io.tables._base import TableReader
from labelrank.io.tables._options import ReadOptions
from labelrank.io.tables._selectors import select_columns
from labelrank.preprocessing._structure import find_group_column, is_id_name
from labelrank.rankings._validation import format_names


@dataclass(frozen=True, kw_only=True)
class ColumnRoles:
    """The names of a table's columns, by role. None means that no column has the role.

    Attributes
    ----------
    target : dict of str to str
        Maps each target column to its label name: the text that a wildcard matched, or else the
        column name.
    label : str or None
        The column of label names in a long-format table.
    id, groups, fold : str or None
        The columns of row ids, validation groups and predefined folds.
    time : str, False or None
        The column that orders the rows in time. False disables time-ordered validation.
    categorical : list of str
        The columns that are read as categories, without type inference.
    features : list of str
        The columns of `X`.
    dropped : list of str
        The columns that the `drop` option selects.
    """

    target: dict[str, str]
    label: str | None
    id: str | None
    groups: str | None
    fold: str | None
    time: str | Literal[False] | None
    categorical: list[str]
    features: list[str]
    dropped: list[str]

    @classmethod
    def from_options(cls, options: ReadOptions, reader: TableReader) -> Self:
        """Resolve the column selectors in `options` against the header of `reader`."""
        columns = reader.header.names
        target = _select_target_columns(options, columns)
        categorical = list(select_columns(options.get_strings("categorical"), columns))
        dropped = list(select_columns(options.get_strings("drop"), columns))
        label = _select_single_column(options, "label", columns)
        groups = _select_single_column(options, "groups", columns)
        id_column = _select_single_column(options, "id", columns)
        default_id = reader.find_default_id_column()
        if id_column is None and default_id not in (*categorical, *target, *dropped, label):
            id_column = default_id
        if label and not id_column:
            raise ValueError(
                "A long-format table requires --id: the column that identifies which rows belong "
                "to the same ranking."
            )
        time = _select_time_column(options, columns)
        fold = _select_single_column(options, "fold", columns)

        selected = {*target, label, id_column, groups, time, fold, *categorical}
        for name in selected.intersection(reader.nested_columns):
            if name not in target or options.target_option != "ranking":
                raise ValueError(
                    f"Column {name!r} must contain one value per cell, but its cells contain "
                    "several values."
                )

        non_features = {*target, *dropped, label, id_column, fold}
        # These columns are features only if `categorical` also selects them.
        non_features |= {default_id, reader.header.index_column, groups} - set(categorical)
        return cls(
            target=target,
            label=label,
            id=id_column,
            groups=groups,
            fold=fold,
            time=time,
            categorical=categorical,
            features=[name for name in columns if name not in non_features],
            dropped=dropped,
        )

    def infer_id_roles(self, cells: pd.DataFrame) -> Self:
        """Return a copy in which features named like "sample_id" fill the unset id and groups.

        A column of unique values becomes the id, and a column of repeated values the groups.
        """
        id_like_columns = [
            name
            for name in self.features
            if is_id_name(name) and name not in (*self.categorical, self.time)
        ]
        unique_columns = [
            name for name in id_like_columns if cells[name].is_unique and len(cells) > 1
        ]
        id_column, groups = self.id, self.groups
        if id_column is None and unique_columns:
            id_column = unique_columns[0]
        if groups is None and self.label is None and len(self.features) > 1:
            candidates = [*id_like_columns, self.id] if self.id else id_like_columns
            groups = find_group_column(cells, candidates)
            if id_column is None:
                id_column = groups
        non_features = {*unique_columns, groups}.intersection(id_like_columns)
        features = [name for name in self.features if name not in non_features]
        return replace(self, id=id_column, groups=groups, features=features)

    def describe_unused_columns(self, columns: list[str]) -> dict[str, str]:
        """Map each of `columns` that is neither a feature nor part of the target to the reason."""
        reasons: dict[str | None, str] = dict.fromkeys(self.dropped, "dropped")
        reasons |= {self.fold: "folds", self.id: "id", self.groups: "groups"}
        used_columns = {*self.features, *self.target, self.label}
        # The remaining columns are additional ids, such as a stored data frame index.
        return {name: reasons.get(name, "id") for name in columns if name not in used_columns}


def _select_target_columns(options: ReadOptions, columns: list[str]) -> dict[str, str]:
    """Map each target column to its label name, and check the number of target columns."""
    option = options.target_option
    try:
        target = select_columns(options.target_selectors, columns)
    except ValueError as error:
        if options.get_strings(option):
            raise
        raise ValueError(
            f"{error} Specify the target with --ranking, --positions, --orderings or --scores."
        ) from None
    if option in ("ranking", "value"):
        _select_single_column(options, option, columns)  # Raises for more than one column.
    elif len(target) < (1 if option == "orderings" else 2):
        raise ValueError(
            f"--{option} must select columns for at least two labels, got "
            f"{format_names(target) or 'no column'}."
        )
    return target


def _select_single_column(options: ReadOptions, option: str, columns: list[str]) -> str | None:
    """Return the column that the field `option` selects, or None if the field is unset."""
    selected = list(select_columns(options.get_strings(option), columns))
    if len(selected) > 1:
        raise ValueError(f"--{option} must select one column, got {format_names(selected)}.")
    return selected[0] if selected else None


def _select_time_column(options: ReadOptions, columns: list[str]) -> str | Literal[False] | None:
    """Return the time column, or False if `time` is False, "" or "none" (and not a column)."""
    time = options.time
    if time is False or (
        isinstance(time, str) and time not in columns and time.lower() in ("none", "")
    ):
        return False
    return _select_single_column(options, "time", columns)
