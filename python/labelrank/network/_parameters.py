"""Constraints on the parameters of `PNNRanker`, and the resolution of their "labels" option."""

from numbers import Integral, Real
from typing import Any

from labelrank.utils._constraints import AUTO, BOOLEAN, Interval, StrOptions

PARAMETER_CONSTRAINTS = {
    "n_hidden": AUTO | Interval(Integral, 1, 65_536),
    "n_bins": AUTO | Interval(Integral, 0, 1024),
    "activation": StrOptions("pss", "ss", "sigmoid", "tanh", "relu"),
    "n_steps": StrOptions("labels") | Interval(Integral, 1, 10_000),
    "sharpness": AUTO | Interval(Real, 1e-3, 1e9),
    "loss": StrOptions("auto", "pairwise", "spearman", "staircase"),
    "optimizer": StrOptions("adamw", "sgd"),
    "learning_rate": AUTO | Interval(Real, 1e-12, 1e30),
    "batch_size": AUTO | Interval(Integral, 1, 10**9),
    "max_epochs": AUTO | Interval(Integral, 1, 10**9),
    "weight_decay": AUTO | Interval(Real, 0, 1e6),
    "dropout": AUTO | Interval(Real, 0, 0.99),
    "weight_dropout": Interval(Real, 0, 0.99),
    "n_networks": AUTO | Interval(Integral, 1, 10_000),
    "early_stopping": AUTO | BOOLEAN,
    "boundary": StrOptions(None, "labels") | Interval(Real, 1e-3, 1e3),
    "bias": BOOLEAN,
    "init_range": AUTO | Interval(Real, 0, 100),
    "straight_through": BOOLEAN,
    "stop_at_rho": StrOptions(None) | Interval(Real, -1, 1),
    "verbose": BOOLEAN | Interval(Integral, 0, 100),
}


def resolve_label_count(params: dict[str, Any], n_labels: int) -> dict[str, Any]:
    """Return a copy of `params` in which each "labels" is replaced by its value for `n_labels`."""
    # With this boundary, n_labels staircase steps from -boundary to boundary are 4 apart.
    values = {"n_steps": n_labels, "boundary": 2.0 * (n_labels - 1)}
    return params | {name: value for name, value in values.items() if params[name] == "labels"}
