"""Measure predicted ties, conformal shortlists and pair calibration by 10-fold cross-validation.

python bench/uncertainty.py --data DIR [--scikit-lr PYTHON]
"""

from pathlib import Path

import numpy as np

from baselines import run_scikit_lr
from common import load_dataset, make_data_parser, print_header, print_row
from labelrank import AutoRanker, ConformalRanker, ForestRanker, PNNRanker
from labelrank.metrics import calibration_error, tau_x
from labelrank.model_selection import shuffled_folds

MODELS = {"auto": AutoRanker, "pnn": PNNRanker, "forest": ForestRanker}
CALIBRATION_SETS = ["calhousing", "cpu-small", "elevators", "fried", "pendigits", "segment"]
CALIBRATION_SETS += ["cold", "diau", "dtt", "heat", "spo"]
SCIKIT_LR_TASKS = ["partial-tree", "partial-neighbors-5", "partial-neighbors-30"]


def print_calibration_table(directory: Path) -> None:
    print_header("calibration error", *MODELS)
    for name in CALIBRATION_SETS:
        X, Y = load_dataset(directory, name)
        errors = []
        for ranker_class in MODELS.values():
            probabilities = np.empty((*Y.shape, Y.shape[1]))
            for train, test in shuffled_folds(Y):
                model = ranker_class(random_state=0).fit(X[train], Y[train])
                probabilities[test] = model.predict_pairwise(X[test])
            errors.append(calibration_error(Y, probabilities))
        print_row(name, *errors)


def print_tie_table(directory: Path, python: str) -> None:
    print_header("tau-x", *MODELS, *SCIKIT_LR_TASKS)
    for name in ("algae", "top7movies"):
        X, Y = load_dataset(directory, name)
        X_imputed = np.where(np.isnan(X), np.nanmean(X, axis=0), X)  # for the scikit-lr baselines
        scores = []
        for train, test in shuffled_folds(Y):
            models = (
                ranker_class(allow_ties=True, random_state=0) for ranker_class in MODELS.values()
            )
            predicted = [model.fit(X[train], Y[train]).predict(X[test]) for model in models]
            arrays = X_imputed[train], Y[train], X_imputed[test]
            predicted += [run_scikit_lr(python, task, *arrays)[1] for task in SCIKIT_LR_TASKS]
            scores.append([tau_x(Y[test], positions) for positions in predicted])
        print_row(name, *np.mean(scores, axis=0))


def print_shortlist_table(directory: Path) -> None:
    """Print how often a conformal prediction set contains a best label, and its mean size."""
    print_header("shortlists at 0.9", "labels", "coverage", "mean length")
    for name in ("algae", "bodyfat", "calhousing", "cpu-small", "wisconsin"):
        X, Y = load_dataset(directory, name)
        is_covered, lengths = [], []
        for fold, (train, test) in enumerate(shuffled_folds(Y)):
            model = ConformalRanker(AutoRanker(), random_state=fold).fit(X[train], Y[train])
            for labels, true_positions in zip(model.predict_set(X[test]), Y[test], strict=True):
                is_covered.append(true_positions[labels].min() == true_positions.min())
                lengths.append(len(labels))
        print_row(name, Y.shape[1], np.mean(is_covered), f"{np.mean(lengths):.1f}")


def main() -> None:
    parser = make_data_parser(__doc__)
    parser.add_argument(
        "--scikit-lr", metavar="PYTHON", default="python3.13", help="interpreter with scikit-lr 0.3"
    )
    options = parser.parse_args()
    print_tie_table(options.data, options.scikit_lr)
    print_shortlist_table(options.data)
    print_calibration_table(options.data)


if __name__ == "__main__":
    main()
