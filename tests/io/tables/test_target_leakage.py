"""Rejection of feature columns that contain the ranking or a part of it.

The `read_csv` fixture writes its argument to a file, and returns the result of `read_dataset`.
"""

import numpy as np
import pandas as pd
import pytest

LABELS = np.array(["tea", "ale", "orange juice", "water"])
ORDERINGS = LABELS[np.random.default_rng(0).random((100, 4)).argsort(axis=1)]
TABLE = pd.DataFrame(
    {"x": np.random.default_rng(1).random(100), "ranking": list(map(">".join, ORDERINGS))}
)

LEAKING_COLUMNS = {
    "comma-separated": list(map(", ".join, ORDERINGS)),
    "list literal": [str(ordering.tolist()).upper() for ordering in ORDERINGS],
    "worst first": list(map(" < ".join, ORDERINGS[:, ::-1])),
    "top two": list(map(";".join, ORDERINGS[:, :2])),
    "best label with empty cells": ["", "", *ORDERINGS[2:, 0]],
    "best label with errors": ["tea", "tea", *ORDERINGS[2:, 0]],
    "best label in half of the rows": [*ORDERINGS[:50, 0], *[""] * 50],
    "worst label": ORDERINGS[:, -1],
}


@pytest.mark.parametrize("cells", LEAKING_COLUMNS.values(), ids=LEAKING_COLUMNS)
def test_text_copy_of_ranking_raises(read_csv, cells):
    with pytest.raises(ValueError, match=r"'answer' repeat the ranking.*--drop answer"):
        read_csv(TABLE.assign(answer=cells).to_csv(index=False))


def test_exact_copy_of_single_ranking_raises(read_csv):
    with pytest.raises(ValueError, match="'copy' repeat the ranking"):
        read_csv(["x,copy,ranking", "1,a>b,a>b"])


def test_column_of_highest_scoring_label_raises(read_csv):
    lines = ["x,a,b,best", *(f"{i},{i % 2}.5,1,{'ba'[i % 2]}" for i in range(40))]
    with pytest.raises(ValueError, match=r"'best' repeat the ranking.*--drop best"):
        read_csv(lines, scores="a,b")


@pytest.mark.parametrize(
    ("columns", "transform_positions"),
    [
        (["a", "b", "c"], lambda positions: positions - 1),
        (["yield_a", "yield_b", "yield_c"], lambda positions: 100 / positions),
        (["p1", "p2", "p3"], lambda positions: positions),
    ],
)
def test_numeric_copy_of_ranking_raises_unless_dropped(read_csv, columns, transform_positions):
    rng = np.random.default_rng(0)
    orderings = rng.random((30, 3)).argsort(axis=1)
    frame = pd.DataFrame(transform_positions(orderings.argsort(axis=1) + 1), columns=columns)
    frame = frame.assign(x=1, ranking=[">".join("abc"[j] for j in row) for row in orderings])
    with pytest.raises(ValueError, match=f"repeat the ranking.* --drop {','.join(columns)}"):
        read_csv(frame.to_csv())
    assert list(read_csv(frame.to_csv(), drop=columns).X) == ["x"]

    # Columns with the same names but unrelated values are accepted.
    frame[columns] = rng.random((30, 3))
    assert list(read_csv(frame.to_csv()).X) == [*columns, "x"]


def test_feature_with_partial_agreement_is_accepted(read_csv):
    is_unchanged = np.random.default_rng(2).random((100, 1)) < 0.75
    previous = np.where(is_unchanged, ORDERINGS, ORDERINGS[::-1])
    table = TABLE.assign(previous=previous[:, 0], last_year=list(map(">".join, previous)))
    assert list(read_csv(table.to_csv(index=False)).X) == ["x", "previous", "last_year"]
