"""Compare PNNRanker.paper() with the published Kendall tau, and compare the activation functions.

python bench/paper.py --data DIR [--only published]
"""

import math
from argparse import Namespace
from itertools import product
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from common import load_dataset, make_data_parser, print_header, print_row
from labelrank import PNNRanker
from labelrank.model_selection import evaluate, paper_grid, shuffled_folds
from labelrank.utils._typing import FloatArray

# Kendall tau as reported by Elgharabawy, Prasad and Lin, "Preference Neural Network".
PUBLISHED_TAUS = {
    "authorship": 0.918,
    "bodyfat": 0.559,
    "calhousing": 0.340,
    "cpu-small": 0.460,
    "elevators": 0.730,
    "fried": 0.910,
    "glass": 0.818,
    "housing": 0.712,
    "iris": 0.917,
    "pendigits": 0.860,
    "segment": 0.916,
    "stock": 0.834,
    "vehicle": 0.754,
    "vowel": 0.850,
    "wine": 0.900,
    "wisconsin": 0.612,
}
# Training budgets in weight updates. The paper's network makes one update per row.
SEARCH_UPDATES = 50_000
FINAL_UPDATES = 500_000
MAX_EPOCHS = 300
# The search uses only as many inner folds as are needed to validate on this many rows.
MIN_VALIDATION_ROWS = 100


def fit_and_score(
    X: FloatArray, Y: FloatArray, split: tuple[Any, Any], updates: int, params: dict[str, Any]
) -> float:
    """Return the test score after about `updates` weight updates, or 0 if training diverges."""
    train, test = split
    epochs = min(math.ceil(updates / len(train)), MAX_EPOCHS)
    model = PNNRanker.paper(max_epochs=epochs, random_state=0, n_jobs=1, **params)
    try:
        return model.fit(X[train], Y[train]).score(X[test], Y[test])
    except ValueError as error:
        if "diverged" not in str(error):
            raise
        return 0.0


def tune_and_score(
    X: FloatArray, Y: FloatArray, split: tuple[Any, Any], fixed_params: dict[str, Any]
) -> float:
    """Select parameters from the paper's grid within the training fold, then refit and score."""
    train = split[0]
    param_grid = paper_grid(X.shape[1])
    candidates = [
        dict(zip(param_grid, values, strict=True)) | fixed_params
        for values in product(*param_grid.values())
    ]
    inner_splits = [
        (train[inner_train], train[inner_test])
        for inner_train, inner_test in shuffled_folds(Y[train], 5)
    ]
    inner_splits = inner_splits[: math.ceil(MIN_VALIDATION_ROWS / len(inner_splits[0][1]))]

    def score_candidate(params: dict[str, Any]) -> float:
        return sum(fit_and_score(X, Y, fold, SEARCH_UPDATES, params) for fold in inner_splits)

    return fit_and_score(X, Y, split, FINAL_UPDATES, max(candidates, key=score_candidate))


def print_published_table(options: Namespace) -> None:
    print_header("set", "published", "paper()", "without weight dropout")
    rows = []
    for name, published in PUBLISHED_TAUS.items():
        X, Y = load_dataset(options.data, name)
        rows.append([published])
        for fixed_params in ({}, {"weight_dropout": 0.0}):
            folds = (
                delayed(tune_and_score)(X, Y, split, fixed_params) for split in shuffled_folds(Y)
            )
            rows[-1].append(np.mean(Parallel(-1)(folds)))
        print_row(name, *rows[-1])
    print_row("mean", *np.mean(rows, axis=0))


def print_activation_table(options: Namespace) -> None:
    names = ("ss", "pss", "sigmoid", "tanh", "relu")
    print_header("set", "network", *names, "ss, exact derivative")
    variants = [{"activation": name} for name in names]
    variants.append({"activation": "ss", "straight_through": False})
    for name in ("iris", "stock"):
        X, Y = load_dataset(options.data, name)
        models = {
            "paper()": [
                PNNRanker.paper(n_hidden=50, max_epochs=500, **params) for params in variants
            ],
            "PNNRanker()": [PNNRanker(**params) for params in variants],
        }
        for title, model_variants in models.items():
            scores = (evaluate(model.set_params(random_state=0), X, Y) for model in model_variants)
            print_row(name, title, *(folds["kendall_tau"].mean() for folds in scores))


if __name__ == "__main__":
    tables = {"published": print_published_table, "activations": print_activation_table}
    parser = make_data_parser(__doc__)
    parser.add_argument("--only", choices=list(tables), help="print a single table")
    arguments = parser.parse_args()
    for table in [arguments.only] if arguments.only else tables:
        tables[table](arguments)
