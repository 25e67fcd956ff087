"""The signature of `read_table`, and its parsing of delimited text and feature values."""

import inspect

import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from labelrank.io import read_dataset, read_table

REFERENCE_CSV = """\
city,day,heat,dose,ranking
São Paulo,2024-03-15,12.5,1250.75,tea>coffee>juice
Köln,2024-04-02,-3.25,980,coffee>tea=juice
São Paulo,2024-11-23,,15000.5,juice>tea
Köln,2025-01-05,0.125,20,
São Paulo,2025-01-06,4,7,tea>juice>coffee
"""
SEMICOLON_CSV = REFERENCE_CSV.replace(",", ";")
DECIMAL_COMMA_CSV = SEMICOLON_CSV.replace(".", ",")


@pytest.fixture
def read_xy(csv_path):
    """Return a function that writes bytes or text, and calls `read_table`."""

    def write_and_read(content, **options):
        csv_path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(csv_path, **options)

    return write_and_read


def reformat_dates(date_format):
    text = REFERENCE_CSV
    for line in REFERENCE_CSV.splitlines()[1:]:
        iso_date = line.split(",")[1]
        text = text.replace(iso_date, pd.Timestamp(iso_date).strftime(date_format))
    return text


def make_feature_csv(*cells, delimiter=","):
    """Return a table with the feature column "x" and a constant ranking."""
    return "\n".join([f"x{delimiter}ranking", *(f"{cell}{delimiter}a>b" for cell in cells)])


def test_read_table_and_read_dataset_declare_same_keyword_only_parameters():
    path, *options = inspect.signature(read_table).parameters.values()
    assert [path, *options] == list(inspect.signature(read_dataset).parameters.values())
    assert {option.kind for option in options} == {inspect.Parameter.KEYWORD_ONLY}


def test_read_table_parses_features_and_positions(read_xy):
    X, Y = read_xy(REFERENCE_CSV)
    assert X["city"].tolist() == ["São Paulo", "Köln"] * 2 + ["São Paulo"]
    assert X["day"][1] == pd.Timestamp("2024-04-02", tz="UTC")
    assert_array_equal(X["heat"], [12.5, -3.25, nan, 0.125, 4])
    assert list(Y) == ["coffee", "juice", "tea"]
    assert_array_equal(Y, [[2, 3, 1], [1, 2, 2], [nan, 1, 2], [nan] * 3, [3, 2, 1]])


CSV_VARIANTS = {
    "byte order mark": REFERENCE_CSV.encode("utf-8-sig"),
    "utf-16": REFERENCE_CSV.encode("utf-16"),
    "windows-1252": REFERENCE_CSV.encode("cp1252"),
    "crlf": REFERENCE_CSV.replace("\n", "\r\n"),
    "cr": REFERENCE_CSV.replace("\n", "\r"),
    "semicolons": SEMICOLON_CSV,
    "tabs": REFERENCE_CSV.replace(",", "\t"),
    "spaces": REFERENCE_CSV.replace(",", " , ").replace(">", " > "),
    "decimal commas": DECIMAL_COMMA_CSV,
    "thousands points": DECIMAL_COMMA_CSV.replace("1250", "1.250").replace("15000", "15.000"),
    "quoted decimal commas": (
        '"' + DECIMAL_COMMA_CSV.strip().replace(";", '","').replace("\n", '"\n"') + '"'
    ),
    "thousands commas": REFERENCE_CSV.replace("1250.75", '"1,250.75"'),
    "unicode minus": REFERENCE_CSV.replace("-3.25", "\N{MINUS SIGN}3.25"),
    "missing-value markers": REFERENCE_CSV.replace(",,", ",N/A,").replace(",20,", ",20,NA"),
    "title rows": "Ranking,,,,\n\ntarget,ranking\n" + REFERENCE_CSV,
    "empty rows": REFERENCE_CSV.replace("\nKöln", "\n\n,,,,\n  \nKöln") + "\n\n",
    "summary row": REFERENCE_CSV + "Total,,13,17258,\n",
    "trailing delimiter": REFERENCE_CSV.replace("\n", ",\n"),
    "header case": REFERENCE_CSV.replace("ranking", "RANKING"),
    "label case": REFERENCE_CSV.replace("juice>tea", "Juice>TEA"),
    "category case": REFERENCE_CSV.replace("São Paulo,2025", "são  paulo,2025"),
    "arrows": REFERENCE_CSV.replace(">", "->"),
    "day first": reformat_dates("%d/%m/%Y"),
    "month first": reformat_dates("%m/%d/%y"),
    "dotted dates": reformat_dates("%d.%m.%Y"),
    "month names": reformat_dates("%d %b %Y"),
}


@pytest.mark.parametrize("content", CSV_VARIANTS.values(), ids=CSV_VARIANTS)
def test_csv_variant_equals_reference(read_xy, content):
    for actual, expected in zip(read_xy(content), read_xy(REFERENCE_CSV), strict=True):
        assert_frame_equal(actual, expected)


@pytest.mark.parametrize(
    ("expected", "encoding"),
    [
        *((["basic", "€10", "≥5", "Δ9"], name) for name in ("utf-8", "utf-8-sig", "utf-16")),
        (["basic", "plus", "plus", "€10"], "utf-8"),
        (["basic", "Köln", "€10", "São Paulo"], "cp1252"),
    ],
)
def test_non_ascii_symbols_are_decoded(read_xy, expected, encoding):
    frame = pd.DataFrame({"group": expected, "ranking": ["a>b", "b>a"] * 2})
    X, _ = read_xy(frame.to_csv().encode(encoding))
    assert X["group"].tolist() == expected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_encoding_is_detected_after_long_ascii_prefix(read_xy, encoding):
    text = "city,ranking\n" + "Lyon,a>b\n" * 150_000 + "Köln,b>a\n"
    X, _ = read_xy(text.encode(encoding))
    assert X["city"].iloc[-1] == "Köln"


def test_row_longer_than_csv_field_limit_is_read(read_xy):
    header, row = ",".join(f"x{i}" for i in range(7000)), "0.123456789012345678," * 7000
    X, _ = read_xy(f"{header},ranking\n" + f"{row}a>b\n" * 3)
    assert X.shape == (3, 7000)


def test_cell_longer_than_csv_field_limit_is_read(read_xy):
    X, _ = read_xy(f"x,note,ranking\n1,u,a>b\n2,{'w' * 140_000},b>a\n3,v,a>b\n")
    assert X["note"].str.len().tolist() == [1, 140_000, 1]


def test_decimal_mark_detection_ignores_dollar_amounts(read_xy):
    X, _ = read_xy("dose;count;price;ranking\n2,5;2.115;$39.63;a>b")
    assert X.to_numpy().tolist() == [[2.5, 2115, 39.63]]


def test_percentage_is_parsed_as_fraction(read_xy):
    X, _ = read_xy("x,ranking\n12.5%,a>b\n50 %,b>a")
    assert X["x"].tolist() == [0.125, 0.5]


@pytest.mark.parametrize("codes", [("c1ccccc1", "C1CCCCC1"), ("64-17-5", "67-56-1"), ("NA", "EU")])
def test_category_codes_are_not_normalized(read_xy, codes):
    X, _ = read_xy(make_feature_csv(*codes))
    assert tuple(X["x"]) == codes


def test_explicit_options_override_detection(read_xy):
    X, Y = read_xy(
        "Größe;cyl;note;Order\n1.250;4;x;b>a\n980;6+;y;a>b".encode("cp850"),
        ranking="order",
        labels=["b", "a", "c"],
        drop=["NOTE"],
        categorical=["cyl"],
        decimal=",",
        encoding="cp850",
    )
    assert X.to_dict("list") == {"Größe": [1250, 980], "cyl": ["4", "6+"]}
    assert_array_equal(Y, [[1, 2, nan], [2, 1, nan]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "The file is empty"),
        ("x,ranking\n", "header but no data rows"),
        ("ranking\na>b", "no feature columns"),
        ("x,y\n1,2", "no column 'ranking'.*--ranking"),
        ("x,x,ranking\n1,2,a>b", "'x' more than once"),
        (b"PK\x03\x04\x81\x8d\x00\xd8\x90", "not text.*--encoding"),
        ("title\nx,ranking\n1,a>b\n\n1,5,a>b", "header has 2 cells, but row 5 has 3"),
        ("x,y,ranking\nu,v,a>b\nu,a>b", "header has 3 cells, but row 3 has 2"),
        ('x,ranking\n1,a>b\n2,"a>b\n3,b>a', "missing closing quote"),
        (
            "title\n\n" + make_feature_csv(1, 2, "about 3"),
            "Row 6, column 'x': 'about 3' is not a number",
        ),
        (make_feature_csv(1, "inf"), "Row 3, column 'x': 'inf' is infinite"),
        (
            make_feature_csv('"1,250"', 980),
            "Row 2, column 'x': '1,250' may contain a decimal mark or a thousands separator",
        ),
        (make_feature_csv("1.250", 980, delimiter=";"), "'1.250' may contain.*--decimal"),
        (make_feature_csv("01/02/2024", "03/04/2024"), "day or the month first"),
        (make_feature_csv("2024-01-31", "2024-02-31"), "'2024-02-31' is not a date"),
    ],
)
def test_invalid_csv_raises_descriptive_error(read_xy, content, message):
    with pytest.raises(ValueError, match=message):
        read_xy(content)
