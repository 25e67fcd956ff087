"""Train/test splits for all validation: shuffled, grouped or forward-chained in time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from labelrank.utils._typing import BoolArray, FloatArray, IntArray

FOLD_COUNT = 5
# Rows close in time are correlated, so standard errors use this many periods as clusters.
_PERIOD_COUNT = 20


class Split(NamedTuple):
    """The row indices of one split. `train` is sorted, and `test` is shuffled."""

    train: IntArray
    test: IntArray


@dataclass(frozen=True)
class Splitter:
    """Generates cross-validation splits that respect the groups and time order of a table.

    `groups` and `times` are each ignored if they have the same value in all rows being split.

    Attributes
    ----------
    groups : ndarray of shape (n_samples,) or None
        Group code of each row. A split does not divide a group between `train` and `test`,
        unless `times` would otherwise leave no training row.
    times : ndarray of shape (n_samples,) or None
        Time of each row. The test rows of a split are later than all of its training rows.
    description : str
        User-facing description of the split strategy and why it was selected.
    """

    groups: IntArray | None = None
    times: FloatArray | None = None
    description: str = "shuffled rows"

    def take(self, rows: IntArray) -> Self:
        """Return a splitter for `rows`, without `groups` or `times` if constant on them."""
        return replace(
            self,
            groups=_take_if_varying(self.groups, rows),
            times=_take_if_varying(self.times, rows),
        )

    def assign_folds(self, rows: IntArray, fold_count: int, rng: np.random.RandomState) -> IntArray:
        """Return a random fold index for each of `rows`, equal within a group. Ignores `times`."""
        groups = _take_if_varying(self.groups, rows)
        unique_ids, inverse = np.unique(rows if groups is None else groups, return_inverse=True)
        return (rng.permutation(len(unique_ids)) % fold_count)[inverse]

    def split(self, rows: IntArray, fold_count: int, rng: np.random.RandomState) -> Iterator[Split]:
        """Yield up to `fold_count` splits of the sorted indices `rows`, with disjoint test sets.

        Both sides of a split are non-empty, so a single row yields no split. With `times`, the
        split that tests the latest period comes first.
        """
        times = _take_if_varying(self.times, rows)
        if times is not None:
            for train, test in self._split_by_time(rows, times, fold_count, rng):
                yield Split(train, rng.permutation(test))
            return
        folds = self.assign_folds(rows, fold_count, rng)
        for fold in range(folds.max() + 1 if folds.any() else 0):
            yield Split(rows[folds != fold], rng.permutation(rows[folds == fold]))

    def get_clusters(self, rows: IntArray) -> IntArray | None:
        """Return a cluster id per row for clustered standard errors, or None if independent."""
        times = _take_if_varying(self.times, rows)
        if times is None:
            return _take_if_varying(self.groups, rows)
        return _assign_periods(times, _PERIOD_COUNT)

    def _split_by_time(
        self, rows: IntArray, times: FloatArray, fold_count: int, rng: np.random.RandomState
    ) -> Iterator[Split]:
        """Yield a split per period after the first. Each split trains on all earlier periods."""
        periods = _assign_periods(times, fold_count + 1)
        for period in range(periods.max(), 0, -1):
            split = Split(rows[periods < period], rows[periods == period])
            yield split if self.groups is None else self._separate_groups(split, self.groups, rng)

    def _separate_groups(self, split: Split, groups: IntArray, rng: np.random.RandomState) -> Split:
        """Drop the training rows whose group is tested, unless no training row would remain."""
        train, test = split
        if np.isin(groups[train], groups[test]).mean() > 0.5:
            # Most training rows are in a tested group, as in panel data. Testing only one fold of
            # the groups leaves the others for training.
            test = test[self.assign_folds(test, FOLD_COUNT, rng) == 0]
        disjoint_train = train[~np.isin(groups[train], groups[test])]
        return Split(disjoint_train, test) if len(disjoint_train) else split


def truncate_splits(splits: Iterable[Split], test_row_count: int) -> list[Split]:
    """Return the shortest prefix of `splits` with at least `test_row_count` test rows, or all."""
    prefix = []
    for split in splits:
        prefix.append(split)
        if (test_row_count := test_row_count - len(split.test)) <= 0:
            break
    return prefix


def get_test_rows(splits: Iterable[Split]) -> IntArray:
    return np.concatenate([split.test for split in splits])


def iter_complements(test_sizes: Sequence[int]) -> Iterator[tuple[slice, BoolArray]]:
    """Yield each split's slice of the concatenated test rows, and the mask of all other rows.

    A hyperparameter that is selected on the mask has an unbiased score on the slice. A single split
    is divided into two halves. If one slice covers all rows, its mask also selects all rows.
    """
    total = sum(test_sizes)
    sizes = test_sizes if len(test_sizes) > 1 or total < 2 else [total // 2, total - total // 2]
    for end, size in zip(accumulate(sizes), sizes, strict=True):
        complement = np.ones(total, bool)
        complement[end - size : end] = size == total
        yield slice(end - size, end), complement


def _assign_periods(times: FloatArray, period_count: int) -> IntArray:
    """Bin `times` into up to `period_count` periods of similar size, keeping ties together."""
    _, inverse, counts = np.unique(times, return_inverse=True, return_counts=True)
    periods = (np.cumsum(counts) - counts) * period_count // len(times)
    if not periods.any():  # nearly all rows have the latest time
        periods[-1] = 1
    return np.unique(periods, return_inverse=True)[1][inverse]


def _take_if_varying[Array: np.ndarray](values: Array | None, rows: IntArray) -> Array | None:
    """Return `values[rows]`, or None if it has fewer than two distinct values."""
    if values is None or len(rows) == 0:
        return None
    subset: Array = values[rows]
    return subset if (subset != subset[0]).any() else None
