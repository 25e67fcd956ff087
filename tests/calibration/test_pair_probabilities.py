"""The calibration metrics, and the calibration of `predict_pairwise`."""

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose

from labelrank import AutoRanker, ForestRanker, LinearRanker, PNNRanker
from labelrank.datasets import make_label_ranking
from labelrank.metrics import calibration_curve, calibration_error


def test_calibration_metrics_match_worked_example():
    truth = [[1, 2], [2, 1], [1, 1], [1, nan], [1, 2]]
    pairwise = np.array([[[0.5, p], [1 - p, 0.5]] for p in (0.8, 0.84, 0.31, 0.5, 1.0)])
    # Each bin has a mean probability, an observed win rate and a pair count.
    expected_curve = [[0.31, 0.5, 1], [0.82, 0.5, 2], [1, 1, 1]]
    assert_allclose(calibration_curve(truth, pairwise), expected_curve)
    assert calibration_error(truth, pairwise) == pytest.approx((0.19 + 2 * 0.32) / 4)
    with pytest.raises(ValueError, match="must hold probabilities"):
        calibration_error(truth, 2 * pairwise)


@pytest.mark.parametrize("ranker_class", [AutoRanker, PNNRanker, ForestRanker, LinearRanker])
@pytest.mark.parametrize("n_labels", [5, 20])
def test_pair_probabilities_are_calibrated(ranker_class, n_labels):
    X, Y = make_label_ranking(3500, 5, n_labels, noise=0.6, missing=0.2, random_state=0)
    pairwise = ranker_class(random_state=0).fit(X[:1000], Y[:1000]).predict_pairwise(X[1000:])
    assert calibration_error(Y[1000:], pairwise) < 0.03
