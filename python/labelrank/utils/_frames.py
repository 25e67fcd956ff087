"""Access to data frames of any library that narwhals supports, such as polars and pyarrow.

The package uses pandas internally. Data frames of other libraries are called foreign here.
"""

import sys
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse

from labelrank.utils._typing import IntArray, TableLike

# Arrow stores an unnamed pandas index in columns with this prefix.
_ARROW_INDEX_PREFIX = "__index_level_"
_NON_FOREIGN_TYPES = np.ndarray | pd.DataFrame | pd.Series | list | tuple


def to_pandas(table: TableLike) -> TableLike:
    """Convert a foreign data frame or series to pandas, and return any other input unchanged."""
    wrapped = _wrap_foreign(table)
    if wrapped is None:
        return table
    if isinstance(wrapped, nw.Series):
        return wrapped.to_pandas()
    names = list(get_column_names(table))  # type: ignore[arg-type]
    # The frame is rebuilt without its Arrow metadata, which would turn some columns into an index.
    return nw.from_dict({name: wrapped[name] for name in names}).to_pandas()


def get_column_names(table: TableLike) -> pd.Index | None:
    """Return the column names, or None if `table` is not a data frame."""
    if isinstance(wrapped := _wrap_foreign(table), nw.DataFrame):
        return pd.Index(
            [name for name in wrapped.columns if not name.startswith(_ARROW_INDEX_PREFIX)]
        )
    return table.columns if isinstance(table, pd.DataFrame) else None


def get_index(table: TableLike) -> pd.Index | None:
    """Return the row index, or None if `table` is not a pandas data frame."""
    return table.index if isinstance(table, pd.DataFrame) else None


def take_rows(table: TableLike, rows: IntArray) -> TableLike:
    """Select rows by integer index. A data frame or series keeps its type."""
    if isinstance(table, pd.DataFrame | pd.Series):
        return table.iloc[rows]
    if (wrapped := _wrap_foreign(table)) is not None:
        return wrapped[rows].to_native()
    return (table.tocsr() if issparse(table) else np.asanyarray(table))[rows]


def take_columns(frame: TableLike, names: list[Any]) -> TableLike:
    """Select columns by name. The data frame keeps its type."""
    wrapped = _wrap_foreign(frame)
    return frame[names] if wrapped is None else wrapped[:, names].to_native()


def make_frame(values: Any, columns: Any, like: TableLike) -> TableLike:
    """Return a data frame with the library and row index of `like`.

    The result is a pandas frame if `like` is not a data frame, or if a column name is not a string,
    which other libraries do not support.
    """
    wrapped = _wrap_foreign(like)
    if wrapped is None or not all(isinstance(name, str) for name in columns):
        return pd.DataFrame(values, get_index(like), columns, copy=False)
    data = dict(zip(columns, values.T, strict=True))
    return nw.from_dict(data, backend=wrapped.implementation).to_native()


def wrap_output(table: TableLike, values: Any) -> TableLike:
    """Return `values` with the library, index and column names of `table` if it is a data frame."""
    names = get_column_names(table)
    return values if names is None else make_frame(values, names, table)


def have_different_indexes(first: TableLike, second: TableLike) -> bool:
    """Return whether both tables are pandas data frames and their row indexes differ."""
    indexes = get_index(first), get_index(second)
    if indexes[0] is None or indexes[1] is None or indexes[0].equals(indexes[1]):
        return False
    # scikit-learn's permutation_test_score shuffles y together with its index. The data looks
    # the same as accidentally misaligned rows, so that caller is identified by the call stack.
    stack_frame: Any = sys._getframe()
    while stack_frame and stack_frame.f_code.co_name != "_permutation_test_score":
        stack_frame = stack_frame.f_back
    return stack_frame is None


def _wrap_foreign(table: TableLike) -> Any:
    """Return the narwhals wrapper of a foreign data frame or series, and None for other input."""
    if table is None or isinstance(table, _NON_FOREIGN_TYPES):
        return None
    wrapped = nw.from_native(table, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise ValueError(
            f"Expected an eager data frame, got the lazy {type(table).__name__}. Collect it first."
        )
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None
