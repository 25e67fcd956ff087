"""LinearRanker: ridge regression of each label's position."""

from dataclasses import dataclass
from numbers import Real
from typing import ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from labelrank import _core
from labelrank.base import BaseRanker
from labelrank.calibration._out_of_fold import OutOfFoldPredictions
from labelrank.calibration._pairs import calibrate_scores
from labelrank.preprocessing._encoding import fit_encoding
from labelrank.preprocessing._training import TrainingSet
from labelrank.utils._constraints import AUTO, Constraint, Interval
from labelrank.utils._devices import ExecutionContext
from labelrank.utils._splits import Split, get_test_rows
from labelrank.utils._threads import get_thread_count, limit_blas_threads
from labelrank.utils._typing import Auto, FloatArray, IntArray, RandomStateLike

_ALPHA_GRID = 10 ** np.arange(-1, 5.1, 0.5)
_CELLS_PER_BLOCK = 2_000_000


class LinearRanker(BaseRanker):
    """Ridge regression of each label's position on the standardized features.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        Strength of the L2 penalty on the coefficients. "auto" selects it by cross-validation.
    allow_ties : bool, default=False
        Whether predictions may tie labels. The tie rule is fitted on held-out rows.
    n_jobs : int, default=None
        Number of threads. None and -1 use all available cores.
    random_state : int or RandomState, default=None
        Seeds the validation folds.

    Attributes
    ----------
    alpha_ : float
        The penalty that was used.
    weights_ : ndarray of shape (n_encoded_features, n_labels)
        Coefficients of the encoded features. A higher score is a better position.
    intercept_ : ndarray of shape (n_labels,)
        Intercept of each label's score.
    encoding_ : object
        The centers, scales and missing-value indicators that encode the features.
    labels_ : ndarray of shape (n_labels,)
        Label names, or column indices if `y` was an array.
    n_features_in_ : int
        Number of columns of `X` seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Column names of `X`. Defined only if `X` was a DataFrame.

    Examples
    --------
    >>> from labelrank import LinearRanker, datasets
    >>> X, y = datasets.load_example("iris")
    >>> LinearRanker(random_state=0).fit(X, y).weights_.shape
    (4, 3)
    """

    _parameter_constraints: ClassVar[dict[str, Constraint]] = {
        "alpha": AUTO | Interval(Real, 1e-9, 1e12)
    }

    def __init__(
        self,
        alpha: float | Auto = "auto",
        *,
        allow_ties: bool = False,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.alpha = alpha
        self.allow_ties = allow_ties
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, data: TrainingSet) -> None:
        self._fit_out_of_fold(data, data.split(check_random_state(self.random_state)))

    def _fit_out_of_fold(self, data: TrainingSet, splits: list[Split]) -> OutOfFoldPredictions:
        rng, n_threads = check_random_state(self.random_state), get_thread_count(self.n_jobs)
        rows = np.flatnonzero(data.ranked)
        self.encoding_ = fit_encoding(data.features, rows, rng, n_threads, binned=False)
        inputs = self.encoding_.transform(data.features, n_threads)
        weights = data.weights / data.weights[rows].mean()
        # expected_positions averages ties and rescales partial rankings to all labels. The result
        # is centered and negated, so that a higher target is a better label.
        targets = (len(self.labels_) + 1) / 2 - _core.expected_positions(data.positions, n_threads)
        alphas = _ALPHA_GRID if self.alpha == "auto" else [self.alpha]
        # A single row cannot be split, so it is validated on itself.
        splits = splits or [Split(rows, rows)]

        def fit_path(rows: IntArray) -> _RidgePath:
            return _RidgePath.fit(inputs[rows], targets[rows], weights[rows])

        with limit_blas_threads(n_threads):
            errors, folds = np.zeros((len(splits), len(alphas))), []
            for fold_errors, (train, test) in zip(errors, splits, strict=True):
                path = fit_path(train)
                test_inputs = inputs[test] - path.input_means
                test_targets, _ = _center_targets(targets[test], weights[test], path.target_means)
                folds.append((path, test_inputs))
                for i, alpha in enumerate(alphas):
                    residuals = test_inputs @ path.solve(alpha) - test_targets
                    fold_errors[i] = weights[test] @ np.square(residuals).sum(axis=1)
            self.alpha_ = float(alphas[errors.sum(axis=0).argmin()])
            final_path = fit_path(rows)
            self.weights_ = final_path.solve(self.alpha_)
            self.intercept_ = final_path.target_means - final_path.input_means @ self.weights_
            # Each fold's scores use the penalty that is best on the other folds.
            best_indices = (errors.sum(axis=0) - errors * (len(splits) > 1)).argmin(axis=1)
            scores = np.vstack(
                [
                    path.target_means + test_inputs @ path.solve(alphas[index])
                    for (path, test_inputs), index in zip(folds, best_indices, strict=True)
                ]
            )

        test_rows = get_test_rows(splits)
        # Holding out a fold shifts the mean targets. Calibration corrects for these offsets.
        fold_offsets = [final_path.target_means - path.target_means for path, _ in folds]
        offsets = np.repeat(fold_offsets, [len(split.test) for split in splits], axis=0)
        self.link_ = calibrate_scores(
            scores, data.positions[test_rows], weights[test_rows], rng, offsets=offsets
        )
        return OutOfFoldPredictions.from_scores(scores, self.link_, n_threads)

    def _predict_scores(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        scores = np.empty((len(features), len(self.labels_)))
        block_size = _CELLS_PER_BLOCK // features.shape[1] + 1
        for start in range(0, len(features), block_size):
            block = slice(start, start + block_size)
            inputs = self.encoding_.transform(features[block], context.n_threads)
            # Unlike BLAS, einsum rounds a row's result in the same way for any batch size.
            np.einsum("ij,jk->ik", inputs, self.weights_, out=scores[block])
        scores += self.intercept_
        return scores


@dataclass(frozen=True)
class _RidgePath:
    """An eigendecomposition from which the ridge coefficients follow cheaply for any penalty."""

    input_means: FloatArray
    target_means: FloatArray
    eigenvalues: FloatArray
    basis: FloatArray
    projected_targets: FloatArray

    @classmethod
    def fit(cls, inputs: FloatArray, targets: FloatArray, weights: FloatArray) -> Self:
        """Decompose the smaller of the covariance and the Gram matrix. Overwrites `inputs`."""
        targets, target_means = _center_targets(targets, weights)
        input_means, sqrt_weights = weights @ inputs / weights.sum(), np.sqrt(weights)[:, None]
        inputs -= input_means
        inputs *= sqrt_weights
        targets *= sqrt_weights
        if len(inputs) >= inputs.shape[1]:
            eigenvalues, basis = np.linalg.eigh(inputs.T @ inputs)
            projected_targets = basis.T @ (inputs.T @ targets)
        else:
            eigenvalues, eigenvectors = np.linalg.eigh(inputs @ inputs.T)
            basis, projected_targets = inputs.T @ eigenvectors, eigenvectors.T @ targets
        return cls(input_means, target_means, np.maximum(eigenvalues, 0), basis, projected_targets)

    def solve(self, alpha: float) -> FloatArray:
        """Return the coefficients, of shape (n_features, n_labels), for the penalty `alpha`."""
        return np.asarray(
            self.basis @ (self.projected_targets / (self.eigenvalues + alpha)[:, None])
        )


def _center_targets(
    targets: FloatArray, weights: FloatArray, means: FloatArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return `targets` minus `means`, and the means, which default to those of these rows.

    An unknown target becomes 0, and each label's known targets are scaled up to compensate.
    """
    known_weights = np.einsum("i,ij->j", weights, ~np.isnan(targets))
    if means is None:
        sums = np.einsum("i,ij->j", weights, np.nan_to_num(targets))
        means = sums / np.maximum(known_weights, 1e-300)
    centered = np.nan_to_num(targets - means, copy=False)
    centered *= weights.sum() / np.maximum(known_weights, 1)
    return centered, means
