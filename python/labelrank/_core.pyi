"""Type stubs for the native extension module, which is built from bindings/.

In an array of positions, 1 is best, equal values are tied and NaN is unknown. An argument typed
`object` or `list[Any]` holds records: dataclass instances whose attributes are read by name.
`gpu` is the index of a CUDA device, or None for the CPU. `report` is called periodically with the
number of rows or images trained so far. An invalid shape or index raises ValueError.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type _Float32 = NDArray[np.float32]
type _Float64 = NDArray[np.float64]

MAX_EXACT_KEMENY_LABELS: int  # solve_kemeny is always exact up to this number of labels.
WIN: int  # The int16 outcome of a won comparison of labels. A loss is -WIN, and a tie is 0.
UNKNOWN: int  # The int16 outcome of a comparison whose result is unknown.
MAX_PIXELS: int  # The maximum number of pixels per image.

class WeightCache:
    """Keeps a model's weights in GPU memory between predictions."""

def get_active_isa() -> str:
    """Return the name of the SIMD instruction set that the kernels use."""

def get_supported_isas() -> list[str]:
    """Return the instruction sets that this build and this CPU support, slowest first."""

def describe_gpus() -> list[str]:
    """Return one description per CUDA device, or raise RuntimeError if CUDA is unavailable."""

def require_gpu(gpu: int) -> None:
    """Raise an exception if the CUDA device with index `gpu` is not usable."""

def push_interrupt_check(check: Callable[[], None]) -> None:
    """Make this thread's native calls poll `check`, which the caller must keep alive."""

def pop_interrupt_check() -> None:
    """Remove the most recently pushed interrupt check of this thread, which must exist."""

def find_invalid_position(
    positions: ArrayLike, whole_rows: bool, n_threads: int
) -> tuple[int, int] | None:
    """Return (row, label) of the first invalid position, or None.

    If `whole_rows` is true, a row without NaN must also consist of dense, competition or average
    ranks, or else the label is -1.
    """

def strict_positions(scores: ArrayLike, n_threads: int) -> NDArray[np.int64]:
    """Convert each row of `scores` to a permutation of 1..n_labels, with 1 for the highest."""

def dense_positions(scores: ArrayLike, n_threads: int) -> _Float64:
    """Convert each row of `scores` to dense ranks, with 1 for the highest and NaN for NaN."""

def expected_positions(positions: ArrayLike, n_threads: int) -> _Float32:
    """Return each known label's expected position in a complete ranking, or NaN if unknown."""

def agreement(measure: str, truth: ArrayLike, predicted: ArrayLike, n_threads: int) -> _Float64:
    """Return the rank correlation or distance `measure` of each row, or NaN if undefined."""

def compute_top_k_metric(
    measure: str, costs: ArrayLike, predicted: ArrayLike, k: int, n_threads: int
) -> _Float64:
    """Return the top-k metric `measure` of each row, or NaN if undefined."""

def find_best_ties(upper: ArrayLike, lower: ArrayLike, n_threads: int) -> NDArray[np.int64]:
    """Partition each row into the tie groups of maximum gain; return each index's group start.

    Tying the indices p < q gains `upper[row, p] + lower[row, q]`.
    """

def count_wins(positions: ArrayLike, weights: ArrayLike, n_threads: int) -> _Float64:
    """Return the total weight of the rows that rank label i before label j; a tie adds half."""

def solve_kemeny(wins: ArrayLike) -> list[int]:
    """Return the label indices, best first, that minimize the weight of reversed `wins`."""

def compute_plackett_luce_likelihood(
    positions: ArrayLike, weights: ArrayLike, log_worths: ArrayLike, n_threads: int
) -> tuple[float, _Float64]:
    """Return the weighted log-likelihood and its gradient with respect to `log_worths`."""

def evaluate_staircase(x: ArrayLike, shape: object, derivative: bool, n_threads: int) -> _Float64:
    """Evaluate the staircase activation of the record `shape`, or its derivative, at `x`."""

def summarize_columns(
    features: NDArray[Any], rows: ArrayLike, with_knots: bool, n_threads: int
) -> tuple[
    NDArray[np.int64], _Float64, _Float64, NDArray[np.bool_], _Float64, _Float64, _Float64, _Float64
]:
    """Return (count, min, max, is_multivalued, mean, stddev, knots, levels) of the columns.

    A multivalued column has more than two distinct values. If `with_knots` is true, each such
    column has a row of quantiles in `knots`, and of their ranks, scaled to [0, 1], in `levels`.
    """

def encode(encoding: object, features: NDArray[Any], n_threads: int) -> _Float32:
    """Convert `features` to network inputs of shape (n_rows, n_inputs + n_ramps).

    The last `n_ramps` columns hold quantiles of feature values.
    """

def initialize(architecture: object, ranges: object, seed: int) -> _Float32:
    """Return the flat array of initial weights for `architecture`."""

def train(
    jobs: list[Any], n_threads: int, report: Callable[[int], object], gpu: int | None = None
) -> list[tuple[_Float32, _Float32, int, bool]]:
    """Train in place, and return (training_rho, validation_rho, n_steps, diverged) per job.

    A job is one network with its training rows. Each rho is a mean Spearman's rho per epoch.
    """

def train_grid(
    tasks: list[Any], n_threads: int, report: Callable[[int], object], gpu: int | None = None
) -> tuple[list[_Float64], NDArray[np.bool_]]:
    """Train each task's templates; return test scores per task and divergence flags per job.

    A task is one train/test split, a template is one network's hyperparameters, and a job is one
    template of one task.
    """

def predict(
    encoding: object,
    networks: list[Any],
    features: NDArray[Any],
    n_threads: int,
    gpu: int | None = None,
    cache: WeightCache | None = None,
) -> _Float64:
    """Return the combined scores of `networks`, of shape (n_rows, n_labels)."""

def complete_rankings(
    positions: ArrayLike, centers: ArrayLike, n_threads: int
) -> NDArray[np.int64]:
    """Insert each row's unknown labels so as to minimize the Kendall distance to its center."""

def fit_mallows_centers(
    positions: ArrayLike, rows: ArrayLike, weights: ArrayLike, n_threads: int
) -> NDArray[np.int64]:
    """Return the Mallows center of each query's neighbors `rows`, as strict positions."""

def fit_plackett_luce_worths(
    positions: ArrayLike, rows: ArrayLike, weights: ArrayLike, prior: float, n_threads: int
) -> _Float64:
    """Return the Plackett-Luce log-worths of each query's neighbors `rows`."""

def grow_trees(
    features: ArrayLike,
    outcomes: ArrayLike,
    weights: ArrayLike,
    n_pairs: int,
    first_margin: int,
    settings: object,
    groups: ArrayLike,
    in_bag_mask: ArrayLike,
    n_threads: int,
) -> tuple[NDArray[Any], NDArray[np.int16], NDArray[np.int64]]:
    """Grow one tree per row of `in_bag_mask`, and return the arrays (nodes, margins, roots).

    Tree `t` trains on a row if `in_bag_mask[t, groups[row]]`. `outcomes` has one column per
    comparison of labels, and splits are scored on the first `n_pairs` columns. A node's margins are
    the weighted means of its rows' known outcomes in the columns from `first_margin` on.
    """

def shrink_trees(
    nodes: NDArray[Any],
    margins: ArrayLike,
    roots: ArrayLike,
    strength: float,
    out: NDArray[np.int16],
    n_threads: int,
) -> None:
    """Shrink each node's margins toward its parent's, into `out`, which may be `margins`."""

def predict_margins(
    nodes: NDArray[Any],
    margins: ArrayLike,
    roots: ArrayLike,
    features: NDArray[Any],
    bags: tuple[ArrayLike, ArrayLike] | None,
    n_threads: int,
) -> _Float32:
    """Return each row's mean leaf margins; out-of-bag if `bags` is (groups, in_bag_mask)."""

def convert_to_gray(colors: NDArray[Any], n_threads: int) -> NDArray[Any]:
    """Convert RGB or RGBA pixels of shape (n_pixels, 3 or 4) to luma of shape (n_pixels,)."""

def average_pixels(images: NDArray[Any], side: int, n_threads: int) -> NDArray[Any]:
    """Downsample `images` by averaging blocks of `side` x `side` pixels."""

def equalize_histograms(images: NDArray[Any], n_threads: int) -> NDArray[np.uint16]:
    """Return each pixel's quantile within its image, scaled to [0, 65536)."""

def rank_windows(images: NDArray[Any], height: int, width: int, n_threads: int) -> _Float32:
    """Return the pixel ranks within each sliding window of shape (height, width)."""

def spearman_scan(
    images: NDArray[Any], kernels: ArrayLike, n_threads: int, gpu: int | None = None
) -> _Float32:
    """Return Spearman's rho between each kernel and each sliding window of each image."""

def train_preference_net(
    images: NDArray[np.uint16],
    classes: ArrayLike,
    weights: ArrayLike,
    branches: list[Any],
    scan: object,
    n_threads: int,
    report: Callable[[int], object],
    gpu: int | None = None,
) -> tuple[list[float], bool]:
    """Train `branches` in place, and return (training accuracy per epoch, diverged).

    A branch is a set of kernels of one size and the network that scores the classes from their
    pooled correlation maps. `scan` holds the settings of kernel training and data augmentation.
    """

def predict_preference_net(
    branches: list[Any],
    images: NDArray[np.uint16],
    n_threads: int,
    gpu: int | None = None,
    cache: WeightCache | None = None,
) -> _Float64:
    """Return the sum of the branches' class scores, of shape (n_images, n_classes)."""
