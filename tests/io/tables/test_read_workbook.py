"""Reading Excel and OpenDocument workbooks."""

import datetime
import zipfile

import pytest
from openpyxl import Workbook

from labelrank.io import read_table


@pytest.fixture
def xlsx_path(tmp_path):
    return tmp_path / "workbook.xlsx"


def make_workbook(**rows_by_sheet):
    workbook = Workbook()
    workbook.remove(workbook.active)
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return workbook


def make_ods_row(*texts, prefix_xml=""):
    start_tag = '<table:table-cell office:value-type="string">'
    cells = (f"{start_tag}<text:p>{text}</text:p></table:table-cell>" for text in texts)
    return f"<table:table-row>{prefix_xml}{''.join(cells)}</table:table-row>"


def write_ods(path, rows_xml):
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    table = f'<table:table table:name="S">{rows_xml}</table:table>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"<office:document {namespaces}>{table}</office:document>")


NOTE_ROWS = [["Notes", "see the next sheet"]]
DATA_ROWS = [[], ["dose", "ranking"], [1.125, "a>b"], ["2,5", "b>a"], ["3,5", "b>a"]]


def test_sheet_with_target_column_is_selected(xlsx_path):
    make_workbook(Notes=NOTE_ROWS, Data=DATA_ROWS).save(xlsx_path)
    X, _ = read_table(xlsx_path)
    assert X["dose"].tolist() == [1.125, 2.5, 3.5]


def test_several_matching_sheets_require_sheet_option(xlsx_path):
    workbook = make_workbook(Notes=NOTE_ROWS, Data=DATA_ROWS, Copy=DATA_ROWS)
    workbook["Copy"]["A4"] = "much"
    workbook.save(xlsx_path)
    with pytest.raises(ValueError, match="Several sheets may contain the table: 'Data', 'Copy'"):
        read_table(xlsx_path)
    with pytest.raises(ValueError, match="Row 4, column 'dose': 'much' is not a number"):
        read_table(xlsx_path, sheet="copy")
    with pytest.raises(ValueError, match="no sheet 'x'"):
        read_table(xlsx_path, sheet="x")


def test_date_cells_are_not_reinterpreted_by_day_first_text(xlsx_path):
    dates = [datetime.datetime(2024, 3, 4), "25/03/2024", datetime.date(2024, 3, 5)]
    make_workbook(Data=[["date", "ranking"], *([date, "a>b"] for date in dates)]).save(xlsx_path)
    X, _ = read_table(xlsx_path)
    assert X["date"].dt.strftime("%m-%d").tolist() == ["03-04", "03-25", "03-05"]


@pytest.mark.parametrize("address", ["CQ1048576", "A1048576", "XFD3000"])
def test_distant_xlsx_cell_raises_unless_another_sheet_matches(xlsx_path, address):
    # The parser allocates the bounding box of all non-empty cells, which could exhaust memory.
    rows = [["x", "ranking"], [1, "a>b"], [2, "b>a"]]
    workbook = make_workbook(Oversized=rows)
    workbook["Oversized"][address] = "x"
    workbook.save(xlsx_path)
    with pytest.raises(ValueError, match=f"non-empty cell at {address}, far from the table"):
        read_table(xlsx_path)

    valid_sheet = workbook.create_sheet("Data")
    for row in rows:
        valid_sheet.append(row)
    workbook.save(xlsx_path)
    X, _ = read_table(xlsx_path)
    assert len(X) == 2


def test_distant_ods_cell_raises_only_if_non_empty(tmp_path):
    path = tmp_path / "workbook.ods"
    rows_xml = make_ods_row("x", "ranking") + make_ods_row("1", "a&gt;b")
    rows_xml += (
        '<table:table-row table:number-rows-repeated="900000"><table:table-cell/></table:table-row>'
    )
    write_ods(path, rows_xml)
    X, _ = read_table(path)
    assert len(X) == 1

    empty_cells_xml = '<table:table-cell table:number-columns-repeated="26"/>'
    write_ods(path, rows_xml + make_ods_row("x", prefix_xml=empty_cells_xml))
    with pytest.raises(ValueError, match="non-empty cell at AA900003, far from the table"):
        read_table(path)


def test_csv_with_xlsx_extension_raises(xlsx_path):
    xlsx_path.write_text("x,ranking\n1,a>b")
    with pytest.raises(ValueError, match="not a readable workbook"):
        read_table(xlsx_path)
