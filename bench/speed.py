"""Time training, prediction, metrics and search against baselines, on the same data and threads.

labelrank is called through its public API. The baselines require PyTorch.

    python bench/speed.py --data DIR [--scikit-lr PYTHON] [--only training]
"""

from argparse import Namespace
from functools import partial

import numpy as np
from sklearn.model_selection import GridSearchCV

from baselines import fit_sklearn_mlp, fit_torch_mlp, run_scikit_lr
from common import (
    format_milliseconds,
    load_dataset,
    make_data_parser,
    print_header,
    print_row,
    time_baseline,
    time_call,
)
from labelrank import PNNRanker
from labelrank.datasets import make_label_ranking
from labelrank.metrics import kendall_tau
from labelrank.model_selection import paper_grid, search_networks, shuffled_folds
from labelrank.utils._typing import FloatArray, IntArray


def print_comparison(workload: str, labelrank_seconds: float, *baseline_seconds: float) -> None:
    """Print a table row with all times and the speedup over the fastest baseline."""
    speedup = min(baseline_seconds) / labelrank_seconds
    print_row(
        workload, *format_milliseconds(labelrank_seconds, *baseline_seconds), f"{speedup:.1f}"
    )


def make_single_network(n_hidden: int, batch_size: int, epochs: int) -> PNNRanker:
    return PNNRanker(
        n_hidden, batch_size=batch_size, max_epochs=epochs, n_networks=1, early_stopping=False
    )


def benchmark_training(options: Namespace) -> None:
    print_header("fit one network", "ms", "scikit-learn", "PyTorch", "speedup")
    for name, *params in [
        ("stock", 64, 32, 100),
        ("pendigits", 128, 64, 20),
        ("pendigits", 512, 256, 20),
    ]:
        X, Y = load_dataset(options.data, name)
        print_comparison(
            "{}, {} hidden, batch {}, {} epochs".format(name, *params),
            time_call(partial(make_single_network(*params).fit, X, Y), 6),
            *(
                time_baseline(partial(baseline, X, Y, *params))
                for baseline in (fit_sklearn_mlp, fit_torch_mlp)
            ),
        )


def benchmark_prediction(options: Namespace) -> None:
    print_header("predict, 20 features, 128 hidden, 10 labels", "ms", "MLP + argsort", "speedup")
    X, Y = make_label_ranking(1_000_000, 20, 10, random_state=0)
    model = make_single_network(128, 64, 5).fit(X[:5000], Y[:5000])
    mlp = fit_sklearn_mlp(X[:5000], Y[:5000], 128, 64, 5)

    X = X.astype(np.float32)

    def predict_baseline(rows: FloatArray) -> IntArray:
        return np.argsort(mlp.predict(rows), axis=1)

    for n_rows, calls in [(1, 1000), (1000, 100), (len(X), 1)]:
        print_comparison(
            f"{n_rows:,} x 20",
            time_call(partial(model.predict, X[:n_rows]), 6, calls),
            time_baseline(partial(predict_baseline, X[:n_rows]), 3, calls),
        )


def benchmark_metric(options: Namespace) -> None:
    if not options.scikit_lr:
        print("\nkendall_tau is skipped: it requires --scikit-lr, an interpreter with scikit-lr.")
        return
    print_header("kendall_tau", "ms", "scikit-lr", "speedup")
    for shape in [(1_000_000, 10), (1000, 1000)]:
        rankings = np.random.default_rng(0).random((2, *shape)).argsort(axis=2) + 1
        seconds, tau = run_scikit_lr(options.scikit_lr, "kendall_tau", *rankings, repeats=3)
        np.testing.assert_allclose(kendall_tau(*rankings), tau, atol=1e-9)
        print_comparison(
            "{:,} x {:,}".format(*shape), time_call(partial(kendall_tau, *rankings), 3), seconds
        )


def benchmark_search(options: Namespace) -> None:
    print_header("the paper's grid, 10 folds", "ms", "GridSearchCV", "speedup")
    for name, epochs in ("iris", 100), ("stock", 10):
        X, Y = load_dataset(options.data, name)
        model, grid = PNNRanker.paper(max_epochs=epochs, random_state=0), paper_grid(X.shape[1])
        baseline = GridSearchCV(model, grid, cv=list(shuffled_folds(Y)), n_jobs=-1)
        searches = partial(search_networks, model, X, Y), partial(baseline.fit, X, Y)
        print_comparison(f"{name}, {epochs} epochs", *(time_call(func, 3) for func in searches))


def benchmark_threads(options: Namespace) -> None:
    print_header("PNNRanker()", "two threads, ms", "one thread", "speedup")
    models = [PNNRanker(n_jobs=n_jobs, random_state=0) for n_jobs in (2, 1)]
    for name in ("iris", "stock"):
        X, Y = load_dataset(options.data, name)
        print_comparison(f"fit {name}", *(time_call(partial(model.fit, X, Y)) for model in models))
    X, Y = load_dataset(options.data, "pendigits")
    for model in models:
        model.fit(X, Y)
    X = np.resize(X, (1_000_000, X.shape[1]))
    print_comparison(
        "predict 1,000,000 rows", *(time_call(partial(model.predict, X)) for model in models)
    )


if __name__ == "__main__":
    tables = {
        "training": benchmark_training,
        "prediction": benchmark_prediction,
        "metric": benchmark_metric,
        "search": benchmark_search,
        "threads": benchmark_threads,
    }
    parser = make_data_parser(__doc__)
    parser.add_argument("--only", choices=list(tables), help="print a single table")
    parser.add_argument("--scikit-lr", metavar="PYTHON", help="interpreter with scikit-lr 0.3")
    arguments = parser.parse_args()
    for table in [arguments.only] if arguments.only else tables:
        tables[table](arguments)
