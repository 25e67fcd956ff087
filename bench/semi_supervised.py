"""Reproduce Table 2 of Wang and King: the gain in Kendall tau from unlabeled and partial rankings.

python bench/semi_supervised.py --data DIR [--trials 20]
"""

import numpy as np
from joblib import Parallel, delayed

from common import load_dataset, make_data_parser, print_header, print_row
from labelrank import IBLRanker, IGDTRanker, MMDTRanker
from labelrank.datasets import drop_labels
from labelrank.metrics import kendall_tau
from labelrank.utils._typing import FloatArray

LEARNERS = {"IBL": IBLRanker, "MMDT": MMDTRanker, "IGDT": IGDTRanker}
# The training conditions, in the order of `conditions` in run_trial. Labels are dropped from the
# partial rows at random, so some stay complete, and the last condition also trains on those.
COLUMNS = "complete only", "plus unlabeled", "plus partial", "semi_supervised=False"
# The published semi-supervised tau of each of LEARNERS, by dataset and number of complete rows.
PUBLISHED_TAUS = {
    "iris": {
        10: (0.7126, 0.6604, 0.7382),
        20: (0.7725, 0.7109, 0.8098),
        30: (0.8130, 0.7312, 0.8213),
    },
    "glass": {
        10: (0.7759, 0.7514, 0.7805),
        20: (0.8071, 0.7684, 0.8085),
        30: (0.8230, 0.7901, 0.8139),
    },
    "vehicle": {
        10: (0.6203, 0.5870, 0.5663),
        20: (0.6591, 0.6072, 0.5921),
        30: (0.7010, 0.6179, 0.6394),
    },
    # Not comparable, because the paper does not state which columns of these datasets it ranked.
    "concrete": dict.fromkeys((10, 20, 30), ("",) * 3),
    "abalone": dict.fromkeys((10, 50, 100), ("",) * 3),
}


def run_trial(X: FloatArray, Y: FloatArray, n_complete: int, seed: int) -> list[list[float]]:
    """Return tau on the unlabeled rows of one random split, indexed by LEARNERS and COLUMNS."""
    rng = np.random.RandomState(seed)
    complete_rows, other_rows = np.split(rng.permutation(len(X)), [n_complete])
    partial_rows, unlabeled_rows = np.array_split(other_rows, 2)
    Y_complete = np.full_like(Y, np.nan)
    Y_complete[complete_rows] = Y[complete_rows]
    Y_mixed = Y_complete.copy()
    Y_mixed[partial_rows] = drop_labels(Y[partial_rows], 0.5, rng)

    def compute_tau(learner: type, Y_train: FloatArray, semi_supervised: bool) -> float:
        model = learner(semi_supervised=semi_supervised, random_state=seed).fit(X, Y_train)
        return kendall_tau(Y[unlabeled_rows], model.transduction_[unlabeled_rows])

    conditions = [(Y_complete, False), (Y_complete, True), (Y_mixed, True), (Y_mixed, False)]
    return [
        [compute_tau(learner, *condition) for condition in conditions]
        for learner in LEARNERS.values()
    ]


def main() -> None:
    parser = make_data_parser(__doc__)
    parser.add_argument("--trials", type=int, default=20, help="number of random splits")
    options = parser.parse_args()
    print_header("set", "complete rows", "learner", *COLUMNS, "published")
    for name, published in PUBLISHED_TAUS.items():
        X, Y = load_dataset(options.data, name)
        for n_complete, published_taus in published.items():
            trials = (delayed(run_trial)(X, Y, n_complete, seed) for seed in range(options.trials))
            taus = np.mean(Parallel(-1)(trials), axis=0)
            for learner, measured_taus, published_tau in zip(
                LEARNERS, taus, published_taus, strict=True
            ):
                print_row(name, n_complete, learner, *measured_taus, published_tau)


if __name__ == "__main__":
    main()
