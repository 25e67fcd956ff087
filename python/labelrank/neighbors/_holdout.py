"""Finds the neighbors of training samples as if those samples were not in the training set."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from labelrank.neighbors._index import NeighborIndex
from labelrank.neighbors._neighborhoods import Neighborhoods
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.utils._splits import Split, get_test_rows
from labelrank.utils._typing import IntArray

# A group is a set of samples that must be held out together. Leave-one-out finds extra neighbors
# and discards those in the query's group. For groups above this size that is too slow, so
# cross-validation splits are used instead.
_MAX_LEAVE_ONE_OUT_GROUP_SIZE = 16


def supports_leave_one_out(samples: LabeledSamples) -> bool:
    """Return whether one search among all samples can exclude each query's group."""
    return (
        samples.splitter.times is None and _get_groups(samples)[1] <= _MAX_LEAVE_ONE_OUT_GROUP_SIZE
    )


@dataclass(frozen=True)
class Holdout:
    """Held-out samples whose neighbors are searched. `queries` holds their indices in `samples`.

    With `splits`, a query searches the training set of the split that tests it. If `splits` is
    None, it searches all samples outside its group.
    """

    samples: LabeledSamples
    queries: IntArray
    splits: list[Split] | None = None

    @classmethod
    def sample_queries(
        cls, samples: LabeledSamples, query_count: int, rng: np.random.RandomState
    ) -> Self:
        if supports_leave_one_out(samples):
            return cls(samples, rng.permutation(len(samples))[:query_count])
        splits = samples.split(query_count, rng)
        return cls(samples, rng.permutation(get_test_rows(splits))[:query_count], splits)

    def find_neighbors(self, index: NeighborIndex, k: int, n_threads: int) -> Neighborhoods:
        """Return up to `k` neighbors per query. `index` holds the points of all samples."""
        points, queries = index.points, self.queries
        if self.splits is None:
            groups, max_group_size = _get_groups(self.samples)
            k = min(k, len(points) - max_group_size)
            distances, indices = index.query(points[queries], k + max_group_size, n_threads)
            is_kept = groups[indices] != groups[queries, None]
            is_kept &= is_kept.cumsum(axis=1) <= k
            shape = len(queries), k
            distances, indices = distances[is_kept].reshape(shape), indices[is_kept].reshape(shape)
            return Neighborhoods(self.samples, distances, indices)
        k = min(k, *(len(split.train) for split in self.splits))
        distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        for train, test in self.splits:
            if (is_tested := np.isin(queries, test)).any():
                neighbor_index = NeighborIndex(points[train], index.p)
                fold_queries = points[queries[is_tested]]
                distances[is_tested], neighbors = neighbor_index.query(fold_queries, k, n_threads)
                indices[is_tested] = train[neighbors]
        return Neighborhoods(self.samples, distances, indices)


def _get_groups(samples: LabeledSamples) -> tuple[IntArray, int]:
    """Return each sample's group index, and the size of the largest group."""
    groups = samples.splitter.groups
    if groups is None:
        return np.arange(len(samples)), 1
    return groups, int(np.bincount(groups).max())
