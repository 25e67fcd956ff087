"""Time IBLRanker, the tree rankers and ForestRanker against baselines on each dataset's first fold.

python bench/learners.py --data DIR --scikit-lr PYTHON
"""

from functools import partial

import numpy as np

from baselines import fit_predict_extra_trees, run_scikit_lr
from common import (
    BENCHMARK_SETS,
    load_dataset,
    make_data_parser,
    print_header,
    print_row,
    time_call,
)
from labelrank import ForestRanker, IBLRanker, IGDTRanker, MMDTRanker
from labelrank.datasets import drop_labels
from labelrank.model_selection import shuffled_folds
from labelrank.utils._typing import FloatArray

# Maps the column of each labelrank model to the column of its baseline.
BASELINES = {
    "mmdt": "scikit-lr tree",
    "igdt": "scikit-lr tree",
    "ibl": "scikit-lr neighbors",
    "ibl, 30% missing": "scikit-lr, 30% missing",
    "forest": "extra trees",
}


def time_models(X: FloatArray, Y: FloatArray, python: str) -> dict[str, float]:
    """Return seconds by column: fit time for single trees, and fit plus predict for the others."""
    train, test = next(shuffled_folds(Y))
    X, Y, X_test = X[train], Y[train], X[test]
    partial_Y = drop_labels(Y, 0.3, 0)

    def time_scikit_lr(task: str, Y_train: FloatArray) -> float:
        return run_scikit_lr(python, task, X, Y_train, X_test, repeats=3)[0]

    return {
        "mmdt": time_call(partial(MMDTRanker(random_state=0).fit, X, Y), 3),
        "igdt": time_call(partial(IGDTRanker(random_state=0).fit, X, Y), 3),
        "scikit-lr tree": time_scikit_lr("tree", Y),
        "ibl": time_call(lambda: IBLRanker(10).fit(X, Y).predict(X_test), 3),
        "scikit-lr neighbors": time_scikit_lr("neighbors", Y),
        "ibl, 30% missing": time_call(lambda: IBLRanker(10).fit(X, partial_Y).predict(X_test), 3),
        "scikit-lr, 30% missing": time_scikit_lr("neighbors", partial_Y),
        "forest": time_call(lambda: ForestRanker(random_state=0).fit(X, Y).predict(X_test), 3),
        "extra trees": time_call(partial(fit_predict_extra_trees, X, Y, X_test), 3),
    }


def main() -> None:
    parser = make_data_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=BENCHMARK_SETS, help="dataset names")
    parser.add_argument(
        "--scikit-lr", metavar="PYTHON", required=True, help="interpreter with scikit-lr 0.3"
    )
    options = parser.parse_args()
    rows = []
    for name in options.sets:
        rows.append(time_models(*load_dataset(options.data, name), options.scikit_lr))
        if len(rows) == 1:
            print_header("ms", *rows[0])
        print_row(name, *(f"{1000 * seconds:,.1f}" for seconds in rows[-1].values()))

    print_header("total", "ms", "baseline", "ms", "speedup", "minimum speedup")
    for model, baseline in BASELINES.items():
        model_ms, baseline_ms = 1000 * np.array([[row[model], row[baseline]] for row in rows]).T
        speedups = f"{baseline_ms.sum() / model_ms.sum():.1f}", f"{min(baseline_ms / model_ms):.1f}"
        print_row(model, f"{model_ms.sum():,.0f}", baseline, f"{baseline_ms.sum():,.0f}", *speedups)


if __name__ == "__main__":
    main()
