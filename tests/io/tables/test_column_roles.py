"""Assignment of columns to the roles feature, target, id and groups.

The `read_csv` fixture writes its argument to a file, and returns the result of `read_dataset`.
"""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from labelrank import ForestRanker
from labelrank.io import read_table
from labelrank.model_selection import evaluate

ROW_INDICES = np.arange(100)


def make_csv(**extra_columns):
    """Return 100 rows with a random feature "x", a random ranking and `extra_columns`."""
    rng = np.random.default_rng(0)
    rankings = [">".join(rng.permutation(["tea", "ale", "juice", "water"])) for _ in ROW_INDICES]
    columns = {"x": rng.random(len(ROW_INDICES)), "ranking": rankings, **extra_columns}
    return pd.DataFrame(columns).to_csv(index=False)


def test_selected_names_may_contain_commas(read_csv):
    # The ">" in the header must not make it look like a row of rankings.
    dataset = read_csv(['age>50,"Yield, A","Yield, B"', "1,5,9.5"], scores=["Yield, A", "Yield, B"])
    assert (list(dataset.X), list(dataset.Y)) == (["age>50"], ["Yield, A", "Yield, B"])


def test_dataset_contains_scores_and_groups(read_csv):
    lines = ["plate,x,a,b", "P,1,10,20", "p ,2,30,5", "Q,3,1,1"]
    dataset = read_csv(lines, scores="a,b", groups="plate")
    assert (list(dataset.X), dataset.groups.nunique()) == (["x"], 2)
    assert_array_equal(dataset.scores, [[10, 20], [30, 5], [1, 1]])


@pytest.mark.parametrize("id_name", ["", "ID"])
def test_default_id_column_becomes_index(csv_path, id_name):
    csv_path.write_text(f"{id_name},x,ranking\n7,1,a>b\n9,2,b>a")
    X, Y = read_table(csv_path)
    assert list(X) == ["x"]
    assert X.index.astype(int).tolist() == Y.index.astype(int).tolist() == [7, 9]


def test_unique_id_like_column_becomes_index(read_csv):
    dataset = read_csv(["solver_id,Sample ID,ranking", "1,101,a>b", "1,102,b>a"])
    assert (list(dataset.X), dataset.X.index.tolist()) == (["solver_id"], ["101", "102"])


def test_id_column_defines_groups_only_if_values_repeat(read_csv):
    lines = ["id,x,ranking", "u,1,a>b", "v,2,a>b"]
    assert read_csv(lines).groups is None
    assert read_csv([*lines, "u,3,b>a"]).groups.tolist() == ["u", "v", "u"]


@pytest.mark.parametrize("name", ["respondent_id", "Respondent ID", "userId", "id_user"])
def test_repeated_id_like_column_defines_groups_unless_categorical(read_csv, name):
    text = make_csv(**{name: ROW_INDICES // 4, "arm_id": ROW_INDICES % 3})
    dataset = read_csv(text)
    assert (dataset.groups.name, dataset.groups.nunique()) == (name, 25)
    assert list(dataset.X) == ["x", "arm_id"]
    dataset = read_csv(text, categorical=name)
    assert (dataset.groups, list(dataset.X)) == (None, ["x", name, "arm_id"])


def test_coarsest_nested_id_defines_groups(read_csv, csv_path):
    text = make_csv(
        id=ROW_INDICES,
        session_id=ROW_INDICES // 2,
        user_id=ROW_INDICES // 10,
        item_id=ROW_INDICES % 9,
    )
    assert read_csv(text).groups.name == "user_id"
    # `read_table` returns no groups, so it must leave the column in X for `evaluate` to detect.
    X, Y = read_table(csv_path)
    with pytest.warns(UserWarning, match="'user_id' is an id that repeats"):
        results = evaluate(ForestRanker(5, random_state=0), X, Y, 3)
    assert "10 groups of 'user_id'" in results.attrs["split"]


def test_no_features_error_lists_id_column(read_csv):
    with pytest.raises(ValueError, match=r"no feature columns.*'sample_id' \(id\)"):
        read_csv(["ranking,sample_id", "a>b,0", "b>a,1"])
