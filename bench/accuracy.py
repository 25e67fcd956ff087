"""Measure Kendall tau and run time of default rankers and baselines by 10-fold cross-validation.

python bench/accuracy.py --data DIR --models auto pnn forest lightgbm
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from baselines import fit_predict_extra_trees, fit_predict_lightgbm, run_scikit_lr
from common import BENCHMARK_SETS, load_dataset, make_data_parser, print_header, print_row
from labelrank import (
    AutoRanker,
    ConsensusRanker,
    ForestRanker,
    IBLRanker,
    IGDTRanker,
    LinearRanker,
    MMDTRanker,
    PNNRanker,
)
from labelrank.base import BaseRanker
from labelrank.datasets import drop_labels
from labelrank.metrics import kendall_tau
from labelrank.model_selection import shuffled_folds
from labelrank.utils._typing import FloatArray

# Maps (X_train, Y_train, X_test) to the elapsed seconds and the predicted positions.
TimedModel = Callable[[FloatArray, FloatArray, FloatArray], tuple[float, FloatArray]]


def add_timing(
    fit_predict: Callable[[FloatArray, FloatArray, FloatArray], FloatArray],
) -> TimedModel:
    def run_timed(*arrays: FloatArray) -> tuple[float, FloatArray]:
        start = time.perf_counter()
        predicted = fit_predict(*arrays)
        return time.perf_counter() - start, predicted

    return run_timed


def build_models(scikit_lr_python: str) -> dict[str, TimedModel]:
    def wrap_ranker(ranker_class: Callable[..., BaseRanker], **parameters: object) -> TimedModel:
        return add_timing(lambda X, Y, X_test: ranker_class(**parameters).fit(X, Y).predict(X_test))

    return {
        "auto": wrap_ranker(AutoRanker, random_state=0),
        "pnn": wrap_ranker(PNNRanker, random_state=0),
        "forest": wrap_ranker(ForestRanker, random_state=0),
        "ibl": wrap_ranker(IBLRanker, random_state=0),
        "mmdt": wrap_ranker(MMDTRanker, random_state=0),
        "igdt": wrap_ranker(IGDTRanker, random_state=0),
        "linear": wrap_ranker(LinearRanker, random_state=0),
        "consensus": wrap_ranker(ConsensusRanker),
        "lightgbm": add_timing(fit_predict_lightgbm),
        "extra-trees": add_timing(fit_predict_extra_trees),
        "lr-neighbors": partial(run_scikit_lr, scikit_lr_python, "neighbors"),
        "lr-tree": partial(run_scikit_lr, scikit_lr_python, "tree"),
    }


def cross_validate(
    X: FloatArray, Y: FloatArray, models: list[TimedModel], missing_rate: float, seed: int
) -> FloatArray:
    """Return the mean tau of each model, followed by the mean seconds per fold of each model.

    The models are interleaved within each fold, so that changes in system load affect all equally.
    """
    taus, seconds = [], []
    for fold, (train, test) in enumerate(shuffled_folds(Y, 10, seed)):
        X_train, Y_train = X[train], drop_labels(Y[train], missing_rate, fold)
        for model in models:
            elapsed, predicted = model(X_train, Y_train, X[test])
            seconds.append(elapsed)
            taus.append(kendall_tau(Y[test], predicted))
    return np.reshape([taus, seconds], (2, -1, len(models))).mean(axis=1).ravel()


def main() -> None:
    parser = make_data_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=BENCHMARK_SETS, help="dataset names")
    parser.add_argument(
        "--models", nargs="+", choices=list(build_models("")), default=["pnn", "lightgbm"]
    )
    parser.add_argument(
        "--scikit-lr",
        metavar="PYTHON",
        default="python3.13",
        help="interpreter with scikit-lr, for the models lr-neighbors and lr-tree",
    )
    parser.add_argument(
        "--missing", type=float, default=0, help="fraction of training labels to drop"
    )
    parser.add_argument("--seed", type=int, default=0, help="random seed of the folds")
    options = parser.parse_args()
    names = options.models
    models = [build_models(options.scikit_lr)[name] for name in names]

    print_header("set", *names, *(f"{name} seconds" for name in names))
    rows = []
    for name in options.sets:
        X, Y = load_dataset(options.data, name)
        rows.append(cross_validate(X, Y, models, options.missing, options.seed))
        print_row(name, *rows[-1])
    taus, seconds = np.hsplit(np.array(rows), 2)
    print_row("mean tau, total seconds", *taus.mean(axis=0), *seconds.sum(axis=0))


if __name__ == "__main__":
    main()
