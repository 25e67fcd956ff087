"""Helpers for checking, cloning and fitting any scikit-learn estimator or Pipeline."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from labelrank.utils._splits import Splitter
from labelrank.utils._typing import FloatArray, RandomStateLike, TableLike


def check_estimator(estimator: Any, parameter_name: str, description: str) -> None:
    """Raise ValueError unless `estimator` is an instance with a `predict` method."""
    if isinstance(estimator, type) or not hasattr(estimator, "predict"):
        raise ValueError(f"{parameter_name} must be {description}, got {estimator!r}.")


def check_sample_weight_support(estimator: Any, weights: FloatArray) -> None:
    """Raise ValueError if the positive `weights` differ and `estimator` cannot use them."""
    if np.ptp(weights[weights > 0]) > 0 and not get_fit_param_name(estimator, "sample_weight"):
        raise ValueError(
            f"{type(_get_final_step(estimator)).__name__} takes no sample_weight. Omit "
            "sample_weight, or use an estimator that supports it."
        )


def get_fit_param_name(estimator: Any, name: str) -> str | None:
    """Return the keyword that passes `name` to the final step's `fit`, or None if it has none."""
    if isinstance(estimator, Pipeline):
        inner_name = get_fit_param_name(estimator[-1], name)
        return inner_name and f"{estimator.steps[-1][0]}__{inner_name}"
    return name if has_fit_parameter(estimator, name) else None


def clone_and_fit(
    estimator: Any, random_state: RandomStateLike, X: TableLike, y: TableLike, **fit_params: Any
) -> Any:
    """Fit and return a clone of `estimator`.

    `random_state` seeds every nested estimator that has no seed. A fit parameter is dropped if it
    is None or if the estimator does not accept it.
    """
    model = clone(estimator)
    unseeded_params = [
        name
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    model.set_params(**dict.fromkeys(unseeded_params, random_state))
    accepted_params = {
        keyword: value
        for name, value in fit_params.items()
        if value is not None and (keyword := get_fit_param_name(model, name))
    }
    # A Pipeline accepts step-prefixed keywords only while metadata routing is disabled.
    with config_context(enable_metadata_routing=False):
        model.fit(X, y, **accepted_params)
    return model


def get_split_params(splitter: Splitter) -> dict[str, Any]:
    """Return the `fit` parameters that make a ranker's internal validation follow `splitter`."""
    return {"groups": splitter.groups, "time": False if splitter.times is None else splitter.times}


@contextmanager
def rollback_on_error(estimator: object) -> Iterator[None]:
    """Restore the estimator's attributes if the block raises or is interrupted."""
    previous_attributes = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(previous_attributes)
        raise


def _get_final_step(estimator: Any) -> Any:
    return _get_final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator
