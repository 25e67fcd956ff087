"""Implementation of `labelrank info`."""

import click

from labelrank import __version__, _core
from labelrank.utils._threads import get_thread_count


def run_info() -> None:
    supported_isas = ", ".join(_core.get_supported_isas())  # SIMD instruction sets.
    click.echo(f"labelrank {__version__}")
    click.echo(f"instructions: {_core.get_active_isa()} (of {supported_isas})")
    click.echo(f"threads: {get_thread_count()}")
    try:
        gpu_descriptions = _core.describe_gpus()
    except RuntimeError as error:
        click.echo(f"CUDA devices: none. {error}")
        return
    click.echo("CUDA devices:")
    for index, description in enumerate(gpu_descriptions):
        click.echo(f"  cuda:{index}  {description}")
