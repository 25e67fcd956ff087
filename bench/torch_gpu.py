"""The PyTorch baselines of gpu.py, with batched networks, fused AdamW and CUDA graphs.

The networks use ReLU and the cheapest applicable loss. Each `make_*_trainer` function copies its
data to the device and returns a function that only trains, so that setup is not timed.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from labelrank import PreferenceNetClassifier
from labelrank.image._records import Branch
from labelrank.utils._typing import FloatArray, IntArray

# The number of images per batch that contribute to the kernel gradient, as in labelrank.
GRADIENT_BATCH_SIZE = 32


def make_trainer(
    parameters: list[Tensor],
    compute_loss: Callable[[Tensor], Tensor],
    shuffle_rows: Callable[[], Tensor],
    batch_size: int,
    epochs: int,
) -> Callable[[], None]:
    """Return a function that minimizes `compute_loss(row_indices)` for `epochs` epochs.

    `shuffle_rows` returns an epoch's row indices, which are batched along the last axis. On a GPU,
    each optimizer step replays one CUDA graph.
    """
    is_cuda = parameters[0].is_cuda
    optimizer = torch.optim.AdamW(parameters, fused=True, capturable=is_cuda)
    rows = shuffle_rows()[..., :batch_size].clone()

    def run_eager_step() -> None:
        optimizer.zero_grad()
        compute_loss(rows).backward()
        optimizer.step()

    run_step = capture_graph(run_eager_step) if is_cuda else run_eager_step

    def train() -> None:
        for _ in range(epochs):
            for batch in shuffle_rows().unfold(-1, batch_size, batch_size).unbind(-2):
                rows.copy_(batch)
                run_step()
        assert parameters[0].isfinite().all()  # also synchronizes the device

    return train


def capture_graph(step: Callable[[], None]) -> Callable[[], None]:
    """Warm up `step` on a side stream, capture it as a CUDA graph, and return the replay method."""
    side_stream = torch.cuda.Stream()
    side_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side_stream):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side_stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    graph.step = step  # the closure keeps the captured tensors alive
    return graph.replay


def make_network_trainer(
    X: FloatArray,
    Y: FloatArray,
    n_networks: int,
    n_hidden: int,
    batch_size: int,
    epochs: int,
    device: str,
) -> Callable[[], None]:
    """Return a trainer of `n_networks` stacked networks, each with an independent row order."""
    inputs, targets = (torch.tensor(table, dtype=torch.float32, device=device) for table in (X, Y))
    shapes = (X.shape[1], n_hidden), (1, n_hidden), (n_hidden, Y.shape[1]), (1, Y.shape[1])
    parameters = [
        (torch.randn(n_networks, *shape, device=device) / 8).requires_grad_() for shape in shapes
    ]

    def compute_loss(rows: Tensor) -> Tensor:
        hidden_weights, hidden_biases, output_weights, output_biases = parameters
        hidden = torch.baddbmm(hidden_biases, inputs[rows], hidden_weights).relu_()
        outputs = torch.baddbmm(output_biases, hidden, output_weights)
        return functional.mse_loss(outputs, targets[rows])

    def shuffle_rows() -> Tensor:
        return torch.rand(n_networks, len(X), device=device).argsort()

    return make_trainer(parameters, compute_loss, shuffle_rows, batch_size, epochs)


def compute_normalized_ranks(values: Tensor) -> Tensor:
    """Return centered ranks with unit L2 norm along the last axis. Ties get their mean rank."""
    sorted_values = values.sort().values
    doubled_ranks = sum(
        torch.searchsorted(sorted_values, values, right=right, out_int32=True)
        for right in (False, True)
    )
    return functional.normalize((doubled_ranks - values.shape[-1]).float(), dim=-1)


def rank_windows(images: Tensor, window: tuple[int, ...]) -> Tensor:
    """Return the normalized ranks of all windows, with shape (images, window pixels, windows)."""
    windows = images.unfold(1, window[0], 1).unfold(2, window[1], 1).flatten(3).flatten(1, 2)
    return compute_normalized_ranks(windows.contiguous()).mT


def compute_spearman_scan(images: FloatArray, kernels: FloatArray, device: str) -> FloatArray:
    """Compute `spearman_scan` in PyTorch, including the transfers to and from `device`."""
    pixels, weights = (torch.from_numpy(array).to(device) for array in (images, kernels))
    rhos = compute_normalized_ranks(weights.flatten(1)) @ rank_windows(pixels, kernels.shape[1:])
    return rhos.unflatten(2, (images.shape[1] - kernels.shape[1] + 1, -1)).cpu().numpy()


class TorchBranch(nn.Module):
    """A PyTorch equivalent of one fitted Preference Net `branch`, with the same layer sizes.

    A branch correlates kernels of one size with each image window, pools the correlations, and
    scores the classes with a network that has one hidden layer.
    """

    def __init__(self, branch: Branch, dropout: float) -> None:
        super().__init__()
        architecture = branch.network.architecture
        self.window, self.threshold = branch.kernels.shape[1:], branch.pooling.threshold
        self.kernels = nn.Parameter(torch.tensor(branch.kernels).flatten(1))
        self.pool = nn.AdaptiveAvgPool2d(round(branch.pooling.n_pools**0.5))
        self.layers = nn.Sequential(
            nn.BatchNorm2d(len(branch.kernels), affine=False),
            nn.Flatten(),
            nn.Dropout(dropout),
            nn.Linear(architecture.n_inputs - 1, architecture.n_hidden),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(architecture.n_hidden, architecture.n_labels),
        )

    def forward(self, images: Tensor) -> Tensor:
        windows = rank_windows(images, self.window)
        ranks = compute_normalized_ranks(self.kernels.detach())
        direction = functional.normalize(self.kernels - self.kernels.mean(1, keepdim=True))
        # Straight-through estimator: the value is `ranks`, and the gradient is that of `direction`.
        trainable_ranks = direction + (ranks - direction).detach()
        correlations = (
            trainable_ranks @ windows[:GRADIENT_BATCH_SIZE],
            ranks @ windows[GRADIENT_BATCH_SIZE:],
        )
        height = images.shape[1] - self.window[0] + 1
        feature_maps = [
            (rhos - self.threshold).relu_().unflatten(2, (height, -1)) for rhos in correlations
        ]
        return self.layers(torch.cat([self.pool(feature_map) for feature_map in feature_maps]))


def make_preference_net_trainer(
    images: FloatArray, y: IntArray, model: PreferenceNetClassifier, device: str
) -> Callable[[], None]:
    """Return a trainer with the architecture and hyperparameters of the fitted `model`."""
    pixels, classes = torch.tensor(images, device=device), torch.tensor(y, device=device).long()
    branches = nn.ModuleList(TorchBranch(branch, model.dropout) for branch in model.branches_)
    branches.to(device)

    def compute_loss(rows: Tensor) -> Tensor:
        batch = pixels[rows]
        return functional.cross_entropy(sum(branch(batch) for branch in branches), classes[rows])

    def shuffle_rows() -> Tensor:
        return torch.randperm(len(images), device=device)

    return make_trainer(
        list(branches.parameters()), compute_loss, shuffle_rows, model.batch_size, model.max_epochs
    )
