"""Thread counts for native code, and thread limits for BLAS."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any

import joblib
from threadpoolctl import OpenBLASController, ThreadpoolController

_MAX_THREADS = 1024

_blas_lock = threading.Lock()
# One entry per active `limit_blas_threads` context. All entries are the first context's limiter.
_blas_limiters: list[Any] = []


@cache
def get_thread_pools(library: str) -> ThreadpoolController:
    """Return the controller of the "blas" or "openmp" pools, cached because discovery is slow."""
    return ThreadpoolController().select(user_api=library)


@contextmanager
def limit_blas_threads(count: int) -> Iterator[None]:
    """Limit BLAS to `count` threads within the context.

    The limit is process-wide. Among overlapping contexts, the first to enter sets it and the last
    to exit restores the original value.
    """
    with _blas_lock:
        _blas_limiters.append(
            _blas_limiters[0] if _blas_limiters else get_thread_pools("blas").limit(limits=count)
        )
    try:
        yield
    finally:
        with _blas_lock:
            limiter = _blas_limiters.pop()
            if not _blas_limiters:
                # threadpoolctl lets only the thread that set the OpenBLAS limit change it, and
                # that can be a different thread from this one.
                OpenBLASController.clear_controlling_thread(force=True)
                limiter.restore_original_limits()
                OpenBLASController.clear_controlling_thread()


@cache
def _count_cores(pid: int) -> int:
    """Return the usable core count. It is cached per `pid`, because it reads cgroup files."""
    return int(joblib.cpu_count())


def _get_thread_limit(core_count: int) -> str:
    """Return the effective value of OMP_NUM_THREADS, or "" if it is unset.

    joblib sets the variable to the number of cores per worker. Dask sets it to 1 in every worker
    and in their parent process regardless of the core count, so that value is replaced.
    """
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit != "1" or "distributed" not in sys.modules:
        return limit
    from labelrank.utils import _dask  # imports Dask, which is an optional dependency

    return _dask.get_thread_limit(core_count)


def _get_default_thread_count() -> int:
    core_count = _count_cores(os.getpid())
    limit = _get_thread_limit(core_count)
    return min(core_count, int(limit)) if limit.isdecimal() and int(limit) > 0 else core_count


def get_thread_count(n_jobs: int | None = None) -> int:
    """Resolve `n_jobs` to a thread count. None and -1 mean all usable cores, -2 all but one."""
    if n_jobs is None:
        return _get_default_thread_count()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a nonzero integer, got {n_jobs!r}.")
    if n_jobs > 0:
        return min(int(n_jobs), _MAX_THREADS)
    return max(1, _get_default_thread_count() + 1 + int(n_jobs))
