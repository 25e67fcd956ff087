"""Tests of cross-validation, searches and AutoRanker on joblib workers and on a Dask cluster."""

import os
import subprocess
import sys
from itertools import product

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

from labelrank import AutoRanker, ForestRanker, PNNRanker
from labelrank.datasets import make_label_ranking
from labelrank.model_selection import evaluate, search_networks
from labelrank.model_selection._search import _partition_grid
from labelrank.utils._threads import get_thread_count

X, Y = make_label_ranking(200, 4, 4, missing=0.1, random_state=0)

# Each returns a deterministic result. `iloc[:, :-1]` drops the timing column of `evaluate`.
WORKLOADS = {
    "evaluate": lambda: evaluate(PNNRanker(max_epochs=8, random_state=0), X, Y, 4).iloc[:, :-1],
    "nested": lambda: evaluate(AutoRanker(random_state=0), X, Y, 2).iloc[:, :-1],
    "auto": lambda: AutoRanker(random_state=0).fit(X, Y).decision_function(X),
    "search_networks": lambda: search_networks(
        PNNRanker(random_state=0), X, Y, {"n_hidden": [4, 8, 16]}, cv=3
    ).cv_results_["mean_test_score"],
    "GridSearchCV": lambda: (
        GridSearchCV(ForestRanker(10, random_state=0), {"max_depth": [2, 9]})
        .fit(X, Y)
        .cv_results_["mean_test_score"]
    ),
}


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("name", WORKLOADS)
def test_dask_result_uses_both_workers_and_matches_local_result(client, name):
    with joblib.parallel_config("dask"), get_task_stream(client) as tasks:
        actual = WORKLOADS[name]()
    assert len({task["worker"] for task in tasks.data}) == 2
    assert_allclose(actual, WORKLOADS[name](), rtol=1e-9, atol=1e-9)


def test_dask_client_and_single_worker_use_all_cores(tmp_path):
    (script := tmp_path / "cluster.py").write_text(
        """
from distributed import Client
if __name__ == "__main__":
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, threads_per_worker=1, **options) as client:
        from labelrank.utils._threads import get_thread_count
        print(get_thread_count(), *client.run(get_thread_count).values())
        print(client.submit(get_thread_count).result())
    print(get_thread_count())
"""
    )
    environment = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    output = subprocess.check_output([sys.executable, script], env=environment, text=True)
    assert output.split() == [str(joblib.cpu_count())] * 4


def test_dask_workers_divide_cores_equally(client):
    def get_pid_and_max_thread_count():
        pool_sizes = [pool["num_threads"] for pool in threadpool_info()]
        return os.getpid(), max(get_thread_count(), *pool_sizes)

    pids, thread_counts = zip(*client.run(get_pid_and_max_thread_count).values(), strict=True)
    assert thread_counts == (max(joblib.cpu_count() // 2, 1),) * 2
    assert len({os.getpid(), *pids}) == 3


@pytest.mark.parametrize("name", ["evaluate", "auto", "search_networks"])
def test_joblib_backend_without_generator_support_gives_same_result(name):
    with joblib.parallel_config("multiprocessing", n_jobs=1):
        actual = WORKLOADS[name]()
    assert_allclose(actual, WORKLOADS[name]())


def test_evaluate_result_is_independent_of_n_jobs():
    results = [
        evaluate(ForestRanker(10, random_state=0), X, Y, 3, n_jobs=n_jobs) for n_jobs in (1, 2)
    ]
    pd.testing.assert_frame_equal(*(result.drop(columns="seconds") for result in results))


@pytest.mark.parametrize(("n_workers", "expected_count"), [(1, 1), (2, 2), (7, 9), (99, 15)])
def test_grid_partitions_cover_each_candidate_and_fold_once(n_workers, expected_count):
    n_candidates, n_folds = 5, 3
    partitions = _partition_grid(n_candidates, n_folds, n_workers)
    assert len(partitions) == expected_count
    actual = [pair for candidates, folds in partitions for pair in product(candidates, folds)]
    assert sorted(actual) == list(product(range(n_candidates), range(n_folds)))
