"""Constraints on parameter values, modeled on scikit-learn's private parameter validation."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np


class Constraint:
    """A predicate, with the description that error messages use. `a | b` accepts either."""

    def __init__(self, description: str, predicate: Callable[[Any], bool]) -> None:
        self.description = description
        self.is_satisfied_by = predicate

    def __or__(self, other: "Constraint") -> "Constraint":
        return Constraint(
            f"{self.description} or {other.description}",
            lambda value: self.is_satisfied_by(value) or other.is_satisfied_by(value),
        )


class StrOptions(Constraint):
    """One of the listed strings, or None if that is listed."""

    def __init__(self, *options: str | None) -> None:
        super().__init__(
            " or ".join(map(repr, options)),
            lambda value: isinstance(value, str | None) and value in options,
        )


class Interval(Constraint):
    """A number of `number_type`, `Integral` or `Real`, in the closed interval [low, high]."""

    def __init__(self, number_type: Any, low: float, high: float) -> None:
        super().__init__(
            f"an integer from {low} to {high:,}"
            if number_type is Integral
            else f"a number from {low:g} to {high:g}",
            lambda value: isinstance(value, number_type) and low <= value <= high,
        )


AUTO = StrOptions("auto")
BOOLEAN = Constraint("True or False", lambda value: isinstance(value, bool | np.bool_))


def validate_params(params: Mapping[str, Any], constraints: Mapping[str, Constraint]) -> None:
    """Raise ValueError for the first parameter that violates its constraint."""
    for name, constraint in constraints.items():
        if not constraint.is_satisfied_by(params[name]):
            raise ValueError(f"{name} must be {constraint.description}, got {params[name]!r}.")
