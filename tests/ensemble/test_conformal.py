"""ConformalRanker: the coverage and the contents of its shortlists.

A shortlist is a row's prediction set. Coverage is the fraction of the shortlists that contain the
true best label.
"""

import numpy as np
import pytest

from labelrank import ConformalRanker, ConsensusRanker, ForestRanker, IBLRanker, LinearRanker
from labelrank.datasets import make_label_ranking


def compute_coverage(model, X, Y):
    """Return the fraction of rows whose shortlist contains a label with true position 1."""
    shortlists = model.predict_set(X)
    return np.mean([y[labels].min() == 1 for labels, y in zip(shortlists, Y, strict=True)])


@pytest.mark.parametrize("coverage", [0.7, 0.9])
def test_mean_coverage_equals_requested_coverage(coverage):
    # 76 rows give 19 calibration rows. Both coverages are multiples of 1 / (19 + 1), so the
    # guarantee is exact, and holds only with the finite-sample correction.
    X, Y = make_label_ranking(2000, 3, 8, noise=1.5, random_state=0)
    rng, actual_coverages = np.random.RandomState(0), []
    for _ in range(200):
        train, test = np.split(rng.permutation(2000)[:300], [76])
        model = ConformalRanker(LinearRanker(10), coverage, random_state=rng)
        actual_coverages.append(compute_coverage(model.fit(X[train], Y[train]), X[test], Y[test]))
    assert np.mean(actual_coverages) == pytest.approx(coverage, abs=0.02)


@pytest.mark.parametrize(
    "estimator", [ForestRanker(allow_ties=True), IBLRanker(), ConsensusRanker()], ids=repr
)
def test_shortlists_are_prefixes_of_predicted_ranking(estimator):
    X, Y = make_label_ranking(3000, 3, 8, noise=0.5, random_state=0)
    Y = np.minimum(Y, 4)
    model = ConformalRanker(estimator, random_state=0).fit(X[:2000], Y[:2000])
    assert compute_coverage(model, X[2000:], Y[2000:]) > 0.87
    assert np.mean([len(labels) for labels in model.predict_set(X)]) < 7
    for labels, positions in zip(model.predict_set(X[:50]), model.predict(X[:50]), strict=True):
        assert positions[labels].tolist() == sorted(positions)[: len(labels)]


def test_shortlists_contain_all_labels_with_too_few_calibration_rows():
    X, Y = make_label_ranking(30, 2, 4, random_state=0)
    model = ConformalRanker(ForestRanker(), random_state=0).fit(X, Y)
    assert model.predict_set(X) == model.predict_orderings(X)
    assert model.predict_set(X[:0]) == []


def test_coverage_above_one_raises():
    with pytest.raises(ValueError, match="coverage must be a number between 0 and 1"):
        ConformalRanker(ForestRanker(), coverage=90).fit(*make_label_ranking(30, random_state=0))
