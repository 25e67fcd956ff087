"""Tests of the public estimators and functions with device="cuda"."""

import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits

from doc_snippets import extract_code
from gpu.tolerances import SCORE_TOLERANCE
from labelrank import AutoRanker, ForestRanker, PNNRanker, PreferenceNetClassifier, _core
from labelrank.datasets import make_label_ranking
from labelrank.image import spearman_scan
from labelrank.model_selection import search_networks

FEATURES, RANKINGS = make_label_ranking(150, 4, 5, random_state=0)
DIGITS = load_digits(n_class=3)
IMAGES, CLASSES = DIGITS.images[:150], DIGITS.target[:150]

SMALL_GPU_PARAMS = {"n_hidden": 16, "max_epochs": 8, "random_state": 0, "device": "cuda"}
RANKER = PNNRanker(**SMALL_GPU_PARAMS)
CLASSIFIER = PreferenceNetClassifier(n_kernels=8, learning_rate=0.01, **SMALL_GPU_PARAMS)

parametrize_estimators = pytest.mark.parametrize(
    ("estimator", "X", "y"),
    [(RANKER, FEATURES, RANKINGS), (CLASSIFIER, IMAGES, CLASSES)],
    ids=["pnn", "preference_net"],
)


def assert_scores_close(actual, expected):
    assert_allclose(actual, expected, atol=10 * SCORE_TOLERANCE)


@parametrize_estimators
def test_model_fitted_on_one_device_predicts_on_other(estimator, X, y):
    test_scores = []
    for fit_device, predict_device in ("cuda:0", "cpu"), ("cpu", "cuda"):
        model = clone(estimator).set_params(device=fit_device).fit(X[:100], y[:100])
        loaded = pickle.loads(pickle.dumps(model)).set_params(device=predict_device)
        expected = model.decision_function(X)
        assert_scores_close(loaded.decision_function(X), expected)
        test_scores.append(loaded.score(X[100:], y[100:]))
    assert min(test_scores) > 0.35
    assert test_scores[0] == pytest.approx(test_scores[1], abs=0.05)


@parametrize_estimators
def test_concurrent_seeded_fits_give_identical_scores(estimator, X, y):
    def compute_scores(_):
        model = clone(estimator).set_params(max_epochs=1).fit(X[:70], y[:70])
        return model.decision_function(X)

    with ThreadPoolExecutor(2) as executor:
        assert_array_equal(*executor.map(compute_scores, range(2)))


@parametrize_estimators
def test_memory_error_gives_advice_and_keeps_fitted_model(estimator, X, y, set_memory_limit):
    model = clone(estimator).set_params(device="cpu").fit(X, y)
    expected = model.decision_function(X)
    model.set_params(device="cuda")
    set_memory_limit(0.001)
    message = r"out of memory.* batch_size.* device='cpu'"
    with pytest.raises(MemoryError, match=message):
        model.fit(X, y)
    with pytest.raises(MemoryError, match=message):
        model.predict(X)
    assert_array_equal(model.set_params(device="cpu").decision_function(X), expected)


@parametrize_estimators
def test_sigint_interrupts_fit_and_leaves_model_unfitted(estimator, X, y):
    model = clone(estimator).set_params(max_epochs=10**9)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(1, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous_handler)
    assert not any(name.endswith("_") for name in vars(model))


@parametrize_estimators
def test_diverging_fit_raises_value_error(estimator, X, y):
    with pytest.raises(ValueError, match="diverged"):
        clone(estimator).set_params(learning_rate=1e9).fit(X, y)


@parametrize_estimators
def test_weights_are_cached_on_device_until_modified(estimator, X, y, set_memory_limit):
    model = clone(estimator).set_params(n_hidden=1024, max_epochs=1, device="cpu").fit(X, y)
    networks = getattr(model, "networks_", None) or [branch.network for branch in model.branches_]
    expected = model.set_params(device="cuda").decision_function(X[:1])
    # This limit is too low to upload the weights again, so prediction must use the cache.
    set_memory_limit(0.9 * sum(network.weights.nbytes for network in networks) / 1e6)
    assert_array_equal(model.decision_function(X[:1]), expected)

    networks[-1].weights *= 2
    with pytest.raises(MemoryError):
        model.decision_function(X[:1])
    set_memory_limit("")
    actual = model.decision_function(X[:1])
    assert_scores_close(actual, model.set_params(device="cpu").decision_function(X[:1]))


def test_auto_ranker_fits_cpu_and_gpu_members_concurrently(monkeypatch):
    # The barrier times out unless both members are in `_fit_out_of_fold` at the same time.
    barrier = threading.Barrier(2, timeout=60)

    def add_barrier_to_fit(ranker_class, **params):
        original_fit = ranker_class._fit_out_of_fold

        def wait_and_fit(model, *args):
            barrier.wait()
            return original_fit(model.set_params(**params), *args)

        monkeypatch.setattr(ranker_class, "_fit_out_of_fold", wait_and_fit)

    add_barrier_to_fit(PNNRanker, **SMALL_GPU_PARAMS)
    add_barrier_to_fit(ForestRanker)
    summary = AutoRanker(device="cuda", random_state=0).fit(FEATURES, RANKINGS).summary_
    assert summary.loc[["pnn", "forest"], "tau"].min() > 0.2


def test_large_prediction_on_multiple_streams_matches_cpu():
    X, y = make_label_ranking(40, 300, 3, random_state=0)
    model = PNNRanker(2, n_networks=1, early_stopping=False, max_epochs=1, random_state=0).fit(X, y)
    X_test = np.random.default_rng(0).normal(size=(4001, 300))
    expected = model.decision_function(X_test)
    assert_scores_close(model.set_params(device="cuda").decision_function(X_test), expected)


def test_partial_fit_on_alternating_devices_matches_cpu():
    def compute_scores(devices):
        model = clone(RANKER)
        for device in devices:
            model.set_params(device=device).partial_fit(FEATURES, RANKINGS)
        return model.decision_function(FEATURES)

    assert_scores_close(compute_scores(["cuda", "cpu", "cuda"]), compute_scores(["cpu"] * 3))


def test_search_networks_matches_cpu(monkeypatch):
    native_train_grid, gpu_indices = _core.train_grid, []

    def record_gpu_index(tasks, n_threads, report_progress, gpu_index):
        gpu_indices.append(gpu_index)
        return native_train_grid(tasks, n_threads, report_progress, gpu_index)

    def compute_test_scores(device):
        grid = {"learning_rate": [0.001, 0.03], "boundary": [1, 3], "n_hidden": [5, 40]}
        model = clone(RANKER).set_params(device=device)
        return search_networks(model, FEATURES, RANKINGS, grid, cv=3).cv_results_["mean_test_score"]

    monkeypatch.setattr(_core, "train_grid", record_gpu_index)
    assert_allclose(compute_test_scores("cuda"), compute_test_scores("cpu"), atol=0.01)
    assert gpu_indices == [0, None]


def test_scan_rejects_kernel_above_gpu_size_limit():
    image = np.zeros((1, 130, 130))
    with pytest.raises(ValueError, match=r"up to 16384 pixels.* device='cpu'"):
        spearman_scan(image, image, device="cuda")


def test_invalid_memory_limit_raises_value_error(set_memory_limit):
    set_memory_limit("2GB")
    with pytest.raises(ValueError, match="LABELRANK_CUDA_MEMORY must be a positive number"):
        spearman_scan(IMAGES, IMAGES[0], device="cuda")


def test_gpu_documentation_example_runs():
    X, Y = make_label_ranking(20, 3, 3, random_state=0)
    images = np.random.default_rng(0).random((4, 6, 6))
    namespace = {"X": X, "Y": Y, "images": images, "y": [0, 1] * 2}
    exec(extract_code("gpu.md", "py"), namespace)
    assert namespace["classifier"].predict(images).shape == (4,)
