"""Measure the time and peak memory of default fits on tables with many rows, features or labels.

Memory is read from /proc, which requires Linux.

    python bench/scale.py [--models pnn forest]
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from common import get_peak_megabytes, make_parser, print_header, print_row, run_in_new_process
from labelrank import ForestRanker, IBLRanker, IGDTRanker, MMDTRanker, PNNRanker
from labelrank.datasets import make_label_ranking

# (rows, features, labels)
SHAPES = [(100_000, 20, 10), (1_000_000, 20, 10), (3000, 2000, 5), (2000, 20, 1000)]
TEST_SIZE = 1000
MODELS = {
    "pnn": PNNRanker,
    "mmdt": MMDTRanker,
    "igdt": IGDTRanker,
    "forest": ForestRanker,
    "ibl": IBLRanker,
}


def measure_fit(name: str, directory: Path) -> list[object]:
    """Return a model's table cells. Call it in a new process to isolate the peak memory."""
    initial_mb = get_peak_megabytes()
    X, Y = np.load(directory / "X.npy"), np.load(directory / "Y.npy")
    start = time.perf_counter()
    model = MODELS[name](random_state=0).fit(X[TEST_SIZE:], Y[TEST_SIZE:])
    seconds, peak_mb = time.perf_counter() - start, get_peak_megabytes() - initial_mb
    input_mb = (X.nbytes + Y.nbytes) / 1e6
    tau = model.score(X[:TEST_SIZE], Y[:TEST_SIZE])
    return [f"{seconds:.1f}", tau, f"{input_mb:.0f}", f"{peak_mb:.0f}", f"{peak_mb / input_mb:.1f}"]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    names = parser.parse_args().models
    print_header(
        "rows x features x labels", "model", "seconds", "tau", "input MB", "peak MB", "ratio"
    )
    for n_rows, n_features, n_labels in SHAPES:
        X, Y = make_label_ranking(n_rows + TEST_SIZE, n_features, n_labels, random_state=0)
        with tempfile.TemporaryDirectory() as directory:
            np.save(Path(directory, "X.npy"), X)
            np.save(Path(directory, "Y.npy"), Y)
            for name in names:
                cells = run_in_new_process(measure_fit, name, Path(directory))
                print_row(f"{n_rows:,} x {n_features:,} x {n_labels:,}", name, *cells)


if __name__ == "__main__":
    main()
