"""Time the CUDA backend against the CPU backend, and against PyTorch on the same GPU.

Requires a CUDA build of labelrank and PyTorch.

    python bench/gpu.py [--only fit] [--scale 0.1]
"""

from collections.abc import Callable
from copy import copy
from functools import partial

import numpy as np
import torch
from sklearn.base import clone

import torch_gpu
from common import format_milliseconds, make_parser, print_header, print_row, time_call
from default_fit import Stage, add_data_option, load_pendigits, print_fit_times
from labelrank import PNNRanker, PreferenceNetClassifier, _core
from labelrank.datasets import make_label_ranking
from labelrank.image import spearman_scan
from labelrank.model_selection import search_networks
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import FloatArray
from scan import make_images


def print_comparison(
    workload: str, run_labelrank: Callable[[str], object], run_baseline: Callable[[], object] | None
) -> None:
    """Time `run_labelrank(device)` on the GPU and the CPU, and `run_baseline`, as one table row."""
    gpu_seconds = time_call(partial(run_labelrank, "cuda"), 3)
    cpu_seconds = time_call(partial(run_labelrank, "cpu"), 2)
    baseline_cells = ["", ""]
    if run_baseline:
        seconds = time_call(run_baseline, 3)
        baseline_cells = [*format_milliseconds(seconds), f"{seconds / gpu_seconds:.1f}"]
    print_row(
        workload,
        *format_milliseconds(gpu_seconds, cpu_seconds),
        f"{cpu_seconds / gpu_seconds:.1f}",
        *baseline_cells,
    )


def benchmark_search(
    scale: float, baseline_device: str, shape: tuple[int, int, int], workload_size: tuple[int, ...]
) -> None:
    """Time a 10-fold search over learning rates.

    `shape` is (rows, features, labels), and `workload_size` is (networks, hidden units, batch size,
    epochs). `scale` multiplies the networks and epochs. Each learning rate trains 10 networks.
    """
    n_networks, n_hidden, batch_size, epochs = workload_size
    n_networks = 10 * max(round(n_networks * scale / 10), 1)
    epochs = max(round(epochs * scale), 1)
    X, Y = make_label_ranking(*shape, random_state=0)
    grid = {"learning_rate": np.geomspace(0.001, 0.1, n_networks // 10)}

    def run_labelrank(device: str) -> None:
        model = PNNRanker(n_hidden, batch_size=batch_size, max_epochs=epochs, device=device)
        search_networks(model, X, Y, grid, refit=False)

    train_rows = slice(len(X) * 9 // 10)
    run_baseline = torch_gpu.make_network_trainer(
        X[train_rows], Y[train_rows], n_networks, n_hidden, batch_size, epochs, baseline_device
    )
    workload = "{:,} networks on {:,} x {} x {}: ".format(n_networks, *shape)
    print_comparison(
        f"{workload}{n_hidden:,} hidden, batch {batch_size}, {epochs} epochs",
        run_labelrank,
        run_baseline,
    )


def benchmark_networks(scale: float, baseline_device: str) -> None:
    benchmark_search(scale, baseline_device, (960, 5, 5), (1000, 64, 32, 100))
    benchmark_search(scale, baseline_device, (6400, 16, 10), (1000, 128, 64, 20))
    benchmark_search(scale, baseline_device, (2560, 200, 20), (10, 1024, 256, 20))


def benchmark_scans(scale: float, baseline_device: str) -> None:
    for image_count, image_size, n_kernels, kernel_size in (2000, 28, 32, 5), (4, 512, 8, 11):
        images = make_images(max(round(image_count * scale), 1), image_size, "uint8")
        kernels = np.random.default_rng(1).random((n_kernels, kernel_size, kernel_size), np.float32)
        run_baseline = partial(torch_gpu.compute_spearman_scan, images, kernels, baseline_device)
        # The baseline can use TF32, which has about three significant digits.
        np.testing.assert_allclose(
            spearman_scan(images, kernels, device="cuda"), run_baseline(), atol=5e-3
        )
        print_comparison(
            f"scan of {len(images):,} x {image_size} x {image_size}: "
            f"{n_kernels} of {kernel_size} x {kernel_size}",
            lambda device, arrays=(images, kernels): spearman_scan(*arrays, device=device),
            run_baseline,
        )


def benchmark_images(scale: float, baseline_device: str) -> None:
    X = make_images(128 * max(round(469 * scale), 1), 28, "uint8")
    y = np.arange(len(X)) % 10
    model = PreferenceNetClassifier(batch_size=128, max_epochs=4)
    print_comparison(
        f"Preference Net on {len(X):,} images of 28 x 28: {model.max_epochs} epochs",
        lambda device: clone(model).set_params(device=device).fit(X, y),
        torch_gpu.make_preference_net_trainer(
            X, y, clone(model).fit(X[:128], y[:128]), baseline_device
        ),
    )


def benchmark_predictions(scale: float, baseline_device: str) -> None:
    X, Y = make_label_ranking(round(1_000_000 * scale), 16, 10, random_state=0)
    model = PNNRanker(max_epochs=2, random_state=0).fit(X[:5000], Y[:5000])
    models = {device: copy(model).set_params(device=device) for device in ("cpu", "cuda")}
    print_comparison(f"predict, {len(X):,} rows", lambda device: models[device].predict(X), None)
    print_comparison(
        "predict, 1,000 calls of one row",
        lambda device: [models[device].predict(X[:1]) for _ in range(1000)],
        None,
    )


def make_fit_baseline(
    X: FloatArray, Y: FloatArray, device: str, stages: list[Stage]
) -> Callable[[], None]:
    """Return a function that trains `stages` in PyTorch, without quantile bins of the features.

    A stage is the networks that one native training call of `PNNRanker.fit` trains together.
    """
    trainers = [
        torch_gpu.make_network_trainer(
            X[: stage.row_count],
            Y[: stage.row_count],
            stage.network_count,
            stage.n_hidden,
            min(stage.batch_size, stage.row_count),
            stage.epoch_count,
            device,
        )
        for stage in stages
    ]

    def train_stages() -> None:
        for train in trainers:
            train()

    return train_stages


def main() -> None:
    benchmarks = {
        "networks": benchmark_networks,
        "scans": benchmark_scans,
        "images": benchmark_images,
        "predictions": benchmark_predictions,
    }
    parser = make_parser(__doc__)
    parser.add_argument("--only", choices=["fit", *benchmarks], help="run a single benchmark")
    add_data_option(parser)
    parser.add_argument("--scale", type=float, default=1, help="fraction of each workload to run")
    parser.add_argument("--baseline-device", default="cuda", help="device of the PyTorch baseline")
    options = parser.parse_args()
    torch.set_float32_matmul_precision("high")
    print(f"{_core.describe_gpus()[0]}; {get_thread_count()} threads with {_core.get_active_isa()}")
    print(f"PyTorch {torch.__version__} on {options.baseline_device}")
    if options.only in (None, "fit"):
        X, Y = load_pendigits(options.data, options.scale)
        print_fit_times(X, Y, "cuda", partial(make_fit_baseline, X, Y, options.baseline_device))
    if options.only != "fit":
        print_header("workload", "GPU, ms", "CPU, ms", "speedup", "PyTorch, ms", "speedup")
        for name in [options.only] if options.only else benchmarks:
            benchmarks[name](options.scale, options.baseline_device)


if __name__ == "__main__":
    main()
