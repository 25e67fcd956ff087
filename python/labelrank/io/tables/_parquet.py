"""The reader of Parquet files and of directories with Hive partitions such as `region=north/`."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import dataset, parquet

from labelrank.io.tables._base import TableReader
from labelrank.io.tables._header import Header
from labelrank.rankings._validation import check_unique


class ParquetReader(TableReader):
    """Reader of Parquet data. Partition keys and a stored pandas index become columns."""

    def __init__(self, path: Path) -> None:
        with _translate_arrow_errors():
            source = dataset.dataset(path, format="parquet", partitioning="hive")
            self._fragments, schema = list(source.get_fragments()), source.schema
            row_count = source.count_rows()
        if not self._fragments:
            raise ValueError(f"The directory {str(path)!r} contains no Parquet file.")

        # pandas records an index as a column name, or as the bounds of a RangeIndex. The record is
        # ignored if it is stale, because another tool removed the column or some of the rows.
        indexes = (schema.pandas_metadata or {}).get("index_columns", [])
        self._range_indexes = {
            str(index["name"]): values
            for index in indexes
            if isinstance(index, dict) and index["name"] and str(index["name"]) not in schema.names
            if len(values := range(index["start"], index["stop"], index["step"])) == row_count
            and len(self._fragments) == 1
        }
        index_columns = [index for index in indexes if index in schema.names]
        index_columns += self._range_indexes
        # The index comes first, so that column numbers equal those in the output of `to_csv`.
        self._columns = index_columns + [name for name in schema.names if name not in index_columns]

        names = [" ".join(name.split()) for name in self._columns]
        check_unique(pd.Index(names), "The file")
        self.header = Header(
            names,
            unnamed_columns={name for name in names if name.startswith("__index_level_")},
            first_data_row=1,
            index_column=names[0] if index_columns else None,
        )
        self.nested_columns = {
            " ".join(field.name.split()) for field in schema if pa.types.is_nested(field.type)
        }

    def iter_chunks(
        self, text_columns: Collection[str], decimal: str, chunk_size: int
    ) -> Iterator[pd.DataFrame]:
        row_offset = 0
        for fragment in self._fragments:
            partition_keys = dataset.get_partition_keys(fragment.partition_expression)
            with _translate_arrow_errors(), parquet.ParquetFile(fragment.path) as file:
                for batch in file.iter_batches(chunk_size):
                    cells = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
                    row_indices = np.arange(row_offset, row_offset + len(cells))
                    index_values = {
                        name: index.start + index.step * row_indices
                        for name, index in self._range_indexes.items()
                    }
                    cells = cells.assign(**partition_keys, **index_values)
                    cells = cells.reindex(columns=self._columns)
                    yield self._format_chunk(cells, text_columns, row_offset)
                    row_offset += len(cells)


@contextmanager
def _translate_arrow_errors() -> Iterator[None]:
    """Convert pyarrow's errors to ValueError, except those for a missing or inaccessible file."""
    try:
        yield
    except (FileNotFoundError, PermissionError):
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ValueError(f"The file is not in Parquet format, or is corrupt ({error})") from None
