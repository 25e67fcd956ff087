"""Selects the device (CPU or GPU) on which the C++ extension runs."""

import re
from typing import NamedTuple
from weakref import WeakKeyDictionary

from labelrank import _core

# The weights that each model has uploaded to a GPU. They are not an attribute of the model, so
# pickling and saving never encounter device memory.
_weight_caches: WeakKeyDictionary[object, _core.WeightCache] = WeakKeyDictionary()


class ExecutionContext(NamedTuple):
    """The thread count and device of a prediction, which an ensemble passes to its members."""

    n_threads: int
    device: str


def find_gpu(device: str) -> int | None:
    """Return the index of the GPU that `device` names, or None for "cpu".

    Raises RuntimeError, with the cause and a remedy, if that GPU is not available.
    """
    if device == "cpu":
        return None
    match = re.fullmatch(r"cuda(?::([0-9]{1,4}))?", str(device))
    if not match:
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', got {device!r}.")
    gpu_index = int(match[1] or 0)
    _core.require_gpu(gpu_index)
    return gpu_index


def find_prediction_gpu(model: object, device: str) -> tuple[int | None, _core.WeightCache | None]:
    """Return the GPU index and the model's weight cache, or (None, None) to predict on the CPU.

    An unavailable GPU is not an error, so that a model trained on one predicts on any machine.
    """
    try:
        gpu_index = find_gpu(device)
    except RuntimeError:
        gpu_index = None
    if gpu_index is None:
        _weight_caches.pop(model, None)
        return None, None
    return gpu_index, _weight_caches.setdefault(model, _core.WeightCache())
