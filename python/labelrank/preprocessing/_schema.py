"""The feature schema: column names and types recorded in `fit` and applied at prediction."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from labelrank.preprocessing._categories import (
    UNSEEN,
    describe_unseen,
    encode_categories,
    fit_categories,
)
from labelrank.preprocessing._columns import ColumnType, convert_column, infer_column
from labelrank.preprocessing._dates import to_seconds
from labelrank.preprocessing._imputation import Imputer
from labelrank.preprocessing._text import CellError, to_text
from labelrank.rankings._validation import check_unique, convert_to_floats, format_names
from labelrank.utils._frames import get_column_names, take_columns, to_pandas
from labelrank.utils._typing import BoolArray, FloatArray, TableLike
from labelrank.utils._warnings import are_warnings_suppressed, warn_user

MAX_COLUMNS = 1_000_000
# A column whose categories cover a smaller fraction of its cells is an identifier or free text.
_MIN_CATEGORY_COVERAGE = 0.05
# The key in `DataFrame.attrs` under which the table readers record the file format.
_ATTRS_KEY = "labelrank"
_DEFAULT_TYPE = ColumnType()


@dataclass(frozen=True)
class Feature:
    """A column of the one-hot encoded feature array.

    Attributes
    ----------
    column_index : int
        Index of the column of X from which the feature is derived.
    name : str
        Name of that column.
    category : object or None
        Category that the feature indicates, or None for a numeric feature.
    is_date : bool
        Whether the values are dates in Unix time.
    """

    column_index: int
    name: str
    category: Any = None
    is_date: bool = False


@dataclass(frozen=True)
class FeatureSchema:
    """The columns of the training table X, used to convert any table to a feature array.

    `convert` maps a table to `values`, with one float per cell. `expand` then maps `values` to
    `features` by one-hot encoding the categorical columns.

    Attributes
    ----------
    column_count : int
        Number of columns of X.
    names : list or None
        Column names, or None if X was an array.
    types : dict of {int: ColumnType}
        Types by column index. Columns with the default type, a unitless number, are omitted.
    id_column : str or None
        Name of the index of X, which identifies the rows.
    label_column : str or None
        Name of the label column if X was read from a long-format table.
    imputer : Imputer or None
        Imputer for unknown cells: missing values and unseen categories with no equivalent in
        training. None disables imputation, as in models loaded from version 1 model files.
    """

    column_count: int
    names: list[Any] | None = None
    types: dict[int, ColumnType] = field(default_factory=dict)
    id_column: str | None = None
    label_column: str | None = None
    imputer: Imputer | None = None

    def __post_init__(self) -> None:
        _check_column_count(self.column_count)

    @classmethod
    def from_table(cls, X: TableLike) -> tuple[Self, FloatArray]:
        """Return the schema inferred from the training table `X`, and its converted values."""
        X = to_pandas(X)
        if getattr(X, "ndim", 0) == 2:
            _check_column_count(X.shape[1])  # before X is copied
        if get_column_names(X) is None:
            values = _convert_array(X)
            schema = cls(values.shape[1])
            return schema, schema._check_finite(values)
        check_unique(X.columns, "X")
        file_types, label_column = _get_file_format(X)
        types, columns = {}, {}
        for index, (name, dtype) in enumerate(X.dtypes.items()):
            if dtype.kind not in "iuf" or name in file_types:
                with _locate_errors(X[name]):
                    types[index], columns[index] = _fit_column(X[name], file_types.get(name))
        id_column = X.index.name if isinstance(X.index.name, str) else None
        types = {
            index: column_type
            for index, column_type in types.items()
            if column_type != _DEFAULT_TYPE
        }
        schema = cls(X.shape[1], list(X.columns), types, id_column, label_column)
        return schema, schema._check_finite(_join_columns(X, columns))

    def fit_imputer(self, values: FloatArray, is_training: BoolArray) -> Imputer:
        """Return an imputer fitted to the rows of `values` that `is_training` selects."""
        return Imputer.fit(self._mask_unused_columns(values), is_training)

    def get_type(self, index: int) -> ColumnType:
        return self.types.get(index, _DEFAULT_TYPE)

    def get_magnitude(self, index: int) -> float | None:
        """Return an estimate of a column's largest absolute training value, if available."""
        return None if self.imputer is None else self.imputer.get_magnitude(index)

    def get_name(self, index: int) -> Any:
        return index if self.names is None else self.names[index]

    @property
    def categories(self) -> dict[int, tuple[Any, ...]]:
        """The categories of each categorical column, by column index."""
        return {
            i: column_type.categories
            for i, column_type in self.types.items()
            if column_type.kind == "category"
        }

    @property
    def feature_count(self) -> int:
        """The number of columns after one-hot encoding."""
        return self.column_count + sum(len(values) - 1 for values in self.categories.values())

    def list_features(self) -> list[Feature]:
        """Return a description of each column of the array that `expand` returns."""
        names = self.names or [f"x{i}" for i in range(self.column_count)]
        categories = self.categories
        return [
            Feature(index, str(name), category, self.get_type(index).kind == "date")
            for index, name in enumerate(names)
            for category in categories.get(index, [None])
        ]

    def find_unusable_columns(self, values: FloatArray) -> list[int]:
        """Return the indices of the text columns whose categories cover almost no cells."""
        return [
            index
            for index, column_type in self.types.items()
            if column_type.has_rare_values
            and (values[:, index] >= 0).sum()
            < _MIN_CATEGORY_COVERAGE * np.isfinite(values[:, index]).sum()
        ]

    def convert(self, X: TableLike) -> FloatArray:
        """Return one float per cell: a number, seconds, a category code, or NaN if missing."""
        if self.names is not None and get_column_names(X) is not None:
            return self._check_finite(self._convert_frame(to_pandas(self.select_columns(X))))
        if (
            self.types
            and np.ndim(X) == 2
            and (self.categories or np.asarray(X).dtype.kind in "OUMm")
        ):
            # An array that contains categories, text or dates is parsed like a data frame.
            self._check_width(np.shape(X)[1])
            return self.convert(pd.DataFrame(X, columns=self.names))
        values = _convert_array(X)
        self._check_width(values.shape[1])
        return self._check_finite(values)

    def select_columns(self, X: TableLike) -> TableLike:
        """Return a data frame's columns in the order of `names`, and other input unchanged."""
        names, actual_names = self.names or [], get_column_names(X)
        if actual_names is None or actual_names.tolist() == names:
            return X
        check_unique(actual_names, "X")
        if missing_names := [name for name in names if name not in actual_names]:
            raise ValueError(
                f"X lacks {format_names(missing_names)}, which the model was fitted on."
            )
        return take_columns(X, names)

    def expand(self, values: FloatArray) -> FloatArray:
        """One-hot encode the categorical columns. Missing and unseen categories become zeros."""
        categories = self.categories
        if not categories:
            return values
        widths = np.ones(self.column_count, np.int64)
        widths[list(categories)] = list(map(len, categories.values()))
        offsets = np.cumsum(widths) - widths
        features = np.zeros((len(values), widths.sum()), order="F")
        numeric_columns = np.delete(np.arange(self.column_count), list(categories))
        features[:, offsets[numeric_columns]] = values[:, numeric_columns]
        for index in categories:
            rows = np.flatnonzero(values[:, index] >= 0)
            features[rows, offsets[index] + values[rows, index].astype(np.int64)] = 1
        return features

    def predict_table(
        self, predict: Callable[[FloatArray], FloatArray], X: TableLike
    ) -> FloatArray:
        """Apply `predict` to the features of `X`, averaging over imputations of unknown cells."""
        values = self.convert(X)
        if self.imputer is None or not self.may_need_imputation(values):
            return predict(self.expand(values))
        is_unknown = self.find_unknown(values, self.imputer)
        return self.imputer.average_predictions(
            lambda rows: predict(self.expand(rows)), values, is_unknown
        )

    def may_need_imputation(self, values: FloatArray) -> bool:
        """Return whether `values` contains a missing cell or an unseen category."""
        if np.count_nonzero(np.isnan(values)):
            return True
        return bool(self.types) and bool((values[:, list(self.categories)] == UNSEEN).any())

    def find_unknown(self, values: FloatArray, imputer: Imputer) -> BoolArray:
        """Return the mask of missing and unseen cells that have no equivalent in training."""
        # Rare training values are also encoded as UNSEEN, so the model has learned that code for
        # the columns that had any.
        exhaustive_columns = [i for i in self.categories if not self.types[i].has_rare_values]
        is_unseen = np.zeros(values.shape, bool)
        is_unseen[:, exhaustive_columns] = values[:, exhaustive_columns] == UNSEEN
        is_missing = np.isnan(self._mask_unused_columns(values))
        return imputer.find_unknown(is_missing | is_unseen) | is_unseen

    def _mask_unused_columns(self, values: FloatArray) -> FloatArray:
        """Set categorical columns with no categories to NaN, so a row with only an id is empty."""
        unused_columns = [index for index, categories in self.categories.items() if not categories]
        if not unused_columns:
            return values
        return np.where(np.isin(np.arange(self.column_count), unused_columns), np.nan, values)

    def _convert_frame(self, X: pd.DataFrame) -> FloatArray:
        columns = {}
        for index, (name, dtype) in enumerate(X.dtypes.items()):
            if dtype.kind in "iuf" and index not in self.types:
                continue
            column, expected = X[name], self.get_type(index)
            with _locate_errors(column):
                if expected.kind == "category":
                    columns[index] = encode_categories(column, expected.categories)
                    _warn_about_unseen(column, columns[index], expected)
                else:
                    converted = convert_column(column, expected, self.get_magnitude(index))[1]
                    columns[index] = _to_floats(converted)
        return _join_columns(X, columns)

    def _check_width(self, column_count: int) -> None:
        if column_count != self.column_count:
            raise ValueError(
                f"X has {column_count} features, but the model was fitted on {self.column_count}."
            )

    def _check_finite(self, values: FloatArray) -> FloatArray:
        is_infinite = np.isinf(values)
        if np.count_nonzero(is_infinite):
            row, index = np.argwhere(is_infinite)[0]
            name = format_names([self.get_name(int(index))])
            raise ValueError(
                f"Column {name} of X is infinite in row {row}. "
                "Replace it with a finite number, or with NaN for a missing value."
            )
        return values


def set_file_format(X: pd.DataFrame, types: Mapping[str, ColumnType], label: str | None) -> None:
    """Record in `X.attrs` the column formats of the source file, such as units and date order.

    `label` is the name of the label column of a long-format table.
    """
    columns = {
        name: asdict(column_type)
        for name, column_type in types.items()
        if column_type != _DEFAULT_TYPE
    }
    # Stored as a JSON string, because pandas deep-copies `attrs` in every operation.
    X.attrs[_ATTRS_KEY] = json.dumps({"columns": columns, "label": label})


def _get_file_format(X: pd.DataFrame) -> tuple[dict[Any, ColumnType], str | None]:
    """Return the column types and the label column that `set_file_format` recorded, if any."""
    file_format = json.loads(X.attrs.get(_ATTRS_KEY, "{}"))
    columns = file_format.get("columns", {}).items()
    types = {name: replace(ColumnType(**fields), categories=()) for name, fields in columns}
    return types, file_format.get("label")


def _fit_column(column: pd.Series, file_type: ColumnType | None) -> tuple[ColumnType, FloatArray]:
    """Return a training column's type and values. `file_type` is its type in the source file."""
    if file_type is not None and file_type.kind == "category" and column.dtype.kind == "O":
        column_type, converted = file_type, column
    else:
        column_type, converted = infer_column(column)
    if column_type.kind == "category":
        return fit_categories(column)
    # The file's type applies only if the dtype still matches, because users can replace columns.
    if file_type and column.dtype.kind == {"date": "M", "category": "O"}.get(file_type.kind, "f"):
        column_type = file_type
    return column_type, _to_floats(converted)


def _to_floats(column: pd.Series) -> FloatArray:
    return to_seconds(column) if column.dtype.kind == "M" else column.to_numpy()


def _join_columns(X: pd.DataFrame, converted: dict[int, FloatArray]) -> FloatArray:
    """Merge the `converted` columns, keyed by index, with the other (numeric) columns of `X`."""
    if not converted:
        return convert_to_floats(X)
    values = np.empty(X.shape, order="F")
    numeric_columns = np.delete(np.arange(X.shape[1]), list(converted))
    if len(numeric_columns):
        values[:, numeric_columns] = convert_to_floats(X.iloc[:, numeric_columns])
    for index, column in converted.items():
        values[:, index] = column
    return values


def _warn_about_unseen(column: pd.Series, codes: FloatArray, expected: ColumnType) -> None:
    if are_warnings_suppressed() or not expected.categories or expected.has_rare_values:
        return
    if (codes == UNSEEN).any():
        counts = Counter(map(to_text, column[codes == UNSEEN]))
        warn_user(describe_unseen(column.name, counts, expected.categories))


@contextmanager
def _locate_errors(column: pd.Series) -> Iterator[None]:
    """Convert a `CellError` to a `ValueError` that names the column and the first invalid row."""
    try:
        yield
    except CellError as error:
        row = int(error.mask.argmax())
        raise ValueError(
            f"Column {column.name!r} of X must hold {error.expected}, but in row {row}, "
            f"{to_text(column.iloc[row])!r} {error.problem}"
        ) from None


def _check_column_count(column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        raise ValueError(
            f"X has {column_count:,} columns, and the limit is {MAX_COLUMNS:,}. Check that X has "
            "one row per ranking and is not transposed."
        )


def _convert_array(X: TableLike) -> FloatArray:
    if issparse(X):
        raise ValueError(
            "X is a sparse matrix. Pass X.toarray(), or a DataFrame with categorical columns."
        )
    try:
        values = convert_to_floats(X)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"X must be a table of numbers ({error}). For text and categories, fit on a DataFrame."
        ) from None
    if values.ndim != 2:
        raise ValueError(
            f"X must be two-dimensional, got shape {values.shape}. Reshape one row with "
            "X.reshape(1, -1), or one feature with X.reshape(-1, 1)."
        )
    return values
