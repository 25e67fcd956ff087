"""Exact nearest-neighbor search: a k-d tree in few dimensions, and brute force in many."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from labelrank.utils._threads import get_thread_pools, limit_blas_threads
from labelrank.utils._typing import FloatArray, IntArray

_MAX_TREE_DIMENSIONS = 16
_QUERIES_PER_TASK = 256
# More coordinates than this do not fit in the CPU cache, so the order of points matters.
_MAX_CACHED_CELLS = 100_000

# The distances and the point indices of each query's neighbors, both of shape (n_queries, k).
type SearchResult = tuple[FloatArray, IntArray]


@dataclass(frozen=True)
class NeighborIndex:
    """Searches `points` by the Minkowski distance of order `p`. It is built on the first query."""

    points: FloatArray
    p: int = 2

    def query(self, queries: FloatArray, k: int, n_threads: int) -> SearchResult:
        """Return each query's `k` nearest points, nearest first."""
        # The cached index is built here, before the worker threads start.
        if self.points.shape[1] <= _MAX_TREE_DIMENSIONS:
            search = partial(_search_tree, *self._tree_and_order, k, self.p)
            return _search_in_parallel(search, queries, n_threads)
        with limit_blas_threads(1):
            search = partial(_search_brute_force, self._brute_force_index, k)
            return _search_in_parallel(search, queries, n_threads)

    def argsort_by_locality(self, points: FloatArray) -> IntArray:
        """Return an order of `points` that keeps near ones together, if that saves cache misses."""
        if self.points.size > _MAX_CACHED_CELLS and self.points.shape[1] <= _MAX_TREE_DIMENSIONS:
            return np.asarray(_build_tree(points).indices)
        return np.arange(len(points))

    @cached_property
    def _tree_and_order(self) -> tuple[KDTree, IntArray]:
        """A tree of the reordered points, and each of those points' original index."""
        order = self.argsort_by_locality(self.points)
        return _build_tree(self.points[order]), order

    @cached_property
    def _brute_force_index(self) -> NearestNeighbors:
        return NearestNeighbors(algorithm="brute", p=self.p).fit(self.points)


def _build_tree(points: FloatArray) -> KDTree:
    return KDTree(points, leafsize=32, compact_nodes=False, balanced_tree=False)


def _search_tree(
    tree: KDTree, order: IntArray, k: int, p: int, queries: FloatArray
) -> SearchResult:
    distances, indices = tree.query(queries, k, p=p)
    return distances.reshape(-1, k), order[indices.reshape(-1, k)]


def _search_brute_force(index: NearestNeighbors, k: int, queries: FloatArray) -> SearchResult:
    # Once GNU OpenMP has started threads, a child process hangs in it after fork().
    with get_thread_pools("openmp").limit(limits=1):
        distances, indices = index.kneighbors(queries, k)
    return distances, indices


def _search_in_parallel(
    search: Callable[[FloatArray], SearchResult], queries: FloatArray, n_threads: int
) -> SearchResult:
    if len(queries) <= _QUERIES_PER_TASK:
        return search(queries)
    chunks = (queries[i : i + _QUERIES_PER_TASK] for i in range(0, len(queries), _QUERIES_PER_TASK))
    with ThreadPoolExecutor(n_threads) as pool:
        distances, indices = zip(*pool.map(search, chunks), strict=True)
    return np.vstack(distances), np.vstack(indices)
