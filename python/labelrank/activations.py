"""The staircase activation functions of the Preference Neural Network (PNN).

Each staircase is a sum of `n_steps` shifted sigmoids. It increases from 0 to `n_steps` and has a
plateau at each integer in between.
"""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

from numpy.typing import ArrayLike

from labelrank import _core
from labelrank.utils._constraints import Interval, validate_params
from labelrank.utils._threads import get_thread_count

__all__ = [
    "positive_smooth_staircase",
    "positive_smooth_staircase_derivative",
    "smooth_staircase",
    "smooth_staircase_derivative",
]

_SCALE_CONSTRAINT = Interval(Real, 1e-9, 1e9)
_PARAMETER_CONSTRAINTS = {
    "n_steps": Interval(Integral, 1, 1_000_000),
    "width": _SCALE_CONSTRAINT,
    "boundary": _SCALE_CONSTRAINT,
    "sharpness": _SCALE_CONSTRAINT,
}


@dataclass(frozen=True)
class Staircase:
    """Parameters of a sum of shifted sigmoids. The defaults give the logistic function.

    The value at `x` is
    `base + height * sum(sigmoid(steepness * (x - first - i * width)) for i in range(n_steps))`.
    Pickles and the native extension read the fields by name.
    """

    n_steps: int = 1
    first: float = 0.0  # Input value at the center of the first step.
    width: float = 1.0  # Distance between the centers of consecutive steps.
    steepness: float = 1.0
    height: float = 1.0  # Output increase per step.
    base: float = 0.0  # Output at negative infinity.

    @classmethod
    def positive(cls, n_steps: int, width: float, sharpness: float) -> Self:
        """Create a staircase with steps at 0, `width`, `2 * width` and so on."""
        _validate_staircase_params(n_steps=n_steps, width=width, sharpness=sharpness)
        return cls(n_steps, first=0.0, width=width, steepness=2 * sharpness)

    @classmethod
    def symmetric(cls, n_steps: int, boundary: float, sharpness: float) -> Self:
        """Create a staircase with steps evenly spaced from `-boundary` to `boundary`."""
        _validate_staircase_params(n_steps=n_steps, boundary=boundary, sharpness=sharpness)
        return cls(
            n_steps,
            first=-boundary if n_steps > 1 else 0.0,
            width=2 * boundary / max(n_steps - 1, 1),
            steepness=2 * sharpness / boundary,
        )

    def __call__(self, x: ArrayLike, *, derivative: bool = False) -> Any:
        """Evaluate the staircase or its derivative elementwise. A scalar input gives a scalar."""
        return _core.evaluate_staircase(x, self, derivative, get_thread_count())[()]


def positive_smooth_staircase(
    x: ArrayLike, n_steps: int, width: float = 1.0, sharpness: float = 100.0
) -> Any:
    """Compute the positive smooth staircase (PSS) activation.

    The function is `sum(sigmoid(2 * sharpness * (x - i * width)) for i in range(n_steps))`, so its
    steps are at 0, `width`, `2 * width` and so on.

    Parameters
    ----------
    x : array-like or float
        Input values, of any shape.
    n_steps : int
        Number of steps, from 1 to 1,000,000.
    width : float, default=1.0
        Distance between consecutive steps, from 1e-9 to 1e9.
    sharpness : float, default=100.0
        Steepness of each step (the constant `c` of the PNN paper), from 1e-9 to 1e9.

    Returns
    -------
    y : ndarray of the same shape as `x`, or float
        Activations, from 0 to `n_steps`.

    Examples
    --------
    >>> from labelrank.activations import positive_smooth_staircase
    >>> positive_smooth_staircase([-1, 0.5, 1.5, 9], n_steps=3).round(6)
    array([0., 1., 2., 3.])
    """
    return Staircase.positive(n_steps, width, sharpness)(x)


def positive_smooth_staircase_derivative(
    x: ArrayLike, n_steps: int, width: float = 1.0, sharpness: float = 100.0
) -> Any:
    """Compute the analytic derivative of `positive_smooth_staircase` with respect to `x`.

    Parameters
    ----------
    x : array-like or float
        Input values, of any shape.
    n_steps : int
        Number of steps, from 1 to 1,000,000.
    width : float, default=1.0
        Distance between consecutive steps, from 1e-9 to 1e9.
    sharpness : float, default=100.0
        Steepness of each step (the constant `c` of the PNN paper), from 1e-9 to 1e9.

    Returns
    -------
    derivative : ndarray of the same shape as `x`, or float
        Derivative at each input value.

    Examples
    --------
    The derivative peaks at each step and is close to 0 on the plateaus.

    >>> from labelrank.activations import positive_smooth_staircase_derivative
    >>> positive_smooth_staircase_derivative([0, 0.5, 1], n_steps=3).round(3)
    array([50.,  0., 50.])
    """
    return Staircase.positive(n_steps, width, sharpness)(x, derivative=True)


def smooth_staircase(
    x: ArrayLike, n_steps: int, boundary: float = 1.0, sharpness: float = 100.0
) -> Any:
    """Compute the smooth staircase (SS) activation, whose steps are symmetric about 0.

    The function is `sum(sigmoid(2 * sharpness * (x - center) / boundary))` over `n_steps` centers
    that are evenly spaced from `-boundary` to `boundary`. A single step is centered at 0.

    Parameters
    ----------
    x : array-like or float
        Input values, of any shape.
    n_steps : int
        Number of steps, from 1 to 1,000,000.
    boundary : float, default=1.0
        Distance of the first and last steps from 0, from 1e-9 to 1e9.
    sharpness : float, default=100.0
        Steepness of each step relative to `boundary` (the constant `c` of the PNN paper), from
        1e-9 to 1e9.

    Returns
    -------
    y : ndarray of the same shape as `x`, or float
        Activations, from 0 to `n_steps`.

    Examples
    --------
    >>> from labelrank.activations import smooth_staircase
    >>> smooth_staircase([-2, -0.5, 0.5, 2], n_steps=3).round(6)
    array([0., 1., 2., 3.])
    """
    return Staircase.symmetric(n_steps, boundary, sharpness)(x)


def smooth_staircase_derivative(
    x: ArrayLike, n_steps: int, boundary: float = 1.0, sharpness: float = 100.0
) -> Any:
    """Compute the analytic derivative of `smooth_staircase` with respect to `x`.

    Parameters
    ----------
    x : array-like or float
        Input values, of any shape.
    n_steps : int
        Number of steps, from 1 to 1,000,000.
    boundary : float, default=1.0
        Distance of the first and last steps from 0, from 1e-9 to 1e9.
    sharpness : float, default=100.0
        Steepness of each step relative to `boundary` (the constant `c` of the PNN paper), from
        1e-9 to 1e9.

    Returns
    -------
    derivative : ndarray of the same shape as `x`, or float
        Derivative at each input value.

    Examples
    --------
    The derivative peaks at each step and is close to 0 on the plateaus.

    >>> from labelrank.activations import smooth_staircase_derivative
    >>> smooth_staircase_derivative([-1, -0.5, 0], n_steps=3).round(3)
    array([50.,  0., 50.])
    """
    return Staircase.symmetric(n_steps, boundary, sharpness)(x, derivative=True)


def _validate_staircase_params(**params: float) -> None:
    validate_params(params, {name: _PARAMETER_CONSTRAINTS[name] for name in params})
