"""Selects the metric and the number of neighbors by validation on a sample of rows."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from labelrank.neighbors._holdout import Holdout
from labelrank.neighbors._index import NeighborIndex
from labelrank.neighbors._metric_learning import MetricTransform, fit_metric_transforms
from labelrank.neighbors._neighborhoods import Neighborhoods
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.utils._search import select_best
from labelrank.utils._typing import FloatArray

NEIGHBOR_COUNT_GRID = (2, 3, 5, 8, 12, 20, 32, 50, 80, 128, 200)
# Limits on the number of validation queries, and on that number times the number of labels.
_MAX_QUERIES, _MAX_QUERY_LABELS = 1000, 100_000
_MIN_ROWS_FOR_METRIC_LEARNING = 20


def select_metric_and_k(
    scaled_features: FloatArray,
    samples: LabeledSamples,
    metric: str,
    neighbor_counts: Iterable[int],
    predict_scores: Callable[[Neighborhoods, int], FloatArray],
    rng: np.random.RandomState,
    n_threads: int,
) -> tuple[MetricTransform, int]:
    """Return the transform and the neighbor count with the best held-out Kendall tau.

    `predict_scores(neighborhoods, k)` predicts from the first `k` neighbors. The metric "auto"
    compares the Euclidean metric with learned ones.
    """
    neighbor_counts = sorted({min(k, len(samples)) for k in neighbor_counts})
    query_count = min(_MAX_QUERIES, _MAX_QUERY_LABELS // samples.positions.shape[1])
    holdout = Holdout.sample_queries(samples, query_count, rng)
    may_learn = metric in ("auto", "learned")
    transforms = [MetricTransform("euclidean" if may_learn else metric)]
    if may_learn and len(samples) >= _MIN_ROWS_FOR_METRIC_LEARNING:
        learned = fit_metric_transforms(scaled_features, holdout, rng, n_threads)
        transforms = learned if metric == "learned" else transforms + learned
    if len(transforms) * len(neighbor_counts) == 1 or len(samples) <= 2:
        return transforms[0], neighbor_counts[-1]

    validation, results = samples[holdout.queries], []

    def compute_tau(neighborhoods: Neighborhoods, k: int) -> float:
        return validation.compute_selection_tau(predict_scores(neighborhoods, k))

    for transform in transforms:
        index = NeighborIndex(transform.project(scaled_features), transform.p)
        neighborhoods = holdout.find_neighbors(index, neighbor_counts[-1] + 1, n_threads)
        score_k = partial(compute_tau, neighborhoods)
        results.append((transform, *select_best(neighbor_counts, score_k, n_iter_no_change=3)))
    transform, k, _ = max(results, key=lambda result: result[2])
    return transform, k
