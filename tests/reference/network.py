"""Float64 NumPy reference implementation of the ranking network and its losses.

The network has one hidden layer. Its inputs are `n_inputs` dense values and the quantiles of
`n_ramps` features. Each quantile is expanded to `n_bins` ramps, and ramp k rises linearly from 0 to
1 across bin k.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

# The native weight vector stores the hidden units in zero-padded panels of this many units.
PANEL_WIDTH = 32


class Parameters(NamedTuple):
    """The weights of a network, or their gradients, as dense arrays."""

    input_weights: np.ndarray  # (n_inputs, n_hidden); input 0 is the constant 1
    output_weights: np.ndarray  # (n_labels, n_hidden)
    ramp_weights: np.ndarray  # (n_ramps, n_bins, n_hidden)
    output_biases: np.ndarray  # (n_labels,)


def get_panel_layout(architecture):
    """Return the shape (n_panels, rows per panel, PANEL_WIDTH) of the native hidden weights.

    A panel has one row per input, one row per label, and a lookup table of `n_bins + 1` rows per
    binned feature. The output biases follow the last panel.
    """
    table_rows = architecture.n_ramps * (architecture.n_bins + 1) if architecture.n_bins else 0
    rows_per_panel = architecture.n_inputs + architecture.n_labels + table_rows
    return math.ceil(architecture.n_hidden / PANEL_WIDTH), rows_per_panel, PANEL_WIDTH


def unpack_weights(network):
    """Convert the native weight vector of `network` to `Parameters`."""
    architecture, weights = network.architecture, network.weights.astype(float)
    n_inputs, n_hidden = architecture.n_inputs, architecture.n_hidden
    layout = get_panel_layout(architecture)
    bias_offset = math.prod(layout)
    rows = np.hstack(weights[:bias_offset].reshape(layout))[:, :n_hidden]
    input_weights, output_weights, tables = np.split(
        rows, [n_inputs, n_inputs + architecture.n_labels]
    )
    # The weight of a ramp is the difference between two consecutive rows of a lookup table.
    ramp_weights = np.diff(tables.reshape(-1, architecture.n_bins + 1, n_hidden), axis=1)
    output_biases = weights[bias_offset : bias_offset + architecture.n_labels]
    return Parameters(input_weights, output_weights, ramp_weights, output_biases)


def evaluate_staircase(staircase, x):
    """Evaluate a smooth staircase, which is a sum of one sigmoid per step."""
    step_centers = staircase.first + staircase.width * np.arange(staircase.n_steps)
    sigmoids = expit(staircase.steepness * (x[..., None] - step_centers))
    return staircase.base + staircase.height * sigmoids.sum(axis=-1)


def compute_scores(architecture, parameters, encoded, activation=evaluate_staircase):
    """Return the label scores of `encoded`: `n_inputs` inputs, then `n_ramps` feature quantiles."""
    n_inputs, n_bins = architecture.n_inputs, architecture.n_bins
    preactivations = encoded[:, :n_inputs] @ parameters.input_weights
    if n_bins:
        # Each ramp rises from 0 to 1 across its bin, and is centered for uniform quantiles.
        bin_indices = np.arange(n_bins)
        ramps = np.clip(encoded[:, n_inputs:, None] * n_bins - bin_indices, 0, 1)
        ramp_means = 1 - (bin_indices + 0.5) / n_bins
        preactivations += np.einsum("nfb,fbh->nh", ramps - ramp_means, parameters.ramp_weights)
    if architecture.staircase:
        hidden = activation(architecture.staircase, preactivations)
    else:
        hidden = np.maximum(preactivations, 0)
    return hidden @ parameters.output_weights.T + parameters.output_biases


def compute_row_loss(settings, scores, positions, activation=evaluate_staircase):
    """Return the loss of one row over its known labels. NaN in `positions` is an unknown label."""
    is_known = ~np.isnan(positions)
    n_labels, n_known = len(positions), is_known.sum()
    scores, ranks = scores[is_known], rankdata(positions[is_known])
    # Element (i, j) is the predicted probability that label i precedes label j.
    probabilities = expit(scores[:, None] - scores)
    if settings.loss == "pairwise":
        # A tied pair counts half for each order.
        pair_weights = (ranks[:, None] < ranks) + 0.5 * (ranks[:, None] == ranks)
        np.fill_diagonal(pair_weights, 0)
        log_loss, bounded_loss = -np.log(probabilities), 2 * (1 - probabilities)
        pair_losses = (1 - settings.discount) * log_loss + settings.discount * bounded_loss
        return (pair_weights * pair_losses).sum() / n_known
    if settings.loss == "spearman":
        soft_ranks = 0.5 + probabilities.sum(axis=0)
        return 6 * ((soft_ranks - ranks) ** 2).sum() / (n_known * (n_known**2 - 1))
    target_ranks = ranks * (n_labels + 1) / (n_known + 1)
    errors = activation(settings.output_staircase, -scores) - target_ranks
    return 6 * (errors**2).sum() / (n_labels * (n_labels**2 - 1))


def compute_loss(network, parameters, encoded, y, sample_weight, activation=evaluate_staircase):
    """Return the mean weighted row loss of `network`, with `parameters` as its weights."""
    scores = compute_scores(network.architecture, parameters, encoded, activation)
    row_losses = [
        compute_row_loss(network.settings, row_scores, positions, activation)
        for row_scores, positions in zip(scores, y, strict=True)
    ]
    return np.mean(sample_weight * row_losses)


def estimate_derivative(loss_func, parameters, name, direction, step=1e-7):
    """Differentiate `loss_func` along `direction` in field `name` of the named tuple `parameters`.

    The estimate is a central finite difference.
    """
    forward_loss, backward_loss = (
        loss_func(parameters._replace(**{name: getattr(parameters, name) + offset * direction}))
        for offset in (step, -step)
    )
    return (forward_loss - backward_loss) / (2 * step)
