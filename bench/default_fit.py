"""Time the default PNNRanker.fit, and the fit of a single network, on 1, 2 and all threads.

python bench/default_fit.py [--data DIR]
"""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

from sklearn.base import clone

from common import (
    format_milliseconds,
    load_dataset,
    make_parser,
    print_header,
    print_row,
    time_call,
)
from labelrank import PNNRanker, _core
from labelrank.datasets import make_label_ranking
from labelrank.network._records import Job
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import FloatArray

MODELS = {
    "default fit": PNNRanker(random_state=0),
    "one network: 128 hidden, 16 bins, batch 256": PNNRanker(
        128, n_bins=16, batch_size=256, n_networks=1, early_stopping=False, random_state=0
    ),
}


@dataclass(frozen=True)
class Stage:
    """The networks of one native training call. Each size is the maximum over the networks."""

    network_count: int
    n_hidden: int
    row_count: int
    batch_size: int
    epoch_count: int

    @property
    def step_count(self) -> int:
        return self.epoch_count * math.ceil(self.row_count / self.batch_size)


def describe_stage(jobs: list[Job]) -> Stage:
    return Stage(
        len(jobs),
        max(job.network.architecture.n_hidden for job in jobs),
        max(len(job.rows) for job in jobs),
        max(job.network.settings.batch_size for job in jobs),
        max(job.network.settings.n_epochs for job in jobs),
    )


def record_stages(model: PNNRanker, X: FloatArray, Y: FloatArray) -> list[Stage]:
    """Return the stages of a fit on one thread, because idle threads start later jobs early."""
    with patch.object(_core, "train", wraps=_core.train) as train:
        clone(model).set_params(n_jobs=1).fit(X, Y)
    return [describe_stage(call.args[0]) for call in train.call_args_list]


def print_fit_times(
    X: FloatArray,
    Y: FloatArray,
    device: str | None = None,
    make_baseline: Callable[[list[Stage]], Callable[[], None]] | None = None,
) -> None:
    """Print the fit time of each of `MODELS` by thread count, and optionally on a GPU `device`.

    `make_baseline` builds a PyTorch function that trains the same stages. The time per step is the
    total fit time divided by the number of optimizer steps, so it includes all overhead.
    """
    print_header("workload", "backend", "ms", "µs per step", "speedup over one thread")
    for name, model in MODELS.items():
        stages = record_stages(model, X, Y)
        step_count = sum(stage.step_count for stage in stages)
        variants = {
            f"{count} thread{'s' * (count > 1)}": clone(model).set_params(n_jobs=count)
            for count in sorted({1, 2, get_thread_count()})
        }
        if device:
            variants["GPU"] = clone(model).set_params(device=device)
        seconds = {
            backend: time_call(partial(variant.fit, X, Y), 3)
            for backend, variant in variants.items()
        }
        if make_baseline:
            seconds["PyTorch"] = time_call(make_baseline(stages), 3)
        for backend, elapsed in seconds.items():
            speedup = seconds["1 thread"] / elapsed
            print_row(
                name,
                backend,
                *format_milliseconds(elapsed),
                f"{1e6 * elapsed / step_count:.1f}",
                f"{speedup:.2f}",
            )


def add_data_option(parser: argparse.ArgumentParser) -> None:
    help_text = "directory with pendigits.csv (default: synthetic data of the same shape)"
    parser.add_argument("--data", type=Path, help=help_text)


def load_pendigits(directory: Path | None, scale: float = 1) -> tuple[FloatArray, FloatArray]:
    """Return the first `scale` fraction of pendigits, or of synthetic data of its shape."""
    X, Y = (
        load_dataset(directory, "pendigits")
        if directory
        else make_label_ranking(10_992, 16, 10, random_state=0)
    )
    return X[: round(scale * len(X))], Y[: round(scale * len(X))]


if __name__ == "__main__":
    parser = make_parser(__doc__)
    add_data_option(parser)
    print_fit_times(*load_pendigits(parser.parse_args().data))
