"""Three methods that generate rankings (pseudo-labels) for rows with fewer than two known labels.

A ranked row has at least two known labels and a positive weight. A margin is the outcome of a label
pair, from -1 (loss) to 1 (win). "Wang and King" refers to their paper "Label Ranking with
Semi-Supervised Learning".
"""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csr_array, diags_array
from sklearn.preprocessing import normalize

from labelrank import _core
from labelrank.neighbors._index import NeighborIndex
from labelrank.neighbors._neighborhoods import Neighborhoods
from labelrank.neighbors._selection import select_metric_and_k
from labelrank.preprocessing._encoding import fit_encoding
from labelrank.preprocessing._label_pairs import LabelPairEncoder
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.preprocessing._training import TrainingSet
from labelrank.utils._typing import BoolArray, FloatArray, IntArray

MAX_PSEUDO_LABELED_ROWS = 10_000
_PSEUDO_LABEL_WEIGHT = 0.3  # relative to an observed ranking

_MAX_GRAPH_NEIGHBORS = 20
_PROPAGATION_DECAY = 0.92  # the factor by which a ranking's influence falls per graph edge
_MIN_PROPAGATION_STEPS, _MAX_PROPAGATION_STEPS = 20, 200

_SELF_TRAINING_ROUNDS = 3

# Limits of `assign_to_class_means`, in which a class is a distinct complete ranking.
_MAX_CLASSES, _MAX_CLASSES_PER_ROW, _CLASS_MEAN_ITERATIONS = 256, 4, 5


class PseudoLabeler:
    """Each public method returns `labeled` plus pseudo-labels for a sample of `unlabeled_rows`.

    `labeled` may be any subset of the ranked rows, such as a training fold.
    `assign_to_class_means` also generates pseudo-labels for its partial rankings.
    """

    def __init__(
        self,
        data: TrainingSet,
        unlabeled_rows: IntArray,
        rng: np.random.RandomState,
        n_threads: int,
    ) -> None:
        self._data, self._rng, self._n_threads = data, rng, n_threads
        self._unlabeled_rows = self._subsample(unlabeled_rows)
        # The training rows that become points of the graph and of the neighbor searches.
        self._point_rows = np.union1d(np.flatnonzero(data.ranked), self._unlabeled_rows)

    def propagate_labels(self, labeled: LabeledSamples) -> LabeledSamples:
        """Diffuse the pair outcomes of the labeled rows over the nearest-neighbor graph."""
        if len(self._unlabeled_rows) == 0:
            return labeled
        encoder = LabelPairEncoder.from_rankings(labeled.positions, self._rng)
        margins, margin_weights = encoder.encode_margins(labeled.positions, labeled.weights)
        # The numerators and denominators of the weighted means diffuse as columns of one matrix.
        sources = np.zeros((len(self._point_rows), 2 * margin_weights.shape[1]))
        sources[self._find_points(labeled.rows)] = np.hstack(
            [margin_weights * margins, margin_weights]
        )

        current, graph = sources, self._build_graph(labeled)
        for step in range(_MAX_PROPAGATION_STEPS):
            previous, current = current, sources + _PROPAGATION_DECAY * (graph @ current)
            # Stop once a step reaches no new point.
            if step >= _MIN_PROPAGATION_STEPS and np.array_equal(
                previous.any(axis=1), current.any(axis=1)
            ):
                break

        sums, total_weights = np.hsplit(current[self._find_points(self._unlabeled_rows)], 2)
        is_reached = total_weights.any(axis=1)
        means = np.divide(sums, total_weights, out=np.zeros_like(sums), where=total_weights > 0)
        scores = encoder.decode_scores(means[is_reached])
        return self._append_pseudo_labels(labeled, self._unlabeled_rows[is_reached], scores)

    def run_self_training(
        self,
        labeled: LabeledSamples,
        fit_scorer: Callable[[LabeledSamples], Callable[[IntArray], FloatArray]],
    ) -> LabeledSamples:
        """Label the rows in rounds with the model itself, starting nearest to the labeled rows.

        `fit_scorer` fits the model on samples, and returns a function from row indices to scores.
        """
        remaining_rows, points = self._unlabeled_rows, self._standardized_points
        for remaining_rounds in range(min(_SELF_TRAINING_ROUNDS, len(remaining_rows)), 0, -1):
            index = NeighborIndex(points[self._find_points(labeled.rows)])
            distances, _ = index.query(
                points[self._find_points(remaining_rows)], 1, self._n_threads
            )
            order = np.argsort(distances[:, 0], kind="stable")
            batch_size = len(remaining_rows) // remaining_rounds
            batch, remaining_rows = np.split(remaining_rows[order], [batch_size])
            labeled = self._append_pseudo_labels(labeled, batch, fit_scorer(labeled)(batch))
        return labeled

    def assign_to_class_means(self, labeled: LabeledSamples, similarity: float) -> LabeledSamples:
        """Run Algorithm 1 of Wang and King, in which a class is a distinct complete ranking.

        A partial or unlabeled row is assigned to the classes that agree with its known pairs and
        whose mean has a cosine above `similarity` with it. Its weight is divided among them.
        """
        is_complete = ~np.isnan(labeled.positions).any(axis=1)
        rankings = _core.dense_positions(-labeled.positions[is_complete], 1)
        classes, class_indices = np.unique(rankings, axis=0, return_inverse=True)
        class_indices, weights = class_indices.ravel(), labeled.weights[is_complete]
        rows = np.concatenate([self._subsample(labeled.rows[~is_complete]), self._unlabeled_rows])
        if len(classes) == 0 or len(rows) == 0:
            return labeled
        membership = csr_array((weights, (class_indices, np.arange(len(class_indices)))))
        largest = np.argsort(-membership.sum(axis=1), kind="stable")[:_MAX_CLASSES]
        classes = classes[largest]
        labeled_points = self._min_max_points[self._find_points(labeled.rows[is_complete])]
        class_sums = membership[largest] @ labeled_points

        points, row_weights = self._min_max_points[self._find_points(rows)], self._get_weights(rows)
        directions, positions = normalize(points), self._data.positions[rows]
        is_allowed = np.column_stack([_is_consistent(positions, ranking) for ranking in classes])
        assigned_weights = np.zeros(is_allowed.shape)
        for _ in range(_CLASS_MEAN_ITERATIONS):
            # A cosine depends only on direction, so a class's sum is equivalent to its mean.
            class_directions = normalize(class_sums + assigned_weights.T @ points)
            cosines = np.where(is_allowed, directions @ class_directions.T, -2)
            min_cosines = np.sort(cosines, axis=1)[:, -_MAX_CLASSES_PER_ROW:][:, :1]
            is_assigned = (cosines > similarity) & (cosines >= min_cosines)
            class_counts = np.maximum(is_assigned.sum(axis=1), 1)
            assigned_weights = is_assigned * (row_weights / class_counts)[:, None]
        row, column = np.nonzero(assigned_weights)
        return labeled.add_pseudo_labels(rows[row], classes[column], assigned_weights[row, column])

    def _append_pseudo_labels(
        self, labeled: LabeledSamples, rows: IntArray, scores: FloatArray
    ) -> LabeledSamples:
        positions = _core.strict_positions(scores, self._n_threads)
        return labeled.add_pseudo_labels(rows, positions, self._get_weights(rows))

    def _get_weights(self, rows: IntArray) -> FloatArray:
        """Return pseudo-label weights: row weights capped at the ranked maximum, then rescaled."""
        ranked_weights = self._data.weights[self._data.ranked]
        weights = np.minimum(self._data.weights[rows], ranked_weights.max())
        return np.asarray(_PSEUDO_LABEL_WEIGHT * weights / ranked_weights.mean())

    def _subsample(self, rows: IntArray) -> IntArray:
        return np.sort(self._rng.permutation(rows)[:MAX_PSEUDO_LABELED_ROWS])

    def _find_points(self, rows: IntArray) -> IntArray:
        """Convert training row indices to point indices."""
        return np.searchsorted(self._point_rows, rows)

    def _scale_features(self, boundary: float | None) -> FloatArray:
        features, rows = self._data.features, self._point_rows
        encoding = fit_encoding(
            features, rows, self._rng, self._n_threads, boundary=boundary, binned=False
        )
        return encoding.transform(features[rows], self._n_threads)

    @cached_property
    def _standardized_points(self) -> FloatArray:
        return self._scale_features(None)

    @cached_property
    def _min_max_points(self) -> FloatArray:
        """Features scaled to [-1, 1], as in Wang and King's paper."""
        return self._scale_features(1.0)

    def _build_graph(self, labeled: LabeledSamples) -> csr_array:
        """Return the row-normalized affinity matrix of the symmetrized nearest-neighbor graph.

        Distances use the metric that best predicts the labeled rankings.
        """
        predict_scores = partial(
            Neighborhoods.predict_scores,
            weighting="dudani",
            model="mallows",
            n_threads=self._n_threads,
        )
        labeled_points = self._standardized_points[self._find_points(labeled.rows)]
        transform, _ = select_metric_and_k(
            labeled_points, labeled, "auto", (3, 8, 20), predict_scores, self._rng, self._n_threads
        )
        points = transform.project(self._standardized_points)
        n_points, n_dimensions = points.shape
        # Few edges keep clusters separate, and many average out noise. The 1 is the point itself.
        k = min(1 + min(_MAX_GRAPH_NEIGHBORS, 4 + 3 * n_dimensions, math.isqrt(n_points)), n_points)
        distances, neighbors = NeighborIndex(points).query(points, k, self._n_threads)
        bandwidths = distances[:, -1:] + 1e-12
        affinities = np.exp(-2 * np.square(distances / bandwidths))
        indptr = np.arange(n_points + 1) * k
        graph = csr_array((affinities.ravel(), neighbors.ravel(), indptr), (n_points, n_points))
        graph = graph + graph.T
        return diags_array(1 / graph.sum(axis=1)) @ graph


def _is_consistent(positions: FloatArray, ranking: FloatArray) -> BoolArray:
    """Return whether each row of `positions` orders no pair opposite to the complete `ranking`."""
    # In the order of `ranking`, no label of a tie group may precede a label of an earlier group.
    groups = [positions[:, ranking == position] for position in np.unique(ranking)]
    running_max = np.fmax.accumulate([np.fmax.reduce(group, axis=1) for group in groups])
    group_min = np.array([np.fmin.reduce(group, axis=1) for group in groups])
    return np.asarray(~(group_min[1:] < running_max[:-1]).any(axis=0))
