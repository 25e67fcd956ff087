"""Decides by validation whether and how to pseudo-label, and builds the training samples.

A pseudo-label is a generated ranking for a row without a complete observed one. Tau is Kendall's
tau between the true and the predicted ranking of a row.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple, cast

import numpy as np
from sklearn.utils import check_random_state

from labelrank.base import BaseRanker
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.preprocessing._training import TrainingSet
from labelrank.semi_supervised._pseudo_labels import PseudoLabeler
from labelrank.utils._splits import FOLD_COUNT, truncate_splits
from labelrank.utils._statistics import estimate_mean_difference
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import FloatArray, IntArray, RandomStateLike

# "auto" tries pseudo-labels only with at most this many ranked rows (those with at least two known
# labels), and at least this fraction of unlabeled rows.
_MAX_RANKED_ROWS, _MIN_UNLABELED_FRACTION = 5000, 1 / 3
_TARGET_TEST_ROWS = 500
# Pseudo-labels help more often when ranked rows are few, so the required z-score is capped at the
# number of rows divided by this.
_ROWS_PER_Z_UNIT = 15


class FoldFit(NamedTuple):
    """A model that trained without `test_samples` and without pseudo-labels derived from them."""

    model: BaseRanker
    test_samples: LabeledSamples


@dataclass(frozen=True)
class SampleSelection:
    samples: LabeledSamples  # the observed rankings and any pseudo-labels
    method: str | None = None  # the pseudo-labeling method that was used
    # The cross-validation fits of `method`. Empty without pseudo-labels.
    fold_fits: list[FoldFit] = field(default_factory=list)


@dataclass(frozen=True)
class PseudoLabelSelector:
    """The semi-supervised component of a ranker.

    Attributes
    ----------
    method : str or None
        "propagation", "self_training", "class_means", None, or "auto" to select among None and
        `auto_methods` by validation.
    semi_supervised : bool
        If False, only complete rankings are used.
    min_z_score : float
        The gain in tau, in standard errors, that "auto" requires of pseudo-labels.
    requires_fold_fits : bool
        Whether to cross-validate even a fixed method, because the caller calibrates on the folds.
    similarity : float
        The cosine threshold of "class_means".
    """

    method: str | None
    random_state: RandomStateLike
    n_jobs: int | None
    semi_supervised: bool = True
    auto_methods: tuple[str, ...] = ("propagation",)
    min_z_score: float = 2.0
    requires_fold_fits: bool = False
    similarity: float = 0.9

    def select_samples(self, ranker: Any, data: TrainingSet) -> SampleSelection:
        """Return the samples on which to fit `ranker`, which is not modified.

        Validation and self-training fit copies of it with `_fit_samples(data, samples)`.
        """
        if not self.semi_supervised:
            return SampleSelection(_take_complete_rankings(data))
        observed = LabeledSamples.from_training_set(data)
        unlabeled_rows = np.flatnonzero(~data.ranked & (data.weights > 0))
        methods = self._list_candidate_methods(len(observed), len(unlabeled_rows))
        if methods == [None]:
            return SampleSelection(observed)

        rng = check_random_state(self.random_state)
        labeler = PseudoLabeler(data, unlabeled_rows, rng, get_thread_count(self.n_jobs))
        positions = observed.positions
        # A row that ties all its labels has no tau, so it is excluded from validation.
        informative_rows = np.flatnonzero(np.nanmin(positions, 1) < np.nanmax(positions, 1))
        splits = []
        if len(informative_rows) >= FOLD_COUNT and (len(methods) > 1 or self.requires_fold_fits):
            all_splits = observed.splitter.split(informative_rows, FOLD_COUNT, rng)
            splits = truncate_splits(all_splits, _TARGET_TEST_ROWS)

        def fit_copy(samples: LabeledSamples) -> BaseRanker:
            model = copy.copy(ranker)
            model._fit_samples(data, samples)
            return cast(BaseRanker, model)

        def fit_row_scorer(samples: LabeledSamples) -> Callable[[IntArray], FloatArray]:
            return partial(fit_copy(samples)._score_training_rows, data)

        def add_pseudo_labels(method: str | None, samples: LabeledSamples) -> LabeledSamples:
            match method:
                case "propagation":
                    return labeler.propagate_labels(samples)
                case "self_training":
                    return labeler.run_self_training(samples, fit_row_scorer)
                case "class_means":
                    return labeler.assign_to_class_means(samples, self.similarity)
            return samples

        @cache
        def fit_folds(method: str | None) -> list[FoldFit]:
            return [
                FoldFit(fit_copy(add_pseudo_labels(method, observed[train])), observed[test])
                for train, test in splits
            ]

        if len(methods) > 1 and splits:
            best = self._find_best_index(list(map(fit_folds, methods)), data, len(informative_rows))
            method = methods[best]
        else:
            # The method is fixed, or there are too few rows to validate the candidates.
            method = next(filter(None, methods))
        samples = add_pseudo_labels(method, observed)
        fold_fits = [] if samples.is_observed.all() else fit_folds(method)
        return SampleSelection(samples, method, fold_fits)

    def _list_candidate_methods(self, ranked_count: int, unlabeled_count: int) -> list[str | None]:
        if self.method != "auto":
            return [self.method]
        unlabeled_fraction = unlabeled_count / (ranked_count + unlabeled_count)
        if ranked_count <= _MAX_RANKED_ROWS and unlabeled_fraction >= _MIN_UNLABELED_FRACTION:
            return [None, *self.auto_methods]
        return [None]

    def _find_best_index(
        self, candidates: list[list[FoldFit]], data: TrainingSet, row_count: int
    ) -> int:
        """Return the index of the candidate whose gain in tau has the highest lower bound.

        Candidate 0 uses no pseudo-labels. It is selected if no gain reaches the required z-score.
        """
        baseline_taus, *other_taus = (_compute_test_taus(fits, data) for fits in candidates)
        rows = np.hstack([fit.test_samples.rows for fit in candidates[0]])
        # A row with few known labels has a noisy tau, so it gets less weight.
        weights = data.weights[rows] * (np.isfinite(data.positions[rows]).sum(axis=1) - 1)
        clusters = data.splitter.get_clusters(rows)
        gains, standard_errors = np.transpose(
            [estimate_mean_difference(t - baseline_taus, weights, clusters) for t in other_taus]
        )
        lower_bounds = gains - min(self.min_z_score, row_count / _ROWS_PER_Z_UNIT) * standard_errors
        return 1 + int(np.argmax(lower_bounds)) if lower_bounds.max() >= 0 else 0


def _compute_test_taus(fold_fits: list[FoldFit], data: TrainingSet) -> FloatArray:
    return np.hstack(
        [
            test.compute_row_taus(model._score_training_rows(data, test.rows))
            for model, test in fold_fits
        ]
    )


def _take_complete_rankings(data: TrainingSet) -> LabeledSamples:
    is_complete = data.ranked & ~np.isnan(data.positions).any(axis=1)
    if not is_complete.any():
        raise ValueError(
            "semi_supervised=False learns from complete rankings only, and y has none. Set "
            "semi_supervised=True to learn from partial rankings."
        )
    return LabeledSamples.from_training_set(data, is_complete)
