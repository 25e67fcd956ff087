"""Tests of import time, forking, signals, thread limits and native argument validation."""

import re
import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from dataclasses import replace

import numpy as np
import pytest
from joblib import Parallel, cpu_count, delayed

from labelrank import PNNRanker, _core
from labelrank.datasets import make_label_ranking
from labelrank.network._records import Job, TrainingData
from labelrank.utils._interrupts import run_in_background
from labelrank.utils._threads import get_thread_count

X, Y = make_label_ranking(20, 3, 4, random_state=0)

SCRIPT_HEADER = """
import os, signal, threading
from labelrank import *
X, Y = datasets.make_label_ranking(200, random_state=0)
"""


def run_python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("arguments", [["-c", "import labelrank"], ["-m", "labelrank", "--help"]])
def test_startup_does_not_import_heavy_dependencies(arguments):
    process = run_python("-X", "importtime", *arguments)
    assert process.returncode == 0
    assert " labelrank\n" in process.stderr
    assert not re.search(r" (numpy|pandas|scipy|sklearn)\n", process.stderr)


def test_multithreaded_fit_works_after_fork():
    script = """
X, Y = datasets.make_label_ranking(600, 30, random_state=0)
ranker_classes = PNNRanker, IBLRanker, IGDTRanker, ForestRanker
models = [ranker(n_jobs=2, random_state=0).fit(X, Y) for ranker in ranker_classes]
models[1].predict(X[:100])
images, classes = X.reshape(60, 15, 20), [0, 1] * 30
classifier = PreferenceNetClassifier(max_epochs=1, n_jobs=2, random_state=0).fit(images, classes)
if child_pid := os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1]))
classifier.fit(images, classes)
print(all(model.fit(X, Y).score(X[:100], Y[:100]) > 0.3 for model in models))
"""
    assert run_python("-c", SCRIPT_HEADER + script).stdout == "True\n"


@pytest.mark.parametrize(
    ("estimator", "fit_arguments"),
    [
        ("PNNRanker()", "X, Y"),
        ("PNNRanker(512, n_networks=1, n_jobs=64)", "X, Y"),
        ("PreferenceNetClassifier()", "X.reshape(2, 20, 50), [0, 1]"),
    ],
)
def test_sigint_interrupts_fit_and_leaves_model_unfitted(estimator, fit_arguments):
    # The timer is a Python thread, so the test also verifies that training releases the GIL.
    script = f"""
model = {estimator}.set_params(max_epochs=10**9, random_state=0)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
try:
    model.fit({fit_arguments})
except KeyboardInterrupt:
    print("interrupted; fitted:", any(name.endswith("_") for name in vars(model)))
"""
    assert run_python("-c", SCRIPT_HEADER + script).stdout == "interrupted; fitted: False\n"


def test_joblib_workers_divide_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    counts = Parallel(2)(delayed(get_thread_count)() for _ in range(2))
    assert counts == [max(cpu_count() // 2, 1)] * 2


def test_concurrent_predictions_restore_blas_limit():
    script = """
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info
from labelrank import IBLRanker, datasets
X, y = datasets.make_label_ranking(300, 30, 4, random_state=0)
expected = threadpool_info()
model = IBLRanker(5, metric="euclidean", n_jobs=1, random_state=0).fit(X, y)
list(ThreadPoolExecutor(4).map(model.predict, [X[:50]] * 100))
print(threadpool_info() == expected)
"""
    assert run_python("-c", script).stdout == "True\n"


def test_run_in_background_cancels_training_on_exit():
    started = threading.Event()

    def fit_until_canceled():
        started.set()
        PNNRanker(max_epochs=10**9, random_state=0).fit(X, Y)

    with run_in_background(fit_until_canceled) as future:
        started.wait()
    with pytest.raises(CancelledError):
        future.result()


def train_network(encoding, network, rows):
    data = TrainingData(_core.encode(encoding, X, 1), Y, np.ones(len(X)))
    return _core.train([Job(network, data, rows, [])], 1, print)


def replace_architecture(network, **sizes):
    return replace(network, architecture=replace(network.architecture, **sizes))


@pytest.fixture(scope="module")
def model():
    return PNNRanker(n_networks=1, early_stopping=False, max_epochs=1, random_state=0).fit(X, Y)


@pytest.mark.native
@pytest.mark.parametrize(
    ("make_networks", "features", "message"),
    [
        (lambda network: [], X, "at least one network"),
        (lambda network: [network], X[:, :2], "out of range"),
        (lambda network: [network], X[0], "dimension"),
        (lambda network: [replace(network, weights=network.weights[1:])], X, "weights"),
        (lambda network: [replace_architecture(network, n_hidden=-1)], X, "sizes"),
        (lambda network: [replace_architecture(network, n_ramps=9)], X, "encoding"),
    ],
)
def test_native_predict_validates_arguments(model, make_networks, features, message):
    with pytest.raises(ValueError, match=message):
        _core.predict(model.encoding_, make_networks(model.networks_[0]), features, 1)


@pytest.mark.native
@pytest.mark.parametrize("fields", [{"scales": np.ones(1)}, {"knots": np.ones((3, 1))}])
def test_native_encode_validates_array_shapes(model, fields):
    with pytest.raises(ValueError, match="encoding"):
        _core.encode(replace(model.encoding_, **fields), X, 1)


@pytest.mark.native
@pytest.mark.parametrize(
    ("rows", "message"), [([len(X)], "out of range"), ([-1], "out of range"), ([], "row")]
)
def test_native_train_validates_rows(model, rows, message):
    with pytest.raises(ValueError, match=message):
        train_network(model.encoding_, model.networks_[0], rows)


@pytest.mark.native
def test_native_train_validates_network(model):
    network = model.networks_[0]
    with pytest.raises(ValueError, match="weights"):
        train_network(model.encoding_, replace(network, moments=network.weights), [0])
    settings = replace(network.settings, batch_size=0)
    with pytest.raises(ValueError, match="batch_size"):
        train_network(model.encoding_, replace(network, settings=settings), [0])


@pytest.mark.native
@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (_core.agreement, ("kendall_tau", Y, Y[1:]), "shape"),
        (_core.agreement, ("spearman_rho", Y * 1e9, Y), "position"),
        (_core.compute_top_k_metric, ("ndcg", Y * 1e9, Y, 2), "position"),
        (_core.compute_top_k_metric, ("regret", Y, Y[1:], 1), "shape"),
        (_core.expected_positions, (-Y,), "position"),
        (_core.strict_positions, (Y * np.nan,), "NaN"),
        (_core.count_wins, (Y, np.ones(3)), "weight"),
        (_core.compute_plackett_luce_likelihood, (Y, np.ones(len(Y)), np.ones(3)), "worth"),
    ],
)
def test_native_ranking_functions_validate_arguments(function, arguments, message):
    n_threads = 1
    with pytest.raises(ValueError, match=message):
        function(*arguments, n_threads)


@pytest.mark.native
def test_native_kemeny_solver_requires_square_matrix():
    with pytest.raises(ValueError, match="square"):
        _core.solve_kemeny(Y)
