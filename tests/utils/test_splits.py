"""Tests of the cross-validation splitter and the clustered standard error."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import sem

from labelrank.utils._splits import Splitter, get_test_rows
from labelrank.utils._statistics import estimate_mean_difference


@given(st.lists(st.integers(0, 12), min_size=2, max_size=60), st.integers(2, 7), st.booleans())
def test_splits_respect_groups_or_times(keys, fold_count, use_times):
    keys, rows = np.array(keys), np.arange(len(keys))
    splitter = Splitter(times=keys.astype(float)) if use_times else Splitter(groups=keys)
    splits = list(splitter.split(rows, fold_count, np.random.RandomState(0)))
    test_rows = get_test_rows(splits)
    assert 1 <= len(splits) <= fold_count
    assert len(set(test_rows)) == len(test_rows)
    assert use_times or len(test_rows) == len(rows)
    for train, test in splits:
        assert min(len(train), len(test)) > 0
        assert not set(train) & set(test)
        if np.ptp(keys) > 0:
            assert not set(keys[train]) & set(keys[test])
            assert not use_times or keys[train].max() < keys[test].min()


def test_standard_error_counts_each_cluster_as_one_observation():
    differences = np.random.default_rng(0).normal(size=30)
    expected = differences.mean(), sem(differences)
    assert estimate_mean_difference(differences) == pytest.approx(expected)
    actual = estimate_mean_difference(differences.repeat(4), np.full(120, 3.0), np.arange(120) // 4)
    assert actual == pytest.approx(expected)
