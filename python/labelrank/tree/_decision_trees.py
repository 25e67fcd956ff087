"""MMDTRanker and IGDTRanker, the two semi-supervised decision trees of Wang and King.

A pseudo-label is a generated ranking for a row without a complete observed one.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from numbers import Integral, Real
from typing import ClassVar, Literal

import numpy as np
from sklearn.utils import check_random_state

from labelrank.aggregate import compute_reversal_probabilities
from labelrank.calibration._margins import calibrate_margins
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.preprocessing._training import TrainingSet
from labelrank.semi_supervised._selection import FoldFit, PseudoLabelSelector
from labelrank.semi_supervised._transduction import Transducer
from labelrank.tree._base import BaseTreeRanker
from labelrank.tree._export import ExportNode, format_rules, iter_export_nodes
from labelrank.tree._trees import Bags, TreeSettings
from labelrank.utils._constraints import BOOLEAN, Constraint, Interval, StrOptions, validate_params
from labelrank.utils._splits import Split
from labelrank.utils._typing import FloatArray, RandomStateLike

# Cross-validation of the shrinkage adds folds until they test this many observed rankings.
_TARGET_TEST_ROWS = 1500


class BaseDecisionTreeRanker(BaseTreeRanker):
    """A single tree that also learns from pseudo-labels. A subclass defines the split criterion."""

    semi_supervised: bool
    pseudo_labels: str | None

    _parameter_constraints: ClassVar[dict[str, Constraint]] = {
        **BaseTreeRanker._parameter_constraints,
        "semi_supervised": BOOLEAN,
        "pseudo_labels": StrOptions("auto", "propagation", "self_training", None),
    }
    _SHRINKAGE_GRID = (0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512)
    _N_ITER_NO_CHANGE = 2

    def rules(self, max_depth: int | None = 5) -> str:
        """Format the fitted tree as indented if-then rules.

        A subtree whose leaves all predict the same ranking is shown as one line.

        Parameters
        ----------
        max_depth : int or None, default=5
            Depth at which the text is truncated. If None, the entire tree is shown.

        Returns
        -------
        text : str
            One line per node. A leaf shows its ranking and the weight of its training rows.

        Examples
        --------
        >>> import pandas as pd
        >>> from labelrank import MMDTRanker
        >>> X = pd.DataFrame({"age": range(20, 60)})
        >>> y = pd.DataFrame([[1, 2]] * 20 + [[2, 1]] * 20, columns=["tea", "coffee"])
        >>> print(MMDTRanker(random_state=0).fit(X, y).rules())
        if age <= 39.5: tea > coffee  (weight 20)
        if age > 39.5: coffee > tea  (weight 20)
        """
        self._check_fitted()
        constraint = StrOptions(None) | Interval(Integral, 0, 10**9)
        validate_params({"max_depth": max_depth}, {"max_depth": constraint})
        return format_rules(self._iter_export_nodes(max_depth))

    def _iter_export_nodes(self, max_depth: int | None) -> Iterator[ExportNode]:
        features = self._schema.list_features()
        return iter_export_nodes(
            self.trees_, features, self._has_missing_values, self.labels_, max_depth
        )

    @abstractmethod
    def _make_tree_settings(self) -> TreeSettings: ...

    def _make_pseudo_label_selector(self) -> PseudoLabelSelector:
        # Propagated pseudo-labels nearly always improve a tree, so the z-score threshold is
        # negative: they are used unless validation shows a loss.
        return PseudoLabelSelector(
            self.pseudo_labels,
            self.random_state,
            self.n_jobs,
            semi_supervised=self.semi_supervised,
            min_z_score=-0.5,
            requires_fold_fits=True,
        )

    def _fit(self, data: TrainingSet) -> None:
        selection = self._make_pseudo_label_selector().select_samples(self, data)
        self._fit_samples(data, selection.samples)
        if selection.fold_fits:
            self._calibrate_on_folds(data, selection.fold_fits)
        self.pseudo_labels_ = selection.method
        self.transduction_ = Transducer.from_training_set(self, data).complete_rankings(self)

    def _fit_samples(self, data: TrainingSet, samples: LabeledSamples) -> None:
        """Grow the final tree and the cross-validation trees in one native call."""
        rng, features = check_random_state(self.random_state), samples.take_features(data)
        self._has_missing_values = np.isnan(features.max(axis=0))
        rows = np.arange(len(samples))
        splits = samples.split(math.ceil(_TARGET_TEST_ROWS / samples.is_observed.mean()), rng)
        fold_bags, test_bags = Bags.from_splits(splits or [Split(rows, rows[:0])], len(rows), 1)
        # A bag holds the training rows of one tree. Tree 0, the final tree, trains on all rows.
        bags = Bags(fold_bags.groups, np.insert(fold_bags.in_bag_mask, 0, True, axis=0))
        trees = self._grow_trees(self._make_tree_settings(), features, samples, bags, rng)
        fold_trees = trees.take(1, len(bags.in_bag_mask))
        self._select_shrinkage_and_calibrate(fold_trees, test_bags, features, samples, rng)
        self.trees_ = self._shrink_in_place(trees.take(0, 1))

    def _calibrate_on_folds(self, data: TrainingSet, fold_fits: list[FoldFit]) -> None:
        """Refit the probability calibrator `link_` on the test predictions of `fold_fits`.

        The calibrator of `_fit_samples` is biased, because its cross-validation trees train on
        pseudo-labels that were derived from their test rows.
        """
        context = self._get_context()
        margins = [
            model._predict_margins(test.take_features(data), context) for model, test in fold_fits
        ]
        test_rows = np.hstack([test.rows for _, test in fold_fits])
        validation = LabeledSamples.from_training_set(data).select_rows(test_rows)
        rng = check_random_state(self.random_state)
        self.link_ = calibrate_margins(np.vstack(margins), validation, rng)


class MMDTRanker(BaseDecisionTreeRanker):
    """Mallows model decision tree (MMDT).

    Each split maximizes the size-weighted Mallows parameter theta of its two children, which is
    larger the more closely their rankings agree.

    Parameters
    ----------
    max_depth : int, default=None
        Maximum depth of a tree. If None, nodes are split until their rankings do not conflict.
    min_samples_leaf : int, default=1
        Minimum number of training rows in a leaf.
    shrinkage : float or "auto", default="auto"
        Regularization that replaces pruning: each node's prediction is averaged with its parent's,
        which gets the weight of this many rows. "auto" selects it on held-out rows, and 0 disables
        it.
    semi_supervised : bool, default=True
        Whether to learn from partial rankings and unlabeled rows too. If False, only complete
        rankings are used.
    pseudo_labels : {"auto", "propagation", "self_training"} or None, default="auto"
        How unlabeled rows get rankings: by label propagation over a nearest-neighbor graph, from
        the model's own predictions, or not at all (None). "auto" considers propagation if there
        are at most 5,000 rankings and at least a third of the rows are unlabeled, and uses it
        unless validation shows a loss.
    allow_ties : bool, default=False
        Whether predictions may tie labels. The tie rule is fitted on held-out rows.
    n_jobs : int, default=None
        Number of threads. None and -1 use all available cores. The fitted model does not depend
        on it.
    random_state : int or RandomState, default=None
        Seeds the validation folds.

    Attributes
    ----------
    trees_ : object
        The fitted nodes and their predictions, as numpy arrays.
    shrinkage_ : float
        The shrinkage that was applied.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's fraction of the total change that splits make to the predictions.
    pseudo_labels_ : str or None
        The pseudo-labeling method that was used.
    transduction_ : ndarray or DataFrame of shape (n_samples, n_labels)
        A complete ranking for each training row. It keeps the row's known pairs, ties included,
        and otherwise follows the prediction.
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
    >>> from labelrank import MMDTRanker, datasets
    >>> X, y = datasets.load_example("iris")
    >>> MMDTRanker(random_state=0).fit(X, y).predict_orderings(X[:1])
    [['setosa', 'versicolor', 'virginica']]
    """

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        shrinkage: float | Literal["auto"] = "auto",
        semi_supervised: bool = True,
        pseudo_labels: str | None = "auto",
        allow_ties: bool = False,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.shrinkage = shrinkage
        self.semi_supervised = semi_supervised
        self.pseudo_labels = pseudo_labels
        self.allow_ties = allow_ties
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _make_tree_settings(self) -> TreeSettings:
        thetas = _build_theta_table(len(self.labels_))
        return TreeSettings("mallows", thetas=thetas, prior_weight=0.5)


class IGDTRanker(BaseDecisionTreeRanker):
    """Information gain decision tree (IGDT).

    Each split minimizes the size-weighted entropy of its two children.

    Parameters
    ----------
    criterion : {"pairs", "rankings"}, default="pairs"
        Whether to compute the entropy of each label pair's outcome or, as in the paper, of the
        rankings, each distinct one being a class. "rankings" counts only complete rankings.
    max_depth : int, default=None
        Maximum depth of a tree. If None, nodes are split until their rankings do not conflict.
    min_samples_leaf : int, default=1
        Minimum number of training rows in a leaf.
    shrinkage : float or "auto", default="auto"
        Regularization that replaces pruning: each node's prediction is averaged with its parent's,
        which gets the weight of this many rows. "auto" selects it on held-out rows, and 0 disables
        it.
    semi_supervised : bool, default=True
        Whether to learn from partial rankings and unlabeled rows too. If False, only complete
        rankings are used.
    pseudo_labels : {"auto", "propagation", "self_training", "class_means"} or None, default="auto"
        How unlabeled rows get rankings: by label propagation over a nearest-neighbor graph, from
        the model's own predictions, by the paper's Algorithm 1 ("class_means"), or not at all
        (None). "auto" means "class_means" if `criterion` is "rankings", and otherwise
        behaves as in `MMDTRanker`.
    similarity : float, default=0.9
        For "class_means": a row is assigned a ranking if its cosine similarity to the mean of
        the rows with that ranking exceeds this value.
    allow_ties : bool, default=False
        Whether predictions may tie labels. The tie rule is fitted on held-out rows.
    n_jobs : int, default=None
        Number of threads. None and -1 use all available cores. The fitted model does not depend
        on it.
    random_state : int or RandomState, default=None
        Seeds the validation folds.

    Attributes
    ----------
    trees_ : object
        The fitted nodes and their predictions, as numpy arrays.
    shrinkage_ : float
        The shrinkage that was applied.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's fraction of the total change that splits make to the predictions.
    pseudo_labels_ : str or None
        The pseudo-labeling method that was used.
    transduction_ : ndarray or DataFrame of shape (n_samples, n_labels)
        A complete ranking for each training row. It keeps the row's known pairs, ties included,
        and otherwise follows the prediction.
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
    >>> from labelrank import IGDTRanker, datasets
    >>> X, y = datasets.load_example("iris")
    >>> IGDTRanker(random_state=0).fit(X, y).predict_orderings(X[-1:])
    [['virginica', 'versicolor', 'setosa']]
    """

    _parameter_constraints: ClassVar[dict[str, Constraint]] = {
        **BaseDecisionTreeRanker._parameter_constraints,
        "criterion": StrOptions("pairs", "rankings"),
        "pseudo_labels": StrOptions("auto", "propagation", "self_training", "class_means", None),
        "similarity": Interval(Real, -1, 1),
    }

    def __init__(
        self,
        *,
        criterion: str = "pairs",
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        shrinkage: float | Literal["auto"] = "auto",
        semi_supervised: bool = True,
        pseudo_labels: str | None = "auto",
        similarity: float = 0.9,
        allow_ties: bool = False,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.shrinkage = shrinkage
        self.semi_supervised = semi_supervised
        self.pseudo_labels = pseudo_labels
        self.similarity = similarity
        self.allow_ties = allow_ties
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, data: TrainingSet) -> None:
        if self.criterion == "rankings" and np.isnan(data.positions[data.ranked]).any(axis=1).all():
            raise ValueError(
                "criterion='rankings' needs complete rankings, and y has none. Use "
                "criterion='pairs'."
            )
        super()._fit(data)

    def _make_tree_settings(self) -> TreeSettings:
        return TreeSettings(self.criterion)

    def _make_pseudo_label_selector(self) -> PseudoLabelSelector:
        selector = replace(super()._make_pseudo_label_selector(), similarity=self.similarity)
        if self.criterion == "rankings" and self.pseudo_labels == "auto":
            return replace(selector, method="class_means")
        return selector


@cache
def _build_theta_table(n_labels: int) -> FloatArray:
    """Return 257 values of the Mallows parameter theta, for the tree builder to look up.

    Entry `i` is the theta at which a fraction `(i / 256)**2 / 2` of all pairs is reversed on
    average. Entry 0, which would be infinite, equals entry 1.
    """
    thetas = np.geomspace(12, 1e-5, 300)
    # Entry d - 1 counts the label pairs that are d positions apart in a ranking.
    pair_counts = np.arange(n_labels - 1, 0, -1)
    fractions = compute_reversal_probabilities(thetas, n_labels) @ pair_counts / pair_counts.sum()
    table_fractions = np.linspace(0, 1, 257).clip(1 / 256) ** 2 / 2
    return np.asarray(np.interp(np.log(table_fractions), np.log(fractions), thetas))
