"""The chunked reader of rows to predict, which converts cells by a fitted model's schema.

The schema holds the column names, types and categories of the training data. An unseen category is
a value that is not among those categories. A long-format table has one row per id and label.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike

import numpy as np
import pandas as pd

from labelrank.io.tables._cells import check_finite, convert_to_text, locate_errors
from labelrank.io.tables._formats import MAX_CHUNK_SIZE, open_table_reader
from labelrank.io.tables._long_format import check_ids, collapse_rows_by_id
from labelrank.io.tables._row_filter import RowFilter
from labelrank.io.tables._selectors import select_columns
from labelrank.preprocessing._categories import UNSEEN, describe_unseen, encode_categories
from labelrank.preprocessing._columns import convert_column
from labelrank.preprocessing._schema import FeatureSchema
from labelrank.preprocessing._text import MISSING_MARKERS, normalize_cell, normalize_name, to_text
from labelrank.rankings._validation import format_names

# The approximate number of input cells plus predicted positions per chunk.
_CHUNK_CELLS = 1_000_000
# A column's unseen categories beyond this number share one counter, with the key "".
_MAX_UNSEEN_CATEGORIES = 1000


class NewRowReader:
    """Iterable of feature DataFrames whose columns and types match a fitted model.

    It yields at least one chunk, which is empty if the file has no rows. If the file has an id
    column, the ids are the index of each chunk, and that index has a name.

    Parameters
    ----------
    path : str or path-like
        The table file.
    schema : FeatureSchema
        The column names, types and categories that the model was fitted on.
    label_count : int
        The model's number of labels. More labels give smaller chunks.
    id : str, default=None
        The column of row ids. If None, it is detected.
    header, sheet, decimal, encoding : default=None
        The file format options of `read_table`. Each is detected if it is None.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        schema: FeatureSchema,
        label_count: int,
        *,
        id: str | None = None,
        header: bool | None = None,
        sheet: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> None:
        feature_names, categories = list(map(to_text, schema.names or [])), schema.categories
        self._schema = schema
        self._reader = open_table_reader(path, feature_names, header, sheet, encoding)
        file_columns = self._reader.header.names
        default_id = self._find_default_id_column(feature_names)
        self._id_column = next(iter(select_columns([id], file_columns))) if id else default_id
        self._feature_columns = self._match_feature_columns(feature_names)
        numeric_columns = [
            name for index, name in enumerate(self._feature_columns) if index not in categories
        ]
        self._decimal = self._reader.resolve_decimal_mark(decimal, numeric_columns)
        self._column_types = [
            replace(schema.get_type(index), decimal=self._decimal)
            for index in range(schema.column_count)
        ]
        self._is_long_format = bool(self._id_column and self._find_column(schema.label_column))
        self._chunk_size = _CHUNK_CELLS // (len(file_columns) + label_count) + 100
        self._row_filter = RowFilter(
            self._reader.header,
            self._decimal,
            self._id_column,
            {normalize_cell(value) for values in categories.values() for value in values},
            # Without ids, predictions are matched to rows by order, so a row of "NA" is kept.
            keep_missing_rows=self._id_column is None,
        )
        self._unseen_counts: dict[int, Counter[str]] = defaultdict(Counter)
        self._empty_row_count = 0

    def __iter__(self) -> Iterator[pd.DataFrame]:
        # Columns with a unit or a time of day are read as text, so that the conversion can
        # distinguish "10" from "10%" and "9.5" from "9:50".
        text_columns = {
            name
            for name, column_type in zip(self._feature_columns, self._column_types, strict=True)
            if column_type.kind == "category"
            or (
                self._reader.stores_numbers_as_text
                and (column_type.unit or column_type.kind == "time")
            )
        }
        if self._id_column and self._id_column not in self._feature_columns:
            text_columns.add(self._id_column)
        # The rows of one id may be anywhere in a long-format table, so it is converted at once.
        chunk_size = MAX_CHUNK_SIZE if self._is_long_format else self._chunk_size
        chunks = self._row_filter.filter_chunks(
            self._reader.iter_chunks(text_columns, self._decimal, chunk_size)
        )
        if self._is_long_format:
            all_chunks = list(chunks)
            chunks = iter([pd.concat(all_chunks)] if all_chunks else [])
        yield self._convert_chunk(next(chunks, pd.DataFrame(columns=self._reader.header.names)))
        yield from map(self._convert_chunk, chunks)

    @property
    def skipped_rows(self) -> dict[str, list[int]]:
        """The 1-based numbers of the rows skipped so far, by reason."""
        return self._row_filter.skipped_rows

    def describe_unknown_cells(self) -> list[str]:
        """Return warning messages for the unseen categories and all-empty rows read so far."""
        messages = [
            describe_unseen(
                self._feature_columns[index], counts, self._column_types[index].categories
            )
            for index, counts in self._unseen_counts.items()
        ]
        if count := self._empty_row_count:
            messages.append(f"Every feature is empty in {count:,} row{'s' * (count > 1)}.")
        return messages

    def _find_column(self, name: str | None) -> str | None:
        """Return the file's column for `name`: an exact match, else one in another letter case."""
        columns = self._reader.header.names
        if name is None or name in columns:
            return name
        key = normalize_name(name)
        return next((column for column in columns if normalize_name(column) == key), None)

    def _find_default_id_column(self, feature_names: list[str]) -> str | None:
        """Return the training data's id column, else the file's, else a feature of unique text."""
        # A text feature has no categories if its training values never repeated.
        unique_text_columns = [
            self._find_column(feature_names[index])
            for index, categories in self._schema.categories.items()
            if not categories
        ]
        return (
            self._find_column(self._schema.id_column)
            or self._reader.find_default_id_column()
            or next(iter(unique_text_columns), None)
        )

    def _match_feature_columns(self, feature_names: list[str]) -> list[str]:
        """Return the file's column for each feature: by name, or by order if names are absent."""
        header = self._reader.header
        matches = list(map(self._find_column, feature_names))
        if matches and None not in matches:
            return [column for column in matches if column]
        if matches and len(header.unnamed_columns) < len(header.names):
            missing_names = [
                name for name, column in zip(feature_names, matches, strict=True) if column is None
            ]
            raise ValueError(
                f"The file lacks {format_names(missing_names)}, which the model was fitted on. "
                f"The file has the columns {format_names(header.names)}."
            )
        id_columns = self._id_column, header.index_column
        columns = [column for column in header.names if column not in id_columns]
        if len(columns) != self._schema.column_count:
            raise ValueError(
                f"The file has {len(columns)} feature columns, but the model was fitted on "
                f"{self._schema.column_count}. Without column names, columns are matched by order."
            )
        return columns

    def _convert_chunk(self, cells: pd.DataFrame) -> pd.DataFrame:
        features = [
            self._convert_column(index, cells[name])
            for index, name in enumerate(self._feature_columns)
        ]
        X = pd.concat(features, axis=1)
        if self._id_column is not None:
            ids = convert_to_text(cells[self._id_column])
            if self._is_long_format:
                stripped_ids = ids.str.strip()
                check_ids(stripped_ids)
                X = collapse_rows_by_id(X, stripped_ids)
            is_unnamed = self._id_column in self._reader.header.unnamed_columns
            index_name = "id" if is_unnamed else self._id_column
            X = X.set_axis(pd.Index(ids.loc[X.index].fillna(""), name=index_name))
        self._empty_row_count += int(X.isna().all(axis=1).sum())
        names = self._schema.names
        return X.set_axis(range(X.shape[1]) if names is None else pd.Index(names), axis=1)

    def _convert_column(self, feature_index: int, column: pd.Series) -> pd.Series:
        column_type = self._column_types[feature_index]
        with locate_errors(column):
            if column_type.kind == "category":
                return self._match_categories(feature_index, column)
            # An estimate of the column's largest absolute training value.
            magnitude = self._schema.get_magnitude(feature_index)
            # The updated type keeps a day/month order that this chunk resolved for later chunks.
            self._column_types[feature_index], values = convert_column(
                column, column_type, magnitude, is_file=True
            )
        check_finite(values)
        return values

    def _match_categories(self, feature_index: int, column: pd.Series) -> pd.Series:
        """Convert matching cells to their training category, and count the unseen categories."""
        categories = self._column_types[feature_index].categories
        cells = column.to_numpy(object, copy=True)
        codes = encode_categories(column, categories)
        is_known = codes >= 0
        cells[is_known] = np.fromiter(categories, object)[codes[is_known].astype(np.int64)]
        if categories:
            for text, count in column[codes == UNSEEN].value_counts().items():
                if normalize_name(text) in MISSING_MARKERS:
                    cells[(column == text).to_numpy()] = None
                else:
                    counts = self._unseen_counts[feature_index]
                    has_counter = text in counts or len(counts) < _MAX_UNSEEN_CATEGORIES
                    counts[text if has_counter else ""] += count
        return pd.Series(cells, column.index, object, column.name)
