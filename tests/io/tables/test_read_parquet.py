"""Reading Parquet files and partitioned directories."""

import datetime

import pandas as pd
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from pyarrow import parquet

from labelrank.io import read_dataset, read_table

RANKINGS = ["a>b", "b>a", "a>b", "b>a"]


@pytest.fixture
def parquet_path(tmp_path):
    return tmp_path / "table.parquet"


@pytest.fixture
def read_parquet(parquet_path):
    """Return a function that writes a table as Parquet, and calls `read_dataset`."""

    def write_and_read(table, **options):
        parquet.write_table(pa.table(table), parquet_path)
        return read_dataset(parquet_path, **options)

    return write_and_read


def test_nested_lists_are_ties(read_parquet):
    rankings = [[["a"], ["b", "c"]], [["b", "c"], ["a"]], [["c"], ["a"], ["b"]]]
    dataset = read_parquet({"x": [1, 2, 3], "ranking": rankings})
    assert_array_equal(dataset.Y, [[1, 2, 2], [2, 1, 1], [2, 3, 1]])


def test_list_items_are_not_split_at_separators(read_parquet):
    dataset = read_parquet({"x": [1, 2], "ranking": [["k=1", "n>5"], ["n>5", "k=1"]]})
    assert dataset.Y.to_dict("list") == {"k=1": [1, 2], "n>5": [2, 1]}


def test_list_feature_raises_unless_dropped(read_parquet):
    table = {"x": [1, 2], "tags": [["u"], ["v", "w"]], "ranking": RANKINGS[:2]}
    with pytest.raises(ValueError, match=r"column 'tags'.*multiple values.*--drop"):
        read_parquet(table)
    assert list(read_parquet(table, drop="tags").X) == ["x"]


def test_dates_outside_nanosecond_range_are_read(read_parquet):
    years = [2026, 2150, 9999, 1650]
    dates = [datetime.date(year, 5, 20) for year in years]
    dataset = read_parquet({"end": dates, "ranking": RANKINGS})
    assert dataset.X["end"].dt.year.tolist() == years


def test_partition_keys_become_columns(parquet_path):
    features = {"x": [1, 2, 3, 4], "region": ["north"] * 2 + ["south"] * 2}
    parquet.write_to_dataset(pa.table(features | {"ranking": RANKINGS}), parquet_path, ["region"])
    (parquet_path / "_SUCCESS").touch()
    X, _ = read_table(parquet_path)
    assert X.to_dict("list") == features


def test_named_range_index_is_id_and_null_list_is_unlabeled(parquet_path):
    index = pd.RangeIndex(5, 7, name="run")
    pd.DataFrame({"x": [1, 2], "ranking": [["b", "a"], None]}, index).to_parquet(parquet_path)
    X, Y = read_table(parquet_path)
    assert (X.index.name, X.index.tolist(), list(X)) == ("run", ["5", "6"], ["x"])
    assert_array_equal(Y, [[2, 1], [nan, nan]])


def test_stale_index_metadata_is_ignored(read_parquet):
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "ranking": RANKINGS})
    column_indexed = pa.Table.from_pandas(frame.set_axis(pd.Index(list("pqrs"), name="sample")))
    range_indexed = pa.Table.from_pandas(frame.set_axis(pd.RangeIndex(10, 14, name="sample")))
    for table, expected in (
        (column_indexed.drop_columns("sample"), [1, 2, 3, 4]),
        (range_indexed.take([2, 3]), [3, 4]),
    ):
        X = read_parquet(table).X
        assert (X["x"].tolist(), X.index.name) == (expected, None)


def test_csv_with_parquet_extension_raises(parquet_path):
    parquet_path.write_text("x,ranking\n1,a>b")
    with pytest.raises(ValueError, match="not in Parquet format"):
        read_table(parquet_path)
