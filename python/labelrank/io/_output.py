"""Atomic file writes, and escaping of CSV cells against formula injection."""

import re
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike, fsync
from pathlib import Path
from typing import IO

# Selected by name, because Windows has no SIGHUP.
_TERMINATION_SIGNALS = [signum for signum in signal.Signals if signum.name in ("SIGTERM", "SIGHUP")]
# Matches the start of a spreadsheet formula. The Unicode escapes are the full-width =, +, - and @.
_FORMULA_PREFIX_PATTERN = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER_PATTERN = re.compile(r"[-+]?\d+(\.\d+)?")


@contextmanager
def atomic_write(path: str | PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield a temporary binary file, and rename it to `path` if the block raises no exception.

    An existing file keeps its permissions. A pipe or a device is written directly.
    """
    output_path = Path(path)
    if output_path.exists() and not output_path.is_file():
        with output_path.open("wb") as file:
            yield file
        return
    output_path = output_path.resolve()
    if not output_path.parent.is_dir():
        raise FileNotFoundError(f"The output directory {str(Path(path).parent)!r} does not exist.")
    temp_path = output_path.with_name(f".{secrets.token_hex(8)}.part")
    with _remove_on_exit(temp_path):
        with temp_path.open("xb") as file:
            if output_path.exists():
                shutil.copymode(output_path, temp_path)
            yield file
            file.flush()
            fsync(file.fileno())
        temp_path.replace(output_path)


@contextmanager
def _remove_on_exit(path: Path) -> Iterator[None]:
    """Remove `path` when the block exits, or when SIGTERM or SIGHUP terminates the process.

    The default action of these signals skips `finally` clauses, so they need a handler.
    """

    def remove_and_terminate(signum: int, frame: object) -> None:
        path.unlink(missing_ok=True)
        signal.signal(signum, signal.SIG_DFL)
        signal.raise_signal(signum)

    handled_signals = []
    # Only the main thread can install a handler. The application's handlers are not replaced.
    if threading.current_thread() is threading.main_thread():
        handled_signals = [
            signum for signum in _TERMINATION_SIGNALS if signal.getsignal(signum) == signal.SIG_DFL
        ]
    for signum in handled_signals:
        signal.signal(signum, remove_and_terminate)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        for signum in handled_signals:
            signal.signal(signum, signal.SIG_DFL)


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    is_formula = _FORMULA_PREFIX_PATTERN.match(text) and not _NUMBER_PATTERN.fullmatch(text)
    return f"'{text}" if is_formula else text
