"""Random images and branches for tests that call the native Preference Net functions directly.

A branch is the kernels (filters) of one size and the network that scores classes from their pooled
feature maps.
"""

from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from labelrank import PreferenceNetClassifier, _core
from labelrank.image._builder import PreferenceNetBuilder
from labelrank.image._records import Branch, ScanSettings
from reference import network as reference_network
from reference import scan as reference_scan

IMAGE_SHAPE = 15, 19


class TrainingResult(NamedTuple):
    branches: list[Branch]
    accuracy_history: list[float]  # one value per epoch
    has_diverged: bool


class BranchParameters(NamedTuple):
    """The trainable arrays of one branch, in float64."""

    kernels: np.ndarray  # (n_kernels, pixels per kernel)
    input_weights: np.ndarray  # (n_inputs, n_hidden); input 0 is the constant 1
    output_weights: np.ndarray  # (n_classes, n_hidden)
    output_biases: np.ndarray  # (n_classes,)


def unpack_branch(branch):
    weights = reference_network.unpack_weights(branch.network)
    kernels = branch.kernels.reshape(len(branch.kernels), -1).astype(float)
    return BranchParameters(
        kernels, weights.input_weights, weights.output_weights, weights.output_biases
    )


class ImageProblem:
    """Random labeled images with many equal pixel values, and untrained branches for them.

    By default, training is one full-batch SGD step at learning rate 1, so each weight decreases by
    its gradient. `params` override parameters of `PreferenceNetClassifier`.
    """

    def __init__(self, seed, n_images=5, n_classes=3, **params):
        self.rng = rng = np.random.default_rng(seed)
        self.images = rng.integers(9, size=(n_images, *IMAGE_SHAPE), dtype=np.uint16)
        self.y = rng.integers(n_classes, size=n_images)
        self.sample_weight = rng.uniform(0.5, 2, n_images)
        model = PreferenceNetClassifier(
            n_kernels=3,
            n_hidden=40,
            pool_size=4,
            optimizer="sgd",
            learning_rate=1,
            batch_size=n_images,
            max_epochs=1,
            weight_decay=0,
            dropout=0,
        ).set_params(**params)
        builder = PreferenceNetBuilder(model.get_params(), IMAGE_SHAPE, n_images, n_classes)
        self.branches = []
        for branch in builder.build_branches(np.random.RandomState(seed)):
            centers, scales = rng.uniform(0.5, 2, (2, len(branch.kernels))).astype(np.float32)
            # Mean pooling ignores correlations below the threshold. With a threshold near 0, about
            # half of all windows contribute a gradient.
            pooling = replace(branch.pooling, threshold=0.0123)
            self.branches.append(
                replace(branch, pooling=pooling, centers=centers / 10, scales=scales)
            )

    def train_branches(self, gpu_index=None, **scan_params):
        """Train a copy of the branches. `scan_params` override fields of `ScanSettings`."""
        default_settings = ScanSettings(
            kernel_rate=1,
            kernel_batch=len(self.y),
            standardize=False,
            dropout=0,
            flip=False,
            shift=0,
        )
        branches, settings = deepcopy(self.branches), replace(default_settings, **scan_params)
        train_data, n_threads = (self.images, self.y, self.sample_weight), 2
        output = _core.train_preference_net(
            *train_data, branches, settings, n_threads, lambda progress: None, gpu_index
        )
        return TrainingResult(branches, *output)

    def compute_branch_scores(self, branch, parameters):
        """Return the reference class scores of `branch`, with `parameters` as its weights."""
        # Ranks have no gradient, so training uses a straight-through estimator: the forward pass
        # uses the ranks of a kernel, and the backward pass its normalized weights.
        initial_kernels = branch.kernels.reshape(parameters.kernels.shape).astype(float)
        normalize_rows = reference_scan.normalize_rows
        kernel_change = normalize_rows(parameters.kernels) - normalize_rows(initial_kernels)
        normalized_kernels = reference_scan.normalize_kernel_ranks(initial_kernels) + kernel_change
        inputs = reference_scan.compute_network_inputs(branch, self.images, normalized_kernels)
        return reference_network.compute_scores(branch.network.architecture, parameters, inputs)

    def compute_total_scores(self, branches):
        """Return the sum of the reference class scores of `branches`."""
        return sum(self.compute_branch_scores(branch, unpack_branch(branch)) for branch in branches)

    def compute_loss(self, scores):
        """Return the mean weighted loss of `scores`, of shape (n_images, n_classes)."""
        settings = self.branches[0].network.settings
        is_true_class = self.y[:, None] == np.arange(scores.shape[1])
        if settings.loss == "first_choice":
            return -np.mean(self.sample_weight * log_softmax(scores, axis=1)[is_true_class])
        positions = reference_network.evaluate_staircase(settings.output_staircase, -scores)
        errors = positions - np.where(is_true_class, 1, 2)
        return np.mean(self.sample_weight * (errors**2).sum(axis=1))
