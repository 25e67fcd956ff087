"""Compare Preference Net with a CNN: accuracy, time, memory and robustness to gamma correction.

The CNN requires PyTorch. Memory is read from /proc, which requires Linux.

    python bench/images.py --data DIR --models default cnn5
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np

from common import get_peak_megabytes, make_parser, print_header, print_row, run_in_new_process
from labelrank import PreferenceNetClassifier, datasets
from labelrank.utils._typing import IntArray

GAMMAS = (0.3, 0.5, 2, 3)
VALIDATION_SIZE = 10_000
MODELS: dict[str, dict[str, Any]] = {
    "default": {},
    "quick": {"max_epochs": 2},
    "large": {"n_kernels": 96, "pool_size": 3, "max_epochs": 12},
    "flips": {"flip": True},
    "max": {"pooling": "max"},
}
# The model "paper-scan" uses the published values of these parameters and defaults for the others.
SCAN_PARAMS = ("kernel_sizes", "n_kernels", "pooling", "pool_size", "overlap", "n_hidden")


def load_images(path: Path, split: str) -> tuple[IntArray, IntArray]:
    """Return the grayscale images and the classes of the split "train" or "test"."""
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return arrays[f"x_{split}"], arrays[f"y_{split}"]
    if (path / "train.bin").exists():
        images, y = datasets.load_cifar100(path / f"{split}.bin")
        return (images @ np.float32([0.299, 0.587, 0.114])).round().astype(np.uint8), y
    return datasets.load_fashion_mnist(path, split)


def build_model(name: str, options: argparse.Namespace) -> Any:
    if name.startswith("cnn"):
        from cnn import CNN  # imports PyTorch, which is optional

        return CNN(int(name.removeprefix("cnn")), options.seed)
    paper_params = PreferenceNetClassifier.paper(kernel_sizes=options.paper_sizes).get_params()
    models = MODELS | {
        "paper": paper_params,
        "paper-scan": {key: paper_params[key] for key in SCAN_PARAMS},
    }
    return PreferenceNetClassifier(**models[name] | {"random_state": options.seed})


def measure_model(name: str, options: argparse.Namespace) -> list[str]:
    """Return a model's table cells. Call it in a new process, whose peak memory is reported."""
    X, y = load_images(options.data, "train")
    if options.validate:
        order = np.random.RandomState(0).permutation(len(X))[::-1]
        validation_rows, train_rows = np.split(order, [VALIDATION_SIZE])
        X, y, X_test, y_test = X[train_rows], y[train_rows], X[validation_rows], y[validation_rows]
    else:
        X_test, y_test = load_images(options.data, "test")
    model, start = build_model(name, options), time.perf_counter()
    model.fit(X, y)
    fit_end = time.perf_counter()
    model.predict(X_test)
    resource_cells = (
        f"{fit_end - start:.1f}",
        f"{time.perf_counter() - fit_end:.2f}",
        f"{get_peak_megabytes():.0f}",
    )
    # Rounding to 8 bits, as a camera does, merges some gray levels.
    gamma_corrected = [
        (255 * (X_test / 255) ** gamma).round().astype(np.uint8) for gamma in (1, *GAMMAS)
    ]
    accuracies = [
        f"{100 * np.mean(model.predict(images) == y_test):.2f}" for images in gamma_corrected
    ]
    return [accuracies[0], *resource_cells, *accuracies[1:]]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        required=True,
        help="directory with the Fashion-MNIST or CIFAR-100 files, or an .npz file with the arrays "
        "x_train, y_train, x_test and y_test (grayscale images)",
    )
    models_help = f"{', '.join(MODELS)}, paper, paper-scan, or cnnN for N epochs of the CNN"
    parser.add_argument("--models", nargs="+", default=["default", "cnn5"], help=models_help)
    parser.add_argument(
        "--paper-sizes", nargs="+", type=int, default=[5], help="kernel sizes of the paper models"
    )
    parser.add_argument(
        "--validate", action="store_true", help="score on a validation split of the training set"
    )
    parser.add_argument("--seed", type=int, default=0, help="random seed of the models")
    options = parser.parse_args()
    gamma_titles = (f"gamma {gamma}" for gamma in GAMMAS)
    print_header("model", "accuracy, %", "fit, s", "predict, s", "peak MB", *gamma_titles)
    for name in options.models:
        print_row(name, *run_in_new_process(measure_model, name, options))


if __name__ == "__main__":
    main()
