"""Warnings about input data, with thread-safe suppression."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_PACKAGE_DIRECTORY = str(Path(__file__).parent.parent)
# This is a context variable because warnings.catch_warnings is not thread-safe.
_is_suppressed = ContextVar("is_suppressed", default=False)


def are_warnings_suppressed() -> bool:
    return _is_suppressed.get()


def warn_user(message: str) -> None:
    """Emit a `UserWarning` attributed to the first caller outside the package."""
    if not are_warnings_suppressed():
        warnings.warn(message, skip_file_prefixes=(_PACKAGE_DIRECTORY,))


@contextmanager
def suppress_warnings() -> Iterator[None]:
    """Disable `warn_user` within the context.

    Use it to process a fold or chunk of a table, whose warnings would either repeat those of the
    full table or be artifacts of the subset.
    """
    token = _is_suppressed.set(True)
    try:
        yield
    finally:
        _is_suppressed.reset(token)
