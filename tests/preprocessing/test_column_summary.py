"""Tests of the native column statistics against a NumPy reference implementation.

Knots are a column's values at 129 evenly spaced quantiles, and levels are their average ranks,
scaled to [0, 1]. A column is multivalued if it has more than two distinct values.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata

from labelrank import _core

pytestmark = pytest.mark.native


def summarize_reference(column):
    """Return the count, minimum, maximum, clipped mean and standard deviation, knots and levels."""
    values = np.sort(column[~np.isnan(column)].astype(np.float64))
    tail_size = (len(values) + 10) // 20
    low, high = values[tail_size], values[-1 - tail_size]
    clip_margin = 4 * (high - low) or np.inf
    clipped = np.clip(values, low - clip_margin, high + clip_margin)
    indices = np.linspace(0, len(values) - 1, 129).round().astype(int)
    levels = (rankdata(values)[indices] - 1) / (len(values) - 1)
    return (
        len(values),
        values[0],
        values[-1],
        clipped.mean(),
        clipped.std(),
        values[indices],
        levels,
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("row_count", [12, 65, 128 * 30])
def test_summaries_match_reference(row_count, dtype):
    rng = np.random.default_rng(row_count)
    rows = np.arange(row_count)
    columns = [
        *rng.normal(size=(6, row_count)),
        rng.standard_cauchy(row_count),
        rows % 3,
        np.maximum(rows - row_count + 3, 0),  # the 5% and 95% quantiles are equal
        np.where(rows % 60 == 0, -rows, rows),  # a strided sample is unrepresentative
        np.where(rows % 4 == 0, np.nan, rows),
    ]
    features = np.column_stack(columns).astype(dtype)
    # The extra row is not among the selected rows, so it must not affect the statistics.
    padded = np.vstack([features, np.full(len(columns), 1e9, dtype)])
    summaries = list(_core.summarize_columns(padded, rows, True, 2))
    is_multivalued = summaries.pop(3)
    assert is_multivalued.all()
    for index, column in enumerate(features.T):
        for actual, expected in zip(summaries, summarize_reference(column), strict=True):
            assert_allclose(actual[index], expected, rtol=1e-10, atol=1e-12)


def test_degenerate_columns_have_no_knots():
    features = np.array([[np.nan, 7, 0, -1e308], [np.nan, 7, 1, 1e308], [np.nan, np.nan, 1, 1e308]])
    counts, minima, _, is_multivalued, means, stds, knots, _ = _core.summarize_columns(
        features, [0, 1, 2], True, 1
    )
    assert_array_equal(counts, [0, 2, 3, 3])
    assert_array_equal(minima, [0, 7, 0, -1e308])
    assert_allclose(means[2:], [2 / 3, 1e308 / 3])
    assert np.isfinite(stds).all()
    assert not is_multivalued.any()
    assert knots.shape == (0, 129)


def test_out_of_range_row_index_raises():
    with pytest.raises(ValueError, match="index is out of range"):
        _core.summarize_columns(np.zeros((2, 1)), [2], False, 1)
