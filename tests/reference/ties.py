"""Slow reference implementation of the search for the best groups of tied labels."""

from itertools import combinations, product

import numpy as np


def compute_tie_gain(upper_gains, lower_gains, group_ids):
    """Sum `upper_gains[i] + lower_gains[j]` over the positions i < j that are in one group."""
    pairs = combinations(range(len(group_ids)), 2)
    return sum(upper_gains[i] + lower_gains[j] for i, j in pairs if group_ids[i] == group_ids[j])


def find_max_tie_gain(upper_gains, lower_gains):
    """Return the maximum gain over all partitions of the positions into contiguous groups."""
    return max(
        compute_tie_gain(upper_gains, lower_gains, np.cumsum([0, *is_group_start]))
        for is_group_start in product([0, 1], repeat=len(upper_gains) - 1)
    )
