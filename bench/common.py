"""Data loading, timing and Markdown output shared by the benchmark scripts."""

import argparse
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from labelrank.io import read_table
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import FloatArray

BENCHMARK_SETS = [
    "authorship",
    "bodyfat",
    "calhousing",
    "cpu-small",
    "elevators",
    "fried",
    "glass",
    "housing",
    "iris",
    "pendigits",
    "segment",
    "stock",
    "vehicle",
    "vowel",
    "wine",
    "wisconsin",
]


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser whose --help preserves the line breaks of `description`."""
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def make_data_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the required option --data."""
    parser = make_parser(description)
    parser.add_argument(
        "--data", type=Path, required=True, help="directory with one NAME.csv file per dataset"
    )
    return parser


def load_dataset(directory: Path, name: str) -> tuple[FloatArray, FloatArray]:
    """Return X and Y as float arrays. Categories are one-hot encoded, as the baselines require."""
    X, Y = read_table(directory / f"{name}.csv")
    return pd.get_dummies(X).to_numpy(float), Y.to_numpy()


def time_call(func: Callable[[], object], repeats: int = 5, calls: int = 1) -> float:
    """Return the minimum seconds per call of `func` over `repeats` loops of `calls` calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        for _ in range(calls):
            func()
        times.append((time.perf_counter() - start) / calls)
    return min(times)


def get_peak_megabytes() -> float:
    """Return the peak resident set size of this process. Requires Linux."""
    kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kibibytes) * 1024 / 1e6


def run_in_new_process(func: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(func, *arguments).result()


def time_baseline(func: Callable[[], object], repeats: int = 3, calls: int = 1) -> float:
    """Return the lower time of one thread and all threads. Small matrices often favor one."""
    import torch  # an optional dependency, which most scripts do not need

    times = []
    for n_threads in {1, get_thread_count()}:
        torch.set_num_threads(n_threads)
        with threadpool_limits(n_threads):
            times.append(time_call(func, repeats, calls))
    return min(times)


def format_milliseconds(*times: float) -> list[str]:
    return [f"{1000 * seconds:,.{3 if seconds < 1e-3 else 1}f}" for seconds in times]


def print_header(*titles: str) -> None:
    """Print the header of a Markdown table."""
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells: object) -> None:
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)
