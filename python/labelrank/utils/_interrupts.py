"""Cancellation of native (C++ extension) calls, also on threads that do not receive SIGINT."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager

from labelrank import _core


@contextmanager
def poll_interrupt(check: Callable[[], None]) -> Iterator[None]:
    """Make this thread's native calls run `check` about every 50 ms and stop if it raises."""
    _core.push_interrupt_check(check)
    try:
        yield
    finally:
        _core.pop_interrupt_check()


@contextmanager
def run_in_background[Result](func: Callable[[], Result]) -> Iterator[Future[Result]]:
    """Run `func` on a new thread. On exit, cancel the thread's native calls and join it."""
    cancel_event = threading.Event()

    def raise_if_canceled() -> None:
        if cancel_event.is_set():
            raise CancelledError

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(poll_interrupt(raise_if_canceled)(func))
        finally:
            cancel_event.set()
