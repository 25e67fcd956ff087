"""The `labelrank` command-line interface."""

from labelrank.cli._commands import main

__all__ = ["main"]
