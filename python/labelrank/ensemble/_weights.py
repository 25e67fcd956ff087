"""Fits the weights of an ensemble's members to their out-of-fold margins.

A margin is the expected outcome of a label pair, from -1 (loss) to 1 (win).
"""

import numpy as np
from scipy.optimize import nnls

from labelrank.calibration._out_of_fold import OutOfFoldPredictions
from labelrank.preprocessing._label_pairs import LabelPairEncoder
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.utils._splits import iter_complements
from labelrank.utils._statistics import estimate_mean_difference
from labelrank.utils._typing import FloatArray

# A member with less weight adds too little accuracy to justify its prediction time.
_MIN_WEIGHT = 0.1


def fit_ensemble_weights(
    member_margins: list[FloatArray],
    validation: LabeledSamples,
    encoder: LabelPairEncoder,
    fold_sizes: list[int],
) -> tuple[FloatArray, FloatArray]:
    """Return the convex weights that minimize the squared error of the weighted mean margins.

    Also returns the ensemble's out-of-fold margins, in which each fold of `validation` is averaged
    with weights that were fitted on the other folds.
    """
    targets, weights = encoder.encode_margins(validation.positions, validation.weights)
    folds = [fold_rows for fold_rows, _other_rows in iter_complements(fold_sizes)]
    grams = []  # per fold, the Gram matrix of the members' weighted errors
    for rows in folds:
        errors = [
            ((margins[rows] - targets[rows]) * np.sqrt(weights[rows])).ravel()
            for margins in member_margins
        ]
        grams.append(np.einsum("ik,jk->ij", errors, errors) / weights.sum())
    total_gram, ensemble_margins = np.sum(grams, axis=0), np.empty(targets.shape)
    for rows, gram in zip(folds, grams, strict=True):
        fold_weights = _fit_sparse_weights(total_gram - gram if len(folds) > 1 else total_gram)
        fold_margins = [margins[rows] for margins in member_margins]
        ensemble_margins[rows] = np.einsum("i,ijk->jk", fold_weights, fold_margins)
    return _fit_sparse_weights(total_gram), ensemble_margins


def _fit_sparse_weights(gram: FloatArray) -> FloatArray:
    weights = minimize_on_simplex(gram)
    weights[weights < _MIN_WEIGHT] = 0
    return np.asarray(weights / weights.sum())


def minimize_on_simplex(gram: FloatArray) -> FloatArray:
    """Return the non-negative `w` with sum 1 that minimizes `w @ gram @ w`."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    root = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0) + 1e-9)).T
    # A soft constraint on the sum changes only the scale of the solution, which is normalized.
    weights = nnls(np.vstack([root, np.ones(len(gram))]), np.r_[np.zeros(len(gram)), 1])[0]
    return np.asarray(weights / weights.sum())


def outperforms_baseline(
    margins: FloatArray,
    baseline: OutOfFoldPredictions,
    validation: LabeledSamples,
    encoder: LabelPairEncoder,
) -> bool:
    """Return whether `margins` outperform `baseline` by at least one standard error.

    The baseline predicts one ranking for all rows. If both orders of a pair are about equally
    frequent, holding out a fold biases that ranking against the fold, so any model can exceed its
    Kendall tau. Both tau and the squared error must therefore improve, and tau must exceed 0.
    """
    targets, is_known = encoder.encode_margins(validation.positions, np.ones(len(validation)))
    errors, baseline_errors = (
        (is_known * np.square(predicted - targets)).sum(axis=1)
        for predicted in (margins, baseline.margins)
    )
    taus = validation.compute_row_taus(encoder.decode_scores(margins))
    baseline_taus = validation.compute_row_taus(baseline.scores)
    # Rows of one cluster (a group, duplicates or a time period) are not independent observations.
    clusters = validation.table_splitter.get_clusters(validation.rows)
    estimates = (
        estimate_mean_difference(gains, validation.weights, clusters)
        for gains in (taus, taus - baseline_taus, baseline_errors - errors)
    )
    return all(mean_gain > standard_error for mean_gain, standard_error in estimates)
