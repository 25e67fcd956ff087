"""A summary of how an input file was parsed, with which users can detect parsing mistakes."""

from collections import defaultdict

import numpy as np

from labelrank.cli._formatting import format_skipped_rows
from labelrank.io import Dataset
from labelrank.preprocessing._schema import FeatureSchema
from labelrank.rankings._validation import format_names
from labelrank.utils._typing import FloatArray

# Only the list of "number" columns is truncated, so any column that is not listed has that type.
_MAX_LISTED_NUMERIC_COLUMNS = 50
_MAX_LISTED_LABELS = 8


class DatasetSummary:
    """The columns, labels and skipped rows of a dataset.

    `schema` holds the inferred column types of `dataset.X`, and `values` its cells as floats, with
    NaN for missing cells. `FeatureSchema.from_table` returns both.

    Attributes
    ----------
    column_types : dict of str to str
        The description of each feature column's type, by column name.
    unused_columns : dict of str to str
        The reason why a column is not a feature, by column name.
    """

    def __init__(self, dataset: Dataset, schema: FeatureSchema, values: FloatArray) -> None:
        self._dataset = dataset
        unusable_indices = schema.find_unusable_columns(values)
        minima, maxima = np.fmin.reduce(values), np.fmax.reduce(values)
        has_missing = np.isnan(values).any(axis=0)
        self.column_types: dict[str, str] = {}
        self.unused_columns = dict(dataset.unused_columns)
        for index, name in enumerate(dataset.X.columns):
            if index in unusable_indices:
                self.unused_columns[name] = "text with too many distinct values"
            elif np.isnan(minima[index]):
                self.unused_columns[name] = "empty"
            elif minima[index] == maxima[index] and not has_missing[index]:
                self.unused_columns[name] = "constant"
            else:
                self.column_types[name] = schema.get_type(index).describe()

    def format_lines(self) -> list[str]:
        dataset = self._dataset
        lines = [f"features ({len(self.column_types):,}):"]
        lines += _format_column_groups(self.column_types)
        if self.unused_columns:
            lines.append(f"not used as features ({len(self.unused_columns):,}):")
            lines += _format_column_groups(self.unused_columns)

        labels = dataset.Y.columns
        lines.append(f"labels ({len(labels):,}): {format_names(labels, _MAX_LISTED_LABELS)}")
        known_label_counts = dataset.Y.count(axis=1)
        if dataset.scores is not None:
            lines.append(f"scores: {'higher' if dataset.higher_is_better else 'lower'} is better")
        elif incomplete_row_count := known_label_counts.between(1, len(labels) - 1).sum():
            lines.append(
                f"{incomplete_row_count:,} rows leave labels out, which count as unknown; for "
                "top-k lists, add --rest last"
            )
        if unlabeled_row_count := (known_label_counts < 2).sum():
            lines.append(
                f"{unlabeled_row_count:,} rows rank fewer than two labels, and are unlabeled"
            )
        return lines + format_skipped_rows(dataset.skipped_rows)


def _format_column_groups(descriptions: dict[str, str]) -> list[str]:
    """Group column names by their description, and return one indented line per description."""
    names_by_description = defaultdict(list)
    for name, description in descriptions.items():
        names_by_description[description].append(name)
    lines = []
    for description, names in names_by_description.items():
        max_names = _MAX_LISTED_NUMERIC_COLUMNS if description == "number" else len(names)
        lines.append(f"  {description}: {format_names(names, max_names)}")
    return lines
