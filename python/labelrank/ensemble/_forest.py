"""A forest of extremely randomized ranking trees.

A tree predicts margins: the mean outcome of each label pair, from -1 (loss) to 1 (win).
"""

import math
from collections.abc import Callable
from numbers import Integral
from typing import ClassVar, Literal

import numpy as np
from sklearn.utils import check_random_state

from labelrank import _core
from labelrank.calibration._out_of_fold import OutOfFoldPredictions
from labelrank.metrics import kendall_tau
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.preprocessing._training import TrainingSet
from labelrank.tree._base import BaseTreeRanker
from labelrank.tree._trees import Bags, Trees, TreeSettings
from labelrank.utils._constraints import Constraint, Interval
from labelrank.utils._splits import FOLD_COUNT, Split, get_test_rows
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import FloatArray, IntArray, RandomStateLike

# Rows are assigned to this many random groups. Rows with the same `groups` value in `fit` get the
# same group. A tree's bag, the rows that it trains on, is a subset of these groups.
_GROUP_COUNT = 250
_PAIRS_PER_SPLIT = 16  # the number of label pairs on which a node's candidate splits are scored
_MAX_TREES_TIMES_ROWS = 2_000_000_000  # bounds the total number of nodes

# Maps training row indices to their margins from the trees that did not train on them.
type OutOfBagPredictor = Callable[[IntArray | slice], FloatArray]


class ForestRanker(BaseTreeRanker):
    """Forest of extremely randomized ranking trees.

    Each tree trains on four fifths of the rows that have a ranking. Each node is split at the best
    of one random threshold per feature. With more than 3,000 rows, very small nodes stay leaves.

    Parameters
    ----------
    n_estimators : int, default=100
        Number of trees.
    max_depth : int, default=None
        Maximum depth of a tree. If None, the depth is not limited.
    min_samples_leaf : int, default=1
        Minimum number of training rows in a leaf.
    shrinkage : float or "auto", default="auto"
        Regularization that replaces pruning: each node's prediction is averaged with its parent's,
        which gets the weight of this many rows. "auto" selects it on held-out rows, and 0 disables
        it.
    allow_ties : bool, default=False
        Whether predictions may tie labels. The tie rule is fitted on held-out rows.
    n_jobs : int, default=None
        Number of threads. None and -1 use all available cores. The fitted model does not depend
        on it.
    random_state : int or RandomState, default=None
        Seeds each tree's rows and thresholds.

    Attributes
    ----------
    oob_decision_function_ : ndarray of shape (n_samples, n_labels)
        Out-of-bag scores: each training row's scores from the trees that did not train on it.
        NaN if all trees did, which can occur with fewer than five trees or very few rows or groups.
    oob_prediction_ : ndarray or DataFrame of shape (n_samples, n_labels)
        The positions that follow from the out-of-bag scores.
    oob_score_ : float
        Kendall tau of those positions, which estimates the tau on new rows. For rows in time
        order, it is instead the tau of additional trees that trained on earlier rows only.
    trees_ : object
        The fitted nodes and their predictions, as numpy arrays.
    shrinkage_ : float
        The shrinkage that was applied.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's fraction of the total change that splits make to the predictions.
    labels_ : ndarray of shape (n_labels,)
        Label names, or column indices if `y` was an array.
    n_features_in_ : int
        Number of columns of `X` seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Column names of `X`. Defined only if `X` was a DataFrame.

    Examples
    --------
    >>> from labelrank import ForestRanker, datasets
    >>> X, y = datasets.load_example("iris")
    >>> model = ForestRanker(random_state=0).fit(X, y)
    >>> bool(model.oob_score_ > 0.9)
    True
    """

    _parameter_constraints: ClassVar[dict[str, Constraint]] = {
        **BaseTreeRanker._parameter_constraints,
        "n_estimators": Interval(Integral, 1, 50_000),
    }
    _SHRINKAGE_GRID = (0, 1.5, 4, 12, 36)
    _N_ITER_NO_CHANGE = 1

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        shrinkage: float | Literal["auto"] = "auto",
        allow_ties: bool = False,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.shrinkage = shrinkage
        self.allow_ties = allow_ties
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, data: TrainingSet) -> None:
        rng = check_random_state(self.random_state)
        self._fit_trees(data, [] if data.splitter.times is None else data.split(rng), rng)

    def _fit_out_of_fold(self, data: TrainingSet, splits: list[Split]) -> OutOfFoldPredictions:
        # With fewer trees, some rows are in every bag.
        if self.n_estimators < FOLD_COUNT:
            return super()._fit_out_of_fold(data, splits)
        time_splits = [] if data.splitter.times is None else splits
        predict = self._fit_trees(data, time_splits, check_random_state(self.random_state))
        margins = predict(get_test_rows(splits))
        return OutOfFoldPredictions(self._label_pairs.decode_scores(margins), margins)

    def _fit_trees(
        self, data: TrainingSet, time_splits: list[Split], rng: np.random.RandomState
    ) -> OutOfBagPredictor:
        """Fit the forest, and return a predictor for held-out training rows.

        Out-of-bag predictions would use later rows to predict earlier ones. With `time_splits`,
        validation therefore uses additional trees that are grown on those splits.
        """
        samples = LabeledSamples.from_training_set(data)
        row_count = len(samples)
        if self.n_estimators * row_count > _MAX_TREES_TIMES_ROWS:
            raise ValueError(
                f"n_estimators={self.n_estimators:,} times {row_count:,} rows exceeds the limit of "
                f"{_MAX_TREES_TIMES_ROWS:,}. Lower n_estimators."
            )
        # On a large table, splitting the smallest nodes creates most nodes and gains no accuracy.
        min_rows = math.ceil(max(min(row_count / 1500, 6), row_count / 50_000))
        settings = TreeSettings(
            "gini", min_split_rows=min_rows, random_thresholds=True, max_pairs=_PAIRS_PER_SPLIT
        )
        features, bags = samples.take_features(data), self._sample_bags(samples, rng)
        trees = self._grow_trees(settings, features, samples, bags, rng)
        validation_trees, validation_bags = trees, bags
        if time_splits:
            sample_splits = [
                Split(*(np.searchsorted(samples.rows, rows) for rows in split))
                for split in time_splits
            ]
            trees_per_split = math.ceil(self.n_estimators / max(len(time_splits), 2))
            fold_bags, validation_bags = Bags.from_splits(sample_splits, row_count, trees_per_split)
            validation_trees = self._grow_trees(settings, features, samples, fold_bags, rng)
        self._select_shrinkage_and_calibrate(
            validation_trees, validation_bags, features, samples, rng
        )
        self.trees_ = self._shrink_in_place(trees)
        predict = self._make_oob_predictor(self.trees_, bags, data)
        self._set_oob_attributes(data, predict)
        if time_splits:
            validation_trees = self._shrink_in_place(validation_trees)
            predict = self._make_oob_predictor(validation_trees, validation_bags, data)
            test_rows = get_test_rows(time_splits)
            scores = self._label_pairs.decode_scores(predict(test_rows))
            self.oob_score_ = samples.select_rows(test_rows).compute_reported_tau(scores)
        return predict

    def _sample_bags(self, samples: LabeledSamples, rng: np.random.RandomState) -> Bags:
        """Return the bags. Each block of five trees gets the training sets of a five-fold split."""
        shape = math.ceil(self.n_estimators / FOLD_COUNT), 1, _GROUP_COUNT
        folds = rng.random_sample(shape).argsort() % FOLD_COUNT
        in_bag_mask = (folds != np.arange(FOLD_COUNT)[:, None]).reshape(-1, _GROUP_COUNT)
        in_bag_mask = in_bag_mask[: self.n_estimators]
        groups = samples.splitter.assign_folds(np.arange(len(samples)), _GROUP_COUNT, rng)
        # With very few rows a bag can be empty. That tree trains on all rows instead.
        in_bag_mask |= ~in_bag_mask[:, : groups.max() + 1].any(axis=1, keepdims=True)
        return Bags(groups.astype(np.uint8), in_bag_mask)

    def _make_oob_predictor(self, trees: Trees, bags: Bags, data: TrainingSet) -> OutOfBagPredictor:
        # Rows without a ranking form an additional group that is in no bag.
        groups = np.full(len(data.features), bags.in_bag_mask.shape[1], dtype=np.uint8)
        groups[data.ranked] = bags.groups
        in_bag_mask = np.pad(bags.in_bag_mask, [(0, 0), (0, 1)])
        n_threads = get_thread_count(self.n_jobs)
        return lambda rows: trees.predict_margins(
            data.features[rows], n_threads, Bags(groups[rows], in_bag_mask)
        )

    def _set_oob_attributes(self, data: TrainingSet, predict: OutOfBagPredictor) -> None:
        scores = self._label_pairs.decode_scores_in_blocks(len(data.features), predict)
        positions = _core.strict_positions(np.nan_to_num(scores), get_thread_count(self.n_jobs))
        is_in_every_bag = np.isnan(scores[:, :1])
        oob_positions = np.where(is_in_every_bag, np.nan, positions)
        self.oob_decision_function_ = scores
        self.oob_prediction_ = data.wrap_positions(oob_positions)
        self.oob_score_ = kendall_tau(data.positions, oob_positions, sample_weight=data.weights)
