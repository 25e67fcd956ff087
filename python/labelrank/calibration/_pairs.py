"""Maps the score difference of two labels to the probability that the first is ranked higher.

For some models, such as networks trained with a robust loss, a large difference is less certain
than a linear map implies. The map is therefore an asinh, whose curvature is fitted.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from labelrank.utils._typing import FloatArray

# Candidate curvatures, relative to the mean absolute difference. The first is effectively linear.
CURVATURE_GRID = (1e-3, 1.0, 3.0, 10.0, 30.0)
_MAX_PAIRS = 30_000
# With fewer held-out pairs, sampling noise dominates the fit, so bias correction and a stronger
# prior are applied.
_MIN_STABLE_PAIRS = 100
# Precision of the Gaussian prior that keeps `factor` near 1 for inputs that are log-odds already.
_PRIOR_PRECISION = 10.0


@dataclass(frozen=True)
class PairCalibrator:
    """Computes log-odds as `asinh(curvature * factor * difference) / curvature`."""

    factor: float = 1.0
    curvature: float = CURVATURE_GRID[0]

    def to_log_odds(self, differences: FloatArray) -> FloatArray:
        """Convert `differences` to log-odds in place, and return them."""
        differences *= self.factor * self.curvature
        np.arcsinh(differences, out=differences)
        differences /= self.curvature
        return differences

    def predict_pairwise(self, scores: FloatArray) -> FloatArray:
        """Return probabilities of shape (n_samples, n_labels, n_labels) from label scores."""
        log_odds = self.to_log_odds(scores[:, :, None] - scores[:, None, :])
        return np.asarray(expit(log_odds, out=log_odds))


def calibrate_scores(
    scores: FloatArray,
    positions: FloatArray,
    weights: FloatArray,
    rng: np.random.RandomState,
    *,
    offsets: FloatArray | None = None,
    curvatures: tuple[float, ...] = CURVATURE_GRID,
) -> PairCalibrator:
    """Fit the calibrator of score differences that minimizes the log loss on these rows.

    `scores` should be out-of-fold predictions. `positions` are the true rankings (1 is best, and
    NaN is unknown). `offsets[i]` is the mean score vector of the model fitted on all rows minus
    that of the model that predicted row `i`. Holding rows out shifts the mean away from their
    rankings, so with fewer than `_MIN_STABLE_PAIRS` pairs a fraction of `offsets` is added to
    `scores` to correct that bias.
    """
    if offsets is not None:
        known_counts = np.isfinite(positions).sum(axis=1)
        pair_count = known_counts @ (known_counts - 1) / 2
        scores = scores + max(1 - (pair_count / _MIN_STABLE_PAIRS) ** 2, 0) * offsets
    return calibrate_pairs(*_sample_pairs(scores, positions, weights, rng), curvatures)


def calibrate_pairs(
    differences: FloatArray,
    outcomes: FloatArray,
    weights: FloatArray,
    curvatures: tuple[float, ...] = CURVATURE_GRID,
    *,
    are_log_odds: bool = False,
) -> PairCalibrator:
    """Fit a calibrator to a flat list of pairs with outcomes 0 (loss), 0.5 (tie) or 1 (win).

    If `are_log_odds`, a prior keeps the calibrator near the identity unless there are many pairs.
    """
    pair_count = len(outcomes)
    if pair_count == 0:
        return PairCalibrator()
    scale = float(np.abs(differences).mean()) or 1.0
    # Label smoothing by half a pair keeps the factor finite when no pair is misordered.
    outcomes = 0.5 + (outcomes - 0.5) * pair_count / (pair_count + 1)
    weights = weights / weights.sum()
    precision = (
        are_log_odds * _PRIOR_PRECISION * max(_MIN_STABLE_PAIRS / pair_count, 1) / pair_count
    )
    # Few pairs cannot identify the curvature, and a large curvature would bypass the prior.
    if are_log_odds and pair_count < _MIN_STABLE_PAIRS:
        curvatures = curvatures[:1]
    fits = []
    for curvature in curvatures:
        inputs = PairCalibrator(1, curvature).to_log_odds(differences / scale)
        # This coefficient preserves the mean magnitude of the differences.
        prior_mean = scale / (float(np.abs(inputs).mean()) or 1.0)
        prior_precision = precision / max(prior_mean, 1e-3) ** 2
        loss, coefficient = _fit_logistic(inputs, outcomes, weights, prior_mean, prior_precision)
        # As in AIC, the extra parameter of a nonlinear map is penalized.
        penalty = (curvature > curvatures[0]) * 2 / pair_count
        fits.append((loss + penalty, coefficient, curvature))
    _, coefficient, curvature = min(fits)
    return PairCalibrator(coefficient / scale, curvature / coefficient)


def _fit_logistic(
    inputs: FloatArray,
    outcomes: FloatArray,
    weights: FloatArray,
    prior_mean: float,
    prior_precision: float,
) -> tuple[float, float]:
    """Return the log loss and coefficient of a logistic regression without an intercept.

    The coefficient has a Gaussian prior. Started at 0, Newton's method does not overshoot.
    """
    weighted_inputs, coefficient = weights * inputs, 0.0
    for _ in range(30):
        p = expit(coefficient * inputs)
        prior_gradient = prior_precision * (prior_mean - coefficient)
        gradient = (weighted_inputs * (outcomes - p)).sum() + prior_gradient
        hessian = (weighted_inputs * inputs * p * (1 - p)).sum() + prior_precision + 1e-12
        step = gradient / hessian
        coefficient += step
        if step <= 0.01 * coefficient:
            break
    coefficient = max(float(coefficient), 1e-3)  # a positive coefficient preserves the label order
    logits = coefficient * inputs
    losses = np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0) - outcomes * logits
    return float((weights * losses).sum()), coefficient


def _sample_pairs(
    scores: FloatArray, positions: FloatArray, weights: FloatArray, rng: np.random.RandomState
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the score differences, outcomes and weights of the known pairs, or of a sample."""
    row_count, label_count = scores.shape
    # Shuffle each row with its known labels first. Nearby columns then form random pairs.
    order = np.argsort(rng.random_sample(scores.shape) + np.isnan(positions), axis=1)
    scores, positions = (np.take_along_axis(table, order, axis=1) for table in (scores, positions))
    shifts = range(1, min(label_count, 2 + _MAX_PAIRS // (row_count * label_count)))
    differences = np.hstack([scores[:, :-shift] - scores[:, shift:] for shift in shifts])
    signs = np.sign(np.hstack([positions[:, shift:] - positions[:, :-shift] for shift in shifts]))
    is_known = ~np.isnan(signs)
    pair_weights = np.repeat(weights, is_known.sum(axis=1))
    return differences[is_known], (1 + signs[is_known]) / 2, pair_weights
