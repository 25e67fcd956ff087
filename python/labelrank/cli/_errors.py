"""Reporting of errors and warnings as single lines on standard error, without tracebacks."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click


class OneLineErrorGroup(click.Group):
    """A command group that prints an error, or each distinct warning, as one line."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exit_on_error():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exit_on_error(), warnings.catch_warnings(record=True) as caught_warnings:
            warnings.simplefilter("always", UserWarning)
            result = super().invoke(ctx)
        for message in dict.fromkeys(str(warning.message) for warning in caught_warnings):
            click.echo(f"Warning: {message}", err=True)
        return result


@contextmanager
def _exit_on_error() -> Iterator[None]:
    """Print an exception as one line, then exit with status 2 for a usage error and 1 otherwise."""
    try:
        yield
    except (
        BrokenPipeError,
        click.Abort,
        click.exceptions.Exit,
        click.exceptions.NoArgsIsHelpError,
    ):
        raise  # Click's main loop handles these.
    except Exception as error:
        message = " ".join(_format_error(error).split())
        click.echo(f"Error: {message}", err=True)
        raise click.exceptions.Exit(2 if isinstance(error, click.UsageError) else 1) from None


def _format_error(error: Exception) -> str:
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}"
    if isinstance(error, ValueError | OSError | RuntimeError | ImportError):
        return str(error)
    return f"labelrank failed with an unexpected {type(error).__name__}: {error}"
