"""Detection of a non-empty workbook cell that is far from the table.

calamine, the workbook parser, allocates the bounding box of a sheet's non-empty cells, so one
distant cell can exhaust memory. This module streams the sheet's XML before calamine loads it.
Row and column numbers are 1-based.
"""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO
from xml.etree import ElementTree

# A bounding box of at most this many cells is always accepted.
_MAX_UNCHECKED_CELLS = 500_000
# The maximum ratio of a larger bounding box to (non-empty row count) * (non-empty column count).
_MAX_AREA_RATIO = 10
# A lower bound on the XML size of a non-empty .xlsx cell.
_MIN_BYTES_PER_CELL = 10
_BLOCK_BYTES = 2**22

# Both patterns capture column letters and a row number.
_XLSX_DIMENSION_PATTERN = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_XLSX_NONEMPTY_CELL_PATTERN = re.compile(
    rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)'
)
_ODS_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def find_distant_cell(path: Path, sheet_name: str) -> str | None:
    """Return the address, such as "XFD3000", of a cell that inflates the sheet's bounding box.

    Return None if there is no such cell, or if the file is not .xlsx, .xlsm or .ods.
    """
    if path.suffix.lower() not in (".xlsx", ".xlsm", ".ods") or not zipfile.is_zipfile(path):
        return None
    last_column_by_row: dict[int, int] = {}
    last_row_by_column: dict[int, int] = {}
    with zipfile.ZipFile(path) as archive:
        iter_cells = _iter_ods_cells if "content.xml" in archive.namelist() else _iter_xlsx_cells
        for row, column in iter_cells(archive, sheet_name):
            last_column_by_row[row] = column
            last_row_by_column[column] = row
    rows, columns = last_column_by_row.keys(), last_row_by_column.keys()
    if not rows:
        return None
    last_row, last_column = max(rows), max(columns)
    height, width = last_row - min(rows) + 1, last_column - min(columns) + 1
    if height * width <= max(_MAX_UNCHECKED_CELLS, _MAX_AREA_RATIO * len(rows) * len(columns)):
        return None
    # Report the last cell along the sparser axis.
    if height / len(rows) > width / len(columns):
        return _format_address(last_row, last_column_by_row[last_row])
    return _format_address(last_row_by_column[last_column], last_column)


def _iter_xlsx_cells(archive: zipfile.ZipFile, sheet_name: str) -> Iterator[tuple[int, int]]:
    """Yield (row, column) of each non-empty cell, or nothing if the declared size is safe."""
    member = _find_sheet_member(archive, sheet_name)
    if member is None:
        return
    with archive.open(member) as file:
        if dimension := _XLSX_DIMENSION_PATTERN.search(file.read(4096)):
            declared_area = _parse_column_letters(dimension[1]) * int(dimension[2])
            if declared_area <= max(_MAX_UNCHECKED_CELLS, member.file_size / _MIN_BYTES_PER_CELL):
                return
        file.seek(0)
        for block in _iter_row_blocks(file):
            for letters, row in _XLSX_NONEMPTY_CELL_PATTERN.findall(block):
                yield int(row), _parse_column_letters(letters)


def _find_sheet_member(archive: zipfile.ZipFile, sheet_name: str) -> zipfile.ZipInfo | None:
    """Return the member of an .xlsx archive that contains the XML of the sheet."""
    members = {PurePosixPath(info.filename).name.lower(): info for info in archive.infolist()}
    if not {"workbook.xml", "workbook.xml.rels"} <= members.keys():
        return None
    workbook = ElementTree.fromstring(archive.read(members["workbook.xml"]))
    relationships = ElementTree.fromstring(archive.read(members["workbook.xml.rels"]))
    paths_by_id = {element.get("Id"): element.get("Target", "") for element in relationships}
    for sheet in workbook.iterfind(".//{*}sheet"):
        if sheet.get("name") == sheet_name:
            ids = (value for attribute, value in sheet.items() if attribute.endswith("}id"))
            member_path = PurePosixPath(paths_by_id.get(next(ids, None), ""))
            return members.get(member_path.name.lower())
    return None


def _iter_row_blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Yield blocks of XML that end at a row tag, so that no cell element is split."""
    remainder = b""
    while block := file.read(_BLOCK_BYTES):
        complete_rows, _, remainder = (remainder + block).rpartition(b"row>")
        yield complete_rows


def _iter_ods_cells(archive: zipfile.ZipFile, sheet_name: str) -> Iterator[tuple[int, int]]:
    """Yield (row, column) of each non-empty cell of an OpenDocument sheet.

    The format run-length encodes equal rows and cells. Only the last cell of a run is yielded.
    """
    row, is_in_sheet = 0, False
    with archive.open("content.xml") as file:
        for event, element in ElementTree.iterparse(file, ("start", "end")):
            if event == "start" and element.tag == f"{_ODS_NAMESPACE}table":
                is_in_sheet = element.get(f"{_ODS_NAMESPACE}name") == sheet_name
            elif event == "end" and element.tag == f"{_ODS_NAMESPACE}table-row":
                if is_in_sheet:
                    row += int(element.get(f"{_ODS_NAMESPACE}number-rows-repeated", 1))
                    column = 0
                    for cell in element:
                        column += int(cell.get(f"{_ODS_NAMESPACE}number-columns-repeated", 1))
                        if any(attribute.endswith("}value-type") for attribute in cell.attrib):
                            yield row, column
                element.clear()


def _parse_column_letters(letters: bytes) -> int:
    column = 0
    for letter in letters:
        column = 26 * column + letter - ord("A") + 1
    return column


def _format_address(row: int, column: int) -> str:
    letters = ""
    while column:
        column, remainder = divmod(column - 1, 26)
        letters = chr(ord("A") + remainder) + letters
    return f"{letters}{row}"
