"""Instance-based label ranking (IBL)."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import ClassVar, Literal

import numpy as np
from sklearn.utils import check_random_state

from labelrank.base import BaseRanker
from labelrank.calibration._out_of_fold import OutOfFoldPredictions
from labelrank.neighbors._holdout import Holdout, supports_leave_one_out
from labelrank.neighbors._index import NeighborIndex
from labelrank.neighbors._neighborhoods import Neighborhoods
from labelrank.neighbors._selection import NEIGHBOR_COUNT_GRID, select_metric_and_k
from labelrank.preprocessing._encoding import fit_encoding
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.preprocessing._training import TrainingSet
from labelrank.semi_supervised._selection import PseudoLabelSelector
from labelrank.semi_supervised._transduction import Transducer
from labelrank.utils._constraints import AUTO, BOOLEAN, Constraint, Interval, StrOptions
from labelrank.utils._devices import ExecutionContext
from labelrank.utils._splits import Split, get_test_rows
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import FloatArray, RandomStateLike, TableLike

# Prediction splits the queries into large chunks, reorders each chunk for cache locality, and
# searches it in smaller blocks. The sizes are in array elements.
_CELLS_PER_CHUNK, _CELLS_PER_BLOCK = 4_000_000, 2_000_000

# Computes a prediction for each query from its first k neighbors.
type Aggregator = Callable[[Neighborhoods, int], FloatArray]


class IBLRanker(BaseRanker):
    """Instance-based label ranker, which aggregates the rankings of the nearest neighbors.

    Parameters
    ----------
    n_neighbors : int or "auto", default="auto"
        Number of neighbors, among the rows that rank at least two labels. "auto" selects it by
        validation on the training rows.
    model : {"mallows", "plackett_luce"}, default="mallows"
        The probability model that is fitted to the neighbors' rankings. The prediction is the
        Mallows model's center ranking, or the order of the Plackett-Luce worths.
    metric : {"auto", "euclidean", "manhattan", "cosine", "learned"}, default="auto"
        Distance between rows. "euclidean" and "manhattan" use standardized features, and "cosine"
        uses features scaled to [-1, 1], as in Wang and King's paper. "learned" weights the features
        by how well they predict the rankings. "auto" selects between "learned" and "euclidean" by
        validation, and means "euclidean" if `n_neighbors` is an integer.
    weights : {"dudani", "uniform"}, default="dudani"
        Weighting of the neighbors. Dudani weights decrease linearly with distance.
    semi_supervised : bool, default=True
        Whether to learn from partial rankings and unlabeled rows too. If False, only complete
        rankings are used.
    pseudo_labels : {"auto", "propagation", "self_training"} or None, default="auto"
        How unlabeled rows get rankings: by label propagation over a nearest-neighbor graph, from
        the model's own predictions, or not at all (None). "auto" considers propagation if there
        are at most 5,000 rankings and at least a third of the rows are unlabeled, and uses it if
        validation shows a significant gain.
    allow_ties : bool, default=False
        Whether predictions may tie labels. The tie rule is fitted on held-out rows.
    n_jobs : int, default=None
        Number of threads. None and -1 use all available cores. The fitted model does not depend
        on it.
    random_state : int or RandomState, default=None
        Seeds the validation, and the choice among equidistant neighbors.

    Attributes
    ----------
    n_neighbors_ : int
        The number of neighbors that is used.
    pseudo_labels_ : str or None
        The pseudo-labeling method that was used.
    transduction_ : ndarray or DataFrame of shape (n_samples, n_labels)
        A complete ranking for each training row. It keeps the row's known pairs, ties included,
        and otherwise follows the prediction.
    encoding_ : object
        The centers, scales and missing-value indicators that encode the features.
    space_ : object
        The transform of the encoded features that defines the distance.
    index_ : object
        The transformed training points, and their search index.
    examples_ : object
        The rankings and weights of those points.
    labels_ : ndarray of shape (n_labels,)
        Label names, or column indices if `y` was an array.
    n_features_in_ : int
        Number of columns of `X` seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Column names of `X`. Defined only if `X` was a DataFrame.

    References
    ----------
    Wang and King, "Label Ranking with Semi-Supervised Learning".

    Examples
    --------
    >>> from labelrank import IBLRanker, datasets
    >>> X, y = datasets.load_example("iris")
    >>> IBLRanker(n_neighbors=5, random_state=0).fit(X, y).predict_orderings(X[:1])
    [['setosa', 'versicolor', 'virginica']]
    """

    _transduction: TableLike
    _pending_transducer: Transducer | None  # the inputs of `transduction_` until it is computed

    _parameter_constraints: ClassVar[dict[str, Constraint]] = {
        "n_neighbors": AUTO | Interval(Integral, 1, 10**9),
        "model": StrOptions("mallows", "plackett_luce"),
        "metric": StrOptions("auto", "euclidean", "manhattan", "cosine", "learned"),
        "weights": StrOptions("dudani", "uniform"),
        "semi_supervised": BOOLEAN,
        "pseudo_labels": StrOptions("auto", "propagation", "self_training", None),
    }

    def __init__(
        self,
        n_neighbors: int | Literal["auto"] = "auto",
        *,
        model: str = "mallows",
        metric: str = "auto",
        weights: str = "dudani",
        semi_supervised: bool = True,
        pseudo_labels: str | None = "auto",
        allow_ties: bool = False,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.model = model
        self.metric = metric
        self.weights = weights
        self.semi_supervised = semi_supervised
        self.pseudo_labels = pseudo_labels
        self.allow_ties = allow_ties
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def transduction_(self) -> TableLike:
        """Complete rankings of the training rows, computed on first access because it is slow."""
        self._check_fitted()
        if (transducer := self._pending_transducer) is not None:
            self._transduction = transducer.complete_rankings(self)
            self._pending_transducer = None
        return self._transduction

    def _fit(self, data: TrainingSet) -> None:
        selector = PseudoLabelSelector(
            self.pseudo_labels, self.random_state, self.n_jobs, self.semi_supervised
        )
        selection = selector.select_samples(self, data)
        self._fit_samples(data, selection.samples)
        self.pseudo_labels_ = selection.method
        self._transduction = None
        self._pending_transducer = Transducer.from_training_set(self, data)

    def _fit_samples(self, data: TrainingSet, samples: LabeledSamples) -> None:
        """Select the metric and the neighbor count, and index `samples`."""
        rng, n_threads = check_random_state(self.random_state), get_thread_count(self.n_jobs)
        # The cosine metric uses features scaled to [-1, 1], and the others standardized ones.
        boundary = 1.0 if self.metric == "cosine" else None
        self.encoding_ = fit_encoding(
            data.features, samples.rows, rng, n_threads, boundary=boundary, binned=False
        )
        # Shuffle, so that the order of a sorted table does not decide among equidistant rows.
        self.examples_ = samples = samples[rng.permutation(len(samples))]
        scaled = self.encoding_.transform(samples.take_features(data), n_threads)

        # Pseudo-labels derive from nearby rankings, so they would inflate leave-one-out scores.
        mask = samples.is_observed
        observed = (scaled, samples) if mask.all() else (scaled[mask], samples[mask])
        is_auto = self.n_neighbors == "auto"
        metric = "euclidean" if self.metric == "auto" and not is_auto else self.metric
        counts = NEIGHBOR_COUNT_GRID if is_auto else [int(self.n_neighbors)]
        aggregate = self._make_score_aggregator(n_threads)
        self.space_, k = select_metric_and_k(*observed, metric, counts, aggregate, rng, n_threads)
        self.n_neighbors_ = k if is_auto else min(counts[0], len(samples))
        self.index_ = NeighborIndex(self.space_.project(scaled), self.space_.p)

    def _fit_out_of_fold(self, data: TrainingSet, splits: list[Split]) -> OutOfFoldPredictions:
        # Leave-one-out needs no refit, but would leak through pseudo-labels or a learned metric.
        is_leak_free = self.pseudo_labels is None and self.metric not in ("auto", "learned")
        samples = LabeledSamples.from_training_set(data)
        if not (is_leak_free and self.semi_supervised and supports_leave_one_out(samples)):
            return super()._fit_out_of_fold(data, splits)
        self._fit(data)
        k, n_threads = self.n_neighbors_, get_thread_count(self.n_jobs)
        shuffled_indices = np.argsort(self.examples_.rows)
        queries = shuffled_indices[np.searchsorted(samples.rows, get_test_rows(splits))]
        neighborhoods = Holdout(self.examples_, queries).find_neighbors(
            self.index_, k + 1, n_threads
        )
        return OutOfFoldPredictions(
            neighborhoods.predict_scores(k, self.weights, self.model, n_threads),
            neighborhoods.predict_margins(k, self.weights),
        )

    def _make_score_aggregator(self, n_threads: int) -> Aggregator:
        return partial(
            Neighborhoods.predict_scores,
            weighting=self.weights,
            model=self.model,
            n_threads=n_threads,
        )

    def _predict_scores(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        aggregate = self._make_score_aggregator(context.n_threads)
        return self._aggregate_neighbors(features, aggregate, (len(self.labels_),), context)

    def _predict_margins(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        aggregate = partial(Neighborhoods.predict_margins, weighting=self.weights)
        row_shape = (self._label_pairs.n_margins,)
        return self._aggregate_neighbors(features, aggregate, row_shape, context)

    def _predict_pairwise(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        # A margin is P(win) - P(loss). With few labels, there is one for each label pair.
        if self._label_pairs.has_pair_margins:
            margins = self._predict_margins(features, context)
            return self._label_pairs.to_pairwise_matrix((1 + margins) / 2)
        aggregate = partial(Neighborhoods.predict_pairwise, weighting=self.weights)
        return self._aggregate_neighbors(features, aggregate, 2 * (len(self.labels_),), context)

    def _aggregate_neighbors(
        self,
        features: FloatArray,
        aggregate: Aggregator,
        row_shape: tuple[int, ...],
        context: ExecutionContext,
    ) -> FloatArray:
        """Search and aggregate in blocks of rows, which bounds the memory for the neighbors."""
        n_threads, k = context.n_threads, self.n_neighbors_
        # Dudani weights need the distance of one more neighbor.
        search_count = min(k + 1, len(self.examples_))
        result = np.empty((len(features), *row_shape))
        block_size = _CELLS_PER_BLOCK // (k + features.shape[1] + math.prod(row_shape)) + 1
        chunk_size = max(block_size, _CELLS_PER_CHUNK // features.shape[1])
        for start in range(0, len(features), chunk_size):
            scaled = self.encoding_.transform(features[start : start + chunk_size], n_threads)
            points = self.space_.project(scaled)
            order = self.index_.argsort_by_locality(points)
            for rows in (order[i : i + block_size] for i in range(0, len(order), block_size)):
                distances, indices = self.index_.query(points[rows], search_count, n_threads)
                neighborhoods = Neighborhoods(self.examples_, distances, indices)
                result[start + rows] = aggregate(neighborhoods, k)
        return result
