"""The reader of delimited text files, with detection of the encoding and the delimiter."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import chardet
import pandas as pd

from labelrank.io.tables._base import TableReader
from labelrank.io.tables._header import HEADER_SEARCH_ROWS, HeaderDetector, TextRows
from labelrank.rankings._validation import format_names

_DETECTED_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
# The comma is last: if another delimiter scores equally, the commas are decimal marks.
_DELIMITERS = "\t;|,"
_BLOCK_BYTES = 2**20
# A long text cell, or a wide row that is split at the wrong delimiter, can exceed the default
# limit of 131,072 characters.
csv.field_size_limit(2**31 - 1)


class CsvReader(TableReader):
    """Reader of text that is delimited by tabs, semicolons, vertical bars or commas."""

    stores_numbers_as_text = True

    def __init__(self, path: Path, detector: HeaderDetector, encoding: str | None) -> None:
        self._path = path
        # The input is read several times, so a pipe must be buffered in memory.
        self._pipe_content = None if path.is_file() else path.read_bytes()
        self._encoding = encoding or self._detect_encoding()
        first_rows = {delimiter: self._read_first_rows(delimiter) for delimiter in _DELIMITERS}

        def score_delimiter(delimiter: str) -> tuple[int, int]:
            """Score by the expected column names found, or else by the rows of equal width."""
            rows = first_rows[delimiter]
            score = detector.score_best_row(rows)
            return score if score.match_count else (0, _count_equal_width_rows(rows))

        self._delimiter = max(first_rows, key=score_delimiter)
        # Semicolons are the delimiter in locales that write 1250.5 as "1.250,5".
        self.may_use_thousands_point = self._delimiter == ";"
        self.header = detector.detect_header(first_rows[self._delimiter])
        self._check_row_widths()

    def iter_chunks(
        self, text_columns: Collection[str], decimal: str, chunk_size: int
    ) -> Iterator[pd.DataFrame]:
        names = self.header.names
        with self._open_data_rows() as file:
            for cells in pd.read_csv(
                file,
                sep=self._delimiter,
                header=None,
                names=names,
                usecols=range(len(names)),
                dtype=dict.fromkeys(text_columns, object),
                decimal=decimal,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
                chunksize=chunk_size,
            ):
                yield cells.set_axis(cells.index + self.header.first_data_row)

    def _read_sample(self, row_count: int) -> pd.DataFrame | None:
        return next(self.iter_chunks(self.header.names, ".", row_count), None)

    def _open_binary(self) -> IO[bytes]:
        if self._pipe_content is None:
            return self._path.open("rb")
        return io.BytesIO(self._pipe_content)

    @contextmanager
    def _open_text(self) -> Iterator[IO[str]]:
        """Open the file after any byte order mark, and reword decoding and parsing errors."""
        try:
            with (
                self._open_binary() as binary_file,
                io.TextIOWrapper(binary_file, self._encoding, newline="") as file,
            ):
                if file.read(1) != "\N{BYTE ORDER MARK}":
                    file.seek(0)
                yield file
        except (UnicodeError, LookupError):  # An unknown encoding name raises LookupError.
            raise _make_decoding_error(self._encoding) from None
        except (csv.Error, pd.errors.ParserError) as error:
            raise ValueError(
                f"The file is not valid CSV ({error}). Check for a missing closing quote."
            ) from None

    @contextmanager
    def _open_data_rows(self) -> Iterator[IO[str]]:
        """Open the file as text, positioned at the first data row."""
        with self._open_text() as file:
            for _ in islice(_parse_rows(file, self._delimiter), self.header.first_data_row - 1):
                pass
            yield file

    def _detect_encoding(self) -> str:
        """Detect the encoding from the first block that contains a non-ASCII or NUL byte."""
        with self._open_binary() as file:
            # A block is extended to the end of its line, so that no UTF-8 character is split.
            blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(), b"")
            sample = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
        result = chardet.detect(
            sample, max_bytes=len(sample) + 1, include_encodings=_DETECTED_ENCODINGS
        )
        if result["encoding"] is None:
            raise _make_decoding_error("UTF-8, UTF-16 or Windows-1252")
        return result["encoding"]

    def _read_first_rows(self, delimiter: str) -> TextRows:
        with self._open_text() as file:
            return list(islice(_parse_rows(file, delimiter), HEADER_SEARCH_ROWS))

    def _check_row_widths(self) -> None:
        """Raise ValueError if a non-blank row is too short or has a value after the last column."""
        header, width = self.header, len(self.header.names)
        named_column_numbers = [
            number
            for number, name in enumerate(header.names, start=1)
            if name not in header.unnamed_columns
        ]
        # A row may omit the unnamed columns that follow the last named one.
        min_width = max(named_column_numbers, default=width)
        with self._open_data_rows() as file:
            # Fast path for files without quotes: counting is several times faster than parsing.
            if all(line.count(self._delimiter) == width - 1 and '"' not in line for line in file):
                return
        with self._open_data_rows() as file:
            rows = _parse_rows(file, self._delimiter)
            for row_number, cells in enumerate(rows, start=header.first_data_row):
                if len(cells) == width:
                    continue
                invalid_cells = cells if len(cells) < min_width else cells[width:]
                if "".join(invalid_cells).strip():
                    reference_row = "header" if named_column_numbers else "first row"
                    raise ValueError(
                        f"The {reference_row} has {min_width} cells, but row {row_number} has "
                        f"{len(cells)}: {format_names(cells, 3)}. Write one cell per column in "
                        f"each row, and put quotes around values that contain {self._delimiter!r}."
                    )


def _parse_rows(file: IO[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(file, delimiter=delimiter, skipinitialspace=True)


def _count_equal_width_rows(rows: TextRows) -> int:
    """Count the rows that have the most frequent width, ignoring rows of fewer than two cells."""
    return max(Counter(len(cells) for cells in rows if len(cells) > 1).values(), default=0)


def _make_decoding_error(encoding: str) -> ValueError:
    return ValueError(
        f"The file is not text in {encoding}. Specify its encoding with --encoding or, if it is an "
        "Excel or Parquet file, change its extension to .xlsx or .parquet."
    )
