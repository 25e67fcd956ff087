"""Thread limits for processes that Dask manages. Importing this module requires Dask."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import distributed
import psutil  # a dependency of Dask


def get_thread_limit(core_count: int) -> str:
    """Return the value to use in place of the OMP_NUM_THREADS=1 that Dask sets.

    In a worker process, it is `core_count` divided by the number of concurrent tasks on the host.
    In any other process, it is the variable's value at process start, or "" if it was unset.
    """
    # Unlike get_worker(), this also finds the worker from threads that a task starts.
    workers = [worker for worker in distributed.Worker._instances if worker.nanny]
    if not workers:
        return _get_initial_limit()
    return str(max(core_count // _count_concurrent_tasks(workers[0]), 1))


@cache
def _get_initial_limit() -> str:
    return str(psutil.Process().environ().get("OMP_NUM_THREADS", ""))


@cache
def _count_concurrent_tasks(worker: Any) -> int:
    """Return the total number of task threads of all workers on the host of `worker`."""

    async def request_thread_counts() -> Any:
        connection = distributed.rpc(  # type: ignore[no-untyped-call]
            worker.scheduler.address, connection_args=worker.connection_args
        )
        async with connection as scheduler:
            return await scheduler.ncores()

    # asyncio.run needs a separate thread, because the caller can be the worker's event loop.
    with ThreadPoolExecutor(1) as pool:
        thread_counts = pool.submit(asyncio.run, request_thread_counts()).result()
    host = urlsplit(worker.address).hostname
    return (
        sum(count for address, count in thread_counts.items() if urlsplit(address).hostname == host)
        or 1
    )
