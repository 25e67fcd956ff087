"""Measure wall time and peak memory of CLI commands, including startup, on generated CSV files.

Requires GNU time.

    python bench/commands.py
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from common import print_header, print_row, run_in_new_process
from labelrank.datasets import make_label_ranking
from labelrank.rankings import to_orderings


def write_table(path: Path, n_rows: int, n_features: int, n_labels: int) -> None:
    X, Y = make_label_ranking(n_rows, n_features, n_labels, noise=0.4, random_state=0)
    rankings = map(">".join, to_orderings(Y, [f"label{i}" for i in range(n_labels)]))
    table = pd.DataFrame(X.round(4)).add_prefix("x").assign(ranking=list(rankings))
    table.to_csv(path, index=False)


def measure_command(shape: tuple[int, ...], command: str, directory: str) -> None:
    # GNU time measures the memory, because a direct child would inherit this process's peak.
    arguments = ["time", "--format", "%e %M", sys.executable, "-m", "labelrank", *command.split()]
    process = subprocess.run(
        arguments, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    if process.returncode:
        sys.exit(process.stderr.decode())
    seconds, kibibytes = process.stderr.decode().split()[-2:]
    shape_text = " x ".join(f"{n:,}" for n in shape)
    print_row(shape_text, f"`{command}`", seconds, round(int(kibibytes) * 1024 / 1e6))


def main() -> None:
    fit_predict = ["fit t.csv -o m.lrk", "predict m.lrk t.csv"]
    # The keys are (rows, features, labels).
    commands_by_shape = {
        (100, 5, 3): ["--help", "info", "demo", "evaluate t.csv", *fit_predict],
        (1000, 5, 5): ["evaluate t.csv"],
        (1000, 20, 10): ["evaluate t.csv", *fit_predict],
        (1000, 24, 16): ["evaluate t.csv"],
        (1000, 200, 10): ["evaluate t.csv"],
        (1000, 2000, 3): fit_predict,
        (1000, 5, 1000): fit_predict,
        (100_000, 20, 10): fit_predict,
        (1_000_000, 20, 10): [*fit_predict, "predict m.lrk t.csv --no-confidence"],
    }
    print_header("rows x features x labels", "command", "seconds", "peak MB")
    with tempfile.TemporaryDirectory() as directory:
        for shape, commands in commands_by_shape.items():
            run_in_new_process(write_table, Path(directory, "t.csv"), *shape)
            for command in commands:
                measure_command(shape, command, directory)


if __name__ == "__main__":
    main()
