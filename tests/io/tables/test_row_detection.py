"""Detection of the header, title rows, empty rows and summary rows.

The `read_csv` fixture writes its argument to a file, and returns the result of `read_dataset`.
"""

import numpy as np
import pytest

TWO_ROW_TABLE = ["name,x,y_a,y_b", "r1,1,5.5,2.5", "r2,2,3.1,7.2"]
THREE_ROW_TABLE = [*TWO_ROW_TABLE, "r3,40,90.25,11.75"]


@pytest.mark.parametrize("header", [None, False])
@pytest.mark.parametrize("title_lines", [[], ["Run of May", ""]])
@pytest.mark.parametrize("use_decimal_comma", [False, True])
def test_first_row_of_headerless_table_is_data(read_csv, header, title_lines, use_decimal_comma):
    data_lines = ["0.5,-1.25,2,3,1", "1.5,0.25,3,1,2"]
    if use_decimal_comma:
        data_lines = [line.replace(",", ";").replace(".", ",") for line in data_lines]
    lines = title_lines + data_lines
    dataset = read_csv(lines, positions="last:3", header=header, labels="a,b,c")
    assert dataset.X.to_dict("list") == {"column 1": [0.5, 1.5], "column 2": [-1.25, 0.25]}
    assert dataset.Y.to_dict("list") == {"a": [2, 3], "b": [3, 1], "c": [1, 2]}
    dataset = read_csv(lines, orderings="3-5", header=header)
    assert dataset.Y.to_dict("list") == {"1": [3, 2], "2": [1, 3], "3": [2, 1]}


def test_ambiguous_first_row_requires_header_option(read_csv):
    with pytest.raises(ValueError, match=r"may be column names or data.*--header.*--no-header"):
        read_csv(["red,1,2", "blue,2,1"], positions="last:2")


@pytest.mark.parametrize(
    ("lines", "summary_lines"),
    [
        (TWO_ROW_TABLE, ["Mean,1.5,4.3,4.85", "SD,0.5,1.2,2.35"]),
        (
            TWO_ROW_TABLE,
            ["Std. dev.,0.71,1.7,3.32", "Min,1,3.1,2.5", "Median,1.5,4.3,4.85", "n,2,2,2"],
        ),
        (TWO_ROW_TABLE, ["TOTAL:,,8.6,9.7"]),
        (TWO_ROW_TABLE, ["Total,,,"]),
        (THREE_ROW_TABLE, ["Gesamt,43,98.85,21.45"]),
        (THREE_ROW_TABLE, [",14.33,32.95,7.15"]),
    ],
)
def test_summary_rows_are_skipped_and_reported(read_csv, lines, summary_lines):
    dataset = read_csv(lines + summary_lines, scores="y_*")
    assert len(dataset.X) == len(lines) - 1
    expected = [[len(lines) + i + 1] for i in range(len(summary_lines))]
    assert list(dataset.skipped_rows.values()) == expected


@pytest.mark.parametrize(
    "lines",
    [
        [*TWO_ROW_TABLE, "Total,7,1.5,9.25"],
        [*TWO_ROW_TABLE, "Max,1,3.1,2.5"],
        [*TWO_ROW_TABLE, "r3,1.5,4.3,4.85"],
        ["name,x,y_a,y_b", "Ann,1,2,5", "Bob,5,4,1", "Cy,3,3,3", "Di,3,3,3"],
        ["name,x,y_a,y_b", "Shell,1,5.5,2.5", "Total,1,5.5,2.5"],
    ],
)
def test_data_rows_that_resemble_summaries_are_kept(read_csv, lines):
    assert len(read_csv(lines, scores="y_*", higher_is_better=True).X) == len(lines) - 1


def test_skipped_rows_and_unused_columns_are_reported(read_csv):
    lines = ["Tasting", "", "id,x,note,ranking", "1,1,u,a>b", "", "NA,NA,NA,NA", "2,2,v,b>a"]
    dataset = read_csv(lines, drop="note")
    assert dataset.skipped_rows == {"above the table": [1, 2], "empty": [5, 6]}
    assert dataset.unused_columns == {"id": "id", "note": "dropped"}


def test_numpy_false_means_no_header(read_csv):
    dataset = read_csv(["0.5,1,2", "1.5,2,1", "2.5,1,2"], positions="last:2", header=np.False_)
    assert dataset.X.iloc[:, 0].tolist() == [0.5, 1.5, 2.5]
