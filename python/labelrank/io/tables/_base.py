"""The base class of the CSV, workbook and Parquet readers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator

import pandas as pd

from labelrank.io.tables._cells import convert_to_text, detect_decimal_mark
from labelrank.io.tables._header import Header
from labelrank.preprocessing._text import normalize_name

# The decimal mark is detected from about this many cells at the start of the table.
_SAMPLE_CELL_COUNT = 50_000


class TableReader(ABC):
    """Chunked reader of one table file.

    Attributes
    ----------
    header : Header
        Column names, and the number of the first data row.
    may_use_thousands_point : bool
        Whether the point in a number such as "1.250" may be a thousands separator.
    stores_numbers_as_text : bool
        Whether the file format has no cell types, as in CSV.
    nested_columns : collection of str
        Columns whose cells are lists or structs. They are never converted to text.
    """

    header: Header
    may_use_thousands_point = False
    stores_numbers_as_text = False
    nested_columns: Collection[str] = ()

    @abstractmethod
    def iter_chunks(
        self, text_columns: Collection[str], decimal: str, chunk_size: int
    ) -> Iterator[pd.DataFrame]:
        """Yield the data rows, at most `chunk_size` at a time, indexed by 1-based row number.

        The cells of `text_columns` are strings or NaN. Other cells are either parsed, with the
        decimal mark `decimal`, or left as strings.
        """

    def resolve_decimal_mark(self, decimal: str | None, numeric_columns: list[str]) -> str:
        """Return `decimal` or, if it is None, the mark detected in `numeric_columns`."""
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', got {decimal!r}.")
        if decimal is not None:
            return decimal
        sample = self._read_sample(_SAMPLE_CELL_COUNT // len(self.header.names) + 10)
        if sample is None:
            return "."
        return detect_decimal_mark(sample[numeric_columns], self.may_use_thousands_point)

    def find_default_id_column(self) -> str | None:
        """Return the column named "id" in any letter case, else a stored data frame index."""
        matches = (name for name in self.header.names if normalize_name(name) == "id")
        return next(matches, self.header.index_column)

    def _read_sample(self, row_count: int) -> pd.DataFrame | None:
        """Return the first rows without parsing text cells, or None if there are no rows."""
        return next(self.iter_chunks([], ".", row_count), None)

    def _format_chunk(
        self, cells: pd.DataFrame, text_columns: Collection[str], row_offset: int
    ) -> pd.DataFrame:
        """Set the column names and row numbers of typed cells, and convert `text_columns`.

        `row_offset` is the number of data rows before `cells`.
        """
        row_numbers = pd.RangeIndex(len(cells)) + self.header.first_data_row + row_offset
        cells = cells.set_axis(self.header.names, axis=1).set_axis(row_numbers)
        for name in set(text_columns).difference(self.nested_columns):
            cells[name] = convert_to_text(cells[name])
        return cells
