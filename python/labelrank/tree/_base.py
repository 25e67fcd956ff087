"""The base class of decision trees and forests: growth, shrinkage selection and prediction.

A bag is the set of rows on which one tree trains. A row outside it is out of bag for that tree.
"""

from dataclasses import replace
from numbers import Integral, Real
from typing import ClassVar, Literal

import numpy as np

from labelrank.base import BaseRanker
from labelrank.calibration._margins import calibrate_margins, convert_margins_to_pairwise
from labelrank.preprocessing._label_pairs import LabelPairEncoder
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.tree._trees import Bags, Trees, TreeSettings
from labelrank.utils._constraints import AUTO, Constraint, Interval, StrOptions
from labelrank.utils._devices import ExecutionContext
from labelrank.utils._search import select_best
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import FloatArray

_MAX_VALIDATION_ROWS = 3000


class BaseTreeRanker(BaseRanker):
    """Grows unpruned trees, and regularizes them by shrinking each node toward its parent.

    A node predicts margins: the mean outcome of each label pair, from -1 (loss) to 1 (win).
    """

    max_depth: int | None
    min_samples_leaf: int
    shrinkage: float | Literal["auto"]
    trees_: Trees

    _parameter_constraints: ClassVar[dict[str, Constraint]] = {
        "max_depth": StrOptions(None) | Interval(Integral, 1, 10**9),
        "min_samples_leaf": Interval(Integral, 1, 10**9),
        "shrinkage": AUTO | Interval(Real, 0, 1e9),
    }
    # shrinkage="auto" tries _SHRINKAGE_GRID in order, and stops after _N_ITER_NO_CHANGE consecutive
    # values that score below the best one.
    _SHRINKAGE_GRID: ClassVar[tuple[float, ...]]
    _N_ITER_NO_CHANGE: ClassVar[int]

    @property
    def feature_importances_(self) -> FloatArray:
        """Each column's fraction of the total change that splits make to the predictions."""
        self._check_fitted()
        source_columns = np.array(
            [feature.column_index for feature in self._schema.list_features()]
        )
        split_columns = source_columns[self.trees_.nodes["feature"]]
        gains = np.bincount(split_columns, self.trees_.compute_split_gains(), self.n_features_in_)
        return np.asarray(gains / (gains.sum() or 1))

    def _grow_trees(
        self,
        settings: TreeSettings,
        features: FloatArray,
        samples: LabeledSamples,
        bags: Bags,
        rng: np.random.RandomState,
    ) -> Trees:
        """Grow one tree per bag, within the estimator's size limits."""
        settings = replace(
            settings,
            max_depth=self.max_depth or settings.max_depth,
            min_leaf_rows=self.min_samples_leaf,
            seed=rng.randint(2**31 - 1),
        )
        label_pairs = LabelPairEncoder.from_rankings(samples.positions, rng)
        arrays = features, samples.positions, samples.weights
        return Trees.grow(*arrays, label_pairs, settings, bags, get_thread_count(self.n_jobs))

    def _select_shrinkage_and_calibrate(
        self,
        trees: Trees,
        bags: Bags,
        features: FloatArray,
        samples: LabeledSamples,
        rng: np.random.RandomState,
    ) -> None:
        """Set `shrinkage_` and the probability calibrator `link_` from out-of-bag predictions.

        Only observed rankings are used for validation, not pseudo-labels.
        """
        is_out_of_bag = np.take(~bags.in_bag_mask.all(axis=0), bags.groups)
        candidates = np.flatnonzero(samples.is_observed & is_out_of_bag)
        rows = np.sort(rng.permutation(candidates)[:_MAX_VALIDATION_ROWS])
        validation, features = samples[rows], features[rows]
        bags = Bags(bags.groups[rows], bags.in_bag_mask)
        encoder, n_threads = trees.label_pairs, get_thread_count(self.n_jobs)
        true_margins, weights = encoder.encode_margins(validation.positions, validation.weights)
        margins_by_shrinkage, buffer = {}, np.empty_like(trees.margins)

        def score_shrinkage(shrinkage: float) -> float:
            shrunk_trees = trees.apply_shrinkage(shrinkage, buffer, n_threads)
            margins = shrunk_trees.predict_margins(features, n_threads, bags)
            margins_by_shrinkage[shrinkage] = margins
            # The squared error stabilizes the selection where tau is nearly flat.
            squared_error = (weights * np.square(margins - true_margins)).sum()
            tau = validation.compute_selection_tau(encoder.decode_scores(margins))
            return tau - 0.25 * float(squared_error / (weights.sum() + 1e-300))

        grid = self._SHRINKAGE_GRID if self.shrinkage == "auto" else (self.shrinkage,)
        self.shrinkage_, _ = select_best(grid, score_shrinkage, self._N_ITER_NO_CHANGE)
        self.link_ = calibrate_margins(margins_by_shrinkage[self.shrinkage_], validation, rng)

    def _shrink_in_place(self, trees: Trees) -> Trees:
        return trees.apply_shrinkage(self.shrinkage_, trees.margins, get_thread_count(self.n_jobs))

    def _predict_margins(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        return self.trees_.predict_margins(features, context.n_threads)

    def _predict_scores(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        return self._label_pairs.decode_scores_in_blocks(
            len(features), lambda block: self._predict_margins(features[block], context)
        )

    def _predict_pairwise(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        margins = self._predict_margins(features, context)
        return convert_margins_to_pairwise(margins, self.link_, len(self.labels_))
