"""Random ranking data and networks for tests that call the native network trainer directly."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.testing import assert_allclose

from data.strategies import sample_positions
from labelrank import _core
from labelrank.network._config import NetworkConfig
from labelrank.network._records import Job, Network, TrainingData
from labelrank.preprocessing._encoding import fit_encoding
from reference import network as reference


class TrainingResult(NamedTuple):
    network: Network
    training_curve: np.ndarray  # mean Spearman rho per epoch
    validation_curve: np.ndarray
    step_count: int
    has_diverged: bool


def run_jobs(jobs, n_threads=1, gpu_index=None):
    """Train a copy of each job's network in one native call, and return the `TrainingResult`s."""
    jobs = [replace(job, network=deepcopy(job.network)) for job in jobs]
    outputs = _core.train(jobs, n_threads, lambda progress: None, gpu_index)
    return [TrainingResult(job.network, *output) for job, output in zip(jobs, outputs, strict=True)]


class NetworkProblem:
    """Random data with ties, unknown labels and a missing feature, and a network for that data.

    The network is pretrained for 3 epochs. `config_params` override fields of `NetworkConfig`, and
    the `settings` of the methods override fields of the network's `Settings`.
    """

    def __init__(self, seed, n_rows=70, n_labels=5, n_features=3, **config_params):
        self.rng = rng = np.random.default_rng(seed)
        self.X = rng.normal(size=(n_rows, n_features))
        self.X[0, 0] = np.nan
        self.y = sample_positions(rng, n_rows, n_labels)
        # Every row needs at least 2 known labels.
        self.y[np.isfinite(self.y).sum(axis=1) < 2] = np.arange(n_labels) + 1
        self.sample_weight = rng.uniform(0.5, 1.5, n_rows)
        self.encoding = fit_encoding(self.X, np.arange(n_rows), rng=None, n_threads=1)
        self.encoded = _core.encode(self.encoding, self.X, 1)
        targets = _core.expected_positions(self.y, 1)
        self.data = TrainingData(self.encoded, targets, self.sample_weight.astype(np.float32))
        defaults = {"n_hidden": 40, "n_bins": 3, "discount": 0.6, "learning_rate": 0.01}
        self.network = NetworkConfig(**defaults | config_params).build_network(
            self.encoding.n_inputs, len(self.encoding.ramp_columns), n_labels, seed
        )
        self.network = self.train_network(n_epochs=3)

    def make_job(self, validation_rows=(), *, keep_moments=False, **settings):
        """Return a job that trains a copy of the network on all rows, by default for 1 epoch."""
        weights = self.network.weights.copy()
        network = replace(
            self.network,
            settings=replace(self.network.settings, **{"n_epochs": 1} | settings),
            weights=weights,
            moments=np.zeros(2 * len(weights), np.float32) if keep_moments else None,
        )
        return Job(network, self.data, np.arange(len(self.X)), np.array(validation_rows, np.int32))

    def train_network(self, **settings):
        """Return a trained copy of the network."""
        (result,) = run_jobs([self.make_job(**settings)])
        return result.network

    def get_parameters(self):
        return reference.unpack_weights(self.network)

    def compute_native_gradient(self, **settings):
        """Return the gradient of each array, from one full-batch SGD step at learning rate 1."""
        sgd_settings = {"adaptive": False, "anneal": False, "learning_rate": 1, "weight_decay": 0}
        updated = self.train_network(
            **sgd_settings, ramp_rate=1, batch_size=len(self.X), **settings
        )
        return reference.Parameters(
            *map(np.subtract, self.get_parameters(), reference.unpack_weights(updated))
        )

    def compute_reference_loss(self, parameters, activation=reference.evaluate_staircase):
        return reference.compute_loss(
            self.network, parameters, self.encoded, self.y, self.sample_weight, activation
        )

    def assert_gradient_matches_reference(self, activation=reference.evaluate_staircase):
        """Compare each native gradient array with a finite difference along a random direction."""
        loss_func = partial(self.compute_reference_loss, activation=activation)
        parameters = self.get_parameters()
        for name, gradient in self.compute_native_gradient()._asdict().items():
            direction = self.rng.normal(size=gradient.shape)
            expected = reference.estimate_derivative(loss_func, parameters, name, direction)
            actual = (gradient * direction).sum()
            assert_allclose(actual, expected, rtol=2e-3, atol=3e-5, err_msg=name)
