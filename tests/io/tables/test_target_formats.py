"""Parsing of the target formats: rankings, positions, orderings, scores and long format.

The `read_csv` fixture writes its argument to a file, and returns the result of `read_dataset`.
"""

import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from labelrank.io import read_table

LABELS = ["coffee", "juice", "tea"]
INDEX = pd.Index(["007", "b", "c", "d"], name="id")
FEATURES = pd.DataFrame(
    {
        "city": ["São Paulo", "Köln", "Köln", "São Paulo"],
        "day": pd.to_datetime(["2024-03-15", "2024-04-02", "2024-11-23", "2025-01-05"]),
        "heat": [12.5, -3.125, nan, 4],
    },
    INDEX,
)

# The same four rankings in each target format.
POSITIONS = pd.DataFrame([[2, 3, 1], [3, 1, 2], [nan, 1, 2], [nan] * 3], INDEX, LABELS)
RANKINGS = ["tea>coffee>juice", "juice>tea>coffee", "juice>tea", None]
CHOICES = pd.DataFrame(
    [["tea", "coffee", "juice"], ["juice", "Tea ", "coffee"], ["juice", "tea", None], [None] * 3],
    INDEX,
    ["1st", "2nd", "3rd"],
)
YIELDS = 90.5 - 20 * POSITIONS
LONG_TABLE = (
    FEATURES.join(YIELDS)
    .reset_index()
    .melt(["id", *FEATURES], var_name="drink", value_name="yield")
)

TABLES_AND_OPTIONS = {
    "ranking": (FEATURES.assign(ranking=RANKINGS), {}),
    "positions": (FEATURES.join(POSITIONS), {"positions": "Coffee, juice,tea"}),
    "missing codes": (FEATURES.join(POSITIONS.fillna(0)), {"positions": "5-7", "missing": [0, -1]}),
    "orderings": (FEATURES.join(CHOICES), {"orderings": "last:3", "rest": "unknown"}),
    "scores": (FEATURES.join(YIELDS.add_prefix("Yield ")), {"scores": "yield *"}),
    "costs": (FEATURES.join(POSITIONS * 1.5), {"scores": LABELS, "higher_is_better": False}),
    "long format": (LONG_TABLE.set_index("id"), {"label": "drink", "value": "YIELD"}),
}


def write_workbook_with_title(frame, path):
    # pandas requires a lowercase extension.
    lowercase_path = path.with_suffix(".xlsx")
    with pd.ExcelWriter(lowercase_path) as writer:
        frame.to_excel(writer, startrow=4, startcol=1, merge_cells=False)
        writer.sheets["Sheet1"]["B2"] = "Tasting notes"
    lowercase_path.rename(path)


WRITERS_BY_EXTENSION = {
    "csv": pd.DataFrame.to_csv,
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t", encoding="utf-16"),
    "txt": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", encoding="cp1252"),
    "XLSX": write_workbook_with_title,
    "parquet": pd.DataFrame.to_parquet,
}


def make_ranking_lines(*rankings):
    return ["x,ranking", *(f"1,{ranking}" for ranking in rankings)]


@pytest.mark.parametrize("extension", WRITERS_BY_EXTENSION)
@pytest.mark.parametrize("target_format", TABLES_AND_OPTIONS)
def test_target_and_file_formats_give_equal_tables(tmp_path, target_format, extension):
    frame, options = TABLES_AND_OPTIONS[target_format]
    path = tmp_path / f"table.{extension}"
    WRITERS_BY_EXTENSION[extension](frame, path)
    X, Y = read_table(path, **options)
    expected_X = FEATURES.assign(day=FEATURES["day"].dt.tz_localize("UTC"))
    assert_frame_equal(X.astype(object), expected_X.astype(object), check_index_type=False)
    assert_frame_equal(Y, POSITIONS, check_index_type=False, check_column_type=False)


def test_merged_cells_fill_all_rows_of_long_format_workbook(tmp_path):
    path = tmp_path / "workbook.xlsx"
    # pandas merges the repeated values of a MultiIndex.
    table = LONG_TABLE.sort_values("id", kind="stable").set_index(["id", "city", "drink"])
    table.to_excel(path, startrow=1, startcol=2)
    X, Y = read_table(path, label="drink", value="yield")
    assert X["city"].tolist() == FEATURES["city"].tolist()
    assert_array_equal(Y, POSITIONS)


@pytest.mark.parametrize(
    ("rankings", "expected_labels"),
    [
        (["e>f>abcdg", "b>e>c>g>d>a>f"], list("abcdefg")),
        (["e>f>abcdg"], list("abcdefg")),
        (["xy>z", "zx>y"], list("xyz")),
        (["tea>ale"], ["ale", "tea"]),
        (["cat>dog", "dog>cat"], ["cat", "dog"]),
        (["A>B", "AB>O"], ["A", "AB", "B", "O"]),
        (["CO>Co", "Co>CO"], ["CO", "Co"]),
    ],
)
def test_letter_ties_are_distinguished_from_label_names(read_csv, rankings, expected_labels):
    # "xy" is either one label or a letter tie: the tied one-letter labels "x" and "y".
    assert list(read_csv(make_ranking_lines(*rankings)).Y) == expected_labels


def test_adjacent_one_letter_labels_are_tied(read_csv):
    assert_array_equal(read_csv(make_ranking_lines("e>f>abcdg")).Y, [[3, 3, 3, 3, 1, 2, 3]])


def test_integer_labels_are_sorted_numerically(read_csv):
    dataset = read_csv(["x,p,q", "1,10,9.0", "2,9,2"], orderings="p,q")
    assert list(dataset.Y) == ["2", "9", "10"]


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        (["x,ranking", "1,c>a", "2,b", "3,"], {"rest": "last"}),
        (["x,first,second", "1,c,a", "2,b,N/A", "3,,"], {"orderings": "first,second"}),
        (["x,a,b,c", "1,2,,1", "2,,1,", "3,,,"], {"positions": "a,b,c", "rest": "last"}),
        (
            ["x,a,b,c", "1,5.5,inf,2", "2,inf,7,inf", "3,,,"],
            {"scores": "2-4", "higher_is_better": False},
        ),
        (
            ["x,a,b,c", "1,15%,0,80 %", "2,0%,7%,0%", "3,n.d.,n.d.,", "Mean,9%,3%,40%"],
            {"scores": "2-4", "missing": "n.d."},
        ),
    ],
)
def test_top_k_target_ties_remaining_labels_last(read_csv, lines, options):
    assert_array_equal(read_csv(lines, **options).Y, [[2, 3, 1], [2, 1, 2], [nan] * 3])


@pytest.mark.parametrize("prefix", ["cost:", "Run time ", "errorRate_", "log_loss_", "RMSE "])
def test_cost_columns_require_higher_is_better(read_csv, prefix):
    lines = [f"x,{prefix}a,{prefix}b", "1,5.5,2.5"]
    with pytest.raises(ValueError, match=r"may be costs.*--lower-is-better or --higher-is-better"):
        read_csv(lines, scores=f"{prefix}*")
    dataset = read_csv(lines, scores=f"{prefix}*", higher_is_better=False)
    assert dataset.Y.to_numpy().tolist() == [[2, 1]]


def test_long_format_cost_column_requires_higher_is_better(read_csv):
    with pytest.raises(ValueError, match="'runtime' may be costs"):
        read_csv(["id,x,k,runtime", "u,1,a,5.5", "u,1,b,7"], label="k", value="runtime")


def test_one_label_named_cost_keeps_default_direction(read_csv):
    dataset = read_csv(["x,cost,quality,sentiment", "1,5.5,2.5,7"], scores="2-4")
    assert dataset.higher_is_better
    assert dataset.Y.to_numpy().tolist() == [[2, 3, 1]]


def test_scores_with_common_unit_are_parsed(read_csv):
    dataset = read_csv(["x,a,b", "1,$5.50,$12"], scores="a,b")
    assert dataset.scores.to_numpy().tolist() == [[5.5, 12]]


@pytest.mark.parametrize(
    ("rankings", "message"),
    [
        (["a b c"], "contains no rankings.*'a b c'"),
        (["a>b", "a>>b"], "Row 3, column 'ranking': 'a>>b' has an empty label"),
        (["a>b", "a>b", "a>b>a"], "Row 4, column 'ranking': the label 'a' appears twice"),
        ([*["tea>coffee"] * 5, "cofee>tea"], "Row 7.*'cofee' looks like a typo for 'coffee'"),
        ([*["tea>ale"] * 5, "ale<tea"], "Row 7.*'ale<tea' looks like a typo"),
    ],
)
def test_invalid_ranking_raises_descriptive_error(read_csv, rankings, message):
    with pytest.raises(ValueError, match=message):
        read_csv(make_ranking_lines(*rankings))


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (
            ["x,a,b", "1,1,2", "2,0,1"],
            {"positions": "a,b"},
            "Row 3, column 'a': '0' is not a position",
        ),
        (["x,a,b,c", "1,3,3,2"], {"positions": "2-4"}, "Row 2, columns 'a' to 'c'.*use --scores"),
        (["x,a,b", "1,5,trace"], {"scores": "a,b"}, "Row 2, column 'b': 'trace' is not a number"),
        (["x,a,b", "1,5%,1", "2,0.3,1"], {"scores": "a,b"}, "Row 3, column 'a': '0.3' lacks the %"),
        (["x,a,b", "1,5%,60"], {"scores": "a,b"}, "Row 2, column 'b': '60' has no unit.* in %"),
        (["x,a,b", "1,5 kg,12 g"], {"scores": "a,b"}, "column 'b': '12 g' is in g, but.* in kg"),
        (["x,a,b,c", "1,1,2,3", "2,3,1,2"], {"scores": "2-4"}, "look like ranks"),
        (
            ["x,p,q", "1,a,b", "2,a,A "],
            {"orderings": "p,q", "labels": "a,b"},
            "Row 3, columns 'p' to 'q'",
        ),
    ],
)
def test_invalid_target_cell_raises_descriptive_error(read_csv, lines, options, message):
    with pytest.raises(ValueError, match=message):
        read_csv(lines, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positions": "a"}, "at least two labels, got 'a'"),
        ({"positions": "2-9"}, "numbered 1 to 3"),
        ({"positions": "a,b", "scores": "a,b"}, "one option, got both --positions and --scores"),
        ({"positions": "a,b", "labels": "k"}, "each of the 2 target columns, got 1"),
        ({"positions": "a,b", "higher_is_better": True}, "apply only to --scores and --value"),
        ({"label": "a"}, "both --label and --value, got only --label"),
        ({"label": "a", "value": "b"}, "requires --id"),
    ],
)
def test_invalid_target_option_raises_descriptive_error(read_csv, options, message):
    with pytest.raises(ValueError, match=message):
        read_csv(["x,a,b", "1,1,2"], **options)


@pytest.mark.parametrize(
    ("extra_lines", "labels", "message"),
    [
        (["u,1,A,9", "v,1,a,9"], "a,b", "Row 4, column 'k': 'A' is not one of the labels"),
        (["u,1,a,9"], (), "Row 4, column 'k': 'a' already has a row"),
        (["u,2,c,9"], (), "Row 4, column 'x': '2' differs"),
        ([",1,c,9"], (), "Row 4, column 'id'.*requires an id"),
    ],
)
def test_invalid_long_format_row_raises_descriptive_error(read_csv, extra_lines, labels, message):
    lines = ["id,x,k,v", "u,1,a,5.5", "u,1,b,7", *extra_lines]
    with pytest.raises(ValueError, match=message):
        read_csv(lines, label="k", value="v", labels=labels)


def test_label_typo_in_long_format_raises(read_csv):
    lines = ["id,x,k,v", *(f"{i},1,{label},{i}.5" for i in range(5) for label in ("tea", "ale"))]
    lines[7] = lines[7].replace("tea", "tea.")
    with pytest.raises(ValueError, match=r"Row 8, column 'k': the label 'tea\.' looks like a typo"):
        read_csv(lines, label="k", value="v")
