"""Time one scikit-lr task in a separate interpreter, because scikit-lr requires Python 3.13.

`baselines.run_scikit_lr` starts this script as follows:

    python3.13 bench/scikit_lr_worker.py TASK ARRAYS.npz REPEATS THREADS

TASK is kendall_tau, tree, partial-tree, neighbors or partial-neighbors-K. ARRAYS.npz holds two
ranking arrays for kendall_tau, and otherwise X_train, Y_train and X_test. The script overwrites it
with the minimum time in seconds and the result.
"""

import sys
import timeit

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklr.metrics import kendall_tau_score
from sklr.neighbors import KNeighborsLabelRanker, KNeighborsPartialLabelRanker
from sklr.tree import DecisionTreeLabelRanker, DecisionTreePartialLabelRanker

task, path, repeats, n_threads = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
arrays = list(np.load(path).values())


def time_call(func):
    """Return the minimum seconds of `func` over the repeats, and its last result."""
    results = []
    seconds = min(timeit.repeat(lambda: results.append(func()), number=1, repeat=repeats))
    return seconds, results[-1]


def time_neighbors(ranker):
    return time_call(
        lambda: make_pipeline(StandardScaler(), ranker).fit(*arrays[:2]).predict(arrays[2])
    )


if task == "kendall_tau":
    seconds, result = time_call(lambda: kendall_tau_score(*arrays))
elif task.endswith("tree"):
    tree_class = DecisionTreeLabelRanker if task == "tree" else DecisionTreePartialLabelRanker
    seconds, tree = time_call(lambda: tree_class(random_state=0).fit(*arrays[:2]))
    result = tree.predict(arrays[2])
elif task.startswith("partial-neighbors"):
    seconds, result = time_neighbors(KNeighborsPartialLabelRanker(int(task.rpartition("-")[2])))
else:
    rankers = (
        KNeighborsLabelRanker(10, weights="dudani", n_jobs=count) for count in {1, n_threads}
    )
    seconds, result = min(map(time_neighbors, rankers), key=lambda run: run[0])
np.savez(path, seconds, result)
