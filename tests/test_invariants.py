"""Tests that predictions are invariant to names, label order, memory layout and serialization."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_info

import labelrank as lr
from data.strategies import position_matrices, seeds
from labelrank.datasets import make_label_ranking
from labelrank.metrics import kendall_tau
from labelrank.rankings import from_scores

# The rankers that io.save supports.
SAVABLE_RANKERS = {
    "auto": lr.AutoRanker(random_state=0),
    "pnn": lr.PNNRanker(max_epochs=40, random_state=0),
    "forest": lr.ForestRanker(30, random_state=0),
    "ibl": lr.IBLRanker(pseudo_labels=None, random_state=0),
    "mmdt": lr.MMDTRanker(pseudo_labels=None, random_state=0),
    "igdt": lr.IGDTRanker(pseudo_labels=None, random_state=0),
    "linear": lr.LinearRanker(random_state=0),
    "ties": lr.LinearRanker(allow_ties=True, random_state=0),
    "consensus": lr.ConsensusRanker(),
    "conformal": lr.ConformalRanker(lr.LinearRanker(), random_state=0),
    "self_training": lr.SelfTrainingRanker(lr.LinearRanker(), pseudo_labels=None, random_state=0),
}
RANKERS = SAVABLE_RANKERS | {
    "pairwise": lr.PairwiseRanker(LogisticRegression(), random_state=0),
    "labelwise": lr.LabelwiseRanker(Ridge(), random_state=0),
}
# The rankers whose initial weights or tie-breaks depend on a label's column index, so that
# permuting the labels has the same effect as changing the seed.
LABEL_ORDER_DEPENDENT = {"auto", "pnn", "forest", "ibl", "mmdt", "igdt", "ties", "consensus"}
# The metrics with the signature (truth, predicted).
RANKING_METRICS = [
    getattr(lr.metrics, name)
    for name in lr.metrics.__all__
    if name not in ("calibration_curve", "calibration_error", "get_scorer")
]

parametrize_rankers = pytest.mark.parametrize("name", RANKERS)
limit_hypothesis_examples = settings(max_examples=4)


@st.composite
def draw_dataset(draw):
    """Draw a small `(X, Y)` pair, with complete or incomplete rankings."""
    n_samples, n_features = draw(st.integers(30, 90)), draw(st.integers(1, 4))
    n_labels, missing = draw(st.sampled_from([2, 4, 18])), draw(st.sampled_from([0, 0.2]))
    return make_label_ranking(
        n_samples, n_features, n_labels, missing=missing, random_state=draw(seeds)
    )


def copy_misaligned(value):
    """Return a copy whose arrays are read-only and at odd addresses, as Dask can unpickle them."""
    buffers = []
    pickled = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    shifted_buffers = [memoryview(b"\0" + buffer.raw().tobytes())[1:] for buffer in buffers]
    return pickle.loads(pickled, buffers=shifted_buffers)


def fit_predict_scores(name, X, Y, X_test):
    return clone(RANKERS[name]).fit(X, Y).decision_function(X_test)


@pytest.mark.native
@parametrize_rankers
def test_scores_are_invariant_to_array_alignment(name):
    X, Y = make_label_ranking(60, 3, 4, random_state=0)
    X_misaligned, Y_misaligned, weights = copy_misaligned((X, Y, np.ones(60)))
    assert not X_misaligned.flags.aligned
    model = copy_misaligned(clone(RANKERS[name]).fit(X_misaligned, Y_misaligned, weights))
    assert_allclose(model.decision_function(X_misaligned), fit_predict_scores(name, X, Y, X))


@pytest.mark.native
def test_partial_fit_is_invariant_to_array_alignment():
    X, Y = make_label_ranking(60, 4, 4, random_state=0)
    model = lr.PNNRanker(random_state=0).partial_fit(X, Y)
    actual = copy_misaligned(model).partial_fit(X, Y).predict(X)
    assert_array_equal(actual, model.partial_fit(X, Y).predict(X))


@pytest.mark.native
def test_image_classifier_is_invariant_to_array_alignment():
    X, Y = make_label_ranking(60, 4, 4, random_state=0)
    images = X.reshape(60, 2, 2)
    model = lr.PreferenceNetClassifier(max_epochs=1, random_state=0).fit(images, Y[:, 0])
    actual = copy_misaligned(model).predict_proba(copy_misaligned(images))
    assert_array_equal(actual, model.predict_proba(images))


@parametrize_rankers
@limit_hypothesis_examples
@given(draw_dataset(), st.data())
def test_scores_are_invariant_to_column_names(name, dataset, data):
    X, Y = dataset
    n_labels = Y.shape[1]
    labels = data.draw(st.lists(st.text(), min_size=n_labels, max_size=n_labels, unique=True))
    X_frame, Y_frame = pd.DataFrame(X).add_prefix("x"), pd.DataFrame(Y, columns=labels)
    model = clone(RANKERS[name]).fit(X_frame, Y_frame)
    assert_array_equal(model.decision_function(X), fit_predict_scores(name, X, Y, X))
    assert list(model.predict(X).columns) == labels


@parametrize_rankers
@limit_hypothesis_examples
@given(draw_dataset(), seeds)
def test_scores_are_invariant_to_all_nan_rows(name, dataset, seed):
    X, Y = dataset
    indices = np.random.default_rng(seed).integers(len(X), size=20)
    X_padded, Y_padded = (np.insert(array, indices, np.nan, axis=0) for array in (X, Y))
    actual = fit_predict_scores(name, X_padded, Y_padded, X)
    assert_allclose(actual, fit_predict_scores(name, X, Y, X), atol=1e-9)


@parametrize_rankers
@limit_hypothesis_examples
@given(seeds)
def test_permuting_labels_permutes_scores(name, seed):
    X, Y = make_label_ranking(400, 2, 4, random_state=seed)
    permutation = np.random.default_rng(seed).permutation(4)
    expected = fit_predict_scores(name, X, Y, X)[:, permutation]
    actual = fit_predict_scores(name, X, Y[:, permutation], X)
    if name in LABEL_ORDER_DEPENDENT:
        assert kendall_tau(from_scores(expected), from_scores(actual)) > 0.95
    else:
        assert_allclose(actual, expected, atol=1e-3)


@given(position_matrices(label_counts=(2, 4, 7, 40), matrix_count=2), seeds)
def test_metrics_and_aggregation_are_invariant_to_label_order_and_all_nan_rows(matrices, seed):
    permutation = np.random.default_rng(seed).permutation(matrices[0].shape[1])
    transformed = [np.insert(matrix[:, permutation], 0, np.nan, axis=0) for matrix in matrices]
    for metric in RANKING_METRICS:
        assert metric(*transformed) == pytest.approx(metric(*matrices))
    for aggregate in lr.aggregate.borda, lr.aggregate.copeland:
        assert_array_equal(aggregate(transformed[0]), aggregate(matrices[0])[permutation])


@parametrize_rankers
@limit_hypothesis_examples
@given(draw_dataset())
def test_predictions_are_invariant_to_serialization(name, tmp_path_factory, dataset):
    X, Y = dataset
    model = clone(RANKERS[name]).fit(X, Y)
    restored_models = [pickle.loads(pickle.dumps(model)), copy_misaligned(model)]
    if name in SAVABLE_RANKERS:
        lr.io.save(model, path := tmp_path_factory.mktemp("model") / "model.lrk")
        restored_models.append(lr.io.load(path))
    for restored in restored_models:
        assert_array_equal(restored.decision_function(X), model.decision_function(X))
        assert_array_equal(restored.predict_pairwise(X), model.predict_pairwise(X))


@pytest.mark.native
@pytest.mark.parametrize("n_features", [4, 20])
@pytest.mark.parametrize("name", [*RANKERS, "images"])
def test_prediction_is_thread_safe(name, n_features):
    X, Y = make_label_ranking(4000, n_features, 4, random_state=0)
    if name == "images":
        model = lr.PreferenceNetClassifier(2, n_kernels=4, max_epochs=1, random_state=0)
        X, Y = X.reshape(len(X), 2, -1), Y[:, 0]
    else:
        model = clone(RANKERS[name])
    model.fit(X[:100], Y[:100])
    initial_thread_pools = threadpool_info()
    batches = [X[start :: 1 + start % 5] for start in range(12)]
    with ThreadPoolExecutor(4) as executor:
        concurrent_scores = list(executor.map(model.decision_function, batches))
    for batch, actual in zip(batches, concurrent_scores, strict=True):
        assert_array_equal(actual, model.decision_function(batch))
    assert threadpool_info() == initial_thread_pools
