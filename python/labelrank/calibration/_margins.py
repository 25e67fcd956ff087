"""Calibration for margins: expected outcomes of label pairs, from -1 (loss) to 1 (win).

Trees predict margins directly, and ensembles average them. With up to 16 labels there is one margin
per pair, whose logit is calibrated. With more, there is one per label: its mean outcome against all
other labels. The differences between those margins are then calibrated.
"""

import numpy as np
from scipy.special import expit

from labelrank import _core
from labelrank.calibration._pairs import PairCalibrator, calibrate_pairs, calibrate_scores
from labelrank.preprocessing._label_pairs import (
    convert_positions_to_margins,
    get_prediction_encoder,
)
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.utils._typing import FloatArray

_MAX_CALIBRATION_PAIRS = 10_000


def calibrate_margins(
    margins: FloatArray, validation: LabeledSamples, rng: np.random.RandomState
) -> PairCalibrator:
    """Fit a calibrator to the out-of-fold `margins` of the `validation` samples."""
    positions, weights = validation.positions, validation.weights
    encoder = get_prediction_encoder(positions.shape[1])
    if not encoder.has_pair_margins and len(validation):
        return calibrate_scores(encoder.decode_scores(margins), positions, weights, rng)
    rows = rng.permutation(len(validation))[: _MAX_CALIBRATION_PAIRS // encoder.n_margins]
    outcomes = encoder.encode_outcomes(positions[rows])
    row, pair = np.nonzero(outcomes != _core.UNKNOWN)
    targets = (1 + np.sign(outcomes[row, pair])) / 2
    logits = _compute_logits(margins[rows[row], pair])
    return calibrate_pairs(logits, targets, weights[rows[row]], are_log_odds=True)


def convert_margins_to_pairwise(
    margins: FloatArray, calibrator: PairCalibrator, n_labels: int
) -> FloatArray:
    """Return calibrated pair probabilities of shape (n_samples, n_labels, n_labels)."""
    encoder = get_prediction_encoder(n_labels)
    if not encoder.has_pair_margins:
        return calibrator.predict_pairwise(encoder.decode_scores(margins))
    return encoder.to_pairwise_matrix(expit(calibrator.to_log_odds(_compute_logits(margins))))


def convert_scores_to_margins(
    scores: FloatArray, calibrator: PairCalibrator, n_threads: int
) -> FloatArray:
    """Return the margins of a model that predicts one score per label."""
    encoder = get_prediction_encoder(scores.shape[1])
    if not encoder.has_pair_margins:
        return convert_positions_to_margins(_core.strict_positions(scores, n_threads))
    differences = np.subtract(scores[:, encoder.first], scores[:, encoder.second], dtype=np.float32)
    return np.tanh(calibrator.to_log_odds(differences) / 2)


def _compute_logits(margins: FloatArray) -> FloatArray:
    # The factor below 1 keeps the logit of a unanimous margin finite.
    return 2 * np.arctanh(0.995 * margins.astype(np.float64))
