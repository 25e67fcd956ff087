"""Type aliases shared across the package."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.floating[Any]]
type IntArray = NDArray[np.integer[Any]]
type BoolArray = NDArray[np.bool_]
type NameArray = NDArray[Any]  # strings or other Python objects

type Auto = Literal["auto"]

# A data frame of any supported library, an array or nested lists.
type TableLike = Any
# None, an integer or a numpy RandomState, as in scikit-learn.
type RandomStateLike = int | np.random.RandomState | None
