"""Detection of duplicate rows, which must not be split between a training set and its test set.

Duplicates are repeated records of one observation. They are distinguished from independent
observations that have equal features, which are common when all features are discrete.
"""

import numpy as np
import pandas as pd

from labelrank.utils._typing import BoolArray, FloatArray, IntArray

# A column or table with at most this many distinct values or rows is discrete.
_MAX_DISCRETE_VALUES = 10
# If each distinct feature row occurs at least this often on average, the rows may be the levels of
# a categorical variable, such as one feature row per store.
_MIN_ROWS_PER_LEVEL = 4
# The collision rate is the probability that two rows are equal. Equal rows are coincidental if
# their rate is at most this multiple of the rate that independent columns would have.
_MAX_COLLISION_RATIO = 1.5
_PREFIX_COLUMN_COUNT = 4
_MAX_SAMPLED_COLUMNS = 64
_MAX_SAMPLED_ROWS = 50_000
_CELLS_PER_BLOCK = 2**15


def find_duplicates(
    values: FloatArray,
    positions: FloatArray,
    rows: IntArray,
    is_category: BoolArray,
    *,
    has_groups: bool,
) -> IntArray | None:
    """Return an id for each of `rows` that is equal among duplicates, or None if there are none.

    Rows with equal features are duplicates, unless they are expected to recur in new data, as
    with discrete features or a very frequent row.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_columns)
        Converted feature values.
    positions : ndarray of shape (n_samples, n_labels)
        Label positions.
    rows : ndarray of shape (n_rows,)
        Indices of the rows to compare.
    is_category : ndarray of shape (n_columns,)
        Mask of the categorical columns.
    has_groups : bool
        Whether groups already identify the related rows. If so, duplicates must also have equal
        `positions`.
    """
    # The first columns distinguish most rows, so only rows that are equal there are hashed in full.
    prefix_hashes = _hash_rows(values[:, :_PREFIX_COLUMN_COUNT], rows)
    is_candidate = pd.Index(prefix_hashes).duplicated(keep=False)
    if not is_candidate.any():
        return None
    feature_hashes = np.arange(len(rows), dtype=np.uint64)
    feature_hashes[is_candidate] = _hash_rows(values, rows[is_candidate])
    ids, counts = _factorize_hashes(feature_hashes)
    if len(counts) == len(rows) or len(counts) <= _MAX_DISCRETE_VALUES:
        return None
    sample_hashes = feature_hashes ^ _hash_rows(positions, rows) * np.uint64(3)
    if _are_repeats_expected(values, rows, counts, sample_hashes, is_category):
        return _find_table_replicas(sample_hashes, len(counts))
    if has_groups:
        ids, counts = _factorize_hashes(sample_hashes)
    # A very frequent row, such as all zeros, will recur in new data, so it gets unique ids.
    is_frequent = counts[ids] > max(len(rows) / _MAX_DISCRETE_VALUES, 20)
    return np.where(is_frequent, len(counts) + np.arange(len(rows)), ids)


def _are_repeats_expected(
    values: FloatArray,
    rows: IntArray,
    counts: IntArray,
    sample_hashes: np.ndarray,
    is_category: BoolArray,
) -> bool:
    """Return whether discrete features, and not duplication, explain the rows with equal features.

    `counts` holds the frequency of each distinct feature row, and `sample_hashes` a hash of each
    row's features and ranking.
    """
    has_large_levels = len(rows) >= _MIN_ROWS_PER_LEVEL * len(counts)
    sampled_rows = rows[:: len(rows) // _MAX_SAMPLED_ROWS + 1]
    independent_rate = 1.0  # the collision rate of rows if the columns were independent
    for index in np.argsort(~is_category, kind="stable")[:_MAX_SAMPLED_COLUMNS]:
        levels, level_counts = np.unique_counts(values[sampled_rows, index])
        if is_category[index]:
            if has_large_levels and len(levels) == len(counts):
                return True  # this category determines all other columns
        elif len(levels) > _MAX_DISCRETE_VALUES and (
            not has_large_levels or (levels % 1 > 0).any()
        ):
            return False  # a continuous feature does not repeat by coincidence
        independent_rate *= _compute_collision_rate(level_counts)
    feature_rate = _compute_collision_rate(counts)
    # The probability that two rows with equal features also have equal rankings.
    agreement = _compute_collision_rate(np.unique_counts(sample_hashes).counts) / feature_rate
    return feature_rate <= _MAX_COLLISION_RATIO * independent_rate or agreement < 0.5


def _find_table_replicas(sample_hashes: np.ndarray, distinct_row_count: int) -> IntArray | None:
    """Return duplicate ids if a discrete table was concatenated with itself, and otherwise None.

    In such a table, the number of replicas divides the count of every (features, ranking) pair.
    """
    counts = np.unique_counts(sample_hashes).counts
    replica_count = np.gcd.reduce(counts)
    # If the features determine the ranking, a common divisor indicates a balanced design instead.
    if replica_count == 1 or len(counts) == distinct_row_count:
        return None
    return np.asarray(np.argsort(np.argsort(sample_hashes)) // replica_count)


def _compute_collision_rate(counts: IntArray) -> float:
    """Return the probability that two items drawn without replacement have the same value."""
    total = float(counts.sum())
    return float(counts @ (counts - 1.0)) / (total * (total - 1))


def _factorize_hashes(hashes: np.ndarray) -> tuple[IntArray, IntArray]:
    """Return each hash's index among the distinct hashes, and the count of each distinct hash."""
    indices = pd.factorize(hashes)[0]
    return indices, np.bincount(indices)


def _hash_rows(values: FloatArray, rows: IntArray) -> np.ndarray:
    """Return a 64-bit hash of each row of `values[rows]`. All NaNs hash equally."""
    column_count = values.shape[1]
    multipliers = np.random.default_rng(0).integers(2**64, size=column_count, dtype=np.uint64) | 1
    hashes, block_size = np.empty(len(rows), np.uint64), _CELLS_PER_BLOCK // column_count + 1
    for start in range(0, len(rows), block_size):
        # Adding 0.0 turns -0.0 into 0.0, whose bits differ.
        block = values[rows[start : start + block_size]].astype(np.float64) + 0.0
        bits = np.where(np.isnan(block), np.inf, block).view(np.uint64)
        mixed = (bits ^ (bits >> 32)) * multipliers
        hashes[start : start + block_size] = (mixed ^ (mixed >> 29)) @ multipliers
    return hashes
