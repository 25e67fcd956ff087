"""Tests of column type inference in training, and of conversion by the schema at prediction."""

import datetime
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import labelrank as lr
from labelrank.preprocessing._categories import UNSEEN
from labelrank.preprocessing._schema import FeatureSchema
from labelrank.utils._warnings import suppress_warnings

Y = [[1, 2]] * 30 + [[2, 1]] * 30
ROW_INDICES = np.arange(60)


def to_unix_times(*dates):
    return [np.datetime64(date, "s").astype(float) for date in dates]


@pytest.fixture(params=["file", "frame"])
def read_column(request, tmp_path):
    """Return a function that infers a column's type and values, via a CSV file or a data frame."""

    def read_column(cells):
        X = pd.DataFrame({"x": cells})
        if request.param == "file":
            X.assign(ranking="a>b").to_csv(path := tmp_path / "table.csv", index=False)
            X = lr.io.read_table(path)[0]
        schema, values = FeatureSchema.from_table(X)
        return schema.get_type(0).describe(), values[:, 0]

    return read_column


MARCH_DATES = to_unix_times("2024-03-04", "2024-03-25")
FORMATTED_COLUMNS = [
    (["$19.47", "$1,250", "-$3", "($4.50)", "7"], "number in $", [19.47, 1250, -3, -4.5, 7]),
    (["19,47 €", "1.250,5 €", "€3"], "number in €", [19.47, 1250.5, 3]),
    (["1.5 t", "(2.25 t)", "3.5 t-", "-4.5 t"], "number in t", [1.5, -2.25, -3.5, -4.5]),
    (["USD 5", "6 USD"], "number in USD", [5, 6]),
    (["5 kg", "7.5KG", "0", None], "number in kg", [5, 7.5, 0, nan]),
    (["20 °C", "\N{MINUS SIGN}3 °C"], "number in °C", [20, -3]),
    (["1 year", "12 years"], "number in year", [1, 12]),
    (["10%", "2.5 %"], "number in %", [0.1, 0.025]),
    (["09:30", "9:30 PM", "12 am", "01:02:03"], "time", [34200, 77400, 0, 3723]),
    (
        ["2024-03", "04/2024", "May 2024", "Jun-24"],
        "date",
        to_unix_times(*(f"2024-0{month}" for month in "3456")),
    ),
    (["2024Q1", "Q3 2024"], "date", to_unix_times("2024-01", "2024-07")),
    (["2024-03-04", "25/03/2024"], "date, day first", MARCH_DATES),
    (["2024-03-04", "3/25/24"], "date, month first", MARCH_DATES),
    (["Monday, 4 March 2024", "Mar 25th, 2024"], "date", MARCH_DATES),
    (["2024-03-04T01:00:00+01:00", "25.03.2024 12:00 AM"], "date, day first", MARCH_DATES),
    (
        ["14/03/55", "20/07/68", "30/01/05"],
        "date, day first",
        to_unix_times("1955-03-14", "1968-07-20", "2005-01-30"),
    ),
    (
        ["9999-12-31", "1650-05-20", "31/12/2150"],
        "date, day first",
        to_unix_times("9999-12-31", "1650-05-20", "2150-12-31"),
    ),
]


@pytest.mark.parametrize(("cells", "expected_type", "expected"), FORMATTED_COLUMNS)
def test_formatted_text_is_parsed_as_numeric_column(read_column, cells, expected_type, expected):
    actual_type, values = read_column(cells)
    assert actual_type == expected_type
    assert_allclose(values, expected, rtol=1e-15)


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd"],
        ["18-24", "25-34", "65+"],
        ["1 year", "2 years", "5+ years"],
        ["4G", "5G", "LTE"],
        ["7440-09-7", "7732-18-5"],
        ["1:1", "3:2", "1:100"],
        [f"{i}{letter}" for i in range(20) for letter in "abc"],
    ],
)
def test_codes_with_digits_are_categorical(read_column, cells):
    assert read_column(cells * 2)[0] == f"category, {len(cells)} values"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"${i}.50" for i in range(40)] + ["€3"], r"'€3' is in €, but others are in \$"),
        ([f"{i} kg" for i in range(40)] + ["500 g"], "'500 g' is in g, but others are in kg"),
        ([f"{i} kg" for i in range(40)] + ["500"], "'500' lacks the kg"),
        ([f"{i}.5" for i in range(40)] + ["3k"], "'3k' is in k, but others have no unit"),
        ([f"13/01/{i % 100:02}" for i in range(20, 120, 2) if i != 70], "two-digit year"),
        ([f"{i}:30" for i in range(40)] + ["1:02:03"], "may be hours and minutes"),
    ],
)
def test_inconsistent_formats_raise(read_column, cells, message):
    with pytest.raises(ValueError, match=message):
        read_column(cells)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([datetime.timedelta(minutes=i) for i in range(60)], dtype=object),
        pd.Series([datetime.time(9, i) for i in range(60)]),
        pd.Series([pd.Period("2020-01", "M") + i for i in range(60)], dtype=object),
        pd.Series(pd.period_range("2020-01", periods=60, freq="M")),
    ],
    ids=["timedelta", "time", "period objects", "period"],
)
def test_temporal_objects_are_numeric_features(column):
    X = pd.DataFrame({"when": column, "constant": 1})
    assert lr.ForestRanker(random_state=0).fit(X, Y).score(X, Y) == 1


@pytest.mark.parametrize("dtype", [object, "datetime64[s]", "datetime64[us]", "date32[pyarrow]"])
def test_dates_outside_nanosecond_range_convert_to_unix_time(dtype):
    dates = [(2026, 3, 14), (2027, 8, 31), (9999, 12, 31), (1650, 5, 20)]
    X = pd.DataFrame({"end": pd.Series([datetime.date(*date) for date in dates], dtype=dtype)})
    model = lr.MMDTRanker(shrinkage=0, random_state=0).fit(X, [[1, 2], [1, 2], [2, 1], [1, 2]])
    expected = [1773446400, 1819670400, 253402214400, -10086163200]
    assert_array_equal(model._schema.convert(X)[:, 0], expected)
    assert "end <= 6013-" in model.rules()


@pytest.mark.parametrize(
    ("training_cells", "new_cells"),
    [
        (["1", "2", "3"], [1, 2, 3]),
        (["1", "2", "3"], [1.0, 2.0, 3.0]),
        (["01", "02", "03"], [1, 2, 3]),
        (pd.Categorical([1, 2, 3]), ["1", "2", "3"]),
        ([1, 2, 3], ["1", "2", "3"]),
        (["Lyon", "Oslo", "Köln"], ["LYON", " oslo", "köln."]),
    ],
)
def test_categories_match_spelling_variants(training_cells, new_cells):
    rows, y = ROW_INDICES % 3, np.array([[1, 2, 3], [3, 1, 2], [2, 3, 1]])[ROW_INDICES % 3]
    model = lr.ForestRanker(5, random_state=0).fit(
        pd.DataFrame({"x": training_cells}).iloc[rows], y
    )
    assert model.score(pd.DataFrame({"x": new_cells}).iloc[rows], y) == 1


@pytest.mark.parametrize(
    ("training_cells", "new_cell", "message"),
    [
        ([f"{i}%" for i in ROW_INDICES], "10", "'10' has no %.* Write '10%'"),
        ([f"{i}%" for i in ROW_INDICES], 10, "'10' has no %.* Write '10%'"),
        (ROW_INDICES, "10%", "'10%' is in %, but the training values have no unit"),
        ([f"${i}" for i in ROW_INDICES], "€5", r"is in €, but the training values are in \$"),
        ([f"{i} kg" for i in ROW_INDICES], "5 g", "is in g, but the training values are in kg"),
        (ROW_INDICES, pd.Timestamp("2024"), "is not a number"),
        (pd.date_range("2024", periods=60), 20240105, "is not a date"),
        (pd.date_range("2024", periods=60).strftime("%d/%m/%Y"), "03/25/2024", "the day first"),
        ([f"9:{i:02}" for i in ROW_INDICES], "930", "is not a time"),
    ],
)
def test_value_incompatible_with_schema_raises(training_cells, new_cell, message):
    model = lr.LinearRanker(random_state=0).fit(pd.DataFrame({"x": training_cells}), Y)
    with pytest.raises(ValueError, match=f"Column 'x' of X .*{message}"):
        model.predict(pd.DataFrame({"x": [new_cell]}))


@pytest.mark.parametrize(
    ("training_cells", "new_cell", "expected"),
    [
        ([f"{i}%" for i in ROW_INDICES], 0.1, 0.1),
        (ROW_INDICES / 60, "10%", 0.1),
        ([f"${i}" for i in ROW_INDICES], "5", 5),
        ([f"{i},5 kg" for i in ROW_INDICES], "1,250 kg", 1.25),
        ([f"13/01/{1940 + i}" for i in ROW_INDICES], "05/03/30", *to_unix_times("1930-03-05")),
    ],
)
def test_prediction_values_use_training_format(training_cells, new_cell, expected):
    model = lr.LinearRanker(random_state=0).fit(pd.DataFrame({"x": training_cells}), Y)
    assert model._schema.convert(pd.DataFrame({"x": [new_cell]})).item() == expected


@pytest.mark.parametrize(
    "model",
    [
        lr.AutoRanker(random_state=0),
        lr.PNNRanker(random_state=0),
        lr.LinearRanker(random_state=0),
        lr.ConformalRanker(lr.IBLRanker(), random_state=0),
    ],
)
def test_unusable_columns_are_reported_by_name(model):
    X = pd.DataFrame(
        {"note": [f"remark number {i}" for i in ROW_INDICES], "key": [f"k{i}" for i in ROW_INDICES]}
    )
    with pytest.raises(ValueError, match=r"No column is usable.*'note', 'key'.*ids or free text"):
        model.fit(X, Y)
    with pytest.warns(UserWarning, match="cannot learn from 'note', 'key'"):
        model.fit(X.assign(dose=ROW_INDICES), Y)
    assert lr.ConsensusRanker().fit(X, Y).predict(X).shape == (60, 2)


@pytest.mark.parametrize(
    "ranker_class", [lr.AutoRanker, lr.PNNRanker, lr.LinearRanker, lr.ForestRanker]
)
def test_empty_row_probabilities_approximate_consensus(ranker_class):
    X, y = lr.datasets.load_example("wine")
    X.iloc[0, 0] = nan
    actual = ranker_class(random_state=0).fit(X, y).predict_pairwise(X[:1] * nan)
    assert_allclose(actual, lr.ConsensusRanker().fit(X, y).predict_pairwise(X[:1]), atol=0.15)


def test_unseen_category_lowers_confidence_only_for_informative_column():
    X = pd.DataFrame({"city": ["Lyon"] * 30 + ["Zürich"] * 30, "tag": ["u", "v"] * 30})
    model = lr.LinearRanker(random_state=0).fit(X, Y)
    with pytest.warns(UserWarning, match=r"'city' .* in 1 row: 'Zurich' \(nearest: 'Zürich'\)"):
        probability = model.predict_pairwise(X[:1].assign(city="Zurich"))[0, 0, 1]
    assert probability == pytest.approx(0.5, abs=0.1)
    with pytest.warns(UserWarning, match="'tag' has an unseen category"):
        probability = model.predict_pairwise(X[:1].assign(tag="w"))[0, 0, 1]
    assert probability > 0.95


def test_suppressed_warning_does_not_build_unseen_message(monkeypatch):
    schema, _ = FeatureSchema.from_table(pd.DataFrame({"city": ["Lyon", "Oslo"]}))
    describe_unseen = Mock()
    monkeypatch.setattr("labelrank.preprocessing._schema.describe_unseen", describe_unseen)
    with suppress_warnings():
        values = schema.convert(pd.DataFrame({"city": ["Oslo", "Bern", None]}))
    assert_array_equal(values[:, 0], [1, UNSEEN, nan])
    describe_unseen.assert_not_called()


def test_training_codes_equal_prediction_codes():
    # Above 32 distinct values, those that occur once are not categories. "LYON" occurs once, but
    # it is a spelling variant of the category "Lyon".
    cities = ["Lyon", *(f"city {i}" for i in range(40))]
    X = pd.DataFrame({"city": [*cities, *cities, "LYON", "village", None]})
    schema, values = FeatureSchema.from_table(X)
    assert_array_equal(values[-3:, 0], [sorted(cities).index("Lyon"), UNSEEN, nan])
    assert_array_equal(values, schema.convert(X))
