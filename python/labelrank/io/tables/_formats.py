"""Selection of a table reader by file extension."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from labelrank.io.tables._base import TableReader
from labelrank.io.tables._header import HeaderDetector

# The chunk size that reads all rows at once.
MAX_CHUNK_SIZE = 2**31 - 1

_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET_SUFFIXES = {".parquet", ".pq"}
BINARY_SUFFIXES = _WORKBOOK_SUFFIXES | _PARQUET_SUFFIXES


def open_table_reader(
    path: str | PathLike[str],
    expected_columns: Iterable[str],
    header: bool | None,
    sheet: str | None,
    encoding: str | None,
) -> TableReader:
    """Open a workbook, a Parquet file or directory, or a delimited text file.

    `expected_columns` holds names or patterns that identify the header row. `header` specifies
    whether there is such a row, `sheet` applies to workbooks and `encoding` to text files. Each of
    the three is detected if it is None.
    """
    path = Path(path)
    detector = HeaderDetector(expected_columns, header)
    # Each format's parsing library is imported on use, so that labelrank imports without it.
    # `__lazy_modules__` cannot do this on GPU hosts, whose Python 3.12 ignores it.
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        from labelrank.io.tables._workbook import WorkbookReader

        return WorkbookReader(path, detector, sheet)
    if path.suffix.lower() in _PARQUET_SUFFIXES or path.is_dir():
        from labelrank.io.tables._parquet import ParquetReader

        return ParquetReader(path)
    from labelrank.io.tables._csv import CsvReader

    return CsvReader(path, detector, encoding)
