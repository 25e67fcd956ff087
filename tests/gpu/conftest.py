"""Fixtures of the GPU tests, which need a GPU or a build with LABELRANK_CUDA=EMULATED."""

import os

import pytest

from labelrank import _core


@pytest.fixture(autouse=True)
def require_gpu():
    # The emulator's test script sets this variable, and its run must fail rather than skip.
    if "LABELRANK_EMULATOR_ORDER" in os.environ:
        assert "emulator" in _core.describe_gpus()[0]
    try:
        _core.require_gpu(0)
    except RuntimeError as error:
        pytest.skip(str(error))


@pytest.fixture
def set_memory_limit(monkeypatch):
    """Return a function that sets the device memory limit in megabytes. "" removes the limit."""
    return lambda megabytes: monkeypatch.setenv("LABELRANK_CUDA_MEMORY", str(megabytes))
