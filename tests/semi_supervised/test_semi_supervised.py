"""Learning from partial rankings and unlabeled rows: pseudo-labels and transduction.

A pseudo-label is a generated ranking on which a model trains. The transduction is the training
rankings with their unknown (NaN) labels filled in by the fitted model.
"""

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from labelrank import ForestRanker, IBLRanker, IGDTRanker, MMDTRanker, PNNRanker, SelfTrainingRanker
from labelrank.datasets import drop_labels, load_example, make_label_ranking
from labelrank.metrics import kendall_tau
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.rankings import from_scores
from labelrank.semi_supervised._pseudo_labels import PseudoLabeler

SEMI_SUPERVISED_RANKERS = [
    IBLRanker(random_state=0),
    MMDTRanker(random_state=0),
    IGDTRanker(random_state=0),
]
SELF_TRAINING_NETWORK = SelfTrainingRanker(
    PNNRanker(n_networks=1, early_stopping=False), random_state=0
)
SELF_TRAINING_FOREST = SelfTrainingRanker(ForestRanker(20), random_state=0)
ALL_RANKERS = [*SEMI_SUPERVISED_RANKERS, SELF_TRAINING_NETWORK, SELF_TRAINING_FOREST]


def clone_with_params(ranker, **params):
    return clone(ranker).set_params(**params)


def load_partially_labeled_digits():
    """Return X, the true Y, and a Y with 10 complete, 200 partial and 200 unlabeled rows."""
    X, Y = (table[:410] for table in load_example("digits"))
    return X, Y, pd.concat([Y[:10], drop_labels(Y[10:210], 0.5, 0), Y[210:] * nan])


@pytest.mark.parametrize("ranker", ALL_RANKERS, ids=repr)
def test_transduction_preserves_known_pairs_and_predicts_unlabeled_rows(ranker):
    X, _, Y_train = load_partially_labeled_digits()
    # Add ties to one complete and one partial ranking.
    Y_train.iloc[0] = [1] * 5 + [2] * 5
    Y_train.iloc[11, :4] = 3
    model = clone(ranker).fit(X, Y_train)
    transduction = model.transduction_
    assert transduction.columns.equals(Y_train.columns)
    assert_array_equal(from_scores(transduction.where(Y_train.notna())), from_scores(Y_train))
    assert transduction[210:].equals(model.predict(X[210:]))


@pytest.mark.parametrize("ranker", SEMI_SUPERVISED_RANKERS, ids=repr)
def test_supervised_mode_uses_only_complete_rankings_and_scores_lower(ranker):
    X, Y, Y_train = load_partially_labeled_digits()
    supervised_model = clone_with_params(ranker, semi_supervised=False).fit(X, Y_train)
    expected = clone(ranker).fit(X[:10], Y_train[:10]).predict(X)
    assert supervised_model.predict(X).equals(expected)
    supervised_tau, semi_supervised_tau = (
        kendall_tau(Y[210:], model.transduction_[210:])
        for model in (supervised_model, clone(ranker).fit(X, Y_train))
    )
    assert semi_supervised_tau > supervised_tau + 0.05

    # Hide one label in every row, so that no ranking is complete.
    Y_incomplete = Y_train[10:].mask(np.arange(10) == np.arange(400)[:, None] % 10)
    with pytest.raises(ValueError, match="complete rankings only"):
        supervised_model.fit(X[10:], Y_incomplete)


@pytest.mark.parametrize("ranker", ALL_RANKERS, ids=repr)
def test_pseudo_labels_propagate_within_clusters(ranker):
    X, cluster = make_moons(700, noise=0.05, random_state=0)
    Y = np.where(cluster[:, None], [1.0, 2, 3], [3, 2, 1])
    # Only the outer endpoint of each half-moon is labeled.
    labeled_rows = [X[:400, 0].argmin(), X[:400, 0].argmax()]
    Y_train = np.full((400, 3), nan)
    Y_train[labeled_rows] = Y[labeled_rows]
    baseline_tau, auto_tau = (
        clone_with_params(ranker, pseudo_labels=method)
        .fit(X[:400], Y_train)
        .score(X[400:], Y[400:])
        for method in (None, "auto")
    )
    assert baseline_tau < 0.8
    assert auto_tau > 0.93


@pytest.mark.parametrize("ranker", [*SEMI_SUPERVISED_RANKERS, SELF_TRAINING_FOREST], ids=repr)
def test_auto_rejects_pseudo_labels_that_reduce_tau(ranker, monkeypatch):
    append_pseudo_labels = PseudoLabeler._append_pseudo_labels

    def append_reversed_pseudo_labels(self, labeled, rows, scores):
        return append_pseudo_labels(self, labeled, rows, -scores)

    monkeypatch.setattr(PseudoLabeler, "_append_pseudo_labels", append_reversed_pseudo_labels)
    X, Y = make_label_ranking(1200, 2, 4, random_state=0)
    Y_train = np.vstack([Y[:60], Y[60:800] * nan])
    auto_tau, baseline_tau, propagation_tau = (
        clone_with_params(ranker, pseudo_labels=method)
        .fit(X[:800], Y_train)
        .score(X[800:], Y[800:])
        for method in ("auto", None, "propagation")
    )
    assert auto_tau == baseline_tau > propagation_tau + 0.1


def test_self_training_trains_on_pseudo_labels_of_earlier_rounds():
    # x = 9 is nearer to the labeled x = 14, but unlabeled rows connect it to the labeled x = 0.
    X = np.r_[0:10, 14][:, None]
    Y = np.full((11, 2), nan)
    Y[0], Y[10] = [1, 2], [2, 1]
    baseline_model, self_trained_model = (
        IBLRanker(1, pseudo_labels=method, random_state=0).fit(X, Y)
        for method in (None, "self_training")
    )
    assert_array_equal(baseline_model.predict([[9]]), [[2, 1]])
    assert_array_equal(self_trained_model.predict([[9]]), [[1, 2]])


def test_class_means_assigns_rows_to_similar_consistent_rankings():
    # Rows 0 to 2 are complete and define the classes, 3 to 5 are partial, and 6 to 8 are unlabeled.
    X = [[1, 0.1], [1, -0.1], [-1, 0], [1, 0], [1, 0], [-1, 0], [0, 1], [0, -1], [-1, 0.1]]
    Y = [[1, 2, 3], [1, 3, 2], [3, 2, 1], [1, 2, nan], [nan, 2, 1], [1, 2, nan], *[[nan] * 3] * 3]
    data = IGDTRanker()._validate_fit_data(X, Y, None)
    labeler = PseudoLabeler(data, np.arange(6, 9), np.random.RandomState(0), n_threads=1)
    samples = labeler.assign_to_class_means(LabeledSamples.from_training_set(data), similarity=0.9)

    # Row 3 matches two classes, row 5 contradicts its nearest class, and 6 and 7 are near none.
    pseudo_labels = samples[~samples.is_observed]
    assert pseudo_labels.rows.tolist() == [3, 3, 4, 8]
    assert pseudo_labels.positions.tolist() == [[1, 2, 3], [1, 3, 2], [1, 3, 2], [3, 2, 1]]
    assert_allclose(pseudo_labels.weights / pseudo_labels.weights[-1], [0.5, 0.5, 1, 1])
    model = IGDTRanker(criterion="rankings", random_state=0).fit(X, Y)
    assert model.pseudo_labels_ == "class_means"


def test_wrapped_pipeline_receives_unconverted_columns_and_sample_weight():
    X = pd.DataFrame({"city": ["a", "b"] * 20})
    Y = pd.DataFrame([[1, 2], [2, 1]] * 5 + [[nan, nan]] * 30, columns=["tea", "coffee"])
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), ["city"]))
    model = SelfTrainingRanker(make_pipeline(encoder, ForestRanker(10)), random_state=0).fit(X, Y)
    assert model.predict_orderings(X[:2]) == [["tea", "coffee"], ["coffee", "tea"]]
    assert model.predict_pairwise(X[:1])[0, 0, 1] > 0.8

    # Both rankings are equally frequent in each city, so the weights decide.
    Y_balanced = pd.DataFrame([[1, 2]] * 20 + [[2, 1]] * 20, columns=Y.columns)
    model.fit(X, Y_balanced, sample_weight=np.arange(40))
    assert model.predict_orderings(X[:1]) == [["coffee", "tea"]]


def test_self_training_ranker_rejects_class_as_estimator():
    with pytest.raises(ValueError, match="must be a ranker"):
        SelfTrainingRanker(PNNRanker).fit(*make_label_ranking(20, random_state=0))
