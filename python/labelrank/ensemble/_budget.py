"""Fits a model on as many rows as a time limit allows."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from labelrank.preprocessing._training import TrainingSet
from labelrank.utils._interrupts import poll_interrupt

_INITIAL_ROW_COUNT = 1000
# A refit is sized to use _TIME_FRACTION of the remaining time. It is skipped unless its subsample
# has all rows or is at least _MIN_GROWTH_FACTOR times as large as the previous one.
_TIME_FRACTION, _MIN_GROWTH_FACTOR = 0.8, 1.3


@contextmanager
def enforce_deadline(deadline: float) -> Iterator[None]:
    """Make this thread's native calls raise TimeoutError once `time.time()` reaches `deadline`.

    Unlike a monotonic clock, wall-clock time is comparable between the machines of a cluster.
    """

    def check_deadline() -> None:
        if time.time() >= deadline:
            raise TimeoutError

    check_deadline()
    with poll_interrupt(check_deadline):
        yield


def fit_progressive_subsamples[Result](
    fit: Callable[[TrainingSet], tuple[Result, bool]],
    data: TrainingSet,
    deadline: float,
    rng: np.random.RandomState,
) -> Result:
    """Call `fit` on growing subsamples of the rows with a ranking, while time remains.

    The size of each subsample assumes that the time of `fit` is linear in the row count.

    `fit` returns a result and whether it finished. This returns the last finished result, or the
    first result if none finished.
    """
    rows = rng.permutation(np.flatnonzero(data.ranked))
    size, previous_result = min(_INITIAL_ROW_COUNT, len(rows)), None
    while True:
        start = time.time()
        result, is_finished = fit(data.take(np.sort(rows[:size])))
        if not is_finished:
            return result if previous_result is None else previous_result
        now = time.time()
        max_size = size * _TIME_FRACTION * (deadline - now) / max(now - start, 1e-3)
        if size == len(rows) or max_size < min(_MIN_GROWTH_FACTOR * size, len(rows)):
            return result
        size, previous_result = int(min(max_size, len(rows))), result
