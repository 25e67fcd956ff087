"""Construction of the estimators that the --model option selects."""

# --help lists the model names, and must not load the native extension to do so.
__lazy_modules__ = ["labelrank.utils._devices"]

from collections.abc import Callable, Sequence
from typing import Any

import labelrank as lr
from labelrank.utils._devices import find_gpu

# The lambdas defer the import of each estimator class, and of scikit-learn, until it is used.
MODEL_FACTORIES: dict[str, Callable[[], Any]] = {
    "auto": lambda: lr.AutoRanker(),
    "pnn": lambda: lr.PNNRanker(),
    "forest": lambda: lr.ForestRanker(),
    "ibl": lambda: lr.IBLRanker(),
    "mmdt": lambda: lr.MMDTRanker(),
    "igdt": lambda: lr.IGDTRanker(),
    "linear": lambda: lr.LinearRanker(),
    "self-training": lambda: lr.SelfTrainingRanker(lr.PNNRanker()),
    "consensus": lambda: lr.ConsensusRanker(),
}


def build_model_params(
    model_names: Sequence[str], allow_ties: bool, time_limit: float | None, device: str, seed: int
) -> dict[str, Any]:
    """Validate the model options and return them as estimator parameters."""
    if time_limit is not None and "auto" not in model_names:
        raise ValueError(
            f"--time-limit requires --model auto, got --model {', '.join(model_names)}."
        )
    find_gpu(device)  # Raises if the device is invalid or unavailable.
    return {
        "allow_ties": allow_ties,
        "time_limit": time_limit,
        "device": device,
        "estimator__device": device,  # For the network inside the self-training model.
        "random_state": seed,
    }


def make_model(name: str, **params: Any) -> Any:
    """Create the estimator called `name`, ignoring any of `params` that it does not support."""
    model = MODEL_FACTORIES[name]()
    supported_names = model.get_params().keys()
    return model.set_params(**{key: params[key] for key in params if key in supported_names})
