"""Time the public table functions and rankers on small, long, wide and many-label tables.

Each call is timed on arrays, on data frames, and on arrays with one thread. scan.py and images.py
time the image functions.

    python bench/api_timings.py [--shapes 100000x20x10] [--only REGEX]
"""

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge

import labelrank as lr
from common import (
    format_milliseconds,
    make_parser,
    print_header,
    print_row,
    run_in_new_process,
    time_call,
)
from labelrank import activations, aggregate, datasets, io, metrics, rankings
from labelrank.ensemble._reductions import MAX_PAIRWISE_LABELS
from labelrank.model_selection import evaluate, search_networks, shuffled_folds

NamedCalls = Iterator[tuple[str, Callable[[], Any]]]

SHAPES = ["100x5x3", "1000000x5x3", "100x2000x3", "5000x2000x3", "100x5x1000", "2000x5x1000"]
# Calls that use an array of shape (rows, labels, labels) are limited to this many elements.
MAX_PAIRS = 10_000_000
METRICS = [
    metrics.kendall_distance,
    metrics.kendall_tau,
    metrics.ndcg,
    metrics.ranking_loss,
    metrics.reciprocal_rank,
    metrics.regret,
    metrics.spearman_rho,
    metrics.tau_x,
    metrics.top_k_accuracy,
]
AGGREGATORS = [
    aggregate.borda,
    aggregate.copeland,
    aggregate.fit_mallows,
    aggregate.fit_plackett_luce,
    aggregate.kemeny,
    aggregate.pair_wins,
]
RANKERS = {
    "auto": lr.AutoRanker,
    "pnn": lr.PNNRanker,
    "forest": lr.ForestRanker,
    "ibl": lr.IBLRanker,
    "mmdt": lr.MMDTRanker,
    "igdt": lr.IGDTRanker,
    "linear": lr.LinearRanker,
    "ties": partial(lr.LinearRanker, allow_ties=True),
    "consensus": lambda random_state: lr.ConsensusRanker(),
    "conformal": partial(lr.ConformalRanker, lr.LinearRanker()),
    "self-training": partial(lr.SelfTrainingRanker, lr.LinearRanker()),
    "labelwise": partial(lr.LabelwiseRanker, Ridge()),
    "pairwise": partial(lr.PairwiseRanker, LogisticRegression()),
}


def iter_ranker_calls(X: Any, Y: Any, path: Path) -> NamedCalls:
    """Yield (name, call) for each ranker's `fit` and, if the caller ran it, its other methods."""
    n_labels = Y.shape[1]
    for name, make_ranker in RANKERS.items():
        if name == "pairwise" and n_labels > MAX_PAIRWISE_LABELS:
            continue
        model = make_ranker(random_state=0)
        yield f"{name} fit", partial(model.fit, X, Y)
        if not hasattr(model, "labels_"):
            continue
        yield f"{name} predict", partial(model.predict, X)
        yield f"{name} predict, 1 row", partial(model.predict, X[:1])
        yield f"{name} pairs", partial(model.predict_pairwise, X[: MAX_PAIRS // n_labels**2])
        if name == "conformal":
            yield f"{name} predict_set", partial(model.predict_set, X)
        if name == "linear":
            for method in model.predict_orderings, model.decision_function:
                yield f"{name} {method.__name__}", partial(method, X)
            yield f"{name} score", partial(model.score, X, Y)
        if name == "auto":
            yield f"{name} save", partial(io.save, model, path)
            yield f"{name} load", partial(io.load, path)
        if name == "pnn":
            yield f"{name} partial_fit", partial(lr.PNNRanker().partial_fit, X, Y)


def iter_function_calls(X: Any, Y: Any, path: Path) -> NamedCalls:
    """Yield (name, call) for each public function. `path` is the stem of temporary files."""
    n_rows, n_labels = Y.shape
    predicted = rankings.from_scores(Y + np.random.default_rng(0).normal(0, n_labels / 4, Y.shape))
    names = [f"label{i}" for i in range(n_labels)]
    orderings = rankings.to_orderings(np.asarray(Y), names)
    texts = list(map(">".join, orderings))
    long_table = pd.DataFrame(np.asarray(Y), columns=names).reset_index().melt("index")
    pair_probabilities = np.full((min(n_rows, MAX_PAIRS // n_labels**2), n_labels, n_labels), 0.5)
    network = lr.PNNRanker(max_epochs=2, random_state=0)

    calls: list[Any] = [
        partial(rankings.from_scores, Y),
        partial(rankings.from_positions, Y, 0),
        partial(rankings.from_long, long_table, id="index", label="variable", value="value"),
        partial(rankings.to_orderings, Y),
        *(partial(metric, Y, predicted) for metric in METRICS),
        partial(metrics.calibration_error, Y[: len(pair_probabilities)], pair_probabilities),
        *(partial(aggregator, Y) for aggregator in AGGREGATORS),
        *(partial(getattr(activations, name), X, 4) for name in activations.__all__),
        partial(datasets.drop_labels, Y, 0.3),
        partial(datasets.from_classification, X, np.arange(n_rows) % min(n_labels, n_rows // 5)),
        partial(datasets.from_regression, X, 3),
        partial(datasets.make_label_ranking, n_rows, X.shape[1], n_labels),
        partial(evaluate, lr.LinearRanker(), X, Y, 3),
        partial(search_networks, network, X, Y, {"n_hidden": [16, 32]}, cv=3),
    ]
    yield from ((call.func.__name__, call) for call in calls)
    yield "shuffled_folds", lambda: list(shuffled_folds(Y))
    yield "from_orderings, text", partial(rankings.from_orderings, texts)
    yield "from_orderings, lists", partial(rankings.from_orderings, orderings)

    @cache
    def write_table(suffix: str) -> Path:
        table = pd.DataFrame(np.asarray(X).round(4)).add_prefix("x").assign(ranking=texts)
        getattr(table, f"to_{suffix}")(file := path.with_suffix(f".{suffix}"), index=False)
        return file

    for suffix in "csv", "parquet":
        yield f"read_table, {suffix}", lambda suffix=suffix: io.read_table(write_table(suffix))


def time_calls(shape: str, use_frames: bool, pattern: str) -> dict[str, float]:
    """Return the seconds of each call whose name matches `pattern`, on data of size `shape`."""
    X, Y = datasets.make_label_ranking(*map(int, shape.split("x")), noise=0.4, random_state=0)
    if use_frames:
        X, Y = pd.DataFrame(X).add_prefix("x"), pd.DataFrame(Y).add_prefix("label")
    times = {}
    with tempfile.TemporaryDirectory() as directory:
        for iter_calls in iter_function_calls, iter_ranker_calls:
            for name, call in iter_calls(X, Y, Path(directory, "file")):
                if not re.search(pattern, name):
                    continue
                start = time.perf_counter()
                call()
                times[name] = seconds = time.perf_counter() - start
                # Fast calls are repeated, as is read_table, whose first call writes the file.
                if seconds < 1 or name.startswith("read_table"):
                    times[name] = time_call(call, min(max(int(0.3 / seconds), 1), 20))
    return times


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument(
        "--shapes", nargs="+", default=SHAPES, help="table sizes as ROWSxFEATURESxLABELS"
    )
    parser.add_argument(
        "--only",
        default="",
        help="regex of call names; to time a ranker's method, it must also match that ranker's fit",
    )
    parser.add_argument(
        "--variants",
        nargs="*",
        default=["frames", "one-thread"],
        help="tables to print in addition to the one for arrays (default: frames one-thread)",
    )
    options = parser.parse_args()

    def time_all_shapes(use_frames: bool) -> pd.DataFrame:
        columns = (
            run_in_new_process(time_calls, shape, use_frames, options.only)
            for shape in options.shapes
        )
        return pd.DataFrame(dict(zip(options.shapes, columns, strict=True)))

    tables = {"arrays": time_all_shapes(use_frames=False)}
    if "frames" in options.variants:
        tables["DataFrames"] = time_all_shapes(use_frames=True)
    if "one-thread" in options.variants:
        os.environ["OMP_NUM_THREADS"] = "1"
        tables["one thread"] = time_all_shapes(use_frames=False)
    for title, table in tables.items():
        print_header(f"{title}, ms", *options.shapes)
        for name, row in table.iterrows():
            print_row(
                name,
                *("" if np.isnan(seconds) else format_milliseconds(seconds)[0] for seconds in row),
            )


if __name__ == "__main__":
    main()
