"""The reader of Excel and OpenDocument workbooks."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from labelrank.io.tables._base import TableReader
from labelrank.io.tables._distant_cells import find_distant_cell
from labelrank.io.tables._header import HEADER_SEARCH_ROWS, HeaderDetector, TextRows
from labelrank.preprocessing._text import normalize_name, to_text
from labelrank.rankings._validation import format_names


class WorkbookReader(TableReader):
    """Reader that loads one sheet into memory. If `sheet_name` is None, the sheet is detected."""

    def __init__(self, path: Path, detector: HeaderDetector, sheet_name: str | None) -> None:
        # calamine does not read the merged ranges of .ods files.
        load_merged_cells = path.suffix.lower() != ".ods"
        try:
            with path.open("rb") as file:
                workbook = CalamineWorkbook.from_filelike(file)
            if sheet_name is None:
                sheet_name = _detect_sheet(path, workbook, detector)
            else:
                sheet_name = _match_sheet_name(workbook, sheet_name)
            if address := find_distant_cell(path, sheet_name):
                raise ValueError(
                    f"Sheet {sheet_name!r} has a non-empty cell at {address}, far from the table. "
                    "Delete that cell."
                )
            sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=load_merged_cells)
            # `rows` omits the leading empty rows and columns, which the offsets count.
            row_offset, column_offset = sheet.start or (0, 0)
            rows = sheet.to_python()
        except (CalamineError, BadZipFile, ParseError) as error:
            raise ValueError(
                f"The file is not a readable workbook ({error}). Save it as .xlsx or CSV, without "
                "a password."
            ) from None

        header = detector.detect_header(_convert_first_rows(rows))
        self.header = replace(
            header,
            first_data_row=header.first_data_row + row_offset,
            title_row_count=header.title_row_count + row_offset,
        )
        width = len(header.names)
        # Only the top cell of a merged range stores the value, so copy it to the rows below.
        for (top, left), (bottom, _) in sheet.merged_cell_ranges if load_merged_cells else []:
            merged_rows = rows[top - row_offset : bottom + 1 - row_offset]
            column_index = left - column_offset
            if top >= self.header.first_data_row - 1 and 0 <= column_index < width:
                for row in merged_rows:
                    row[column_index] = merged_rows[0][column_index]
        data_rows = rows[header.first_data_row - 1 :]
        cells = pd.DataFrame([row[:width] for row in data_rows], dtype=object)
        self._cells = cells.mask(cells == "").reindex(columns=range(width)).infer_objects()

    def iter_chunks(
        self, text_columns: Collection[str], decimal: str, chunk_size: int
    ) -> Iterator[pd.DataFrame]:
        for start in range(0, len(self._cells), chunk_size):
            cells = self._cells.iloc[start : start + chunk_size]
            yield self._format_chunk(cells, text_columns, start)


def _convert_first_rows(rows: Sequence[Sequence[object]]) -> TextRows:
    """Convert the rows that may contain the header to text."""
    return [list(map(to_text, row)) for row in rows[:HEADER_SEARCH_ROWS]]


def _match_sheet_name(workbook: CalamineWorkbook, requested_name: str) -> str:
    """Return the first sheet name that equals `requested_name`, ignoring case and spacing."""
    for name in workbook.sheet_names:
        if normalize_name(name) == normalize_name(str(requested_name)):
            return name
    raise ValueError(
        f"There is no sheet {requested_name!r}. The workbook has the sheets "
        f"{format_names(workbook.sheet_names)}."
    )


def _detect_sheet(path: Path, workbook: CalamineWorkbook, detector: HeaderDetector) -> str:
    """Return the name of the visible sheet whose header matches the most expected columns."""
    visible_names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if (sheet.typ, sheet.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    ]
    if len(visible_names) == 1:
        return visible_names[0]
    # Loading a sheet with a distant cell could exhaust memory, so such a sheet is not scored. It
    # is returned only if no other sheet matches, and the caller then reports the cell.
    oversized_names = [name for name in visible_names if find_distant_cell(path, name)]
    scores = {}
    for name in visible_names:
        if name not in oversized_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            rows = _convert_first_rows(sheet.to_python(nrows=HEADER_SEARCH_ROWS))
            match_count, nonempty_count = detector.score_best_row(rows)
            scores[name] = match_count, nonempty_count > 1
    if oversized_names and not any(match_count for match_count, _ in scores.values()):
        return oversized_names[0]
    best_names = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best_names) != 1:
        raise ValueError(
            f"Several sheets may contain the table: {format_names(best_names)}. Select one with "
            "--sheet."
        )
    return best_names[0]
